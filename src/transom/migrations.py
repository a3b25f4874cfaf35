"""Converts the records of earlier releases to today's shape, so that other modules know only that.

| Stored in | What differs | Converted |
|---|---|---|
| Format 1 | A grant has no account, client name or index entry | At start-up: `GrantMigration` |
| Format 2 | A job's blobs are not listed, and its `items` follow cursors | `MigratingJobs` |
| Format 2 | A job's cursors hold page tokens of another form | `migrate_cursor` |

The tables themselves are migrated as the store opens, by the statements in `store.schema`.
"""

import asyncio
import logging
import re
from collections.abc import Container
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from transom.answers.cursors import Cursor
from transom.auth import Keys
from transom.auth.errors import RETRY_SECONDS, AccountBlocked, AuthUnavailable, InvalidCredential
from transom.model import Call, InnerAnswer, JsonObject, Result, RunTool
from transom.model.digests import digest
from transom.model.result import PageChoice
from transom.store import Keyring, Store, StoreUnavailable
from transom.store.records import Record, Records
from transom.writes import Jobs
from transom.writes.job_run import paused_for
from transom.writes.records import Claim, JobInfo

if TYPE_CHECKING:  # The issuer is imported only where it is on, since it brings jwt and aiohttp.
    from transom.auth.issuer import Issuer

log = logging.getLogger("transom")


# Grants of format 1

_GRANTS_MIGRATED = "grant-accounts"
_GRANTS_AT_ONCE = 100


class GrantMigration:
    """Migrates a server's grants as it starts. Several workers may do so at once."""

    def __init__(self, store: Store, keyring: Keyring, issuer: "Issuer | None") -> None:
        self._complete = partial(_complete_grants, store, keyring)
        self._issuer = issuer
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Fills in what the store can tell, and leaves requests to the API to a background task."""
        if self._issuer:
            is_complete = await self._try_to_complete()
            self._task = asyncio.create_task(self._finish(self._issuer, is_complete))

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _try_to_complete(self) -> bool:
        try:
            await self._complete()
        except StoreUnavailable:  # A server with a full store still serves reads.
            return False
        return True

    async def _finish(self, issuer: "Issuer", is_complete: bool) -> None:
        while not is_complete:
            await asyncio.sleep(RETRY_SECONDS)
            is_complete = await self._try_to_complete()
        try:
            await _ask_api_for_accounts(issuer)
        except (AuthUnavailable, StoreUnavailable) as error:
            log.warning("Some older grants get their account only when next used: %s", error)


async def migrate_grants(store: Store, keyring: Keyring) -> str | None:
    """Migrates the grants for a command. Returns a note on any that only a server can finish."""
    from transom.auth.issuer.grants import Grants

    await _complete_grants(store, keyring)
    if not (unknown := await Grants(store, keyring).of_account("")):
        return None
    return (
        f"Grants with no account: {len(unknown)}. An older release made them with your API's keys, "
        "and a server asks the API whose those are when it starts."
    )


async def _complete_grants(store: Store, keyring: Keyring) -> None:
    """Gives each grant its account, client name and index entry. It runs once for a store.

    Only the API knows the account of a vendor's key, so such a grant is indexed under "".
    """
    from transom.auth.issuer.clients import granted_clients
    from transom.auth.issuer.grants import SPACE, Grant, Grants
    from transom.auth.issuer.logins.records import OidcLogin, OwnKeyLogin

    finished = Records(store, "oauth.upgrades", Record)
    if await finished.get(_GRANTS_MIGRATED):
        return
    records, grants = Records(store, SPACE, Grant, keyring), Grants(store, keyring)
    keys, clients = Keys(store), granted_clients(store)

    async def complete(grant: Grant) -> None:
        login = grant.login
        account = login.subject if isinstance(login, OidcLogin) else ""
        if isinstance(login, OwnKeyLogin) and (key := await keys.find(login.digest)):
            account = key.account
        client = await clients.get(grant.client_id)
        filled = partial(replace, account=account, client_name=client.name if client else "")
        # The index comes first, since a second run skips a grant that has its account.
        await grants.add_to_index(filled(grant))
        await records.update(grant.id, lambda stored: stored if stored.account else filled(stored))

    old = [grant async for grant in records.all() if not grant.account]
    for start in range(0, len(old), _GRANTS_AT_ONCE):
        await asyncio.gather(*map(complete, old[start : start + _GRANTS_AT_ONCE]))
    # With the wrong secret the grants look absent, and must be left for a later run.
    if await grants.are_readable():
        await finished.put(_GRANTS_MIGRATED, Record(), None)


async def _ask_api_for_accounts(issuer: "Issuer") -> None:
    """Verifies each grant of a vendor's key that has no account, which stores its account."""
    from transom.auth.issuer.logins.records import VendorKeyLogin

    for listed in await issuer.grants.of_account(""):
        # Another worker, which started at the same time, may have verified the grant already.
        grant = await issuer.grants.find(listed.id)
        if grant and not grant.account and isinstance(grant.login, VendorKeyLogin):
            with suppress(InvalidCredential, AccountBlocked):
                await issuer.verifier.holder(grant)


# Paused jobs of format 2

_TOKEN_WITHOUT_START = re.compile(r"\d+\+?[amn]\d+~*\w*\.\d*\.[\w-]*\.")
_NO_START = "0,,"
_NO_PROGRESS = "0+a0..."


class MigratingJobs(Jobs):
    """`Jobs` that also resumes a job which was paused in a store of format 2."""

    async def run(self, call: Call, claim: Claim, run_tool: RunTool, *, cancel: bool) -> Result:
        if claim.job and not claim.job.format:
            try:
                recorded = await self._adopt_journal(call, claim.job)
            except StoreUnavailable as failure:
                raise paused_for(failure) from None
            run_tool = partial(_run_by_cursors, run_tool, recorded)
        return await super().run(call, claim, run_tool, cancel=cancel)

    async def _adopt_journal(self, call: Call, job: JobInfo) -> set[str]:
        """Lists the job's blobs, so that they are deleted with it. Returns its calls' digests."""
        room, recorded = self._room_of(call.caller.id, job.id), set()
        async for entry in self._entries.all(f"{job.id}/"):
            recorded.add(entry.step.partition(" ")[0])
            if entry.blob:
                await room.list_blob(entry.blob, max(0, job.expires - self._now()))
        return recorded


async def _run_by_cursors(run_tool: RunTool, recorded: Container[str], call: Call) -> Result:
    """Runs a job whose recorded steps ask for pages by signed cursor, and not by `PageChoice`.

    Steps are found by a digest of their arguments, which cannot be converted. So the tool is given
    each page's cursor as its token, and its `PageChoice` is turned back into that cursor.
    """

    def as_recorded(name: str, arguments: JsonObject) -> JsonObject:
        if not isinstance(choice := arguments.get("pageCursor"), PageChoice):
            return arguments
        if choice.token:
            return arguments | {"pageCursor": choice.token}
        # For a first page, the choice has replaced any blank cursor that the tool gave.
        blanks = (arguments | {"pageCursor": blank} for blank in (None, ""))
        bare = {key: value for key, value in arguments.items() if key != "pageCursor"}
        return next((each for each in blanks if digest(name, each) in recorded), bare)

    async def invoke(parent: Call, step: int, name: str, arguments: JsonObject) -> InnerAnswer:
        result, reservation = await call.invoke(parent, step, name, as_recorded(name, arguments))
        cursor = result.pagination.get("nextCursor")
        return InnerAnswer(replace(result, next_token=cursor), reservation)

    return await run_tool(replace(call, invoke=invoke))


def migrate_cursor(call: Call, cursor: Cursor) -> Cursor:
    """A job's cursor, with its page token in today's form. A client's cursor is left as it is."""
    is_of_pager = call.tool.kind == "operation" and call.tool.effect == "read"
    if not (cursor.token and is_of_pager and any(outer.job for outer in call.chain())):
        return cursor
    if cursor.token[0].isalpha():  # The token is a role and a value alone.
        return replace(cursor, token=_NO_START + _NO_PROGRESS + cursor.token)
    if _TOKEN_WITHOUT_START.match(cursor.token):
        return replace(cursor, token=_NO_START + cursor.token)
    return cursor
