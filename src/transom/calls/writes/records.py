"""What the store holds for an idempotency key. Later releases read these records."""

from time import time
from typing import Literal

import msgspec
from msgspec.structs import replace

from transom.calls.digests import digest
from transom.model import Block, Caller, JsonObject, Page, Result
from transom.problems import Problem
from transom.store import Keyring, Store

SPACE = "writes"


def record_id(caller: Caller, key: str) -> str:
    """A key belongs to one caller."""
    return digest(caller.id, key)


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    data: msgspec.Raw
    blocks: tuple[Block, ...] = ()
    page: Page | None = None
    etag: str | None = None
    location: str | None = None


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    state: Literal["running", "done", "unknown"]
    """`unknown`: it was perhaps sent, and nobody will record its answer."""
    fingerprint: str = ""
    """Of the tool, the upstream and the arguments."""
    attempt: str = ""
    at: float = 0
    """While running, when it counts as dead unless it is renewed. After that, when it ended."""
    answer: Answer | None = None
    problem: JsonObject | None = None

    def outcome(self) -> Result | Problem:
        if (answer := self.answer) is not None:
            return Result(answer.data, answer.blocks, answer.page, answer.etag, answer.location)
        members = dict(self.problem or {})
        del members["type"]
        return Problem(members.pop("code"), members.pop("detail"), **members)


def ended(running: Record, outcome: Result | Problem) -> Record | None:
    """The record that replaces `running`, or `None` if the key is free to run again."""
    if isinstance(outcome, Result):
        data = msgspec.Raw(msgspec.json.encode(outcome.data))
        answer = Answer(data, outcome.blocks, outcome.page, outcome.etag, outcome.location)
        return Record("done", running.fingerprint, running.attempt, time(), answer)
    if outcome.code == "outcome_unknown":
        return Record("unknown", running.fingerprint, running.attempt, time())
    if outcome.retryable:
        return None
    return Record("done", running.fingerprint, running.attempt, time(), None, outcome.as_json())


_decode = msgspec.json.Decoder(Record).decode


class Ledger:
    """Records in the store, sealed, since an answer may hold a secret that is shown once."""

    def __init__(self, store: Store, keyring: Keyring, seconds: float) -> None:
        self.store = store
        self.keyring = keyring
        self.seconds = seconds
        self.running_here: set[str] = set()
        """The attempts that this worker knows to be alive."""

    def seal(self, record_id: str, record: Record) -> bytes:
        return self.keyring.seal(SPACE, record_id, msgspec.json.encode(record))

    def unseal(self, record_id: str, sealed: bytes) -> Record:
        plain = self.keyring.open(SPACE, record_id, sealed)
        # Under a secret that is gone, all we know is that something was sent.
        return Record("unknown") if plain is None else _decode(plain)

    def judge(self, record_id: str, sealed: bytes, asked: float) -> Record:
        """The record, as `unknown` if its claim had lapsed when the store was `asked` for it.

        By then and not by now, since a slow store's answer may be older than a renewal.
        """
        record = self.unseal(record_id, sealed)
        lapsed = record.state == "running" and record.at < asked
        if lapsed and record.attempt not in self.running_here:
            return replace(record, state="unknown")
        return record

    async def find(self, record_id: str) -> Record | None:
        asked = time()
        sealed = await self.store.get(SPACE, record_id)
        return None if sealed is None else self.judge(record_id, sealed, asked)
