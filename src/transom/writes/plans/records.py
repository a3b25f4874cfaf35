"""A stored plan, its changes, and the person's decision. Later releases read these."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from secrets import token_hex
from typing import Literal

import msgspec
from msgspec.structs import replace

from transom.config.placeholders import WORKSPACE
from transom.model import Call, JsonObject, Tool
from transom.model.caller import account_of, keeper_of
from transom.model.changes import Change
from transom.model.digests import canonical, digest
from transom.model.values import encode_json, exact_number
from transom.problems import Problem
from transom.store import BlobGone, Blobs, Keyring, Store
from transom.store.records import Record, Records

PLAN_SECONDS = 3600
PAGE_PATH = "/plans"

# An expired plan is kept for this long, so that its page can say what became of it.
_MARGIN_SECONDS = 600

State = Literal["open", "approved", "declined", "outdated", "started", "ended"]
"""`outdated` is for the approval of one call, whose record has changed since it was shown."""


class Plan(Record, frozen=True, kw_only=True):
    """The changes that a caller means to make: a script's, or those of one call that asks."""

    id: str
    server: str
    """The server's public URL, since servers may share a store."""
    caller: str
    """The caller's id, which owns the plan's blobs."""
    sender: str
    """Whom the plan belongs to: the caller, or the network address of one of the public."""
    account: str
    """The account that may open the page. Empty with no sign-in."""
    attributes: dict[str, str]
    client_name: str
    created: float
    expires: float
    summary: str
    count: int
    asks: bool = False
    """True if nothing runs until the person approves."""
    state: State = "open"
    incomplete: str = ""
    """Why the plan cannot run, if it cannot."""
    code: str = ""
    """The script. Empty for the approval of one call."""
    operations: dict[str, str] = msgspec.field(default_factory=dict)
    """Each write's name, with its `binding_of`."""
    workspaces: frozenset[str] = frozenset()
    """Those that the script has used, which the caller must still have for the plan to run."""
    shown: str = ""
    """For one call: a digest of what was shown of its record."""
    outcome: str = ""
    """Once the plan has ended: an `OutcomeKind`, or a problem's code."""
    writes: tuple[JsonObject, ...] = ()
    """Once a script's plan has ended: the `writes` of its job."""


class PlannedWrite(msgspec.Struct, frozen=True, omit_defaults=True):
    """One change of a plan, with what its run needs."""

    change: Change
    name: str = ""
    arguments: JsonObject = {}
    """The call as the script made it, with marks in place of the ids that are not known yet."""
    turn: int = 0
    """The place of its answer among all the answers that the script got."""
    url: str = ""
    record_key: str = ""
    seen: dict[str, str] = {}
    """A digest of each stored value that the change shows."""

    def in_its_workspace(self, arguments: JsonObject) -> JsonObject:
        """`arguments`, for the workspace that was shown, whichever is the default of the run."""
        workspace = self.change.workspace
        return {WORKSPACE: workspace} | arguments if workspace else arguments


class _LatestPlan(Record, frozen=True):
    id: str


_decode_writes = msgspec.json.Decoder(list[PlannedWrite], float_hook=exact_number).decode


class PlanStore:
    """The plans of all callers. Every method can raise `StoreUnavailable`."""

    def __init__(
        self, store: Store, keyring: Keyring, blobs: Blobs, public_url: str | None, has_page: bool
    ) -> None:
        """`has_page` is false if callers sign in by a way that no person can use in a browser."""
        self._has_page = has_page
        self._now = store.now
        self._plans = Records(store, "plans", Plan, keyring)
        self._latest = Records(store, "latest-plans", _LatestPlan, keyring)
        self._keyring = keyring
        self._blobs = blobs
        self._public_url = (public_url or "").rstrip("/")

    def new(self, call: Call, summary: str = "", count: int = 0) -> Plan:
        """A plan of the call's caller that is not stored yet."""
        caller, now = call.caller, self._now()
        return Plan(
            id=token_hex(12),
            server=self._public_url,
            caller=caller.id,
            sender=_sender(call),
            account="" if caller.kind == "anonymous" else account_of(caller),
            attributes=dict(caller.attributes),
            client_name=caller.client_name or call.request_context.client_name,
            created=now,
            expires=now + PLAN_SECONDS,
            summary=summary,
            count=count,
        )

    async def add(self, plan: Plan, writes: Sequence[PlannedWrite]) -> None:
        """Can raise `QuotaExceeded` too."""
        ttl = self._ttl(plan)
        await self._blobs.write(plan.caller, encode_json(writes), ttl, name=_blob_name(plan))
        await self._plans.put(plan.id, plan, ttl)

    async def find(self, plan_id: str) -> Plan | None:
        """The plan, whoever's it is, and even if it has just expired."""
        plan = await self._plans.get(plan_id) if plan_id.isalnum() and len(plan_id) < 64 else None
        return plan if plan and plan.server == self._public_url else None

    async def own(self, call: Call, plan_id: str) -> Plan | None:
        """The plan, if it is the caller's and has not expired."""
        plan = await self.find(plan_id)
        return plan if plan and plan.sender == _sender(call) and not self.is_expired(plan) else None

    def is_expired(self, plan: Plan) -> bool:
        return plan.expires <= self._now()

    async def writes(self, plan: Plan) -> list[PlannedWrite] | None:
        """The plan's writes, or `None` if they are no longer kept."""
        try:
            return _decode_writes(await self._blobs.read_whole(plan.caller, _blob_name(plan)))
        except BlobGone:
            return None

    async def move(self, plan: Plan, moves: Mapping[State, State]) -> Plan:
        """Atomically changes the plan's state as `moves` says, and returns the plan as it was."""

        def moved(stored: Plan) -> Plan:
            return replace(stored, state=moves[stored.state]) if stored.state in moves else stored

        return await self.update(plan, moved)

    async def decide(self, plan: Plan, *, approve: bool) -> None:
        """Takes the person's decision. A yes can be withdrawn until the plan starts."""
        if not self.is_expired(plan):
            approving: dict[State, State] = {} if plan.incomplete else {"open": "approved"}
            await self.move(
                plan, approving if approve else {"open": "declined", "approved": "declined"}
            )

    async def allow_asking_again(self, plan: Plan) -> None:
        """Lets a call that the person has declined be put to them anew."""
        if not plan.code:
            await self.move(plan, {"declined": "outdated"})

    async def update(
        self, plan: Plan, change: Callable[[Plan], Plan], expires: float | None = None
    ) -> Plan:
        """Applies `change` atomically, and returns the plan as it was. `expires` is its new end."""
        ttl = None if expires is None else self._ttl(replace(plan, expires=expires))
        try:
            if ttl and (blob := await self._blobs.open(plan.caller, _blob_name(plan))):
                await self._blobs.keep(blob, ttl)
        except BlobGone:
            raise no_such_plan() from None
        if (before := await self._plans.update(plan.id, change, ttl)) is None:
            raise no_such_plan()
        return before

    async def shorten(self, plan: Plan) -> None:
        """Keeps the changes of a plan that has ended for one more hour, and no longer."""
        with suppress(BlobGone):
            if blob := await self._blobs.open(plan.caller, _blob_name(plan)):
                await self._blobs.keep(blob, min(PLAN_SECONDS, blob.expires - self._now()))

    async def latest_for(self, call: Call, fingerprint: str) -> Plan | None:
        """The plan that was last made to ask about this very call, unless it has expired."""
        latest = await self._latest.get(self._slot(call, fingerprint))
        return await self.own(call, latest.id) if latest else None

    async def set_latest(self, call: Call, fingerprint: str, plan: Plan) -> None:
        await self._latest.put(self._slot(call, fingerprint), _LatestPlan(plan.id), PLAN_SECONDS)

    async def url(self, call: Call, plan: Plan) -> str | None:
        """The address of the plan's page, if the caller's person can reach it."""
        if plan.account and not self._has_page:
            return None
        # With no sign-in, the page opens on the server's own machine alone.
        base = (plan.account and self._public_url) or await call.request_context.pages_url()
        return f"{base}{PAGE_PATH}/{plan.id}" if base else None

    def _slot(self, call: Call, fingerprint: str) -> str:
        # As a MAC, the name hides the arguments.
        message = canonical((PAGE_PATH, _sender(call), call.caller.workspace, fingerprint))
        return self._keyring.name("recent-writes", message).hex()

    def _ttl(self, plan: Plan) -> float:
        return max(0, plan.expires - self._now()) + _MARGIN_SECONDS


def seen_in(change: Change) -> dict[str, str]:
    """A digest of each stored value that `change` shows."""
    values = change.record or {name: before for name, (before, _) in change.fields.items()}
    return {name: digest(value)[:16] for name, value in values.items()}


def binding_of(tool: Tool) -> str:
    """A digest of what decides a write's request, besides its arguments."""
    http, rules = tool.http, tool.input
    settings = rules.put_mode, rules.fixed, rules.defaults, rules.renamed
    return digest(http.route, http.base_url, settings)


def no_such_plan() -> Problem:
    return Problem(
        "not_found",
        "This caller has no such plan: it is another's, or it has expired. Nothing was sent. "
        "If it was run, read the current state first. Call preview_script for a new one.",
        retryable=True,
    )


def declined(what: str) -> Problem:
    return Problem(
        "declined",
        f"The person did not agree to {what}, so nothing was sent. "
        "Do not call it again unless they ask.",
        retryable=True,
    )


def _sender(call: Call) -> str:
    return keeper_of(call.caller, call.request_context.address)


def _blob_name(plan: Plan) -> str:
    return f"plan {plan.id}"
