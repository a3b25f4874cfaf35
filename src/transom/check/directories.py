"""What each directory asks of a server that it lists, as data. `review` applies the rules.

Directories change their rules. Whoever reads a source again updates its `read` and its rules.
"""

from typing import NamedTuple

from msgspec import Struct


class Source(Struct, frozen=True):
    """Where a rule is published, when it was read, and in what form."""

    url: str
    read: str
    form: str


class DirectoryRule(Struct, frozen=True):
    """One rule of one directory. A CI script may match on `code`, so it is never renamed."""

    code: str
    rule: str
    source: Source
    fix: str
    """The setting of transom that mends a breach."""


class Directory(NamedTuple):
    owner: str
    rules: tuple[DirectoryRule, ...]
    unverifiable: tuple[str, ...]
    """What the review also asks for, and no program can check."""


_OWN_COPY = "a stored copy"
_COPY = "a third party's copy"
_SUMMARY = "a third party's summary"

_CLAUDE_CRITERIA = Source(
    "https://claude.com/docs/connectors/building/review-criteria", "2027-01-04", _OWN_COPY
)
_CLAUDE_CHECKLIST = Source(
    "https://github.com/anthropics/claude-plugins-official/blob/fd30cee/plugins/mcp-server-dev"
    "/skills/build-mcp-app/references/directory-checklist.md",
    "2027-01-04",
    _OWN_COPY,
)
_CLAUDE_SUBMISSION = Source(
    "https://claude.com/docs/connectors/building/submission", "2027-01-04", _COPY
)
_OPENAI_GUIDELINES = Source(
    "https://developers.openai.com/plugins/plugin-guidelines", "2027-01-04", _COPY
)
_OPENAI_ON_SCRIPTS = Source(
    _OPENAI_GUIDELINES.url, "2027-01-04", f"our inference from {_COPY}, which does not name scripts"
)
_OPENAI_SUBMISSION = Source(
    "https://developers.openai.com/plugins/deploy/submission", "2027-01-04", _COPY
)
_OPENAI_AUTH = Source("https://developers.openai.com/plugins/build/auth", "2027-01-04", _COPY)
_MICROSOFT_CERTIFICATION = Source(
    "https://learn.microsoft.com/en-us/microsoft-agent-365/mcp-certification",
    "2027-01-04",
    _OWN_COPY,
)
_MICROSOFT_PACKAGE = Source(
    "https://learn.microsoft.com/microsoft-copilot-studio/mcp-certification", "2027-01-04", _SUMMARY
)
_COPILOT_STUDIO = Source(
    "https://github.com/microsoft/cat-agent-skills/blob/815062e/submissions"
    "/copilot-studio-mcp-readiness/SKILL.md",
    "2027-01-04",
    f"{_OWN_COPY} of a summary of Copilot Studio's known issues",
)

_OVERRIDE = "under [tools.override.NAME]"
_IN_PYTHON = "Leave input_schema out of the Python tool, and transom writes a schema that passes."


def _https(source: Source) -> DirectoryRule:
    fix = "Serve behind a proxy with TLS, and set [server] public_url to its address."
    return DirectoryRule("https", "The server has an HTTPS address.", source, fix)


def _oauth(source: Source) -> DirectoryRule:
    rule = "A server that has sign-in offers OAuth, and not only a key."
    return DirectoryRule("oauth", rule, source, "Add [auth.oauth], or [auth.issuer].")


def _links(source: Source, *names: str) -> tuple[DirectoryRule, ...]:
    targets = {"privacy": "a privacy policy", "terms": "terms of service", "support": "support"}
    return tuple(
        DirectoryRule(
            f"{name}_link",
            f"The listing has a link to {target}.",
            source,
            f"Set [server] {name}_url.",
        )
        for name, target in targets.items()
        if name in names
    )


def _description(source: Source) -> DirectoryRule:
    fix = f"Set description {_OVERRIDE}."
    return DirectoryRule("tool_description", "Every tool has a description.", source, fix)


def _destructive(source: Source) -> DirectoryRule:
    return DirectoryRule(
        "destructive_hint",
        "A tool that overwrites or deletes has destructiveHint true, and is not read-only.",
        source,
        f'Set effect = "write" or "delete", and destructive = true, {_OVERRIDE}.',
    )


_TEST_ACCOUNT = "Reviewers get a test account with data in it, which needs no second factor."
_TRUE_TO_LIFE = "Each tool works, and does what its description and hints say."
_LINKS_WORK = "The links open, and their pages say what they must. They were not fetched."
_NO_MONEY = "No tool transfers money or other financial assets. A toolset's exclude drops one."
_ALL_TOOLS = "The test account sees no other tools than the credential that was checked."

_ANTHROPIC = Directory(
    "Anthropic",
    (
        _https(_CLAUDE_SUBMISSION),
        _oauth(_CLAUDE_CHECKLIST),
        *_links(_CLAUDE_SUBMISSION, "privacy", "support"),
        DirectoryRule(
            "tool_title",
            "Every tool has a title in its annotations.",
            _CLAUDE_CHECKLIST,
            f"Set title {_OVERRIDE}.",
        ),
        DirectoryRule(
            "name_length",
            "A tool's name has at most 64 characters.",
            _CLAUDE_CRITERIA,
            f"Set name {_OVERRIDE}, or [tools] name_length.",
        ),
        _description(_CLAUDE_CRITERIA),
        DirectoryRule(
            "effect_hint",
            "Every tool says that it only reads, or else whether it is destructive.",
            _CLAUDE_CRITERIA,
            f"Set effect {_OVERRIDE}.",
        ),
        _destructive(_CLAUDE_CRITERIA),
        DirectoryRule(
            "reads_apart",
            "No one tool takes both HTTP methods that read and methods that write.",
            _CLAUDE_CRITERIA,
            "Put the tool in [tools] internal, and make a [tools.define.NAME] for each method.",
        ),
        DirectoryRule(
            "api_named",
            "A tool that takes a free-form path, query or body names its API, or links to it.",
            _CLAUDE_CRITERIA,
            f"Name the API in description {_OVERRIDE}.",
        ),
    ),
    (
        _TEST_ACCOUNT,
        _ALL_TOOLS,
        _TRUE_TO_LIFE,
        "No description tells the model how to behave beyond the use of its tool.",
        _NO_MONEY,
        "No tool makes images, video or audio with an AI model.",
        "The API is yours, or you may proxy it. A server with no sign-in has only public data.",
        "The server has public documentation.",
        _LINKS_WORK,
    ),
)

_OPENAI = Directory(
    "OpenAI",
    (
        _https(_OPENAI_SUBMISSION),
        _oauth(_OPENAI_AUTH),
        *_links(_OPENAI_SUBMISSION, "privacy", "terms", "support"),
        DirectoryRule(
            "domain_token",
            "The host, or a parent of it, serves one bare token that proves whose it is.",
            _OPENAI_SUBMISSION,
            'Set openai-apps-challenge = "TOKEN" under [server.well_known].',
        ),
        _description(_OPENAI_GUIDELINES),
        DirectoryRule(
            "three_hints",
            "Every tool sets readOnlyHint, destructiveHint and openWorldHint.",
            _OPENAI_GUIDELINES,
            f"Set effect, destructive and open_world {_OVERRIDE}.",
        ),
        _destructive(_OPENAI_GUIDELINES),
        DirectoryRule(
            "generic_executor",
            "Each operation is a tool of its own: no tool runs whichever one it is told to.",
            _OPENAI_GUIDELINES,
            'Set mode = "direct" under [toolsets.NAME], and submit that address.',
        ),
        DirectoryRule(
            "script_executor",
            "No tool runs a script, which could call any operation.",
            _OPENAI_ON_SCRIPTS,
            "Set scripts = false under [toolsets.NAME], and submit that address.",
        ),
    ),
    (
        _TEST_ACCOUNT,
        _ALL_TOOLS,
        "You have five test cases that should use the server, and three that should not.",
        f"{_TRUE_TO_LIFE} `transom listing` gives the reason for each hint.",
        "openWorldHint is false only for a tool that stays within a private account.",
        "Answers hold no telemetry or internal ids that the request does not need. "
        "meta.rateLimit and meta.headers may count: [tools] envelope = false keeps them out of "
        "the text.",
        _NO_MONEY,
        "No tool sells digital goods or subscriptions, or asks for a password or key.",
        "Your organization is verified, and the token is the one that OpenAI gave you.",
        _LINKS_WORK,
    ),
)

_MICROSOFT = Directory(
    "Microsoft",
    (
        _https(_COPILOT_STUDIO),
        DirectoryRule(
            "sign_in",
            "The server has sign-in: OAuth, which is preferred, or a key.",
            _MICROSOFT_CERTIFICATION,
            "Add [auth.passthrough], or keys = true under [auth].",
        ),
        *_links(_MICROSOFT_PACKAGE, "privacy", "terms", "support"),
        _description(_COPILOT_STUDIO),
        DirectoryRule(
            "schema_ref",
            "No schema has a $ref, for which Copilot Studio drops the tool.",
            _COPILOT_STUDIO,
            _IN_PYTHON,
        ),
        DirectoryRule(
            "type_list",
            "No argument has a list of types, at which Copilot Studio cuts the schema.",
            _COPILOT_STUDIO,
            _IN_PYTHON,
        ),
        DirectoryRule(
            "exclusive_minimum",
            "No argument has a number as exclusiveMinimum, on which Copilot Studio fails.",
            _COPILOT_STUDIO,
            _IN_PYTHON,
        ),
    ),
    (
        "You are a verified publisher in Partner Center, and you control the endpoint.",
        "Reviewers can sign in. Their OAuth client is reported to be registered by hand and to "
        "send no PKCE, which [auth.oauth] requires, so offer them a key.",
        "The package has a manifest, a file of the tools, an introduction and icons.",
        _ALL_TOOLS,
        _TRUE_TO_LIFE,
        _LINKS_WORK,
    ),
)

DIRECTORIES = {"anthropic": _ANTHROPIC, "openai": _OPENAI, "microsoft": _MICROSOFT}
