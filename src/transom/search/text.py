"""The tokenizer and stemmer, for operations and guides alike."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

STOP_WORDS = frozenset(
    """a about across after again am an and another any anything are as at be because been before
    being between both but by can could d did do does doing don each else ever for from had has
    have having he her here him his how i if in into is it its just let ll m may might more most
    much must need no nor not of off on one ones only onto or other our ours out over please re s
    shall she should so some something still such t than that the their them then there these
    they thing things this those through to too under until up upon us ve very via want was we
    were what when where whether which while who whom whose why will with within would yet you
    your""".split()  # noqa: SIM905
)

# Thai, Lao, Myanmar, Khmer, Japanese and Chinese have no spaces, and Korean joins its particles.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
)
# `\w` leaves out the vowel signs of Hebrew, Arabic and the Indic scripts.
_MARKS = "\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]+|[{_MARKS}])+)")
# URLs and IDs; the start of HTTPServer; a word; a number.
_IDENTIFIER_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\dA-Z]+|\d+")
_ACCENT = re.compile("[\u0300-\u036f]")
_LONGEST_WORD = 40
_PLURAL = re.compile(r"(?<=[a-z]{2})(?<!s)(?<!si)s$")
# Singular words that end in -us, unlike the plurals `skus`, `gpus` and `menus`.
_SINGULAR_US = re.compile(r"(?:[aeiot]|b|bon|camp|corp|ens|ers|foc|min|nex|pl|vir)us$")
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
    # These nouns mean something other than their verbs, so they keep their endings.
    "setting": "setting",
    "settings": "setting",
    "listing": "listing",
    "listings": "listing",
    "rating": "rating",
    "ratings": "rating",
    "meeting": "meeting",
    "meetings": "meeting",
}


def tokenize(text: str, *, prose: bool = False) -> list[str]:
    """Splits text and identifiers into lower-case words.

    Scripts without spaces give overlapping letter pairs. `prose` also keeps what people search
    prose for: `x509` and `GitHub` whole, and single characters of Chinese.
    """
    words: list[str] = []
    for unspaced, word in _WORD.findall(fold(text)):
        if unspaced:
            words += unspaced if prose or len(unspaced) == 1 else ()
            words += map("".join, pairwise(unspaced))
        elif len(parts := _IDENTIFIER_PART.findall(word)) > 1 and prose:
            words += [word, *(part for part in parts if len(part) > 1 and part.isalpha())]
        else:
            words += parts
    return [word.casefold()[:_LONGEST_WORD] for word in words]


def fold(text: str) -> str:
    """Returns `text` without accents, and with compatibility characters normalized."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))


def stems(text: str) -> list[str]:
    """Returns the stems of the words of `text`, without stop words and numbers."""
    return [
        stem(word) for word in tokenize(text) if word not in STOP_WORDS and not word.isdecimal()
    ]


def is_plural(word: str) -> bool:
    return word == "people" or (_singular(word) != word and _IRREGULAR.get(word) != word)


def _singular(word: str) -> str:
    return word if _SINGULAR_US.search(word) else _PLURAL.sub("", word)


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    """Returns `word` without its inflection: `replies`, `replied` and `reply` give `repli`."""
    if word in _IRREGULAR:
        word = _IRREGULAR[word]
    else:
        word = _singular(word)
        if (tense := _TENSE.fullmatch(word)) and len(tense[1]) > 2:
            word = tense[1]
    if len(word) > 3:
        word = word.removesuffix("e")
    if len(word) > 3 and word[-1] == word[-2] and word[-1] != "s":
        word = word[:-1]
    return word[:-1] + "i" if len(word) > 3 and word[-1] == "y" else word


def root(stemmed: str) -> str:
    """Returns a stem without a suffix such as -ation, so that a family of words shares it.

    `verify` and `verification` have one root. At times unrelated words do too.
    """
    derived = _DERIVATION.fullmatch(stemmed)
    return derived[1] if derived else stemmed
