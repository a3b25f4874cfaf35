"""From the bytes of a JSON or YAML file to plain JSON values, within limits."""

import json
import math
import re
from collections.abc import Mapping

from transom.decoding import decode_file
from transom.model import Json
from transom.openapi.spellings import MARK, restore_spellings
from transom.openapi.yaml_parser import PLACE, fits_in_memory, load_yaml
from transom.problems import SetupError, invisible_character

MAX_BYTES = 64 * 1024 * 1024
MAX_DEPTH = 128
MAX_VALUES = 5_000_000

_JSON_START = re.compile(r'\s*[{\[][\s{\[]*["}\]]')
_HTML_START = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype|html|head|body|!--|meta|script)", re.I)
_DEEP_INDENT = re.compile(r"\n(?=[ \t?:-]{1000})(?:[?:-]?[ \t]){500}")
_ANCHOR = re.compile(r"&([^\s,\[\]{}]+)")
_ALIAS = re.compile(r"\*([^\s,\[\]{}]+)")
_NOT_TEXT = re.compile(
    r"(?<=[\s\[,])(?<!%YAML )(?=[-+]?\.?\d|(?:True|TRUE|False|FALSE|Null|NULL)\b)"
)
_ODD = "\xa0\u2007\u202f\u3000"
# An unusual space in a line's indentation, or beside the colon after its key.
_ODD_SPACE_IN_SYNTAX = re.compile(
    rf"""^[ -]*+(?:[\w$/{{}}.'"-]++(?:: *)?)?[{_ODD}]""", re.MULTILINE
)
# Signs of a misread space in the parsed value, as JSON: a key that begins or ends with one, or a
# whole `key: value` or `- item` as one string.
_MISREAD = re.compile(
    rf'[{{ ]"[{_ODD}][^"]*": |[{_ODD}]": |[{{\[ ]"(?:[{_ODD}]*(?:[a-z$]\w*:|-)|)[{_ODD}]+[^"\s]+"'
)
_TRIAL_ABOVE_CHARS = 5_000_000


class DocumentLimitError(SetupError):
    """A document exceeds a limit. Unlike a flaw in a referenced file, it always stops start-up."""


def parse(data: bytes, name: str) -> Json:
    """Parses JSON or YAML. The content decides which, since file extensions are often wrong."""
    text = decode_file(data, name)
    if _HTML_START.match(text):
        raise SetupError(f"{name} {_web_page(text)}")
    if text.lstrip().startswith(("```", "//", "/*")):
        raise SetupError(f"{name} begins with a Markdown fence or a code comment. Remove it.")
    try:
        is_json = bool(_JSON_START.match(text))
        value = to_json(_json(text, name) if is_json else _yaml(text, name), name)
        if not is_json:
            _refuse_misread_spaces(text, value, name)
        restore_spellings(value, lambda: to_json(_with_numbers_as_text(text, is_json), name))
        return value
    except RecursionError:
        raise too_deep(name) from None
    except MemoryError:
        raise too_many_values(name) from None


def to_json(value: object, name: str) -> Json:
    """A copy that JSON can hold: every key is text, and YAML's merge keys are applied."""
    remaining, remaining_text = MAX_VALUES, MAX_BYTES

    def copy(value: object, depth: int) -> Json:
        nonlocal remaining, remaining_text
        if isinstance(value, str):
            if (remaining_text := remaining_text - len(value)) < 0:
                raise too_many_values(name)
            return value if type(value) is str and value.isascii() else _scalar(value)
        if not isinstance(value, dict | list | tuple | set | Mapping):
            return _scalar(value)
        remaining -= len(value)
        if depth > MAX_DEPTH:
            raise too_deep(name)
        if remaining < 0 or remaining_text < 0:
            raise too_many_values(name)
        if isinstance(value, list | tuple | set):
            return [copy(item, depth + 1) for item in value]
        table = {_key(key): copy(item, depth + 1) for key, item in value.items()}
        remaining_text -= sum(map(len, table))
        return _merged(table) if "<<" in table else table

    return copy(value, 1)


def too_deep(name: str) -> DocumentLimitError:
    return DocumentLimitError(
        f"{name} is nested more than {MAX_DEPTH} levels deep. Move the deepest parts into "
        "components and refer to them with $ref."
    )


def too_many_values(name: str) -> DocumentLimitError:
    return DocumentLimitError(
        f"{name} is too large in memory, with its aliases and references expanded. Put each "
        "repeated part under components and refer to it with $ref, or split the document."
    )


def _json(text: str, name: str) -> Json:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        place = f"{name}, line {error.lineno}, column {error.colno}"
        fix = invisible_character(text[error.pos : error.pos + 1]) or "Fix it there."
        raise SetupError(f"{place}: not valid JSON ({error.msg}). {fix}") from None
    except ValueError:
        raise SetupError(f"{name} has a number of thousands of digits. Shorten it.") from None


def _yaml(text: str, name: str) -> Json:
    text = _one_document(text)
    # The parser recurses in native code, where too much depth ends the process.
    if _DEEP_INDENT.search("\n" + text):
        raise too_deep(name)
    has_aliases = set(_ANCHOR.findall(text)).intersection(_ALIAS.findall(text))
    if (has_aliases or len(text) > _TRIAL_ABOVE_CHARS) and not fits_in_memory(text):
        raise too_many_values(name)
    try:
        return load_yaml(text)
    except ValueError as error:
        # The error's middle lines are dropped: they quote the file, which a `$ref` may have aimed
        # at a secret.
        first, reason = str(error).partition("\n")[0], str(error).rpartition("\n")[2]
        if "alias" in reason and "limit" in reason:
            raise too_many_values(name) from None
        if "recursion limit" in reason:
            raise too_deep(name) from None
        place = PLACE.search(first)
        where = f"{name}, {place[0]}" if place else name
        line = "".join(text.split("\n")[int(place[1]) - 1 : int(place[1])]) if place else ""
        fix = _odd_space(text) or invisible_character(line) or "Fix it there."
        raise SetupError(f"{where}: not valid YAML ({reason[:200]}). {fix}") from None


def _odd_space(text: str) -> str:
    """Returns advice on the first line with an unusual space in YAML's syntax, or ""."""
    found = None if text.isascii() else _ODD_SPACE_IN_SYNTAX.search(text)
    if not found:
        return ""
    return invisible_character(found[0], f"Line {text.count(chr(10), 0, found.end()) + 1}")


def _refuse_misread_spaces(text: str, value: Json, name: str) -> None:
    """Raises `SetupError` if an unusual space has changed how the YAML was parsed.

    To YAML a no-break space is a letter, so a line that is indented with one still parses.
    """
    if (advice := _odd_space(text)) and _MISREAD.search(json.dumps(value, ensure_ascii=False)):
        raise SetupError(f"{name} cannot be read as it looks. {advice}")


def _with_numbers_as_text(text: str, is_json: bool) -> object:
    if is_json:
        return json.loads(text, strict=False, parse_float=str)
    return load_yaml(_NOT_TEXT.sub(MARK, _one_document(text)))


def _one_document(text: str) -> str:
    # A last `---` would begin a second, empty document.
    return text.rstrip().removesuffix("---") if text.rstrip().endswith("\n---") else text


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
