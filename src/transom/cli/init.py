"""`transom init`."""

import argparse
import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_plus, urljoin

from transom import Server, SetupError
from transom.cli.base_url import find_base_url
from transom.cli.options import DEFAULT_CONFIG, add_settings, overrides_of, upstream_of
from transom.cli.proposals import Proposal, label_table, propose_logins, propose_regions
from transom.cli.proposals.key_prefix import key_prefix
from transom.cli.proposals.tables import inline
from transom.cli.review import review_lines
from transom.config.placeholders import IDENTITY, placeholders_in
from transom.model import Json, JsonObject, Tool
from transom.naming import printable, toml_key, toml_value
from transom.openapi import Api
from transom.openapi.document import as_object, as_text
from transom.openapi.effects import looks_like_a_read
from transom.openapi.loader import display_name
from transom.openapi.prose import plain_text
from transom.polling.proposals import propose_polls
from transom.urls import is_url

_PLAIN_PARAMETER = re.compile(r"format|group|tags?|lang|ref|raw|(api[-_]?)?v(ersion)?|", re.I)
_SECRET_NAME = re.compile(r"(x[-_])?((access|auth|api)[-_]?)?token|(x[-_])?api[-_]?key", re.I)


class CredentialHint(NamedTuple):
    """One way to sign in to the API, as a line of `[upstream]`."""

    about: str
    line: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("spec", metavar="SPEC", help="an OpenAPI file or URL")
    add_settings(parser)
    parser.add_argument("--force", action="store_true", help="replace the file if it is there")


def run(arguments: argparse.Namespace) -> int:
    target: Path = arguments.config or DEFAULT_CONFIG
    if target.exists() and not arguments.force:
        raise SetupError(
            f"{target} exists. Pass --force to replace it, or --config to name another."
        )
    settings = overrides_of(arguments) | {"api": {"spec": arguments.spec}}
    upstream = upstream_of(arguments)
    settings |= {"auth": {"attributes": _attributes_in(upstream.get("url", ""))}}
    server = Server.from_config(None, settings | {"upstream": upstream})
    api = server.apis[0]
    url, reason = find_base_url(api, server.settings.upstream)
    if url != api.base_url:
        # The address decides whether the document is fetched with the credential.
        server = server.with_settings({"upstream": {"url": url}})
    writer = _ConfigWriter(server, target.resolve().parent)
    writer.steps += filter(None, [reason])
    content = writer.write(arguments.spec)
    try:
        target.write_text(content, encoding="utf-8")
    except OSError as error:
        raise SetupError(f"{target}: {error.strerror}. Name another file with --config.") from None
    count = sum(tool.kind == "operation" for tool in server.definitions.tools)
    print(f"Wrote {target}: {count:,} operations in {server.catalog.mode} mode.")
    for step in writer.steps:
        print(f"- {step}")
    flag = "" if target == DEFAULT_CONFIG else f" --config {target}"
    print(f"Then run `transom tools{flag}` to see the tools, and `transom serve{flag}`.")
    print(f"Before customers connect, run `transom probe{flag}`: it tests paging on the real API.")
    print("\nReview", *review_lines(server, writer.regions, writer.logins), sep="\n", flush=True)
    for warning in [*server.warnings, *_shrink_warnings(server, settings)]:
        print(f"warning: {warning}", file=sys.stderr)
    return 0


def _attributes_in(url: str) -> JsonObject:
    """Returns a table for each `{caller.NAME}` in `--upstream`, as one DNS label."""
    if url.startswith("{"):
        raise SetupError(
            "--upstream begins with an attribute, whose choices only a settings file can give. "
            "Leave it out: init then proposes the document's regions, if it names any."
        )
    return {name: label_table(name) for name in sorted(placeholders_in(url) - {*IDENTITY})}


def _shrink_warnings(server: Server, without_credential: JsonObject) -> list[str]:
    """Returns a warning if the document has fewer operations when fetched with no credential.

    `without_credential` holds the settings for that second fetch.
    """
    api = server.apis[0]
    if not (is_url(api.source) and server.settings.upstream.has_credential):
        return []
    try:
        public = len(Server.from_config(None, without_credential).apis[0].operations)
    except SetupError:  # A later start with no credential will fail with a clear error too.
        return []
    if public >= len(api.operations):
        return []
    return [
        f"With no credential, {api.source} has only {public:,} of these {len(api.operations):,} "
        "operations. If you take the header out of [upstream], put it under [api]."
    ]


class _ConfigWriter:
    """Writes the text of `transom.toml` for a server."""

    def __init__(self, server: Server, folder: Path) -> None:
        self._server = server
        self._api = server.apis[0]
        self._folder = folder
        self._prefix = _variable(server.name)
        # An address that the user gave, or at which the API answered, is the one that they mean.
        self.regions = None if server.settings.upstream.url else propose_regions(self._api)
        self.logins = propose_logins(self._api, self.regions, self._prefix)
        self.steps: list[str] = []
        """The steps that are left for the user, which `init` prints."""

    def write(self, spec: str) -> str:
        settings = self._server.settings
        store, guides = settings.server.store, settings.docs.guides
        lines = [
            _comment(f"Settings of transom for {self._api.title or 'this API'}."),
            "# Paths are relative to this file, and ${NAME} reads the environment.",
            "",
            "[server]",
            f"name = {toml_value(self._server.name)}",
            *([f"store = {self._store(store)}"] if store else []),
            '# public_url = "https://mcp.example.com"',
            "",
            "[api]",
            f"spec = {self._document_url(spec) if is_url(spec) else self._location(spec)}",
            "",
            "[docs]",
            f"guides = {self._location(guides)}" if guides else '# guides = "docs/"',
            "",
            *self._upstream(),
            "",
            *self._tools(),
            "",
            "# Until a way to sign in is on, transom listens on this machine only.",
            "[auth]",
            "# keys = true  # then: transom keys create",
            *self._attributes(),
            *self._logins(),
        ]
        return "\n".join(lines) + "\n"

    def _attributes(self) -> list[str]:
        if given := _attributes_in(self._server.settings.upstream.url or ""):
            tables = {f"auth.attributes.{name}": table for name, table in given.items()}
            return ["", *Proposal("", tables).lines()]
        if not self.regions:
            return []
        self.steps.append(
            "The API's address differs by customer. To serve them all, take the # off url under "
            "[upstream], and off the block of regions."
        )
        heading = f"Regions: {self.regions.proposal.summary}. They go with url under [upstream]."
        return _commented(heading, self.regions.proposal)

    def _logins(self) -> list[str]:
        if not self.logins:
            return []
        lines = []
        for number, login in enumerate(self.logins, 1):
            which = f" {number} of {len(self.logins)} (use one)" if len(self.logins) > 1 else ""
            lines += _commented(f"Login{which}: {login.summary}.", login)
        self.steps.append(
            f"To let customers sign in, take the # off {'one' if self.logins[1:] else 'the'} login "
            "at the end of the file, and set public_url under [server]."
        )
        if any(name.startswith("auth.oauth.") for each in self.logins for name in each.tables):
            self.steps.append(
                "A login at an OAuth or OpenID server needs a client there, whose redirect URI is "
                "public_url with /oauth/callback."
            )
        return lines

    def _document_url(self, url: str) -> str:
        """Returns `url` as a TOML string, with a `${VARIABLE}` for each part that may be a secret.

        Parameters such as `format` and `version` are kept, since they may choose the document.
        """

        def variable(name: str, meaning: str) -> str:
            name = f"{self._prefix}_SPEC_{_variable(name)}"
            self.steps.append(f"Set {name} to {meaning} in the document's URL.")
            return f"${{{name}}}"

        def kept(pair: str) -> str:
            name, equals, value = pair.partition("=")
            if _PLAIN_PARAMETER.fullmatch(unquote_plus(name)):
                return pair
            if not equals:
                return variable("query", "the query")
            return f"{name}={variable(name, f'the value of {name}')}" if value else pair

        address, _, query = url.partition("#")[0].partition("?")
        if (shown := display_name(address)) != address:
            address = shown.replace("://", f"://{variable('login', 'the user:password')}@", 1)
        query = "&".join(map(kept, query.split("&")))
        return toml_value(f"{address}?{query}" if query else address)

    def _location(self, location: str) -> str:
        return toml_value(
            Path(os.path.relpath(Path(location).expanduser(), self._folder)).as_posix()
        )

    def _store(self, store: str) -> str:
        if "://" not in store:
            return self._location(store)
        self.steps.append("Set TRANSOM_STORE to the URL of the database.")
        return toml_value("${TRANSOM_STORE}")

    def _upstream(self) -> list[str]:
        api = self._api
        lines = ["[upstream]"]
        if self.regions:
            lines.append(f"# url = {toml_value(self.regions.url)}  # With the regions below.")
        elif not api.base_url or api.is_placeholder:
            lines.append(f"# url = {_literal(f'https://api.example.com{api.base_path}')}")
            gives = "only an example" if api.base_url else "no address"
            path = f", ending in {printable(api.base_path)}" if api.base_path else ""
            self.steps.append(f"Set url under [upstream]{path}: the document gives {gives}.")
        elif self._server.settings.upstream.url or all(
            operation.base_url == api.base_url for operation in api.operations
        ):
            lines.append(f"url = {_literal(display_name(api.base_url))}")
        else:
            lines.append("# The document names several servers. Setting url replaces them all.")
        if headers := self._server.settings.upstream.headers:
            # What was typed on the command line may be a secret, so it is not written down.
            variables = {name: f"{self._prefix}_{_variable(name)}" for name in headers}
            self.steps += [f"Set {v} to the value of the header {n}." for n, v in variables.items()]
            return [*lines, *(_entry("headers", n, f"${{{v}}}") for n, v in variables.items())]
        credentials = _credentials(api, self._prefix)
        for credential in credentials:
            lines += [_comment(credential.about), f"# {credential.line}"]
        if credentials:
            needed = re.findall(r"\$\{(\w+)\}", credentials[0].line)
            self.steps.append(
                f"The API needs a credential. Set {' and '.join(needed)}, and take the # off "
                f"its line under [upstream]{', or choose another there' * (len(credentials) > 1)}."
            )
        return lines

    def _tools(self) -> list[str]:
        catalog, settings = self._server.catalog, self._server.settings.tools
        operations = list(catalog.operations.values())
        group = next((tool.listing.group for tool in operations if tool.listing.group), "invoices")
        filters = {"include": settings.include, "exclude": settings.exclude}
        lines = [
            "[tools]",
            "# Written down, so that the mode stays as the API grows: direct, search or docs.",
            f"mode = {toml_value(catalog.mode)}",
            *(f"{key} = {toml_value(patterns)}" for key, patterns in filters.items() if patterns),
            *([] if settings.include else [f"# include = {_inline([f'tag:{group}'])}"]),
            f"{'' if settings.read_only else '# '}read_only = true",
            *(["scripts = true"] if settings.scripts else []),
        ]
        if secrets := _secret_parameters(self._api):
            lines += [
                "# These parameters look like credentials.",
                f"# hide = {toml_value(secrets)}",
            ]
            self.steps.append(
                f"If {' or '.join(secrets)} is a credential, turn on hide in [tools]."
            )
        if reads := [tool for tool in operations if looks_like_a_read(tool)]:
            lines += ["", "# These POSTs look like reads. Until you say so, they count as writes."]
            lines += [f'# override.{tool.name}.effect = "read"' for tool in reads]
            names = ", ".join(tool.name for tool in reads[:5]) + ", …" * (len(reads) > 5)
            self.steps.append(f"Mark the POSTs that only read, under [tools]: {names}")
        return [*lines, *self._polls(operations)]

    def _polls(self, tools: Sequence[Tool]) -> list[str]:
        by_route = {operation.route: operation for operation in self._api.operations}
        by_name = {
            tool.name: by_route[tool.http.route] for tool in tools if tool.kind == "operation"
        }
        polls = propose_polls(self._api.document, by_name)
        if not polls:
            return []
        self.steps.append(
            "Some operations answer 202 with an id, and their work is reported as pending. To "
            "wait for it, check each proposed poll under [tools], and take its # off."
        )
        return [
            "",
            "# These start background work. With poll, a call waits for it to succeed or fail.",
            *(f"# override.{name}.poll = {_inline(poll)}" for name, poll in polls.items()),
        ]


def _credentials(api: Api, prefix: str) -> list[CredentialHint]:
    found: dict[str, CredentialHint] = {}
    for name, scheme in api.security_schemes.items():
        if hint := _credential(scheme, prefix, api.base_url):
            found.setdefault(hint.line, CredentialHint(f"{name}: {hint.about}", hint.line))
    headers = {p.name.lower() for o in api.operations for p in o.parameters if p.place == "header"}
    if not found and "authorization" in headers:
        line = _entry("headers", "Authorization", f"${{{prefix}_AUTHORIZATION}}")
        return [CredentialHint("The document has this header as a parameter.", line)]
    return list(found.values())


def _credential(scheme: JsonObject, prefix: str, base_url: str) -> CredentialHint | None:
    kind, name = scheme.get("type"), as_text(scheme.get("name"))
    key = f"${{{prefix}_KEY}}"
    # Other text could name a variable or an attribute.
    if re.search(r"[{\x00-\x1f]", name + as_text(scheme.get("scheme"))):
        return None
    if kind == "apiKey" and scheme.get("in") == "query":
        return CredentialHint("a key in the URL.", _entry("query", name, key))
    if kind == "apiKey" and scheme.get("in") == "cookie":
        return CredentialHint("a key in a cookie.", _entry("headers", "Cookie", f"{name}={key}"))
    if kind == "apiKey":
        about = plain_text(as_text(scheme.get("description")), 160) or "a key in a header."
        word = key_prefix(as_text(scheme.get("description")), name)
        return CredentialHint(about, _entry("headers", name, f"{word} {key}".lstrip()))
    if kind == "mutualTLS":
        return CredentialHint("a client certificate.", f'client_cert = "${{{prefix}_CERT_FILE}}"')
    if kind == "http" and as_text(scheme.get("scheme")).lower() == "basic":
        line = _entry("headers", "Authorization", f"Basic ${{{prefix}_BASIC}}")
        return CredentialHint("user:password, in base64.", line)
    if url := as_text(
        as_object(as_object(scheme.get("flows")).get("clientCredentials")).get("tokenUrl")
    ):
        address = url if is_url(url) or "//" in url else urljoin(f"{base_url}/", url)
        client = f'client_id = "${{{prefix}_CLIENT_ID}}", client_secret = "${{{prefix}_SECRET}}"'
        line = f"oauth = {{ token_url = {_literal(address)}, {client} }}"
        return CredentialHint("OAuth client credentials. transom keeps the token fresh.", line)
    if kind in ("http", "oauth2", "openIdConnect"):
        word = as_text(scheme.get("scheme")).title() or "Bearer"
        line = _entry("headers", "Authorization", f"{word} ${{{prefix}_TOKEN}}")
        return CredentialHint("an access token.", line)
    return None


def _secret_parameters(api: Api) -> list[str]:
    """Returns the parameters that are named like credentials and that most operations take.

    The token of one invitation or one page is taken by only a few.
    """
    takers = Counter(
        parameter.name
        for operation in api.operations
        for parameter in operation.parameters
        if not parameter.hidden and parameter.place != "path"
        if _SECRET_NAME.fullmatch(parameter.name)
    )
    return [name for name, count in takers.items() if count * 2 > len(api.operations)]


def _entry(setting: str, name: str, value: str) -> str:
    return f"{setting}.{toml_key(name)} = {toml_value(value)}"


def _inline(value: Json) -> str:
    """Returns a value from the document as inline TOML, escaped so that it names no variable."""
    return inline(value).replace("${", "$%7B").replace("{caller.", "%7Bcaller.")


def _variable(name: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", name.upper()).strip("_")


def _literal(url: str) -> str:
    """Returns `url` as a TOML string, with `${` escaped.

    Otherwise a document could name an environment variable, and have its value sent somewhere.
    """
    return toml_value(url.replace("${", "$%7B"))


def _commented(heading: str, proposal: Proposal) -> list[str]:
    """Returns a proposal as a block of comments. Its heading stays one when a # is taken off."""
    return ["", *(f"# {line}" for line in (_comment(heading), *proposal.lines()))]


def _comment(words: str) -> str:
    return "# " + " ".join("".join(c if c.isprintable() else " " for c in words).split())
