"""`[files] links`: downloads and uploads that pass through the store, and not through a model."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from transom.auth import CallerRef
from transom.config import Settings
from transom.files.links import CallFiles
from transom.files.storage import FileStore
from transom.files.tools import file_definitions
from transom.store import Blobs, Keyring, Store
from transom.web.context import RouteContext

if TYPE_CHECKING:
    from starlette.routing import Route

__all__ = ["Files", "file_definitions"]


class Files:
    """A server's file store, with `for_call` for the pipeline and `routes` for the router."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        keyring: Keyring,
        blobs: Blobs,
        is_active: Callable[[CallerRef], Awaitable[bool]],
    ) -> None:
        self._store = FileStore(settings.files, store, keyring, blobs, is_active)
        self.for_call = partial(CallFiles, self._store, settings)

    def routes(self, context: RouteContext) -> "list[Route]":
        from transom.files.routes import routes  # Starlette loads with the first page.

        return routes(self._store, context)
