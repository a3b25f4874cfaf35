"""Applies a directory's rules to what a check saw. Each is passed, broken, or not checked."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from urllib.parse import urlsplit

from msgspec import UNSET

from transom.check.client import CheckClient
from transom.check.directories import DIRECTORIES
from transom.check.evidence import TOKEN_PATH, Evidence, read_links, read_token
from transom.check.findings import Finding, Review, RuleVerdict, quote
from transom.check.free_form import free_form
from transom.check.results import ToolEntry
from transom.model import JsonObject, join_pointer
from transom.naming import MAX_NAME, singular, word_set, words
from transom.openapi.effects import FACT_NOUNS
from transom.schema.subschemas import walk
from transom.urls import is_loopback

_SAFE_METHODS = word_set("GET HEAD OPTIONS")
_MODIFYING = word_set(
    "delete remove destroy purge erase revoke update edit modify overwrite replace"
)
_GENERIC_WORDS = word_set(
    "the a an this any our your api apis rest http https json web mcp server sql graphql python "
    "javascript typescript get post put patch delete url id"
)
_LINK = re.compile(r"https?://\w")
_BEFORE_API = re.compile(r"(\S+)\s+(?:(?:REST|HTTP|Web|GraphQL)\s+)?APIs?\b")
_CAPITAL_IN_SENTENCE = re.compile(r"(?<=[a-z,] )[A-Z]\w+")
_NO_SIGN_IN = (
    "The server has tools that write and no sign-in, which is accepted only for public data. "
    "If it acts for an account, add [auth.oauth]."
)
_TOKEN = re.compile(rb"[^\s<{\[\",][^\s,]*")


class Doubt(str):
    """Why a rule could not be checked. A judge yields these, and plain text for each breach."""

    __slots__ = ()


async def apply_rules(client: CheckClient, evidence: Evidence, name: str) -> None:
    """Adds the findings and the review of the directory `name` to the client's report."""
    directory, report = DIRECTORIES[name], client.report
    if "signIn" in report.facts:
        await read_links(client, evidence)
        if any(rule.code == "domain_token" for rule in directory.rules):
            await read_token(client, evidence)
    verdicts, unchecked = [], dict[str, list[str]]()
    for rule in directory.rules:
        if rule.code in _SERVER_JUDGES:
            seen = list(_SERVER_JUDGES[rule.code](client, evidence))
        else:
            seen = list(_each_tool(_TOOL_JUDGES[rule.code], client, evidence))
        breaches = [each for each in seen if not isinstance(each, Doubt)]
        report.findings += [Finding("fault", rule.code, each, rule.fix) for each in breaches]
        for doubt in (each for each in seen if isinstance(each, Doubt)):
            unchecked.setdefault(doubt, []).append(rule.code)
        verdicts.append(
            RuleVerdict.of(rule, "broken" if breaches else "unchecked" if seen else "passed")
        )
    for reason, codes in unchecked.items():
        report.add("not_checked", f"{', '.join(codes)}: {reason}")
    if evidence.tools is None:
        report.add(
            "not_reviewed",
            f"No tool was read, so most of {directory.owner}'s rules could not be applied.",
        )
    report.review = Review(directory.owner, verdicts, directory.unverifiable)


def _https(client: CheckClient, _: Evidence) -> Iterator[str]:
    url = urlsplit(client.url)
    if is_loopback(url.hostname or ""):
        yield Doubt("This address is on loopback, and a directory needs the public one.")
    elif url.scheme != "https":
        yield "The endpoint is plain HTTP."
    elif "signIn" not in client.report.facts:
        yield Doubt("The server did not answer as an MCP server.")


def _oauth(client: CheckClient, evidence: Evidence) -> Iterator[str]:
    if any(found.code == "no_oauth" for found in client.report.findings):
        yield "The server asks for a credential, and has no OAuth metadata."
    elif client.report.facts.get("signIn") != "oauth":
        hints = (tool.annotations for tool in (evidence.tools or {}).values())
        writes = any(each.read_only_hint is not True for each in hints)
        yield from list(_doubt_of_sign_in(client)) or [Doubt(_NO_SIGN_IN)] * writes


def _sign_in(client: CheckClient, _: Evidence) -> Iterator[str]:
    if client.report.facts.get("signIn") not in ("key", "oauth"):
        yield from list(_doubt_of_sign_in(client)) or ["The server asks for no credential."]


def _doubt_of_sign_in(client: CheckClient) -> Iterator[str]:
    """Yields a doubt, unless the server was seen to have no sign-in."""
    if client.report.facts.get("signIn") != "none":
        yield Doubt("How the server signs callers in could not be read.")
    elif client.credential or any(f.code == "not_signed_in" for f in client.report.findings):
        yield Doubt("The handshake needs no credential, but a later request may.")


def _link(name: str, _: CheckClient, evidence: Evidence) -> Iterator[str]:
    if name in evidence.links:
        return
    if evidence.shows_links:
        yield f"The server publishes no {name} link."
    else:
        yield Doubt("No such link was found. The submission form takes it all the same.")


def _domain_token(_: CheckClient, evidence: Evidence) -> Iterator[str]:
    reply = evidence.token
    if reply is None or reply.status == 429 or reply.status >= 500:
        yield Doubt(f"{TOKEN_PATH} could not be read.")
    elif reply.status != 200:
        yield f"{TOKEN_PATH} answers {reply.status}. A parent host was not asked."
    elif not _TOKEN.fullmatch(reply.body.strip()):
        yield f"{TOKEN_PATH} holds something other than one token."


_ToolJudge = Callable[[ToolEntry, str], Iterator[str]]
"""Takes a tool and its server's name, and yields what follows the tool's name in a sentence."""


def _each_tool(judge: _ToolJudge, client: CheckClient, evidence: Evidence) -> Iterator[str]:
    facts = client.report.facts
    if evidence.tools is None:
        yield Doubt("The tools could not be listed.")
        return
    if len(evidence.tools) < facts.get("tools", 0):
        yield Doubt("Some tools are malformed or share a name, and were left out.")
    for tool in evidence.tools.values():
        for seen in judge(tool, facts.get("server", "")):
            yield type(seen)(f"{quote(tool.name)} {seen}")


def _title(tool: ToolEntry, _: str) -> Iterator[str]:
    if not tool.annotations.title.strip():
        yield "has a title, but not in annotations." if tool.title.strip() else "has no title."


def _name_length(tool: ToolEntry, _: str) -> Iterator[str]:
    if len(tool.name) > MAX_NAME:
        yield f"has {len(tool.name)} characters."


def _description(tool: ToolEntry, _: str) -> Iterator[str]:
    if not tool.description.strip():
        yield "has no description."


def _effect_hint(tool: ToolEntry, _: str) -> Iterator[str]:
    hints = tool.annotations
    if hints.read_only_hint is not True and hints.destructive_hint is UNSET:
        yield "is not read-only, and has no destructiveHint."


def _three_hints(tool: ToolEntry, _: str) -> Iterator[str]:
    hints = {
        "readOnlyHint": tool.annotations.read_only_hint,
        "destructiveHint": tool.annotations.destructive_hint,
        "openWorldHint": tool.annotations.open_world_hint,
    }
    if missing := [name for name, value in hints.items() if value is UNSET]:
        yield f"lacks {' and '.join(missing)}."


def _destructive_hint(tool: ToolEntry, _: str) -> Iterator[str]:
    """A breach needs both the name and the description to say that the tool modifies something."""
    verb, following = [*words(tool.description[:200]), "", ""][:2]
    verb = "modify" if verb == "modifies" else singular(verb)
    # In "Update history of a page", the first word is no verb.
    if verb not in _MODIFYING or following in FACT_NOUNS or _MODIFYING.isdisjoint(words(tool.name)):
        return
    if tool.annotations.read_only_hint is True:
        yield f'says "{verb}", and is marked read-only.'
    elif tool.annotations.destructive_hint is False:
        yield f'says "{verb}", and has destructiveHint false.'


def _reads_apart(tool: ToolEntry, _: str) -> Iterator[str]:
    found = free_form(tool)
    if found is None or found.kind != "request":
        return
    if found.methods & _SAFE_METHODS and found.methods - _SAFE_METHODS:
        methods = ", ".join(sorted(found.methods))
        yield f"takes {methods}." if found.is_certain else Doubt(f"may send any of {methods}.")
    elif "*" in found.methods:
        yield Doubt("takes a method, and does not list which.")


def _api_named(tool: ToolEntry, server: str) -> Iterator[str]:
    found, text = free_form(tool), tool.description
    if found is None or _LINK.search(text):
        return
    own_words = set(words(server.rpartition(" ")[0])) - _GENERIC_WORDS  # Without the version.
    before_api = (word for word in _BEFORE_API.findall(text) if word.lower() not in _GENERIC_WORDS)
    if any(not word.islower() for word in before_api) or own_words.intersection(words(text)):
        return
    capitals = {word.lower() for word in _CAPITAL_IN_SENTENCE.findall(text)} - _GENERIC_WORDS
    if found.is_certain and not capitals and text.isascii():
        yield f"takes any {quote(found.argument)}, and its description names no API."
    else:
        yield Doubt(f"may take any {quote(found.argument)}. See that it names its API.")


def _executor(kinds: tuple[str, ...], tool: ToolEntry, _: str) -> Iterator[str]:
    found = free_form(tool)
    if found and found.kind in kinds:
        what = f"the {found.kind} that its argument `{quote(found.argument)}` gives."
        yield f"runs {what}" if found.is_certain else Doubt(f"may run {what}")


def _keyword(
    has_it: Callable[[JsonObject], bool], tool: ToolEntry, _: str, *, in_output: bool = False
) -> Iterator[str]:
    output = {"outputSchema": tool.output_schema} if in_output else {}
    for name, schema in {"inputSchema": tool.input_schema, **output}.items():
        for path, node in walk(schema):
            if has_it(node):
                yield f"has one at {name}{quote(join_pointer(path))}."


_SERVER_JUDGES: dict[str, Callable[[CheckClient, Evidence], Iterator[str]]] = {
    "https": _https,
    "oauth": _oauth,
    "sign_in": _sign_in,
    "privacy_link": partial(_link, "privacy"),
    "terms_link": partial(_link, "terms"),
    "support_link": partial(_link, "support"),
    "domain_token": _domain_token,
}
_TOOL_JUDGES: dict[str, _ToolJudge] = {
    "tool_title": _title,
    "name_length": _name_length,
    "tool_description": _description,
    "effect_hint": _effect_hint,
    "three_hints": _three_hints,
    "destructive_hint": _destructive_hint,
    "reads_apart": _reads_apart,
    "api_named": _api_named,
    "generic_executor": partial(_executor, ("operation", "request")),
    "script_executor": partial(_executor, ("script",)),
    "schema_ref": partial(_keyword, lambda node: "$ref" in node, in_output=True),
    "type_list": partial(_keyword, lambda node: isinstance(node.get("type"), list)),
    "exclusive_minimum": partial(
        _keyword, lambda node: type(node.get("exclusiveMinimum")) in (int, float)
    ),
}
