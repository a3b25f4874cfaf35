"""`[auth.workspaces]`: asks the API which workspaces a caller belongs to."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from transom.auth.accounts import CallerRef
from transom.auth.context import AuthContext
from transom.auth.errors import AuthUnavailable, as_problems
from transom.auth.list_pages import ListPage
from transom.auth.vendor import is_throttled, text_at
from transom.cache import Cache
from transom.config.attributes import WorkspacesSettings
from transom.config.placeholders import WORKSPACE
from transom.model import Caller
from transom.model.caller import WorkspaceAccess, fill_url

_LIST = "the list of workspaces"
_MOST_PAGES = 100


class Workspaces:
    """Lists a caller's workspaces with their own credential, and caches the list briefly."""

    def __init__(self, context: AuthContext, settings: WorkspacesSettings) -> None:
        self._api = context.vendor_api("[auth.workspaces]")
        self._settings = settings
        self._lists: Cache[Mapping[str, str]] = Cache()
        files = context.settings.files
        self._link_seconds = files.seconds if files.links else 0
        self._recent: Cache[Caller] = Cache()
        """The callers whose links may still work, and whose credentials may be stored nowhere."""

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

    async def still_has(self, earlier: CallerRef, holder: Caller | None) -> bool:
        """Whether an earlier caller is still in `earlier.workspaces`, as far as can be known.

        `holder` is that caller, if their credential is stored. If not, only a worker that has
        lately seen the credential can ask. Raises `AuthUnavailable` or `InvalidCredential`.
        """
        if (caller := holder or self._recent.get(earlier.id)) is None:
            return True
        return {*earlier.workspaces} <= (await self.of(caller)).keys()

    async def _list(self, caller: Caller) -> tuple[Mapping[str, str], float]:
        # The list is of all workspaces, so its request names none.
        attributes = {name: each for name, each in caller.attributes.items() if name != WORKSPACE}
        names = await self._read(replace(caller, attributes=attributes))
        if self._link_seconds:
            self._recent.put(caller.id, caller, self._link_seconds + self._settings.seconds)
        return names, self._settings.seconds

    async def _read(self, caller: Caller) -> Mapping[str, str]:
        """Reads every page. Raises `AuthUnavailable` rather than give a part of the list."""
        api, settings, route = self._api, self._settings, self._settings.list
        answer = await api.send(route, caller, _LIST)
        if answer.status == 403 and not is_throttled(answer):
            return {}
        url = first = fill_url(api.template_of(route), caller)
        # A base URL may go on to a workspace, and the list is then above it.
        base = fill_url(api.url.partition(f"{{caller.{WORKSPACE}}}")[0], caller)
        names: dict[str, str] = {}
        for _ in range(_MOST_PAGES):
            page, before = ListPage(answer, settings.items, _LIST), len(names)
            for item in page.items:
                if not (id := text_at(item, settings.id)):
                    raise AuthUnavailable(f"{_LIST} has an item with no id at {settings.id}")
                names[id] = text_at(item, settings.name) or id
            following = page.next_url(url, first, base, len(names))
            if following == url or (page.items and len(names) == before):
                raise AuthUnavailable(
                    f"{_LIST} has more pages, which could not be asked for. Put a page size that "
                    "holds them all in [auth.workspaces] list"
                )
            if following is None:
                return names
            url = following
            answer = await api.send(f"{route.split()[0]} {url}", caller, _LIST)
        raise AuthUnavailable(f"{_LIST} has over {_MOST_PAGES} pages. Ask for larger ones")
