"""From the bytes of a JSON or YAML file to plain JSON values, within limits."""

import json
import math
import re
from collections.abc import Mapping

from transom.model import Json
from transom.problems import SetupError
from transom.sources.openapi.yaml_text import PLACE, fits_in_memory, load_yaml

MAX_BYTES = 64 * 1024 * 1024
MAX_DEPTH = 128
MAX_VALUES = 5_000_000

_JSON_START = re.compile(r'\s*[{\[][\s{\[]*["}\]]')
_HTML_START = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype|html|head|body|!--|meta|script)", re.I)
_DEEP_INDENT = re.compile(r"\n(?=[ \t?:-]{1000})(?:[?:-]?[ \t]){500}")
_ANCHOR = re.compile(r"&([^\s,\[\]{}]+)")
_ALIAS = re.compile(r"\*([^\s,\[\]{}]+)")
_TRIED_ABOVE = 5_000_000


class LimitError(SetupError):
    """Past a limit. Unlike a flaw in one referenced file, it always stops the start."""


def parse(data: bytes, name: str) -> Json:
    """The content decides between JSON and YAML, since extensions are often wrong."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SetupError(
            f"{name}, line {line}: this is not UTF-8 text. Save it as UTF-8."
        ) from None
    if _HTML_START.match(text):
        raise SetupError(f"{name} {_web_page(text)}")
    if text.lstrip().startswith(("```", "//", "/*")):
        raise SetupError(f"{name} begins with a Markdown fence or a code comment. Remove it.")
    try:
        return plain(_json(text, name) if _JSON_START.match(text) else _yaml(text, name), name)
    except RecursionError:
        raise too_deep(name) from None
    except MemoryError:
        raise too_many_values(name) from None


def plain(value: object, name: str) -> Json:
    """A copy that JSON can hold: every key is text, and YAML's merge keys are applied."""
    room, text_room = MAX_VALUES, MAX_BYTES

    def copy(value: object, depth: int) -> Json:
        nonlocal room, text_room
        if isinstance(value, str):
            if (text_room := text_room - len(value)) < 0:
                raise too_many_values(name)
            return value if type(value) is str and value.isascii() else _scalar(value)
        if not isinstance(value, dict | list | tuple | set | Mapping):
            return _scalar(value)
        room -= len(value)
        if depth > MAX_DEPTH:
            raise too_deep(name)
        if room < 0 or text_room < 0:
            raise too_many_values(name)
        if isinstance(value, list | tuple | set):
            return [copy(item, depth + 1) for item in value]
        table = {_key(key): copy(item, depth + 1) for key, item in value.items()}
        text_room -= sum(map(len, table))
        return _merged(table) if "<<" in table else table

    return copy(value, 1)


def too_deep(name: str) -> LimitError:
    return LimitError(
        f"{name} is nested more than {MAX_DEPTH} levels deep. Move the deepest parts into "
        "components and refer to them with $ref."
    )


def too_many_values(name: str) -> LimitError:
    return LimitError(
        f"{name} is too large in memory, with its aliases and references expanded. Put each "
        "repeated part under components and refer to it with $ref, or split the document."
    )


def _json(text: str, name: str) -> Json:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        place = f"{name}, line {error.lineno}, column {error.colno}"
        raise SetupError(f"{place}: not valid JSON ({error.msg}). Fix it there.") from None
    except ValueError:
        raise SetupError(f"{name} has a number of thousands of digits. Shorten it.") from None


def _yaml(text: str, name: str) -> Json:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.rstrip().endswith("\n---"):  # It would begin a second, empty document.
        text = text.rstrip().removesuffix("---")
    # The parser recurses in native code, where too much depth ends the process.
    if _DEEP_INDENT.search("\n" + text):
        raise too_deep(name)
    has_aliases = set(_ANCHOR.findall(text)).intersection(_ALIAS.findall(text))
    if (has_aliases or len(text) > _TRIED_ABOVE) and not fits_in_memory(text):
        raise too_many_values(name)
    try:
        return load_yaml(text)
    except ValueError as error:
        # The lines between quote the file, which a `$ref` may have aimed at a secret.
        first, reason = str(error).partition("\n")[0], str(error).rpartition("\n")[2]
        if "alias" in reason and "limit" in reason:
            raise too_many_values(name) from None
        if "recursion limit" in reason:
            raise too_deep(name) from None
        place = PLACE.search(first)
        where = f"{name}, {place[0]}" if place else name
        fix = "Look for a no-break space" if "\xa0" in str(error) else "Fix it there"
        raise SetupError(f"{where}: not valid YAML ({reason[:200]}). {fix}.") from None


def _scalar(value: object) -> Json:
    if isinstance(value, str):
        # JSON can spell half of a surrogate pair, which no encoder takes.
        return value.encode(errors="replace").decode()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def _key(key: object) -> str:
    if type(key) is str and key.isascii():
        return key
    return json.dumps(key) if key is None or isinstance(key, bool) else str(_scalar(key))


def _merged(table: dict[str, Json]) -> dict[str, Json]:
    sources = table["<<"] if isinstance(table["<<"], list) else [table["<<"]]
    if all(isinstance(source, dict) for source in sources):
        del table["<<"]
        for source in sources:
            table |= {key: value for key, value in source.items() if key not in table}
    return table


def _web_page(text: str) -> str:
    page = text[:200_000].lower()
    viewers = {"swagger-ui": "Swagger UI", "swaggerui": "Swagger UI", "redoc": "Redoc"}
    if viewer := next((title for mark, title in viewers.items() if mark in page), None):
        link = re.search(r"""["']([\w:/.-]{1,200}\.(?:json|ya?ml))["']""", text[:200_000])
        hint = link[1] if link else "often /openapi.json or /swagger.json"
        return f"is a {viewer} page, not the document. Give the address that it loads: {hint}."
    if re.search(r"""type=["']?password|\b(log|sign)[ -]?in\b""", page):
        return (
            "is a login page, not the document. Pass a credential with "
            '--header "Authorization: …", or download the document and give the file.'
        )
    return "is a web page (HTML), not an OpenAPI document. Give the raw JSON or YAML file."
