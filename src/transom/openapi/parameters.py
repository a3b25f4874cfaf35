"""An operation's parameters: how each is written, and the argument that stands for it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import cast, get_args

from transom.answers.secret_names import secrecy_of
from transom.config import Settings
from transom.model import OWN_ARGUMENTS, Json, JsonObject
from transom.model.operation import Place, Style
from transom.model.secrets import Secrecy
from transom.naming import HEADER_NAME, MAX_NAME, fitted, suffixed, unaccented
from transom.openapi.document import Document, DocumentError, as_list, as_object, as_text, is_true

IDEMPOTENCY_HEADERS = ("idempotency-key", "x-idempotency-key")
# Headers that an agent never sets. OpenAPI 3 says to ignore the first three, and the HTTP client
# writes the others.
_NEVER_GIVEN = (
    *("accept", "content-type", "authorization"),
    *("host", "content-length", "transfer-encoding", "trailer", "expect", "accept-encoding"),
    *("connection", "keep-alive", "upgrade", "te", "proxy-authorization"),
)
_PLACES = {place.lower(): place for place in (*get_args(Place), "body", "formData")}
_DELIMITED: dict[str, Style] = {
    "ssv": "spaceDelimited",
    "tsv": "tabDelimited",
    "pipes": "pipeDelimited",
}
_STYLES: dict[str, tuple[Style, ...]] = {
    "path": ("simple", "label", "matrix"),
    "header": ("simple",),
    "cookie": ("form", "cookie"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
}
_COMPARISONS = {"<=": "_lte", ">=": "_gte", "<": "_lt", ">": "_gt", "!": "_not"}
_LEGAL = re.compile(r"[A-Za-z0-9_.-]{1,64}")
# How routers write a variable: `:id`, `{id:[0-9]{4}}`, `{id=shelves/*}`, `{+id}`, `{*id}`, `{id?}`.
_ROUTER_VARIABLE = re.compile(
    r"(?<=/):(\w+)|\{([+*]*)([\w.-]+)([*+?]|\s*[:=](?:[^{}]|\{[\d,]+\})*)?\}"
)
_GREEDY_SUFFIXES = ("+", ":path", ":*", ":.*", ":.+")
# Character classes, negative lookarounds and `(?:`. A slash or a colon in these parts of a pattern
# is not one that a value must have.
_CLASS_OR_GROUP_HEAD = re.compile(r"\[(?:\\.|[^]\\])*\]|\(\?<?![^)]*\)|\(\?:")


@dataclass(frozen=True, slots=True)
class RawParameter:
    """A parameter as the document has it, with its reference followed."""

    place: str
    name: str
    source: JsonObject
    template: str = ""
    """The pattern for a value that may span segments, from router syntax such as `{+id}`."""

    @property
    def key(self) -> tuple[str, str]:
        return self.place, self.name.lower() if self.place == "header" else self.name

    @property
    def required(self) -> bool:
        return self.place == "path" or is_true(self.source.get("required"))

    @property
    def content(self) -> tuple[str | None, JsonObject]:
        """The media type under the parameter's `content`, if any, and its Media Type Object."""
        for media_type, media in as_object(self.source.get("content")).items():
            return media_type, as_object(media)
        return None, {}

    @property
    def schema(self) -> Json:
        if self.content[0]:
            return self.content[1].get("schema", {})
        if "schema" in self.source:
            return self.source["schema"]
        own = {key: value for key, value in self.source.items() if key != "required"}
        if own.get("type") == "array" and "enum" in own:
            own["items"] = {"enum": own.pop("enum")} | as_object(own.get("items"))
        return own

    def slash_pattern(self, document: Document) -> str:
        """Returns the pattern that a path value must match to keep its slashes unescaped.

        It is empty if slashes are always escaped.
        """
        if self.place != "path" or self.template:
            return self.template
        if is_true(self.source.get("x-ms-skip-url-encoding")):
            return "^.+$"
        for part in document.flatten(self.schema):
            literal = _CLASS_OR_GROUP_HEAD.sub("", pattern := as_text(part.get("pattern")))
            # With a colon it is a URL or an ARN, which APIs take encoded, as one segment.
            if "/" in literal and ":" not in literal:
                return f"^(?:{pattern})$"
        return ""


@dataclass(slots=True)
class Flaws:
    """The warnings about one operation's parameters and body."""

    unread: list[str] = field(default_factory=list)
    """Warnings of a parameter or body that the API takes, and the tool cannot send properly."""
    stray: list[str] = field(default_factory=list)
    """Warnings of a path parameter that the path lacks.

    It may be a leftover, or the record's id.
    """
    mended: list[str] = field(default_factory=list)
    """Warnings of a flaw that transom has worked around."""


class HiddenParameters:
    """The parameters that no agent may give: credentials, protocol headers and `[tools] hide`."""

    def __init__(self, settings: Settings, schemes: Iterable[JsonObject]) -> None:
        self.names = frozenset(settings.tools.hide)
        headers = {name.lower(): value for name, value in settings.upstream.headers.items()}
        cookies = re.findall(r"([^\s;=]+)=[^;]*", headers.get("cookie", ""))
        self._supplied = {
            *(("header", name.lower()) for name in (*headers, *_NEVER_GIVEN)),
            *(("query", name) for name in settings.upstream.query),
            *(("cookie", name) for name in cookies),
            *(
                RawParameter(as_text(scheme.get("in")).lower(), as_text(scheme.get("name")), {}).key
                for scheme in schemes
                if scheme.get("type") == "apiKey"
            ),
        }
        self._keys = self._supplied | {("header", name.lower()) for name in self.names}

    @property
    def headers(self) -> set[str]:
        """The names of the headers that may carry a credential, in lower case."""
        return {name for place, name in self._keys if place == "header"}.difference(_NEVER_GIVEN)

    def includes(self, parameter: RawParameter) -> bool:
        return parameter.name in self.names or parameter.key in self._keys

    def leaves_unfilled(self, parameter: RawParameter) -> bool:
        """Returns True if a required parameter is hidden, and no credential or setting fills it."""
        is_credential = parameter.place != "path" and secrecy_of(parameter.name) >= Secrecy.OPAQUE
        is_filled = is_credential or parameter.key in self._supplied
        return parameter.required and self.includes(parameter) and not is_filled


def declared_parameters(
    document: Document, path: str, lists: Iterable[Json], flaws: Flaws
) -> tuple[str, list[RawParameter]]:
    """Returns the path with each variable as `{name}`, and the parameters in `lists`.

    A later list replaces what an earlier one has under the same name and place.
    """
    found: dict[tuple[str, str], RawParameter] = {}
    for entry in (entry for entries in lists for entry in as_list(entries)):
        try:
            parameter = _declared(document, document.follow(entry))
        except DocumentError as error:
            flaws.unread.append(f"A parameter is left out: {error}.")
        else:
            found[parameter.key] = parameter
    path = _plain_template(path, found)
    in_template = dict.fromkeys(re.findall(r"\{([^{}]+)\}", path))
    stray = [name for place, name in found if place == "path" and name not in in_template]
    undeclared = [name for name in in_template if ("path", name) not in found]
    for name in stray:
        del found["path", name]
        # It may be the old name of a variable, or have moved to the query.
        has_stand_in = len(undeclared) >= len(stray) or ("query", name) in found
        warnings = flaws.mended if has_stand_in else flaws.stray
        warnings.append(f"The parameter {name} is left out: the path has no {{{name}}}.")
    for name in undeclared:
        flaws.mended.append(f"No parameter declares {{{name}}}, so it is a required string.")
        found["path", name] = RawParameter("path", name, {"schema": {"type": "string"}})
    return path, list(found.values())


def _plain_template(path: str, parameters: dict[tuple[str, str], RawParameter]) -> str:
    """Returns `path` with router syntax, such as `:id` or `{id:.+}`, reduced to `{id}`.

    Generators leave that syntax in. Only declared parameters change, and each gets its `template`.
    """

    def variable(match: re.Match[str]) -> str:
        name = match[1] or match[3]
        if ("path", name) not in parameters or f"{{{name}}}" in path:
            return match[0]
        template = _template_pattern(match[2] or "", (match[4] or "").replace(" ", ""))
        parameters["path", name] = replace(parameters["path", name], template=template)
        return f"{{{name}}}"

    return _ROUTER_VARIABLE.sub(variable, path)


def _template_pattern(prefix: str, suffix: str) -> str:
    if prefix or suffix in _GREEDY_SUFFIXES:
        return "^.+$"
    if not suffix.startswith("=") or suffix == "=*":
        return ""
    # google.api.http: `*` is one segment, and `**` is any number.
    segments = [{"*": "[^/]+", "**": ".+"}.get(s, re.escape(s)) for s in suffix[1:].split("/")]
    return f"^{'/'.join(segments)}$"


def _declared(document: Document, source: JsonObject) -> RawParameter:
    if content := as_object(source.get("content")):
        source = source | {"content": {key: document.try_follow(content[key]) for key in content}}
    name, place = (
        as_text(source.get("name")),
        _PLACES.get(as_text(source.get("in")).strip().lower()),
    )
    if place is None or not (name or place in ("body", "querystring")):
        raise DocumentError(f"{name or 'it'} needs a `name`, and an `in` such as query or path")
    if place == "header" and not HEADER_NAME.fullmatch(name):
        raise DocumentError(f"no header can be named {name!r}")
    return RawParameter(place, "body" if place == "body" else name or "query", source)


def style_of(source: JsonObject, place: str, is_swagger: bool) -> tuple[Style, bool]:
    """Returns a parameter's `style` and `explode`, with their defaults applied."""
    allowed = _STYLES.get(place, _STYLES["query"])
    if is_swagger:
        collection = as_text(source.get("collectionFormat"))
        return _DELIMITED.get(collection, allowed[0]), collection == "multi"
    style = cast(Style, source["style"]) if source.get("style") in allowed else allowed[0]
    return style, is_true(source.get("explode", style in ("form", "cookie")))


def argument_names(parameters: Sequence[RawParameter], hidden: HiddenParameters) -> list[str]:
    """Returns a unique, legal argument name for each parameter.

    The names do not depend on the order, and a hidden parameter never takes a visible one's name.
    """
    stems = [_legal(parameter.name) for parameter in parameters]
    places = Counter(p.name for p in parameters if not hidden.includes(p))
    taken = {"body", *OWN_ARGUMENTS}
    preferred = []
    for index, (parameter, stem) in enumerate(zip(parameters, stems, strict=True)):
        is_hidden = hidden.includes(parameter)
        shared = stem in taken or places[parameter.name] > (0 if is_hidden else 1)
        name = fitted(f"{parameter.place}_{stem}", MAX_NAME) if shared else stem
        preferred.append((is_hidden, name != parameter.name, parameter.key, name, index))
    names = [""] * len(parameters)
    for _, _, key, name, index in sorted(preferred):
        names[index] = suffixed(name, " ".join(key)) if name in taken else name
        taken.add(names[index])
    return names


def _legal(name: str) -> str:
    if _LEGAL.fullmatch(name):
        return name
    spelt = re.sub(r"[<>]=?|!", lambda sign: _COMPARISONS[sign[0]], unaccented(name))
    return fitted(re.sub(r"[^A-Za-z0-9_.-]+", "_", spelt).strip("_") or "value", MAX_NAME)
