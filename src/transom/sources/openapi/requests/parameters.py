"""Writing one parameter in its place, and refusing a value that would leave that place."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from transom.model import Json, join_pointer
from transom.problems import Problem, invalid_arguments
from transom.sources.openapi.operation import Parameter
from transom.sources.openapi.requests.bodies import form_pairs
from transom.sources.openapi.requests.media_types import essence, is_json
from transom.sources.openapi.requests.styles import (
    RESERVED_IN_PATH,
    RESERVED_IN_QUERY,
    Escape,
    Pair,
    inline,
    is_taken,
    json_text,
    pairs,
    percent,
    text_of,
    verbatim,
)

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_SLASHES = re.compile(r"[/\\]")


def refusal(parameter: Parameter, detail: str) -> Problem:
    return invalid_arguments((join_pointer([parameter.argument]), detail))


def in_path(parameter: Parameter, value: Json) -> str:
    """Never empty, and never a step to another path, even for a server that decodes `%2F`."""
    escape = RESERVED_IN_PATH if parameter.allow_reserved else percent
    written = _inline(parameter, value, escape)
    if not written.isalnum() and (value in ("", ".", "..", [], {}) or leaves_its_place(written)):
        raise refusal(parameter, 'a path value cannot be empty, or have "." or ".." as a part.')
    return written


def leaves_its_place(segment: str) -> bool:
    # Servlet containers drop what follows a semicolon before they resolve dots.
    parts = _SLASHES.split(unquote(segment))
    return not any(parts) or any(part.partition(";")[0] in (".", "..") for part in parts)


def in_header(parameter: Parameter, value: Json) -> str:
    written = _inline(parameter, value, verbatim)
    if _CONTROL.search(written):
        raise refusal(parameter, "a header cannot hold a line break or a control character.")
    return written


def in_query(parameter: Parameter, value: Json, taken: Collection[str]) -> list[str]:
    """`name=value` entries. `taken` are the names that are not the agent's to give."""
    escape = RESERVED_IN_QUERY if parameter.allow_reserved else percent
    if parameter.place == "querystring":
        return _whole_query(parameter, value, taken)
    return _entries(parameter, value, _pairs(parameter, value, escape), taken)


def in_cookie(parameter: Parameter, value: Json, taken: Collection[str]) -> list[str]:
    # The style `cookie` sends a value as it is, so it must not be able to start another.
    written = _pairs(parameter, value, verbatim if parameter.style == "cookie" else percent)
    if any(
        "=" in name or ";" in name + text or _CONTROL.search(name + text) for name, text in written
    ):
        raise refusal(parameter, "a cookie cannot hold a semicolon or a control character.")
    return _entries(parameter, value, written, taken)


def _inline(parameter: Parameter, value: Json, escape: Escape) -> str:
    if parameter.media_type:
        return escape(_as_content(parameter.media_type, value))
    if parameter.style == "simple" and not isinstance(value, list | dict):
        return escape(text_of(value))
    return inline(parameter.name, value, parameter.style, parameter.explode, escape)


def _pairs(parameter: Parameter, value: Json, escape: Escape) -> list[Pair]:
    if parameter.media_type:
        value = _as_content(parameter.media_type, value)
    return pairs(parameter.name, value, parameter.style, parameter.explode, escape)


def _as_content(media_type: str, value: Json) -> str:
    return json_text(value) if is_json(media_type) else text_of(value)


def _whole_query(parameter: Parameter, value: Json, taken: Collection[str]) -> list[str]:
    media_type = essence(parameter.media_type or "")
    if media_type == "application/x-www-form-urlencoded" and isinstance(value, dict):
        return _entries(parameter, value, form_pairs(value, parameter.encodings()), taken)
    return [percent(_as_content(media_type, value))]


def _entries(
    parameter: Parameter, value: Json, written: list[Pair], taken: Collection[str]
) -> list[str]:
    # An object's keys become names of their own, and could stand in for a fixed parameter.
    if isinstance(value, dict) and not parameter.hidden:
        for name, _ in written:
            if is_taken(unquote(name), taken):
                raise refusal(parameter, f"{unquote(name)} cannot be set here: leave it out.")
    return [f"{name}={text}" for name, text in written]
