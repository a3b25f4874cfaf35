"""Finds the operations that sign-in needs: to log in, to refresh, and to ask who calls."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from transom.calls.misspellings import spelling
from transom.cli.proposals.tables import is_plain
from transom.model import Json, JsonObject, Tool, join_pointer
from transom.naming import word_set, words
from transom.openapi import Api, Operation
from transom.openapi.document import as_list, as_object, as_text
from transom.schema.shapes import Shape, ShapeResolver

_FILLER = word_set("api v rest auth oauth users accounts get info json")
_SELF = word_set("me whoami self myself current currentuser userinfo")
_PERSON = word_set("user profile account viewer identity")
_SAYS_SELF = ("who am i", "current user", "authenticated user", "logged in user")
_LOGIN = word_set("login signin logon token tokens session sessions auth authenticate jwt oauth")
_REFRESH = word_set("refresh renew")
_NOT_A_LOGIN = word_set(
    "register signup up reset forgot change invite invitation accept verify confirm revoke logout "
    "impersonate admin tfa mfa otp"
)
_WRAPPERS = (
    "data",
    "result",
    "response",
    "user",
    "me",
    "account",
    "auth",
    "session",
    "tokens",
    "token",
)

# Members' names in lower case and without separators, the likeliest first.
_IDS = ("id", "userid", "uuid", "sub", "uid", "gid", "accountid")
_HANDLES = ("username", "login", "email", "emailaddress")
_USERS = (*_HANDLES, "user", "identifier", "identity", "userid", "name")
_PASSWORDS = ("password", "passwd", "pass")
_KEYS = ("apikey", "key", "apitoken", "personalaccesstoken", "accesskey", "secretkey")
_TOKENS = ("accesstoken", "access", "token", "jwt", "authtoken", "sessiontoken", "idtoken")
_REFRESH_TOKENS = ("refreshtoken", "refresh")
# A bare `expires` may count milliseconds, and a token's own `exp` is then the better guide.
_LIFETIMES = ("expiresin", "expiresinseconds", "expiresat")
_CLIENT = {"clientid": "CLIENT_ID", "clientsecret": "CLIENT_SECRET"}

Typed = Literal["password", "key", "refresh_token"]

_FIELDS: Mapping[Typed, Mapping[str, Sequence[str]]] = {
    "password": {"{user}": _USERS, "{password}": _PASSWORDS},
    "key": {"{key}": _KEYS},
    "refresh_token": {"{refresh_token}": _REFRESH_TOKENS},
}


@dataclass(frozen=True, slots=True)
class WhoAmI:
    operation: Operation
    account: str | None
    """The pointer to the account in its answer, if the schema shows one."""
    is_stable: bool
    """False if `account` is a name that a person may change."""


@dataclass(frozen=True, slots=True)
class TokenOperation:
    """An operation that gives a token. Each pointer is `None` if the schema does not show it."""

    path: str
    body: JsonObject
    headers: Mapping[str, str]
    is_form: bool
    token: str | None
    refresh_token: str | None
    expires_in: str | None


def find_who_am_i(api: Api) -> WhoAmI | None:
    found = []
    for operation in api.operations:
        if _is_callable(api, operation, "GET") and (rank := _rank_as_who_am_i(operation)):
            answer = ShapeResolver(operation.answer_schema())
            stable = _pointer(answer, _IDS)
            account = stable or _pointer(answer, _HANDLES)
            order = (operation.deprecated, not account, -rank, len(operation.path))
            found.append((order, WhoAmI(operation, account, bool(stable))))
    return min(found, key=lambda pair: pair[0])[1] if found else None


def find_token_operation(api: Api, typed: Typed, prefix: str) -> TokenOperation | None:
    """The operation that gives a token for what is `typed`. `prefix` begins variables' names."""
    found = []
    for operation, tool in zip(api.operations, api.tools, strict=True):
        said = {*words(operation.path)}
        is_login = said & (_LOGIN | _REFRESH) or {"sign", "in"} <= said
        if not is_login or said & _NOT_A_LOGIN or not _is_callable(api, operation, "POST"):
            continue
        # What needs a credential makes a further token for someone who has signed in.
        schemes = schemes_of(api, operation, inherited=False)
        takes_basic = any(map(is_basic, schemes))
        if typed == "key" and schemes:
            continue
        if operation.body and operation.body.kind not in ("json", "form"):
            continue
        body, headers = _body(tool, typed, prefix), {}
        if body is None and typed == "password" and takes_basic and not operation.body:
            body, headers = {}, {"Authorization": "Basic {basic}"}
        if body is None:
            continue
        answer = ShapeResolver(operation.answer_schema())
        token = _pointer(answer, _TOKENS)
        # With no schema, a login may as well answer with a cookie.
        if token or (not answer.root.properties and said & {"token", "jwt", "refresh"}):
            is_form = bool(operation.body and operation.body.kind == "form")
            pointers = token, _pointer(answer, _REFRESH_TOKENS), _pointer(answer, _LIFETIMES)
            order = (operation.deprecated, not token, len(operation.path))
            found.append((order, TokenOperation(operation.path, body, headers, is_form, *pointers)))
    return min(found, key=lambda pair: pair[0])[1] if found else None


def requirements_of(api: Api, operation: Operation, *, inherited: bool = True) -> list[JsonObject]:
    """The operation's `security`: any one of these is enough."""
    default = api.document.get("security") if inherited else None
    return [*map(as_object, as_list(operation.source.get("security", default)))]


def schemes_of(api: Api, operation: Operation, *, inherited: bool = True) -> list[JsonObject]:
    names = (name for each in requirements_of(api, operation, inherited=inherited) for name in each)
    return [api.security_schemes[name] for name in names if name in api.security_schemes]


def is_basic(scheme: JsonObject) -> bool:
    return scheme.get("type") == "http" and as_text(scheme.get("scheme")).lower() == "basic"


def _is_callable(api: Api, operation: Operation, method: str) -> bool:
    """Whether sign-in can send it: to the API's own address, and with no parameter."""
    return (
        (operation.method, operation.base_url) == (method, api.base_url)
        and operation.path.startswith("/")
        and is_plain(operation.path)
        and not any(
            p.required and not p.hidden and p.place != "header" for p in operation.parameters
        )
    )


def _rank_as_who_am_i(operation: Operation) -> int:
    """How surely the operation answers with its caller, from 0 for not at all."""
    said = {*words(operation.path)} - _FILLER
    if said and said <= _SELF | _PERSON:
        return 4 if said & _SELF else 3 if said == {"user"} else 2
    names = (" ".join(words(each or "")) for each in (operation.operation_id, operation.summary))
    # "List the emails of the current user" is about something else.
    subjects = (name.removeprefix("get ").removeprefix("the ") for name in names)
    return int(any(subject in _SAYS_SELF for subject in subjects))


def _body(tool: Tool, typed: Typed, prefix: str) -> JsonObject | None:
    """The body of a request that sends what is `typed`, or `None` if it cannot be filled."""
    resolver = ShapeResolver(tool.schema())
    whole = resolver.of(resolver.root.properties.get("body", []))
    for shape in whole.branches or [whole]:
        properties = whole.properties | shape.properties
        names = {spelling(name): name for name in properties if is_plain(name)}
        required = [*whole.required, *shape.required]
        body: JsonObject = {}
        for value, spellings in _FIELDS[typed].items():
            present = [names[each] for each in spellings if each in names]
            body[min(present, key=lambda name: name not in required, default="")] = value
        if "granttype" in names and typed != "key":
            body[names["granttype"]] = typed
        for name in required:
            if name not in body:
                body[name] = _constant(name, resolver.of(properties.get(name, [])), prefix)
        if all(is_plain(name) and value is not None for name, value in body.items()):
            return body
    return None


def _constant(name: str, shape: Shape, prefix: str) -> Json:
    """The value of a required member that no customer types, or `None` if there is none."""
    if variable := _CLIENT.get(spelling(name)):
        return f"${{{prefix}_{variable}}}"
    only = shape.values[0] if shape.values and len(shape.values) == 1 else None
    value = shape.keywords.get("default", only)
    return value if isinstance(value, int) or (isinstance(value, str) and is_plain(value)) else None


def _pointer(answer: ShapeResolver, names: Sequence[str]) -> str | None:
    """The pointer to the first of `names` that an answer has, at its top or in an envelope."""
    members = [m for m in _members(answer, answer.root, ()) if spelling(m[-1]) in names]
    best = min(members, key=lambda m: (len(m), names.index(spelling(m[-1]))), default=None)
    return join_pointer(best) if best else None


def _members(
    answer: ShapeResolver, shape: Shape, path: tuple[str, ...]
) -> Iterator[tuple[str, ...]]:
    """The path of each member that may be text or a number, down through two envelopes."""
    properties = {n: s for each in (*shape.branches, shape) for n, s in each.properties.items()}
    for name in sorted(filter(is_plain, properties), key=lambda name: name != "user"):
        member = answer.of(properties[name])
        if not (member.properties or {*member.types} & {"object", "array", "boolean"}):
            yield (*path, name)
        elif len(path) < 2 and spelling(name) in _WRAPPERS:
            yield from _members(answer, member, (*path, name))
