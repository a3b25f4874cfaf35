"""Finds the writes that only add, which is what MCP's `destructiveHint: false` promises."""

import re

from transom.model.operation import Operation, ends_in_variable
from transom.naming import singular, word_set, words
from transom.openapi.effects import (
    PLAIN_VERBS,
    is_deleting_phrase,
    last_segment,
    phrase_of,
    sentence_of,
)

_ADDING = word_set("create add insert append")
_OVERWRITING = word_set(
    "update edit modify set replace overwrite upsert merge sync restore setting preference"
)
# Creating one of these things sends, pays, runs or forbids something.
_CONSEQUENCES = word_set(
    """message email mail sms mms fax faxes letter postcard tweet notification invite invitation
    call broadcast campaign send publish payment pay charge refund payout transfer wire transaction
    reversal withdrawal deposit topup credit debit order purchase checkout subscription invoice
    invoiceitem capture fund cash usage trade bid bet loan tip sale swap booking shipment action
    command execution run job build deploy deployment dispatch migration backfill import batch ban
    cancellation deletion authorization response runner schedule reboot restart retry upgrade"""
)
# `_CONSEQUENCES` cannot be complete, so a noun that is made from a verb also counts as an action:
# `disbursement`, `rollback`. `_NO_ACTS` lists the exceptions.
_NAMES_AN_ACT = re.compile(r".{3}(?:ment|[st]ion|sure|[vsw]al|ery|[ae]nce|back|out|over|down)$")
_NO_ACTS = word_set(
    """document environment department segment element requirement assessment entitlement
    experiment measurement session collection configuration organization organisation application
    location permission version revision connection integration relation reaction definition
    annotation translation question section option region position station condition function
    extension dimension discussion description exception protection retention automation
    operation destination association observation measure proposal interval query gallery instance
    reference audience sequence licence conference feedback layout workout cover"""
)
# These are plain records whatever they belong to, as `deploy_keys` or `order_notes`.
_PLAIN_RECORDS = word_set("comment note label tag attachment key hook domain method template token")
_SAYS_IT_OVERWRITES = re.compile(
    r"upsert|overwrit|overrid|replac|\bor updat|\b(?:is|are|will be) (?:updated|deleted)"
)


def why_destructive(operation: Operation, summary: str) -> str | None:
    """Says why a write may overwrite, send or pay, or is `None` if it is known only to add."""
    path = operation.path + operation.fragment
    if operation.method != "POST":
        return f"Its method is {operation.method}, and only a POST is taken to add."
    if ends_in_variable(path):
        return "It is a POST to one record's own path, which is how some APIs update."
    name, segment = phrase_of(operation.operation_id or ""), words(last_segment(path))
    said, thing = [*map(singular, sentence_of(summary)[:4])], "".join(segment[-1:])
    # Django REST framework ends every POST's id with `create`, even `invoices_pay_create`.
    if name[-1:] == ["create"] and singular(thing) == thing:
        name.pop()
    verb_at = next((at for at, word in enumerate(name) if word in _ADDING), len(name))
    made = {form for word in name[verb_at:] + segment + said for form in (word, singular(word))}
    heads = [singular(word) for word in (*name[verb_at + 1 :][-1:], thing)]
    is_plain = singular(thing) in _PLAIN_RECORDS and "credit" not in made  # A credit note pays.
    if _ADDING.isdisjoint([*name, thing, *said[:1]]):
        return "Neither its name, its path nor its summary says that it only adds."
    if not (PLAIN_VERBS.isdisjoint(name[:verb_at]) and {"and", "or"}.isdisjoint(name + said[:2])):
        return "Its name or summary speaks of more than adding."
    if not made.isdisjoint(_OVERWRITING):
        return f'The word "{min(made & _OVERWRITING)}" suggests that it overwrites.'
    if not is_plain and (acts := made & _CONSEQUENCES or set(filter(_is_act, heads))):
        return f'The word "{min(acts)}" suggests that it sends, pays or sets something going.'
    if _SAYS_IT_OVERWRITES.search(f"{summary} {operation.description}".lower()):
        return "Its summary or description speaks of updating, replacing or deleting."
    return None


def _is_act(noun: str) -> bool:
    is_record = noun in _NO_ACTS or noun in _PLAIN_RECORDS
    return not is_record and (bool(_NAMES_AN_ACT.search(noun)) or is_deleting_phrase(noun))
