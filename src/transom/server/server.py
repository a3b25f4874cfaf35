"""The library's `Server`."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

from msgspec import to_builtins

from transom.catalog import Catalog, UnknownTool
from transom.config import Layers, Settings, load_settings
from transom.curation import ErrorHandler, FormerNames, raise_setup_error
from transom.functions import Registry
from transom.functions.returns import as_json, encode
from transom.functions.threads import off_the_loop
from transom.model import ANONYMOUS, Caller, Definitions, JsonObject
from transom.model.values import decode_json
from transom.openapi.api import Api, Spec
from transom.problems import Problem, SetupError
from transom.protocol.content import tool_result
from transom.protocol.context import ClientChannel, ClientRequestContext
from transom.protocol.jsonrpc import RpcMessage
from transom.protocol.revisions import REVISIONS
from transom.protocol.stdio import protected_streams, serve_stdio
from transom.server.apis import AddedApi, ApiDefinition, ApiList, ApiSource, load, store_urls
from transom.server.assembly import Assembly, name_for
from transom.server.attributes import check_attributes
from transom.server.credentials import check_https, check_kept_values
from transom.server.plan_listener import PlanListener
from transom.server.runtime import Runtime
from transom.server.sharing import check_sharing
from transom.store import default_location
from transom.web.app import Application, at_root
from transom.web.asgi import App

Authenticator = Callable[[Mapping[str, str]], Awaitable[Caller | None] | Caller | None]
A = TypeVar("A", bound=Authenticator)
PathLike = str | os.PathLike[str]


class Server(Registry):
    """An MCP server. Add documents, guides and functions, then serve `app`.

    `settings` is shaped as `transom.toml` is.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        instructions: str | None = None,
        settings: Mapping[str, Any] | Settings | None = None,
        authenticator: Authenticator | None = None,
    ) -> None:
        super().__init__()
        self._layers = Layers(settings if isinstance(settings, Settings) else Settings())
        if settings and not isinstance(settings, Settings):
            self._layers = self._layers.add(settings)
        own = {"name": name, "instructions": instructions}
        if own := {key: text for key, text in own.items() if text is not None}:
            self._layers = self._layers.add({"server": own})
        self._authenticator = authenticator
        self._apis = ApiList()
        self._sources: list[ApiSource] = []
        self._assembly: Assembly | None = None
        self._runtime: Runtime | None = None
        self._starting: asyncio.Task[Runtime] | None = None
        self.app: App = Application(self._router, self.close)
        """The ASGI app. It starts at its first request if no lifespan event comes before."""
        self.discovery_app: App = at_root(self.app)
        """An ASGI app for a host app to mount at `/.well-known`, if `app` is under a prefix."""

    @classmethod
    def from_config(
        cls, path: PathLike | None = "transom.toml", overrides: Mapping[str, Any] | None = None
    ) -> Self:
        server = cls()
        server._layers = server._layers.add(overrides or {}, None if path is None else Path(path))
        if path is not None:
            server._apis = server._apis.with_stand_in((overrides or {}).get("upstream", {}))
        return server

    def with_settings(
        self, overrides: Mapping[str, Any], *, path: PathLike | None = None
    ) -> "Server":
        """Returns a copy with the settings file at `path`, and then `overrides`, applied on top."""
        copy = self._copy(self._layers.add(overrides, None if path is None else Path(path)))
        in_file = to_builtins(load_settings(Path(path), {}).upstream) if path else {}
        for table in (in_file, overrides.get("upstream", {})):
            copy._apis = copy._apis.with_upstream(table, self.settings, copy.settings)
        return copy

    def reloaded(self) -> "Server":
        """Returns a copy of this server, with its files read again."""
        return self._copy(self._layers.read_again())

    def add_openapi(
        self,
        spec: Spec,
        *,
        upstream: str | App | None = None,
        headers: Mapping[str, str] | None = None,
        caller_credential: bool = False,
    ) -> None:
        """Offers the operations of a file, URL or dictionary. `upstream` may be an ASGI app.

        The API gets the credential in `[upstream]`, and callers' own, if it is the only document,
        or if `[upstream] url` is set and neither `upstream` nor `headers` is given. Otherwise it
        gets only what is given here.
        """
        self._changed()
        before, added = self._apis, AddedApi(spec, upstream, dict(headers or {}), caller_credential)
        self._apis = replace(before, added=(*before.added, added))
        given = self.settings.upstream
        try:
            # Fetching could send the credential, whose API a later `add_openapi` may put in doubt.
            if given.has_credential and not given.url:
                self._api_definitions()
            else:
                self._load()
        except BaseException:
            self._apis = before
            raise

    def add_guides(self, folder: PathLike) -> None:
        """Offers a folder of Markdown, and the API reference, as tools and resources."""
        if self.settings.docs.guides not in (None, os.fspath(folder)):
            raise SetupError(
                f"add_guides: this server has the guides in {self.settings.docs.guides}. "
                "Put all guides under one folder."
            )
        self._changed()
        self._layers = self._layers.add({"docs": {"guides": folder}})

    def authenticator(self, function: A) -> A:
        """Registers a function that maps a request's headers to a `Caller`, or `None` to refuse."""
        self._changed()
        self._authenticator = function
        return function

    @property
    def settings(self) -> Settings:
        return self._layers.settings

    @property
    def settings_files(self) -> Sequence[Path]:
        return self._layers.files

    @property
    def signs_in(self) -> bool:
        return self.settings.auth.signs_in or self._authenticator is not None

    @property
    def name(self) -> str:
        return name_for(self.settings, () if self.settings.server.name else self.apis)

    @property
    def apis(self) -> Sequence[Api]:
        return [each.api for each in self._load()]

    @property
    def included_files(self) -> Collection[Path]:
        """The files that the guides include text from."""
        documentation = self._assembled().documentation
        return documentation.included_files if documentation else ()

    @property
    def definitions(self) -> Definitions:
        return self._assembled().definitions

    @property
    def catalog(self) -> Catalog:
        return self._assembled().catalog

    @property
    def warnings(self) -> list[str]:
        return [*self.definitions.warnings, *self.catalog.warnings]

    @property
    def store_location(self) -> str:
        """`[server] store`, else a file in the user's data folder, named after the APIs' URLs."""
        if self.settings.server.store:
            return self.settings.server.store
        urls = store_urls(self.settings, self._load)
        return default_location(" ".join(url.rstrip("/") for url in urls).strip() or self.name)

    async def call(
        self, name: str, arguments: JsonObject | None = None, caller: Caller = ANONYMOUS
    ) -> JsonObject:
        """Calls a tool through every guard, and returns the result of `tools/call`.

        A failed call has `isError`. An unknown tool raises the problem `not_found`.
        """
        runtime = await self._started()
        revision = next(revision for revision in REVISIONS if revision.handshake)
        message = RpcMessage("tools/call", {}, {}, None, True)
        request_context = ClientRequestContext(message, revision, caller, ClientChannel())
        given = decode_json(encode(arguments or {}))
        try:
            reply = await runtime.pipeline.call(caller, name, given, request_context)
        except UnknownTool as unknown:
            raise Problem("not_found", str(unknown)) from None
        result: JsonObject = as_json(tool_result(reply, revision))
        return result

    async def run_stdio(self) -> None:
        """Serves on standard input and output, until the input ends."""
        with protected_streams():
            async with self.lifespan():
                runtime, limit = await self._started(), self.settings.limits.request_bytes
                async with aclosing(PlanListener(runtime.route_context)) as pages:
                    await serve_stdio(runtime.methods, limit, pages.url)

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """Starts the server, and closes it on the way out. It fits `FastAPI(lifespan=…)`."""
        await self.start()
        try:
            yield
        finally:
            await self.close()

    def prepare(self) -> None:
        """Reads the documents, guides and skills now, so that a mistake in them is raised here."""
        assembly = self._assembled()
        assembly.check_upstreams()
        has_authenticator = self._authenticator is not None
        check_https(assembly, has_authenticator)
        check_kept_values(assembly)
        check_attributes(assembly, has_authenticator)
        check_sharing(assembly, has_authenticator)

    async def start(self) -> None:
        """Prepares the server and opens its store. Raises `SetupError`."""
        await self._started()

    async def close(self) -> None:
        """Waits for writes in flight, then closes the store. The server can start again."""
        if self._starting is not None:
            await asyncio.wait([self._starting])
        runtime, self._runtime = self._runtime, None
        if runtime is not None and not runtime.loop.is_closed():
            await runtime.close()

    def _copy(self, layers: Layers) -> "Server":
        copy = Server(authenticator=self._authenticator)
        copy._layers, copy._apis = layers, self._apis
        copy._copy_definitions(self)
        return copy

    def _with_api(self, name: str, spec: str | None, upstream: Mapping[str, Any]) -> "Server":
        """Returns a copy in which the API `name` has another document, address or headers."""
        copy = self._copy(self._layers)
        copy._apis, overrides = self._apis.overrides_for(self.settings, name, spec, upstream)
        return copy.with_settings(overrides)

    def _changed(self) -> None:
        if self._runtime or self._starting:
            raise SetupError("The server has started. Add everything before it serves.")
        self._assembly = None

    def _api_definitions(self) -> list[ApiDefinition]:
        return self._apis.definitions(self.settings)

    def _load(self) -> list[ApiSource]:
        """Returns the loaded APIs. A document is read again only if its definition has changed."""
        loaded, sources = dict(enumerate(self._sources)), []
        for index, definition in enumerate(self._api_definitions()):
            source = loaded.get(index)
            if source is None or source.definition != definition:
                source = load(definition, self.settings)
            sources.append(source)
        self._sources = sources
        return sources

    def _assembled(self) -> Assembly:
        if self._assembly is None:
            self._assembly = self._assemble()
        return self._assembly

    def _assemble(
        self, on_error: ErrorHandler = raise_setup_error, former_names: FormerNames | None = None
    ) -> Assembly:
        return Assembly(
            self.settings, tuple(self._load()), self._registered(), on_error, former_names
        )

    async def _router(self) -> App:
        runtime = self._runtime
        if runtime is None or runtime.loop is not asyncio.get_running_loop():
            runtime = await self._started()
        return runtime.router

    async def _started(self) -> Runtime:
        if (runtime := self._runtime) is not None:
            if runtime.loop is asyncio.get_running_loop():
                return runtime
            if not runtime.loop.is_closed():
                raise SetupError(
                    "This server runs on another event loop. Use it from that one, or make a "
                    "second with server.with_settings({})."
                )
            # The runtime's connections ended with its loop, as after `asyncio.run` with no `close`.
            self._runtime, self._assembly, self._sources = None, None, []
        if self._starting is None:
            self._starting = asyncio.create_task(self._start())
        return await asyncio.shield(self._starting)

    async def _start(self) -> Runtime:
        try:
            self.prepare()
            authenticator = off_the_loop(self._authenticator) if self._authenticator else None
            runtime = Runtime(self._assembled(), self.store_location, authenticator)
            await runtime.open()
            self._runtime = runtime
            return runtime
        finally:
            self._starting = None
