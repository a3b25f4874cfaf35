"""`send_feedback`, by which an agent tells the vendor what it lacked."""

from secrets import token_hex

from transom.model import Call, Feedback, Guards, JsonObject, Listing, Result, Retries, Tool
from transom.store import Keyring, Store
from transom.store.records import Record, Records

_MAX_KEPT = 1000
_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "message": {
            "type": "string",
            "minLength": 1,
            "maxLength": 2000,
            "description": "What you tried, and what you needed. No secrets or personal data.",
        },
        "tool": {"type": "string", "maxLength": 128, "description": "The tool that it is about."},
    },
    "required": ["message"],
}


async def _send(call: Call) -> Result:
    feedback = Feedback(call.arguments["message"], call.arguments.get("tool", ""))
    return Result({"received": True}, usage=feedback)


FEEDBACK_TOOL = Tool(
    name="send_feedback",
    description="Tell this API's makers that a tool is missing, wrong or unclear. Nobody replies.",
    kind="builtin",
    effect="write",
    schema=lambda: _SCHEMA,
    run=_send,
    listing=Listing(title="Send feedback", destructive=False, open_world=False),
    guards=Guards(scope="read", rate="20/hour"),  # It changes none of the caller's data.
    retries=Retries(idempotent=True),
)


class FeedbackRecord(Record, frozen=True):
    at: float
    account: str
    client: str
    tool: str
    message: str


class FeedbackRecords:
    """Stores the newest feedback messages, encrypted, since an agent may quote anything."""

    def __init__(self, store: Store, keyring: Keyring) -> None:
        self._records = Records(
            store, "usage.feedback", FeedbackRecord, keyring, capacity=_MAX_KEPT
        )

    async def add(
        self, at: float, account: str, client: str, feedback: Feedback, ttl: float
    ) -> None:
        record = FeedbackRecord(at, account, client, feedback.tool, feedback.message)
        await self._records.put(token_hex(8), record, ttl)

    async def since(self, unix_time: float) -> list[FeedbackRecord]:
        """Returns the messages sent at or after `unix_time`, the newest first."""
        records = [record async for record in self._records.all() if record.at >= unix_time]
        return sorted(records, key=lambda record: -record.at)
