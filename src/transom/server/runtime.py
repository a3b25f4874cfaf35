"""A server that has started: its open store, its guards and its routes."""

import asyncio
import logging

from transom.auth import Authenticator, Gate
from transom.calls import Pipeline
from transom.protocol import Endpoint, Methods, Served
from transom.server.assembly import Assembly
from transom.store import load_keyring, make_store
from transom.telemetry import observer
from transom.web.router import Router
from transom.web.site import Site

logger = logging.getLogger("transom")


class Runtime:
    def __init__(
        self, assembly: Assembly, store_location: str, authenticator: Authenticator | None
    ) -> None:
        settings, catalog, offer = assembly.settings, assembly.catalog, assembly.offer
        self.loop = asyncio.get_running_loop()
        self._assembly = assembly
        self._store = store = make_store(store_location)
        keyring = load_keyring(store_location, settings.server.secrets)

        named = {tool.scope for tool in catalog.tools.values() if tool.scope}
        named |= {resource.scope for resource in offer.resources}
        named |= {prompt.scope for prompt in offer.prompts}
        grouped = {tool.needed_scope for tool in catalog.tools.values()} - named
        self.gate = gate = Gate(
            settings,
            store,
            keyring,
            *assembly.key_checker,
            assembly.title,
            sorted(named - {"read", "write"}),
            authenticator,
            sorted(grouped - {"read", "write"}),
        )
        self.pipeline = Pipeline(catalog, settings, store, keyring, observer(assembly.name))
        self.methods = Methods(
            info={"name": settings.server.name or assembly.name, "version": assembly.version}
            | ({} if settings.server.name else {"title": assembly.title}),
            served=Served(settings.server.revisions),
            offer=offer,
            catalog=catalog,
            pipeline=self.pipeline,
            keyring=keyring,
            signs_in=gate.required,
        )
        site = Site(
            settings=settings,
            name=assembly.name,
            title=assembly.title,
            version=assembly.version,
            catalog=catalog,
            offer=offer,
            gate=gate,
            store=store,
            llms_txt=assembly.documentation.llms_txt if assembly.documentation else None,
        )
        self.endpoint = Endpoint(self.methods, gate, settings.auth)
        self.router = Router(site, self.endpoint)

    async def open(self) -> None:
        await self._store.open()
        for warning in self.gate.warnings:
            logger.warning("%s", warning)
        self._assembly.catalog.warm()

    async def close(self) -> None:
        await self.pipeline.writes.finish()
        await self.gate.close()
        await self._assembly.close()
        await self._store.close()
