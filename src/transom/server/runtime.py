"""A server that has started: its open store, its guards and its routes."""

import asyncio
import logging

from transom.auth import Authentication, Authenticator
from transom.calls import Pipeline
from transom.migrations import GrantMigration
from transom.problems import SetupError
from transom.protocol import McpEndpoint, MethodDispatcher, SupportedRevisions
from transom.protocol.server_info import ServerIdentity
from transom.server.assembly import Assembly
from transom.server.notices import log_notices
from transom.store import Blobs, load_keyring, load_stored_keys, make_store
from transom.tasks import Tasks
from transom.telemetry import metrics, observer
from transom.usage import UsageRecorder
from transom.web.context import RouteContext
from transom.web.router import Router
from transom.writes.plans import PlanStore

logger = logging.getLogger("transom")


class Runtime:
    """Connects the store, authentication, pipeline and routes of a running server."""

    def __init__(
        self, assembly: Assembly, store_location: str, authenticator: Authenticator | None
    ) -> None:
        settings, catalog, definitions = assembly.settings, assembly.catalog, assembly.definitions
        self.loop = asyncio.get_running_loop()
        self._assembly = assembly
        self._store = store = make_store(store_location)
        store.on_failure = metrics.store_failures().inc
        self._keyring = keyring = load_keyring(store_location, settings.server.secrets)
        self._usage = UsageRecorder(store, keyring, settings.usage)
        observe = observer(assembly.name, self._usage.record if settings.usage.days else None)

        tools = catalog.reachable.values()
        of_reads = {
            tool.guards.scope for tool in tools if tool.guards.scope and tool.effect == "read"
        }
        of_reads |= {resource.scope for resource in definitions.resources}
        of_reads |= {prompt.scope for prompt in definitions.prompts}
        named = of_reads | {tool.guards.scope for tool in tools if tool.guards.scope}
        grouped = {tool.needed_scope for tool in tools} - named
        self.authentication = authentication = Authentication(
            settings,
            store,
            keyring,
            assembly.vendor_api,
            assembly.title,
            sorted(named - {"read", "write"}),
            authenticator,
            sorted(grouped - {"read", "write"}),
            sorted(of_reads),
        )
        self._migration = GrantMigration(store, keyring, authentication.issuer)
        blobs = Blobs(store, keyring, settings.limits.stored_bytes)
        has_page = authentication.has_login or not authentication.required
        plans = PlanStore(store, keyring, blobs, settings.server.public_url, has_page)
        files = None
        if settings.files.links:
            from transom.files import Files

            files = Files(settings, store, keyring, blobs, authentication.is_active)
        self.pipeline = Pipeline(
            catalog,
            settings,
            store,
            keyring,
            observe,
            assembly.mask,
            authentication,
            blobs,
            plans,
            files.for_call if files else None,
        )
        self._tasks = Tasks(catalog, self.pipeline, store, keyring, settings.limits)
        self.methods = MethodDispatcher(
            info=ServerIdentity(settings.server, assembly.name, assembly.branding),
            revisions=SupportedRevisions(settings.server.revisions),
            definitions=definitions,
            catalog=catalog,
            pipeline=self.pipeline,
            tasks=self._tasks,
            keyring=keyring,
            clients=self._usage.clients,
            signs_in=authentication.required,
        )
        self.route_context = RouteContext(
            settings=settings,
            name=assembly.name,
            branding=assembly.branding,
            catalog=catalog,
            definitions=definitions,
            authentication=authentication,
            store=store,
            keyring=keyring,
            plans=plans,
            llms_txt=assembly.documentation.llms_txt if assembly.documentation else None,
            more_routes=[files.routes] if files else (),
        )
        self.endpoint = McpEndpoint(self.methods, authentication, self.pipeline.admission, settings)
        self.router = Router(self.route_context, self.endpoint)

    async def open(self) -> None:
        await self._store.open()
        self._usage.start()
        try:
            await load_stored_keys(self._store, self._keyring)
            await self.authentication.start()
        except SetupError:
            await self.close()
            raise
        await self._migration.start()
        for warning in self.authentication.warnings:
            logger.warning("%s", warning)
        log_notices(self._assembly.definitions, self._assembly.catalog)
        self._assembly.catalog.warm()

    async def close(self) -> None:
        await self._tasks.finish()
        await self.pipeline.writes.finish()
        await self._usage.close()
        await self._migration.close()
        await self.authentication.close()
        await self._assembly.close()
        await self._store.close()
