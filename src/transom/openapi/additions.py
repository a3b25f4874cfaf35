"""Tells the writes that only add, which is what MCP's `destructiveHint: false` promises."""

import re

from transom.model.operation import Operation
from transom.naming import singular, word_set, words
from transom.openapi.effects import PLAIN_VERBS, last_segment, phrase_of, sentence_of

_ADDING = word_set("create add insert append")
_OVERWRITING = word_set(
    "update edit modify set replace overwrite upsert merge sync restore setting preference"
)
# To make one of these is to send, pay, run or forbid something.
_CONSEQUENCES = word_set(
    """message email mail sms notification invite invitation call broadcast campaign send publish
    payment pay charge refund payout transfer transaction reversal withdrawal deposit topup credit
    debit order purchase checkout subscription invoice invoiceitem capture fund cash usage trade
    booking shipment action command execution run job build deploy deployment dispatch migration
    import batch ban cancellation deletion authorization response runner schedule"""
)
# These are plain records whatever they belong to, as `deploy_keys` or `order_notes`.
_PLAIN_RECORDS = word_set("comment note label tag attachment key hook domain method template token")
_SAYS_IT_OVERWRITES = re.compile(
    r"upsert|overwrit|overrid|replac|\bor updat|\b(?:is|are|will be) (?:updated|deleted)"
)


def only_adds(operation: Operation, summary: str) -> bool:
    """Whether a write is known to add a record, and to overwrite, send and pay nothing."""
    path = operation.path + operation.fragment
    # Some APIs update with a POST to the record's own path.
    if operation.method != "POST" or path.rstrip("/").endswith("}"):
        return False
    name, segment = phrase_of(operation.operation_id or ""), words(last_segment(path))
    said, thing = [*map(singular, sentence_of(summary)[:4])], "".join(segment[-1:])
    # Django REST framework ends the id of every POST so, also in `invoices_pay_create`.
    if name[-1:] == ["create"] and singular(thing) == thing:
        name.pop()
    verb_at = next((at for at, word in enumerate(name) if word in _ADDING), len(name))
    made = {*map(singular, name[verb_at:] + segment), *said}
    is_plain = singular(thing) in _PLAIN_RECORDS and "credit" not in made  # A credit note pays.
    return (
        not _ADDING.isdisjoint([*name, thing, *said[:1]])
        and PLAIN_VERBS.isdisjoint(name[:verb_at])
        and {"and", "or"}.isdisjoint([*name, *said[:2]])
        and made.isdisjoint(_OVERWRITING)
        and (made.isdisjoint(_CONSEQUENCES) or is_plain)
        and not _SAYS_IT_OVERWRITES.search(f"{summary} {operation.description}".lower())
    )
