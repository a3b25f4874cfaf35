"""Text as words: identifiers split, case and accents folded, endings removed."""

import re
import unicodedata
from functools import lru_cache

FILLERS = frozenset(
    """a about across after again am an and another any anything are as at be because been before
    being between both but by can could d did do does doing don each else ever for from had has
    have having he her here him his how i if in into is it its just let ll m may might more most
    much must need no nor not of off on one ones only onto or other our ours out over please re s
    shall she should so some something still such t than that the their them then there these
    they thing things this those through to too under until up upon us ve very via want was we
    were what when where whether which while who whom whose why will with within would yet you
    your""".split()  # noqa: SIM905
)

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(
    # URLs and IDs; the start of HTTPServer; a word; a number; two letters of an unspaced script.
    rf"[A-Z]{{2,}}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z{_UNSPACED}]+|\d+"
    rf"|[{_UNSPACED}](?=([{_UNSPACED}]?))"
)
_ACCENT = re.compile("[\u0300-\u036f]")
_LONGEST_WORD = 40
_PLURAL = re.compile(r"(?<=[a-z]{2})(?<![su])(?<!si)s$")
_TENSE = re.compile(r"(.*[aeiouy].*?)(?:ing|(?<!e)ed)")
_DERIVATION = re.compile(
    r"(.{4,}?)(?:ication|ization|ation|ition|ability|ibility|ator|ment|ness|anc|enc|abl|ibl|ion"
    r"|ity|iti|ical|at|iz|iv|al|er|or|ant|ent|li|i)"
)
_IRREGULAR = {
    "people": "person",
    "children": "child",
    "indices": "index",
    "aliases": "alias",
    "alias": "alias",
    "statuses": "status",
    "news": "news",
    "dns": "dns",
    "tls": "tls",
    "sms": "sms",
    "added": "add",
    "adding": "add",
    "sent": "send",
    "paid": "pay",
    "built": "build",
    "made": "make",
    "wrote": "write",
    "written": "write",
    "ran": "run",
    "said": "say",
    "sold": "sell",
    "bought": "buy",
    "spent": "spend",
    "took": "take",
    "gave": "give",
    "got": "get",
    "found": "find",
    "hidden": "hide",
    "frozen": "freeze",
    "used": "use",
    "using": "use",
    # As nouns these are not their verbs.
    "setting": "setting",
    "settings": "setting",
    "listing": "listing",
    "listings": "listing",
    "rating": "rating",
    "ratings": "rating",
    "meeting": "meeting",
    "meetings": "meeting",
}


def split(text: str) -> list[str]:
    """Lower-case words. Scripts without spaces give overlapping pairs of letters."""
    matches = _WORD.finditer(without_accents(text))
    return [(match[0] + (match[1] or "")).casefold()[:_LONGEST_WORD] for match in matches]


def without_accents(text: str) -> str:
    return text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text))


def stems(text: str) -> list[str]:
    """The stems of the words that carry meaning."""
    return [stem(word) for word in split(text) if word not in FILLERS and not word.isdecimal()]


def is_plural(word: str) -> bool:
    return word == "people" or (_PLURAL.search(word) is not None and _IRREGULAR.get(word) != word)


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    """The same for every inflection: `replies`, `replied` and `reply` are all `repli`."""
    if word in _IRREGULAR:
        word = _IRREGULAR[word]
    else:
        word = _PLURAL.sub("", word)
        if (tense := _TENSE.fullmatch(word)) and len(tense[1]) > 2:
            word = tense[1]
    if len(word) > 3:
        word = word.removesuffix("e")
    if len(word) > 3 and word[-1] == word[-2] and word[-1] != "s":
        word = word[:-1]
    return word[:-1] + "i" if len(word) > 3 and word[-1] == "y" else word


def root(stemmed: str) -> str:
    """The same for a family of words, and now and then for strangers: `verify`, `verification`."""
    derived = _DERIVATION.fullmatch(stemmed)
    return derived[1] if derived else stemmed
