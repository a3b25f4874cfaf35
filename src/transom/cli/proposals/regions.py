"""Finds regions, or a host for each customer, in a document's `servers`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from transom.cli.proposals.tables import Guess, Proposal, Table, is_plain
from transom.config.attributes import DNS_LABEL
from transom.config.placeholders import check_url_template, example_urls
from transom.model import JsonObject
from transom.naming import word_set, words
from transom.openapi import Api
from transom.openapi.document import Document, as_list, as_object, as_text, version_of
from transom.openapi.servers import ServerUrls
from transom.urls import is_loopback, origin_or_none

_VARIABLE = re.compile(r"\{([^{}]*)\}")
_ORIGIN = re.compile(r"(?:[^/]*//)?[^/]*")
_NOT_PRODUCTION = word_set(
    "sandbox sbx staging stage stg test testing dev development qa uat demo mock beta preview "
    "preprod nonprod local localhost playground canary"
)
_NOT_A_CUSTOMER = word_set("env environment stage version port scheme protocol")
_REGION = word_set("region regions datacenter dc cluster location geo zone residency")
_PLACE = word_set(
    "us usa eu uk gb ca au aus nz jp in sg de fr ch br kr cn ae sa za ap apac apj emea na latam "
    "america europe asia australia canada india japan singapore germany china gov east west"
)


@dataclass(frozen=True, slots=True)
class Regions:
    """A URL that differs by caller, and the attributes that fill it."""

    url: str
    proposal: Proposal
    origins: Sequence[str]
    """How the document may write the origin of one of these servers."""

    def without_origin(self, url: str) -> str:
        """The path of `url` if it is at one of these servers, so that it suits each of them."""
        origin = _origin_of(url)
        return url[len(origin) :] if origin in self.origins else url


def propose_regions(api: Api) -> Regions | None:
    # One URL in the settings would replace the servers that single operations name.
    if len({operation.base_url for operation in api.operations}) > 1:
        return None
    checker = ServerUrls(Document(api.document, version_of(api.document, api.source)), "", None)
    for regions in _candidates([*map(as_object, as_list(api.document.get("servers")))]):
        choices = {
            name.rpartition(".")[2]: [*as_object(table.get("choices")).values()]
            for name, table in regions.proposal.tables.items()
        }
        try:
            check_url_template("url", regions.url, choices)
        except ValueError:
            continue
        examples = example_urls(regions.url, choices)
        if all(_is_remote(url) and not checker.is_placeholder(url) for url in examples):
            return regions
    return None


def label_table(name: str) -> Table:
    """The table of an attribute that is one DNS label."""
    return {"label": f"What is your {name.replace('_', ' ')}?", "header": _header(name)}


def _candidates(servers: Sequence[JsonObject]) -> Iterator[Regions]:
    live = [each for each in servers if not _is_for_tests(each)]
    yield from filter(None, map(_from_variables, live))
    if regions := _from_servers(live):
        yield regions


def _from_servers(servers: Sequence[JsonObject]) -> Regions | None:
    """Regions that are servers of their own. All but one must be named after a place."""
    described = {_filled(each): as_text(each.get("description")) for each in reversed(servers)}
    urls = [url for url in dict.fromkeys(map(_filled, servers)) if _is_remote(url)]
    common = set.intersection(*({*_parts(url)} for url in urls)) if urls else set()
    choices: dict[str, str] = {}
    for url in urls:
        own = [part for part in _parts(url) if part not in common]
        # In a description, "in" and "us" are places only in capitals.
        said = [w.lower() for w in re.findall(r"\b(?:[A-Z]{2,}|\w{4,})\b", described[url])]
        places = (
            own
            if _PLACE.intersection(words(" ".join(own)))
            else [*filter(_PLACE.__contains__, said)]
        )
        choices.setdefault("-".join(places)[:63] or "default", url)
    return _among(choices, ()) if len(choices) > 1 else None


def _from_variables(server: JsonObject) -> Regions | None:
    """Regions from a variable with an `enum`, or a host for each customer from a free one."""
    template, variables = as_text(server.get("url")).strip(), as_object(server.get("variables"))
    host = _origin_of(template).rpartition("//")[2].partition(":")[0]
    region, values, label = "", [], ""
    for name in _VARIABLE.findall(template):
        variable, said = as_object(variables.get(name)), {*words(name)}
        if said & _NOT_A_CUSTOMER or not (f"{{{name}}}" in host or said & _REGION):
            continue
        if listed := _live_values(variable):
            if len(listed) > 1 and not region:
                region, values = name, listed
        elif not (label or variable.get("enum") or variable.get("default") in ("api", "www")):
            label = name
    if label:
        return _with_label(server, label, region, values)
    choices = {_choice_name(value): _filled(server, {region: value}) for value in values}
    choices = {name: url for name, url in choices.items() if _is_remote(url)}
    return _among(choices, [_origin_of(template)]) if len(choices) > 1 else None


def _among(choices: Mapping[str, str], templates: Sequence[str]) -> Regions:
    """Regions at these URLs, of which the first is the default."""
    origins = {name: _origin_of(url) for name, url in choices.items()}
    paths = {url[len(origins[name]) :] for name, url in choices.items()}
    path = paths.pop() if len(paths) == 1 else None
    proposal = Proposal(
        f"each customer chooses among {', '.join(choices)}",
        {"auth.attributes.region": _region_table(choices if path is None else origins)},
    )
    return Regions("{caller.region}" + (path or ""), proposal, [*templates, *origins.values()])


def _with_label(
    server: JsonObject, label: str, region: str, values: Sequence[str]
) -> Regions | None:
    is_region = not region and _REGION.intersection(words(label))
    name = "region" if is_region else "site"
    table = dict(label_table(name))
    default = as_text(as_object(as_object(server.get("variables")).get(label)).get("default"))
    # The default of a customer's own host is only a sample, and may be a stranger's.
    if is_region and DNS_LABEL.fullmatch(default):
        table["default"] = default
    tables: dict[str, Table] = {f"auth.attributes.{name}": table}
    filled = {label: f"{{caller.{name}}}"}
    if region:
        filled[region] = "{caller.region}"
        tables["auth.attributes.region"] = _region_table({_choice_name(v): v for v in values})
    samples = [_filled(server, {label: "label", region: value}) for value in values or [""]]
    if not all(map(is_plain, [*samples, *values])):
        return None
    origins = [_origin_of(url) for url in (as_text(server.get("url")).strip(), _filled(server))]
    proposal = Proposal(f"each customer gives their {name}, as one word of the address", tables)
    return Regions(_filled(server, filled), proposal, origins)


def _region_table(choices: Mapping[str, str]) -> Table:
    return {
        "label": "Where is your account?",
        "choices": dict(choices),
        "header": _header("region"),
        "default": Guess(next(iter(choices)), "the document's own first choice"),
    }


def _header(name: str) -> str:
    return f"X-{name.replace('_', '-').title()}"


def _live_values(variable: JsonObject) -> list[str]:
    """The values of a variable's `enum` that are not for tests, its default first."""
    values = [*dict.fromkeys(map(as_text, as_list(variable.get("enum"))))]
    values.sort(key=lambda value: value != variable.get("default"))
    return [value for value in values if _NOT_PRODUCTION.isdisjoint(words(value))]


def _choice_name(value: str) -> str:
    name = re.sub(r"[^a-z0-9.-]+", "-", value.rpartition("//")[2].lower())
    return name.strip(".-")[:63] or "default"


def _filled(server: JsonObject, given: Mapping[str, str] | None = None) -> str:
    """The server's URL, with the `given` value or else the default of each variable."""
    variables = as_object(server.get("variables"))
    values = {name: as_text(as_object(each).get("default")) for name, each in variables.items()}
    values |= given or {}
    template = as_text(server.get("url")).strip()
    return _VARIABLE.sub(lambda match: values.get(match[1], match[0]), template).rstrip("/")


def _is_for_tests(server: JsonObject) -> bool:
    fixed = _VARIABLE.sub("", as_text(server.get("url")))
    # The last label is left out, since `.dev` is a domain like any other.
    said = words(re.sub(r"\.\w+(?=[:/]|$)", "", fixed, count=1))
    if not server.get("variables"):  # A server's description may name each of its choices.
        said += words(as_text(server.get("description")))
    return not _NOT_PRODUCTION.isdisjoint(said)


def _is_remote(url: str) -> bool:
    if not (is_plain(url) and url.startswith("https://") and origin_or_none(url)):
        return False
    parts = urlsplit(url)
    return not (parts.query or "@" in parts.netloc or is_loopback(parts.hostname or "localhost"))


def _origin_of(url: str) -> str:
    """The text of `url` before its path. It may hold variables."""
    match = _ORIGIN.match(url)
    assert match  # The pattern also matches empty text.
    return match[0]


def _parts(url: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", url.lower())
