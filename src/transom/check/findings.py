"""The rules that a check applies, and its report.

A fault breaks a known client or a MUST of the specification. Anything less is a warning.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec

from transom.check.directories import DirectoryRule
from transom.model import Json

Status = Literal["passed", "broken", "unchecked"]
Severity = Literal["fault", "warning"]
_MAX_QUOTE = 200


class Rule(NamedTuple):
    """The severity of one kind of finding, and the advice on how to fix it."""

    severity: Severity
    fix: str


def _fault(fix: str) -> Rule:
    return Rule("fault", fix)


def _warning(fix: str) -> Rule:
    return Rule("warning", fix)


# A CI script may match on a code, so a code is never renamed or reused.
RULES: dict[str, Rule] = {
    "no_answer": _fault("Check the address, and that the server runs. --timeout waits longer."),
    "redirect": _fault(
        "Give clients the final URL: they refuse a redirect or drop the credential."
    ),
    "request_failed": _fault("Answer it with 200 and a JSON-RPC result."),
    "content_type": _fault("Send application/json or text/event-stream."),
    "reply_envelope": _fault('Send "jsonrpc": "2.0" and the id of the request, even if it is 0.'),
    "result_shape": _fault("Send each field that MCP requires, and leave out absent ones."),
    "revision_echoed": _fault("Answer an unknown revision with the newest one that you speak."),
    "revision_refused": _warning(
        "Answer with a revision that you speak, and let the client choose."
    ),
    "revision_unknown": _fault("Answer initialize with a published revision, such as 2025-11-25."),
    "no_handshake": _warning("Also answer initialize: most clients open with it."),
    "session": _warning("Route a session's requests to one copy of the server, or drop sessions."),
    "notification_status": _fault("Answer a notification with 202 and no body."),
    "get_status": _fault("Answer GET with 405, or with an event stream."),
    "parse_error": _warning("Answer a body that is not JSON with 400 and the error -32700."),
    "unknown_method": _warning("Answer -32601: with status 200 after initialize, or else 404."),
    "revision_header": _warning("Answer an unsupported MCP-Protocol-Version with 400."),
    "origin_accepted": _warning("Answer 403 to an Origin that is not on your list."),
    "open_to_rebinding": _fault(
        "Answer 403 to a foreign Origin, or any web page can call the tools."
    ),
    "not_signed_in": _warning('Add --header "Authorization: Bearer KEY" to check the rest.'),
    "credential_refused": _fault("Check the key, and the name of its header."),
    "challenge_status": _fault(
        "Answer a missing or wrong credential with 401, which starts sign-in."
    ),
    "challenge_missing": _fault("Send WWW-Authenticate: Bearer with every 401."),
    "wrong_key_accepted": _warning(
        "If the server has sign-in, answer a wrong credential with 401."
    ),
    "no_oauth": _warning(
        "To admit clients that cannot send a key, publish OAuth metadata (RFC 9728)."
    ),
    "metadata_missing": _fault(
        "Serve the document as JSON at that URL, with no sign-in or redirect."
    ),
    "metadata_url": _fault("Name the public https URL. Behind a proxy, set it in the server."),
    "resource_mismatch": _fault("Set resource to the URL that clients are given."),
    "issuer_mismatch": _fault(
        "Write the issuer the same way in both documents, to the last slash."
    ),
    "no_pkce": _fault(
        "List S256 in code_challenge_methods_supported. If the issuer is not yours to change, use "
        "it as the login of one that does: in transom, [auth.oauth.oidc] in place of [auth.issuer]."
    ),
    "no_registration": _warning(
        "Add a registration_endpoint, or take client ID metadata documents."
    ),
    "endless_list": _fault("Leave nextCursor out of the last page."),
    "no_tools": _warning("Check the credential's scopes, and the server's filters."),
    "tool_name": _fault("Use 1 to 128 letters, digits, underscores, hyphens and dots."),
    "tool_name_risky": _warning(
        "Use no dot and under 60 characters: clients add the server's name."
    ),
    "tool_name_repeated": _fault("Give each tool a name of its own."),
    "no_description": _warning("Say what the tool does: a model chooses by the description."),
    "no_hints": _warning("Set readOnlyHint. With no hints, clients take a tool to be destructive."),
    "hints_disagree": _warning("Set destructiveHint to false on a tool that only reads."),
    "schema_root": _fault('Make the root "type": "object", or clients drop the whole list.'),
    "schema_root_union": _fault(
        "Move the union into a property: Claude and OpenAI refuse it here."
    ),
    "schema_no_properties": _warning('Add "properties": {}, which OpenAI requires.'),
    "schema_invalid": _fault("Publish valid JSON Schema, 2020-12 unless $schema names another."),
    "argument_name": _fault("Use 1 to 64 of A-Z a-z 0-9 _ . - or Claude refuses every tool."),
    "boolean_schema": _fault("Write {} for true: the TypeScript 1.x client drops the whole list."),
    "array_without_items": _fault('Add "items", if only {}: OpenAI and VS Code refuse the tool.'),
    "enum_repeats": _fault("List each value once."),
    "enum_blank": _fault(
        'Drop the enum, and list its values in words: Gemini refuses a "" in one.'
    ),
    "ref_unresolved": _fault("Put the target in this schema's $defs, or write it in place."),
    "ref_used": _warning("Write it in place where you can: some clients drop $ref and $defs."),
    "pattern_dialect": _fault(
        "Keep to the syntax that JavaScript and Python share, or leave it out."
    ),
    "nullable_without_type": _fault(
        "Use anyOf with null: the TypeScript 1.x client drops the list."
    ),
    "keyword_risky": _warning(
        "Use anyOf, a string enum or a plain bound: Gemini has refused these."
    ),
    "output_format": _warning("Leave it out: TypeScript clients throw when an answer breaks it."),
    "header_mark": _fault("Mark only a string, integer or boolean, with a unique header name."),
    "too_many_tools": _fault(
        "List fewer, and put the rest behind a search tool: VS Code takes 128."
    ),
    "many_tools": _warning(
        "List fewer, and put the rest behind a search tool: Cursor has taken 40."
    ),
    "list_size": _warning("Shorten it, or list fewer tools: every conversation pays for the list."),
    "tool_size": _warning("Cut the schema's depth, or shorten its descriptions."),
    "call_failed": _fault("Check the tool's name and arguments, then the server's log."),
    "output_mismatch": _fault("Send structuredContent that fits outputSchema, or clients throw."),
    "answer_size": _warning("Page the answer, or let the caller choose fields."),
    "not_checked": _warning("See to these rules yourself. They have not passed."),
    "not_reviewed": _fault(
        'Mend what hides the tools, or add --header "Authorization: Bearer KEY".'
    ),
}


class Finding(msgspec.Struct, frozen=True):
    """One breach of a rule: `code` is in `RULES` or a directory's, and `detail` what was seen."""

    severity: Severity
    code: str
    detail: str
    fix: str


def finding(code: str, detail: str) -> Finding:
    rule = RULES[code]
    return Finding(rule.severity, code, detail, rule.fix)


def quote(value: Json) -> str:
    """A value from the server, shortened to fit in a sentence."""
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return text if len(text) <= _MAX_QUOTE else f"{text[:_MAX_QUOTE]}…"


class RuleVerdict(DirectoryRule, frozen=True):
    status: Status

    @classmethod
    def of(cls, rule: DirectoryRule, status: Status) -> "RuleVerdict":
        return cls(rule.code, rule.rule, rule.source, rule.fix, status)


class Review(msgspec.Struct, frozen=True):
    """How a server stands with each rule of one directory."""

    directory: str
    rules: list[RuleVerdict]
    unverifiable: tuple[str, ...]


@dataclass(slots=True)
class Report:
    facts: dict[str, Json] = field(default_factory=dict)
    """What was learned of the server: its name, revisions, sign-in and sizes."""
    findings: list[Finding] = field(default_factory=list)
    review: Review | None = None

    def add(self, code: str, detail: str) -> None:
        if (found := finding(code, detail)) not in self.findings:
            self.findings.append(found)


class StageError(Exception):
    """A finding that ends its stage, since the stage's other checks depend on this one."""

    def __init__(self, code: str, detail: str) -> None:
        self.code = code
        self.detail = detail
