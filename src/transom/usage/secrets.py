"""Tells whether a name or an id that is about to be stored in the clear may be a secret."""

import re

from transom.answers.secret_names import is_secret
from transom.auth.credentials import is_ours
from transom.model.secrets import HIDDEN, Secrecy
from transom.naming import MAX_NAME, words

_NAME = re.compile(rf"[A-Za-z_][\w.:/ -]{{0,{MAX_NAME - 1}}}", re.ASCII)
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy]{6}|.{25}")
_MOST_DIGITS = 3
_SHORTEST_GENERATED = 16


def is_known_secret(text: str) -> bool:
    """Whether `text` was hidden, or has the form of a JWT or of a well-known issuer's key."""
    return HIDDEN in text or is_ours(text) or is_secret(text, Secrecy.SIGNED, "")


def is_made_of_words(text: str) -> bool:
    """Whether `text` reads as a name, such as `list_orders_v2`, and not as generated characters."""
    digits = sum(map(str.isdigit, text))
    if not _NAME.fullmatch(text) or digits > _MOST_DIGITS or is_known_secret(text):
        return False
    if len(text) < _SHORTEST_GENERATED:
        return True
    parts = words(text)
    if any(map(_UNPRONOUNCEABLE.search, parts)):
        return False
    # Random letters of both cases fall into runs of one or two, most of them with no vowel.
    odd = [part for part in parts if len(part) < 2 or not re.search("[aeiouy]", part)]
    return len(odd) <= 2 and (len(parts) <= 3 or sum(map(len, parts)) >= 3 * len(parts))
