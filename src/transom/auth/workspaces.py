"""`[auth.workspaces]`: asks the API which workspaces a caller belongs to."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from transom.auth.context import AuthContext
from transom.auth.errors import AuthUnavailable, as_problems
from transom.auth.vendor import json_of, text_at
from transom.cache import Cache
from transom.config.attributes import WorkspacesSettings
from transom.config.placeholders import WORKSPACE
from transom.model import Caller, Json, at_pointer
from transom.model.caller import WorkspaceAccess


class Workspaces:
    """Lists a caller's workspaces with their own credential, and caches the list briefly."""

    def __init__(self, context: AuthContext, settings: WorkspacesSettings) -> None:
        self._api = context.vendor_api("[auth.workspaces]")
        self._settings = settings
        self._lists: Cache[Mapping[str, str]] = Cache()

    async def of(self, caller: Caller) -> Mapping[str, str]:
        """The name, by id, of each of the caller's workspaces. Raises `AuthUnavailable`."""
        return await self._lists.load(caller.id, self._list, caller)

    async def attach(self, caller: Caller, allowed: Collection[str] | None = None) -> Caller:
        """`caller` with access to the `allowed` workspaces, or with `None` to all of theirs.

        A caller who has the attribute `workspace`, as from `keys create --set`, gets only that one.
        """
        attributes = dict(caller.attributes)
        if only := attributes.pop(WORKSPACE, None):
            allowed = [only] if allowed is None or only in allowed else []
        caller = replace(caller, attributes=attributes)

        async def current() -> Mapping[str, str]:
            with as_problems():
                theirs = await self.of(caller)
            return {id: name for id, name in theirs.items() if allowed is None or id in allowed}

        count = len(await self.of(caller) if allowed is None else allowed)
        return replace(caller, workspaces=WorkspaceAccess(count > 1, current))

    async def _list(self, caller: Caller) -> tuple[Mapping[str, str], float]:
        settings = self._settings
        answer = await self._api.send(settings.list, caller, "the list of workspaces")
        items = self._items(json_of(answer)) if 200 <= answer.status < 300 else None
        if items is None:
            raise AuthUnavailable(f"the list of workspaces answered {answer.status}, with no list")
        names = {text_at(item, settings.id): text_at(item, settings.name) for item in items}
        return {id: name or id for id, name in names.items() if id}, settings.seconds

    def _items(self, data: Json) -> list[Json] | None:
        try:
            data = at_pointer(data, self._settings.items or "")
        except LookupError:
            return None
        lists = [data] if not isinstance(data, dict) else [*data.values()]
        lists = [each for each in lists if isinstance(each, list)]
        return lists[0] if len(lists) == 1 else None
