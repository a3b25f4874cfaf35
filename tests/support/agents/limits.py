"""Measures the longest answer that an agent program shows whole to its model."""

import json

from support.agents.conversation import converse
from support.mock_mcp import MockMcp

MOST_BYTES = 200_000
# An answer is a list of one of these. They differ in bytes per character, per token and per escape.
SAMPLES = {
    "Prose": "The invoice was sent on Monday and paid in full before the end of the week.",
    "Hex ids": {"id": "9f86d081884c7d659a2feaa0c55ad015", "n": 7},
    "Japanese": "請求書は月曜日に送られ、週末までに全額が支払われました。",
    "Quotes": '"' * 20,
}


def answer_of(sample, size):
    """A JSON object of exactly `size` bytes."""
    item = _encode(SAMPLES[sample])
    items = ",".join([item] * ((size - 30) // (len(item.encode()) + 1)))
    text = f'{{"data":[{items}],"end":"'
    return text + "x" * (size - len(text.encode()) - 2) + '"}'


def measure(folder, agent, sample, is_error, step=1):
    """Bisects in one conversation. Returns `MOST_BYTES` if even that much is shown whole."""
    whole = 1000

    def script():
        nonlocal whole
        cut, size = MOST_BYTES + 1, MOST_BYTES
        while cut - whole > step:
            shown = yield "get_note", {"id": size}
            whole, cut = (size, cut) if _has(shown, answer_of(sample, size)) else (whole, size)
            size = (whole + cut) // 2

    def call(message):
        text = answer_of(sample, message["params"]["arguments"]["id"])
        result = {"content": [{"type": "text", "text": text}], "resultType": "complete"}
        return result | ({"isError": True} if is_error else {"structuredContent": json.loads(text)})

    with MockMcp(signs_in=False) as server:
        server.answers["tools/call"] = call
        for method in ("server/discover", "tools/list"):
            server.amend(method, resultType="complete")
        converse(folder, agent, server.endpoint, script())
    return whole


def _has(shown, text):
    return text in shown or _encode(text) in shown


def _encode(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
