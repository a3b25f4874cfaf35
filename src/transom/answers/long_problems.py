"""Cuts a problem to its budget. A client would cut it anywhere, and leave broken JSON."""

import msgspec
from msgspec.structs import replace

from transom.answers.client_limits import PROBLEM_BYTES
from transom.answers.envelope import ToolResponse
from transom.answers.failures import bounded, cut_note
from transom.answers.fields import decoded
from transom.model import json_size

_encode = msgspec.json.Encoder().encode
# A member this short is never cut, as it may be a key or a handle.
_SHORT_MEMBER = 300
# A new job must leave out what `writes` lists, and that list is short already.
_WHOLE = ("truncated", "writes")


def fit_problem(response: ToolResponse, budget: int) -> ToolResponse:
    """Cuts the longest members to an equal share, and names them in `truncated`."""
    body, limit = response.body, min(budget, PROBLEM_BYTES)
    if len(body) <= limit:
        return response
    members = decoded(msgspec.Raw(body))
    sizes = {name: json_size(value) for name, value in members.items() if name not in _WHOLE}
    share = limit
    while len(body) > limit and share > _SHORT_MEMBER:
        share = max(share * 7 // 8, _SHORT_MEMBER)
        cut = {name: bounded(members[name], share) for name in sizes if sizes[name] > share}
        if cut:
            earlier = ["upstream"] * ("truncated" in members and "upstream" in members)
            note = cut_note(*dict.fromkeys([*earlier, *cut]))
            body = _encode(members | cut | {"truncated": note})
    return replace(response, body=body)
