"""Recognizes a secret by its field's name, and by the look of its value."""

import re

from transom.model.secrets import Secrecy
from transom.naming import cached_by_name, word_set, words
from transom.schema.patterns import matches

# A name does not show whether an unknown `x_token` gives access, or is a handle to pass back.
_SERVICES = (
    "github|gh|gitlab|gitea|bitbucket|jira|confluence|slack|discord|telegram|twitter|facebook"
    "|notion|airtable|hubspot|zendesk|shopify|stripe|twilio|sendgrid|mailgun|openai|anthropic|hf"
    "|huggingface|aws|gcp|google|azure|cloudflare|heroku|vercel|netlify|docker|npm|pypi"
    "|vault|consul|sentry|datadog|grafana|pagerduty"
)
_KEYS = (
    "api|secret|secret_?access|private|priv|signing|encryption|auth|preshared|hmac|totp|otp"
    "|service_?(?:role|account)"
)
# These may also be the key of a record or of a map.
_DOUBTFUL_KEYS = (
    "access|master|app|application|admin|root|shared|subscription|stream|account|license|consumer"
    f"|integration|write|{_SERVICES}"
)
_TOKENS = (
    "access|refresh|id|auth|authentication|authorization|api|bearer|session|secret|private|oauth"
    "|personal|jwt|bot|admin|service|security|sas|runner|agent|deploy|registration|reset|login"
    f"|webhook|git|ci|registry|{_SERVICES}"
)
_PASSES = (
    "smtp|imap|pop|mail|email|s?ftp|ssh|ldap|bind|db|database|mysql|pg|postgres|redis|mongo|mqtt"
    "|admin|root|user|auth|login|wifi|key|store"
)
# These patterns are in snake case. Each matches the end of a name, since the last word is its
# noun: `password_policy` is a policy. Only the words of `_FORM` may follow.
_SECRET = (
    rf"pass_?(?:word|wd|phrase|code)|pwd|(?:{_PASSES})_?pass|secret|(?:{_KEYS})_?key"
    rf"|(?:{_TOKENS})_?token|(?:recovery|backup)_?code|auth(?:orization)?_?(?:header|string)"
    r"|access_?credential|(?:private|client)_?key_?data"
)
_DOUBTFUL = rf"(?:{_DOUBTFUL_KEYS})_?key"
_BARE = r"(?:(?:raw|plain|new|user)_?)?(?:token|jwt|bearer|credential)"
_FORM = (
    r"s?(?:_?(?:value|hash|digest|string|text|plain|pem|jwk|json|b|base|encrypted|v|confirm"
    r"|confirmation|new|old|current|live|test|prod|production|dev|staging|sandbox|primary"
    r"|secondary)){0,2}"
)
_VARIABLE = r"[A-Z]_(?:TOKEN|PASS)"
_HEADERS = "authorization|cookie"

_IS_SECRET = re.compile(rf"(?:^|_)(?:{_SECRET}){_FORM}$")
_MAY_BE_SECRET = re.compile(rf"(?:^{_BARE}|(?:^|_){_DOUBTFUL}){_FORM}$")
_IS_VARIABLE = re.compile(rf"{_VARIABLE}$")
_MAY_BE_SIGNED = re.compile(rf"(?:^|_)(?:token|key|jwt|access|refresh|session|value|{_HEADERS})$")
_NO_SECRET = re.compile(
    r"^(?:is|has|use|uses|require|requires|allow|show|hide|can|needs|must|should|force|forgot"
    r"|masked|redacted)_"
    r"|(?:^|_)(?:public|publishable|next|prev|previous|page|paging|continuation|cursor)_"
    # These hold the names of secrets, as in Kubernetes.
    r"|(?:^|_)(?:secrets|(?:image_pull|existing|tls|cert|certificate)_secret)$"
)

_ISSUED = r"gh[pousr]_|github_pat_|glpat-|xox[abpr]-|[sr]k_live_|sk-(?:ant|proj)-|whsec_"
_IS_ISSUED = re.compile(
    rf"(?:{_ISSUED})[\w-]{{16,}}|Bearer (?=.*\d)[\w.~+/=-]{{16,}}"
    r"|Basic (?=.*\d)[A-Za-z0-9+/=]{16,}"
)
_JWT = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]+")
_OPAQUE = re.compile(r"(?!0x|\w+://)(?=\S*\d|\S*[a-z][A-Z]|\S*[-_])[!-~]{16,}")
_IS_HEADER = re.compile(rf"(?i)(?:{_HEADERS})$")
_CREDENTIAL = re.compile(r"\S{8,}")
_SLUG = re.compile(r"(?:[A-Z]?[a-z]++[-_.])++(?:[A-Z]?[a-z]+|\d{1,4})|\d+")
_WORD = re.compile(r"[A-Za-z .]{1,12}|[A-Z0-9]{1,6}|0x[0-9A-Fa-f]{40}")
_API_MASK = re.compile(r"\S{0,12}(?:\*{3,}|•{3,})\S{0,8}|[\[<]?(?i:redacted|filtered|masked)[\]>]?")
_REFERENCE = re.compile(r"\$?\{[^\n]{1,200}\}|\$[A-Z][A-Z_]+|\$\(.+\)|<[A-Za-z _-]+>")
_SETTING = re.compile(
    r"(?i:yes|no|true|false|on|off|none|null|never|always|optional|required|enabled|disabled)"
    r"|Authorization|X(?:-[A-Z][A-Za-z]+)+"
)
_DIRECTORY = re.compile(r"[/~]|[A-Z]:\\")

_ABOUT_FIELDS = word_set("error errors fields messages message validation violations")
_COMPLAINING = word_set(
    "required invalid missing blank empty short weak taken incorrect wrong expired mismatch "
    "must should cannot too least characters match mandatory not enough contain"
)
_STARTS_COMPLAINT = re.compile(r"(?i)(?:is|has|was|does|doesn't|can't|needs|please|may) ")

# The first search finds only literals, which the engine does several times faster. Its speed
# depends on how many differ in their first three bytes, so measure a change.
_STEMS = (
    r"(?:oken|OKEN|ecret|ECRET|pass|Pass|PASS|pwd|Pwd|PWD|[-_. i]key|Key|KEY|redential|jwt|JWT"
    r"|earer|(?:very|kup).?[cC]ode|uth(?:oriz|.?[hH]eader|.?[sS]tring)|okie)"
)
_NAME_END = r'\d{0,2}[\\"=]'
_VALUES = rf'PRIVATE KEY|"(?:eyJ|Bearer |Basic |{_ISSUED})|:\\?/\\?/[^/ :@"]*:[^/ @"]+@|\\u00[4-7]'
_MAY_HOLD = rf"{_STEMS}[A-Za-z_-]{{0,24}}{_NAME_END}|{_VALUES}"
_NAMES = rf'(?i:{_SECRET}|{_DOUBTFUL}|[";-](?:{_BARE}|pass)|{_HEADERS})(?i:{_FORM})'
_HOLDS = rf"(?:{_NAMES.replace('_?', '[-_. ]?')}|{_VARIABLE}){_NAME_END}|{_VALUES}"

CREDENTIAL_FIELDS = ("key", "token", "secret", "value", "plaintext")
"""The fields in which an object that describes a credential holds the credential itself."""
LABEL_FIELDS = ("name", "key", "parametername", "parameterkey", "optionname")
VALUE_FIELDS = ("value", "parametervalue")
"""The fields that hold the value of a name-value pair, whose name is in one of `LABEL_FIELDS`."""


def may_hold_secret(json: bytes) -> bool:
    """Returns False if `json` surely holds no secret. This quick test rules out most answers."""
    text = json.decode("latin-1")
    return matches(_MAY_HOLD, text) and matches(_HOLDS, text)


@cached_by_name
def secrecy_of(name: str) -> Secrecy:
    snake = "_".join(words(name))
    if _NO_SECRET.search(snake):
        return Secrecy.NONE
    if _IS_SECRET.search(snake):
        return Secrecy.TEXT
    if snake == "pass":
        return Secrecy.NON_WORD
    if _MAY_BE_SECRET.search(snake) or _IS_VARIABLE.search(name):
        return Secrecy.OPAQUE
    return Secrecy.SIGNED if _MAY_BE_SIGNED.search(snake) else Secrecy.NONE


def is_secret(text: str, secrecy: Secrecy, name: str) -> bool:
    """Whether `text` is a secret, in a field of that name and secrecy."""
    if _IS_ISSUED.fullmatch(text):
        return True
    if not (secrecy and text.strip()) or is_api_mask(text) or _REFERENCE.fullmatch(text):
        return False
    match secrecy:
        case Secrecy.SIGNED if _IS_HEADER.search(name) and _is_header_value(text):
            return True
        case Secrecy.SIGNED:
            return bool(_JWT.fullmatch(text))
        case Secrecy.OPAQUE:
            is_data = name.lower() in ("key", "value", "credential") and _SLUG.fullmatch(text)
            return bool(_OPAQUE.fullmatch(text)) and not is_data
        case Secrecy.NON_WORD:
            return not _WORD.fullmatch(text)
    is_label = text.istitle() and text.lower().split() == words(name)  # As in a translation.
    is_directory = name.lower() == "pwd" and _DIRECTORY.match(text)
    return not (is_label or is_directory or _SETTING.fullmatch(text))


def _is_header_value(text: str) -> bool:
    """Returns True if `text` is a scheme with its credential, or a cookie with a long value."""
    scheme, _, credential = text.partition(" ")
    if "=" in scheme:
        return any(_OPAQUE.fullmatch(each.partition("=")[2]) for each in text.split(";"))
    is_plain = _WORD.fullmatch(credential) or _REFERENCE.fullmatch(credential)
    return bool(_CREDENTIAL.fullmatch(credential)) and not (is_plain or is_api_mask(credential))


def is_complaint(text: str, holder: str, is_listed: bool) -> bool:
    """Returns True if `text`, in a secret's field of an error, is a message like "is too short".

    `holder` names the object that has the field, and `is_listed` says that `text` is in a list.
    A message that is not in English is recognized only by those two or by its final period.
    """
    if " " not in text:
        return not any(map(str.isdigit, text)) and not _COMPLAINING.isdisjoint(words(text))
    if is_listed or text.endswith(".") or not _ABOUT_FIELDS.isdisjoint(words(holder)[-1:]):
        return True
    return bool(_STARTS_COMPLAINT.match(text)) or not _COMPLAINING.isdisjoint(words(text))


def is_api_mask(text: str) -> bool:
    """Returns True if `text` is the API's own mask for a secret, such as `sk_****1234`."""
    return bool(_API_MASK.fullmatch(text))
