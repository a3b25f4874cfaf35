"""What a server offers: its documents, guides and functions, made into one catalog."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from transom.auth.vendor import VendorApi
from transom.catalog import Catalog
from transom.config import Settings
from transom.config.icon import icon_url
from transom.curation import Curation, ErrorHandler, FormerNames, raise_setup_error
from transom.functions.primitives import redacted
from transom.model import Branding, Definitions, Tool
from transom.openapi import Api
from transom.openapi.loader import display_name
from transom.polling.waiting import wait_definitions
from transom.problems import SetupError
from transom.server.apis import ApiSource, unused_upstream_warnings
from transom.upstream import SecretMask, Upstream
from transom.usage.feedback import FEEDBACK_TOOL
from transom.version import __version__
from transom.workspaces import WorkspaceRules, list_workspaces_tool, standing_for

if TYPE_CHECKING:
    from transom.documentation import Documentation


class Assembly:
    """Builds the catalog from the loaded APIs, the functions, the guides and the built-in tools."""

    def __init__(
        self,
        settings: Settings,
        sources: Sequence[ApiSource],
        functions: Definitions,
        on_error: ErrorHandler = raise_setup_error,
        former_names: FormerNames | None = None,
    ) -> None:
        """`on_error` gets each setting that does not fit, so that `transom diff` can go past it.

        `former_names` has the names that each operation had in an earlier document.
        """
        self.settings = settings
        self.sources = sources
        self.apis = [each.api for each in sources]
        self.mask = SecretMask([settings.upstream, *(each.upstream.settings for each in sources)])
        for source in sources:
            source.upstream.mask = self.mask
        first = self.apis[0] if self.apis else None
        self.name = name_for(settings, self.apis)
        server = settings.server
        self.title = server.title or server.name or (first and first.title) or self.name
        self.version = server.version or (first and first.version) or __version__
        icon = server.icon and icon_url(server.icon)
        self.branding = Branding(
            self.title,
            self.version,
            icon,
            server.website_url,
            server.key_help,
            privacy_url=server.privacy_url,
            terms_url=server.terms_url,
            support_url=server.support_url,
        )

        for mistake in (mistake for api in self.apis for mistake in api.mistakes):
            on_error(mistake, "")
        own_tools = functions.tools
        if settings.files.links:
            from transom.files.uploads import taking_uploads

            own_tools = list(map(taking_uploads, own_tools))
            self.apis = [replace(a, tools=list(map(taking_uploads, a.tools))) for a in self.apis]
        operations = [tool for api in self.apis for tool in api.tools]
        workspaces = self._workspace_rules()
        curation = Curation(
            [*operations, *own_tools], settings, on_error, former_names or {}, workspaces
        )
        self.definitions = Definitions(
            tools=curation.tools,
            internal=curation.internal,
            made_internal=curation.made_internal if settings.serves_tools else (),
            toolsets=curation.toolsets,
            resources=[redacted(each, settings.tools.redact) for each in functions.resources],
            prompts=functions.prompts,
            warnings=[
                *(warning for api in self.apis for warning in api.warnings),
                *unused_upstream_warnings(settings, sources),
                *curation.warnings,
            ],
            sends_logs=functions.sends_logs,
        )
        self.documentation = self._document(curation.documented)
        if self.documentation:
            self.definitions += self.documentation.definitions
        elif empty := [name for name, each in settings.toolsets.items() if each.mode == "docs"]:
            # The reference would show at every address, so a toolset alone does not turn it on.
            fix = "Set guides, or api = true, under [docs]."
            warning = f"[toolsets.{empty[0]}] has no documentation to serve. {fix}"
            self.definitions += Definitions(warnings=[warning])
        if settings.usage.feedback:
            self.definitions += Definitions(tools=[FEEDBACK_TOOL])
        self._scripts = None
        if settings.serves_scripts:
            from transom.scripts import Scripts

            self._scripts = Scripts(curation.tools, settings.limits)
            self.definitions += self._scripts.definitions
        if settings.serves_tools:
            self.definitions += self._helpers([*curation.tools, *curation.internal])
        if workspaces:
            self.definitions = _with_workspaces(self.definitions, curation.tools)
        self.catalog = Catalog(
            self.definitions, settings.tools, self.title, (first and first.description) or ""
        )
        if settings.serves_tools:
            curation.check_calls(self.catalog.reachable)
        if settings.docs.skills is not None:
            from transom.skills import ServerTools, skill_definitions

            tools = ServerTools(
                self.name, settings, self.catalog, self.definitions, self.apis, own_tools
            )
            self.definitions += skill_definitions(settings.docs.skills, tools, self.mask, on_error)

    def check_upstreams(self) -> None:
        """Raises `SetupError` if an API has no usable address, or no API can check callers' keys.

        This is separate from `__init__`, since a document with no server URL can still be listed.
        """
        for source in self.sources if self.settings.serves_tools else ():
            api, definition = source.api, source.definition
            if not api.base_url:
                raise SetupError(
                    f"{api.source} does not give the address of its API. "
                    f"Add {definition.url_setting}."
                )
            takes_keys = definition.caller_credential and self.settings.auth.api_login
            if api.is_placeholder and (definition.upstream.has_credential or takes_keys):
                raise SetupError(
                    f"{api.source} gives {display_name(api.base_url)} as the address of its API, "
                    "which looks like an example, so no credential is sent there. Give the real "
                    f"one as {definition.url_setting}."
                )
        if (table := self.settings.auth.api_login) and self.sources and not self.vendor_api:
            raise SetupError(
                f"{table} has no API to check keys with. Set caller_credential = true "
                "under the [apis.NAME], or in the add_openapi, whose keys callers bring."
            )

    @property
    def served_tools(self) -> list[Tool]:
        """The tools that a call can reach at some address, internal ones included."""
        definitions = self.definitions
        return [*definitions.tools, *definitions.internal] if self.settings.serves_tools else []

    @cached_property
    def vendor_api(self) -> VendorApi | None:
        """The API that sign-in asks about callers: the first to take their credentials."""
        for source in sorted(self.sources, key=lambda source: source.definition.name):
            if source.definition.caller_credential:
                return VendorApi(source.upstream, source.api.base_url, source.api.security_schemes)
        if url := self.settings.upstream.url:
            return VendorApi(Upstream(self.settings.upstream, self.settings.limits), url)
        return None

    async def close(self) -> None:
        if self._scripts:
            await self._scripts.close()
        for source in self.sources:
            await source.upstream.close()
        if self.vendor_api:
            await self.vendor_api.upstream.close()

    def _workspace_rules(self) -> WorkspaceRules | None:
        if not (self.settings.auth.workspaces and self.settings.serves_tools):
            return None
        apis = {
            each.provenance: (each.definition.upstream, each.definition.caller_credential)
            for each in self.sources
        }
        return WorkspaceRules(self.settings.auth, apis)

    def _helpers(self, tools: Sequence[Tool]) -> Definitions:
        """Returns the built-in tools for background work and for `[files] links`."""
        helpers = wait_definitions(tools)
        if self.settings.files.links:
            from transom.files import file_definitions

            helpers += file_definitions(tools)
        return helpers

    def _document(self, tools: Sequence[Tool]) -> "Documentation | None":
        settings = self.settings
        if not (settings.docs.guides or settings.docs.api or settings.tools.mode == "docs"):
            return None
        from transom.documentation import documentation

        return documentation(self.name, self.title, self.apis, tools, settings)


def _with_workspaces(definitions: Definitions, served: Sequence[Tool]) -> Definitions:
    """Adds `list_workspaces`, and gives `workspace` to the built-in tools that help others."""
    tools, internal = (
        [standing_for(tool, tool.serves) for tool in group]
        for group in (definitions.tools, definitions.internal)
    )
    tools += [list_workspaces_tool(served)] if served else []
    return replace(definitions, tools=tools, internal=internal)


def name_for(settings: Settings, apis: Sequence[Api]) -> str:
    """Returns the server's name as a slug, from the settings or else the first API's title.

    The name is also the scheme of resource URIs, so it keeps to RFC 3986, section 3.1.
    """
    given = settings.server.name or (apis[0].title if apis else "")
    plain = unicodedata.normalize("NFKD", given).encode("ascii", "ignore").decode().lower()
    slug = re.sub(r"[^a-z0-9]+", "-", plain)[:48].strip("-")
    return slug if slug[:1].isalpha() else f"api-{slug}".rstrip("-")
