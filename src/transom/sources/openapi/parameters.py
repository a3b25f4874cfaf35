"""An operation's parameters: how each is written, and the argument that stands for it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import cast, get_args

from transom.config import Settings
from transom.model import OWN_ARGUMENTS, Json, JsonObject
from transom.sources.naming import MAX_NAME, fitted, suffixed, unaccented
from transom.sources.openapi.document import Document, Flaw, is_set, listed, table, text
from transom.sources.openapi.operation import Place, Style

IDEMPOTENCY_HEADERS = ("idempotency-key", "x-idempotency-key")
# OpenAPI 3 says to ignore the first three. The HTTP client writes the others.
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
    r"(?<=/):(\w+)|\{[+*]*([\w.-]+)(?:[*+?]|\s*[:=](?:[^{}]|\{[\d,]+\})*)?\}"
)
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


@dataclass(frozen=True, slots=True)
class Declared:
    """A parameter as the document has it, with its reference followed."""

    place: str
    name: str
    source: JsonObject

    @property
    def key(self) -> tuple[str, str]:
        return self.place, self.name.lower() if self.place == "header" else self.name

    @property
    def required(self) -> bool:
        return self.place == "path" or is_set(self.source.get("required"))

    @property
    def content(self) -> tuple[str | None, JsonObject]:
        """The media type that it is written in, if any, and that type's object."""
        for media_type, media in table(self.source.get("content")).items():
            return media_type, table(media)
        return None, {}

    @property
    def schema(self) -> Json:
        if self.content[0]:
            return self.content[1].get("schema", {})
        if "schema" in self.source:
            return self.source["schema"]
        own = {key: value for key, value in self.source.items() if key != "required"}
        if own.get("type") == "array" and "enum" in own:
            own["items"] = {"enum": own.pop("enum")} | table(own.get("items"))
        return own


class Hiding:
    """Which parameters are not the agent's to give."""

    def __init__(self, settings: Settings, schemes: Iterable[JsonObject]) -> None:
        self.names = frozenset(settings.tools.hide)
        headers = {name.lower(): value for name, value in settings.upstream.headers.items()}
        cookies = re.findall(r"([^\s;=]+)=[^;]*", headers.get("cookie", ""))
        self._keys = {
            *(("header", name.lower()) for name in (*headers, *self.names, *_NEVER_GIVEN)),
            *(("query", name) for name in settings.upstream.query),
            *(("cookie", name) for name in cookies),
            *(
                Declared(text(scheme.get("in")).lower(), text(scheme.get("name")), {}).key
                for scheme in schemes
                if scheme.get("type") == "apiKey"
            ),
        }

    def hides(self, parameter: Declared) -> bool:
        return parameter.name in self.names or parameter.key in self._keys


def declared_parameters(
    document: Document, path: str, lists: Iterable[Json], flaws: list[str]
) -> tuple[str, list[Declared]]:
    """The path with each variable as `{name}`, and the parameters.

    A later list replaces what an earlier one has under the same name and place.
    """
    found: dict[tuple[str, str], Declared] = {}
    for entry in (entry for entries in lists for entry in listed(entries)):
        try:
            parameter = _declared(document.follow(entry))
        except Flaw as flaw:
            flaws.append(f"A parameter is left out: {flaw}.")
        else:
            found[parameter.key] = parameter
    path = _plain_template(path, {name for place, name in found if place == "path"})
    in_template = dict.fromkeys(re.findall(r"\{([^{}]+)\}", path))
    for place, name in list(found):
        if place == "path" and name not in in_template:
            flaws.append(f"The parameter {name} is left out: the path has no {{{name}}}.")
            del found[place, name]
    for name in in_template:
        if ("path", name) not in found:
            flaws.append(f"No parameter declares {{{name}}}, so it is a required string.")
            found["path", name] = Declared("path", name, {"schema": {"type": "string"}})
    return path, list(found.values())


def _plain_template(path: str, names: Collection[str]) -> str:
    """Generators leave their router's syntax in. It counts only for a declared parameter."""

    def variable(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        is_meant = name in names and f"{{{name}}}" not in path
        return f"{{{name}}}" if is_meant else match[0]

    return _ROUTER_VARIABLE.sub(variable, path)


def _declared(source: JsonObject) -> Declared:
    name, place = text(source.get("name")), _PLACES.get(text(source.get("in")).strip().lower())
    if place is None or not (name or place in ("body", "querystring")):
        raise Flaw(f"{name or 'it'} needs a `name`, and an `in` such as query or path")
    if place == "header" and not _HEADER_NAME.fullmatch(name):
        raise Flaw(f"no header can be named {name!r}")
    return Declared(place, "body" if place == "body" else name or "query", source)


def style_of(source: JsonObject, place: str, is_swagger: bool) -> tuple[Style, bool]:
    """The style, and whether it is exploded."""
    allowed = _STYLES.get(place, _STYLES["query"])
    if is_swagger:
        collection = text(source.get("collectionFormat"))
        return _DELIMITED.get(collection, allowed[0]), collection == "multi"
    style = cast(Style, source["style"]) if source.get("style") in allowed else allowed[0]
    return style, is_set(source.get("explode", style in ("form", "cookie")))


def argument_names(parameters: Sequence[Declared], hiding: Hiding) -> list[str]:
    """One legal name each, whatever their order. A hidden one displaces no other."""
    stems = [_legal(parameter.name) for parameter in parameters]
    places = Counter(p.name for p in parameters if not hiding.hides(p))
    taken = {"body", *OWN_ARGUMENTS}
    wishes = []
    for index, (parameter, stem) in enumerate(zip(parameters, stems, strict=True)):
        hidden = hiding.hides(parameter)
        shared = stem in taken or places[parameter.name] > (0 if hidden else 1)
        wish = fitted(f"{parameter.place}_{stem}", MAX_NAME) if shared else stem
        wishes.append((hidden, wish != parameter.name, parameter.key, wish, index))
    names = [""] * len(parameters)
    for _, _, key, wish, index in sorted(wishes):
        names[index] = suffixed(wish, " ".join(key)) if wish in taken else wish
        taken.add(names[index])
    return names


def _legal(name: str) -> str:
    if _LEGAL.fullmatch(name):
        return name
    spelt = re.sub(r"[<>]=?|!", lambda sign: _COMPARISONS[sign[0]], unaccented(name))
    return fitted(re.sub(r"[^A-Za-z0-9_.-]+", "_", spelt).strip("_") or "value", MAX_NAME)
