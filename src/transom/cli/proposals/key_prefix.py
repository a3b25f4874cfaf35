"""The word that an API wants before its key."""

import re

_SCHEME_WORDS = ("bearer", "token", "apikey", "api-key", "key", "basic", "jwt", "bot", "ssws")
_KEY_PREFIX = re.compile(
    r"(?i:prefix(?:ed)?|prepend(?:ed)?|preceded)(?: \w+){0,4}? "
    r"""[`"'“](?P<named>[\w-]+) ?[`"'”]"""
    r"""|[`"'“](?P<quoted>[\w-]+) ?[`"'”] (?:prefix|followed by|\[space\]|\+)"""
    r"|\b(?P<shown>[A-Za-z][\w-]*) (?=[<{\[]|&lt;|\$\w|[A-Z]+_[A-Z]|(?i:your[_-]|xxx))"
)


def key_prefix(description: str, header: str) -> str:
    """Finds the word that goes before an API key, such as `Bearer`, or returns "".

    OpenAPI has no field for the word, so documents give it in the scheme's description.
    """
    for found in _KEY_PREFIX.finditer(description[:2000]):
        word = found["named"] or found["quoted"] or found["shown"]
        if word.endswith(("_", "-")):  # As `sk_`, which is part of the key.
            continue
        is_scheme = word.lower() in _SCHEME_WORDS and header.lower().endswith("authorization")
        # In a sentence, any word may stand before `<key>`.
        is_set_off = description[: found.start()].endswith((*"`\"'“", f"{header}: "))
        if not found["shown"] or is_set_off or (is_scheme and word[0].isupper()):
            return word
    return ""
