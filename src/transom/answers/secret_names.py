"""Tells a secret by its name, and by the look of its value."""

import re

from transom.model.secrets import Secrecy
from transom.naming import cached_by_name, words
from transom.schema.patterns import matches

_KEYS = (
    "api|secret|secret_?access|private|priv|signing|encryption|master|auth|app|application|admin"
    "|root|shared|preshared|hmac|subscription|service_?role|stream|totp|otp"
)
_TOKENS = (
    "access|refresh|id|auth|authentication|authorization|api|bearer|session|secret|private|oauth"
    "|personal|jwt|bot|admin|service|security|sas|runner|deploy|registration|reset|login|webhook"
)
# These patterns are in snake case. Each names what a name ends with, since the last word is its
# noun: `password_policy` is a policy.
_SECRET = (
    rf"pass_?(?:word|wd|phrase)|secret|(?:{_KEYS})_?key|(?:{_TOKENS})_?token"
    r"|(?:recovery|backup)_?code|auth(?:orization)?_?(?:header|string)|access_?credential"
)
_MAYBE_SECRET = r"token|jwt|bearer|credential|access_?key"
_FORM = r"s?(?:_?(?:value|hash|digest|string|text|plain|plaintext|pem|b|base|confirmation))?"

_IS_SECRET = re.compile(rf"(?:^|_)(?:{_SECRET}){_FORM}$")
_MAY_BE_SECRET = re.compile(rf"^(?:(?:raw|plain|new|user)_)?(?:{_MAYBE_SECRET}){_FORM}$")
_MAY_BE_SIGNED = re.compile(r"(?:^|_)(?:token|key|jwt|access|refresh|session|value)$")
_NO_SECRET = re.compile(
    r"^(?:is|has|use|uses|require|requires|allow|show|hide|can|needs|masked|redacted)_"
    r"|(?:^|_)(?:public|publishable|next|prev|previous|page|paging|continuation|cursor)_"
    r"|(?:^|_)secrets$"  # A list of secrets is usually one of their names.
)
_ISSUED = r"gh[pousr]_|github_pat_|glpat-|xox[abpr]-|[sr]k_live_|sk-(?:ant|proj)-|whsec_"
_IS_ISSUED = re.compile(rf"(?:{_ISSUED})[\w-]{{16,}}|(?:Bearer|Basic) (?=.*\d)[\w.~+/=-]{{16,}}")
_JWT = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]+")
_OPAQUE = re.compile(r"(?!0x|\w+://)(?=\S*\d|\S*[a-z][A-Z]|\S*[-_])[!-~]{16,}")
_API_MASK = re.compile(r"\S{0,12}(?:\*{3,}|•{3,})\S{0,8}|[\[<]?(?i:redacted|filtered|masked)[\]>]?")
_REFERENCE = re.compile(r"\$?\{[^\n]{1,200}\}|\$[A-Z][A-Z_]+")

# The first search finds only literals, which the engine does several times faster.
_STEMS = (
    r"(?:oken|OKEN|ecret|ECRET|assw|assW|ASSW|assph|ASSPH|[-_. i]key|Key|KEY|redential|jwt|JWT"
    r"|earer|_code|[yp]Code|[-_ ]header|[hn]Header|_string|hString)"
)
_NAME_END = r'\d{0,2}\\?"'
_VALUE_STARTS = rf'PRIVATE KEY|"(?:eyJ|Bearer |Basic |{_ISSUED})|:\\?/\\?/[^/ :@"]*:[^/ @"]+@'
_MAY_HOLD = rf"{_STEMS}[A-Za-z_-]{{0,14}}{_NAME_END}|{_VALUE_STARTS}|\\u00[4-7]"
_HOLDS = (
    rf'(?i:{_SECRET}|"(?:raw|plain|new|user)?_?(?:{_MAYBE_SECRET}))(?i:{_FORM})'.replace(
        "_?", "[-_. ]?"
    )
    + rf"{_NAME_END}|{_VALUE_STARTS}|\\u00[4-7]"
)

CREDENTIAL_FIELDS = ("key", "token", "secret", "value", "plaintext")
"""Where an object that is a credential has the credential itself."""


def may_hold_secret(json: bytes) -> bool:
    """False only if no name or value in it is a secret's. Most answers are read no further."""
    text = json.decode("latin-1")
    return matches(_MAY_HOLD, text) and matches(_HOLDS, text)


@cached_by_name
def secrecy_of(name: str) -> Secrecy:
    snake = "_".join(words(name))
    if _NO_SECRET.search(snake):
        return Secrecy.NONE
    if _IS_SECRET.search(snake):
        return Secrecy.TEXT
    if _MAY_BE_SECRET.search(snake):
        return Secrecy.OPAQUE
    return Secrecy.SIGNED if _MAY_BE_SIGNED.search(snake) else Secrecy.NONE


def is_secret(text: str, secrecy: Secrecy, name: str) -> bool:
    """Whether `text` is a secret, in a field of that name and secrecy."""
    if secrecy <= Secrecy.SIGNED:
        return bool(_IS_ISSUED.fullmatch(text) or (secrecy and _JWT.fullmatch(text)))
    if not text.strip() or is_api_mask(text) or _REFERENCE.fullmatch(text):
        return False
    if secrecy is Secrecy.OPAQUE:
        return bool(_OPAQUE.fullmatch(text) or _IS_ISSUED.fullmatch(text))
    is_label = text.istitle() and text.lower().split() == words(name)  # As in a translation.
    return not is_label


def is_api_mask(text: str) -> bool:
    """Whether it is the API's own stand-in for a secret, such as `sk_****1234`."""
    return bool(_API_MASK.fullmatch(text))
