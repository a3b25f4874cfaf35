"""Finds what shows a failure in the JSON of a 2xx answer. `outcomes` says what follows from it."""

import re
from collections.abc import Iterator
from enum import Enum, IntEnum, auto
from itertools import islice
from typing import NamedTuple

from msgspec import Raw

from transom.model import Call, Json
from transom.model.raw_json import Members, is_list, is_object, items_of, members_of, value_of
from transom.naming import cached_by_name, words

IDS = ("id", "uuid", "_id", "uid", "Id", "ID")
MOST_MEMBERS = 48
"""An object with more is a record or a map, and no envelope."""
FAILURE_WORDS = frozenset(
    words(
        "error errors err errcode errmsg errno fail failed failure failures exception "
        "exceptions fault faults rejected unprocessed"
    )
)
SUCCESS = re.compile(r"ok|okay|succe(ss|ssful|eded)|none|no.?errors?|0", re.I)


class Role(Enum):
    """What a member of an envelope is for, to judge by its name."""

    FLAG = auto()
    STATUS = auto()
    ERROR = auto()
    MESSAGE = auto()
    CONTEXT = auto()
    """It describes the request or the answer, as a request's id does."""
    DATA = auto()


_NAMES = {
    Role.FLAG: "ok isok success issuccess succeeded successful issuccessful wassuccessful",
    Role.STATUS: "status stat state result outcome ack code statuscode httpstatus httpcode "
    "resultcode responsecode returncode retcode responsestatus",
    Role.MESSAGE: "message messages msg detail details description reason info hint warning "
    "warnings statusmessage statustext",
    Role.CONTEXT: "requestid reqid traceid correlationid spanid logid timestamp time took path "
    "version apiversion meta metadata responsemetadata jsonrpc extensions documentationurl type "
    "object kind links self url href etag schema odatacontext context method headers",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
# With any other word, as in `error_rate` or `ignore_errors`, a name is that of data.
_BESIDE_FAILURE = frozenset(
    words(
        "has is num number of total count n message messages msg code codes description detail "
        "details list item items record records row rows entry entries id ids key keys document "
        "documents reason info text type put write user validation field partial batch"
    )
)
_ID_WORDS = ("id", "uid", "uuid", "guid", "gid", "sid")
_NAMING = frozenset({"name", "key", "slug", "title", "sha", "number"})
_WRAPPERS = frozenset({"data", "result"})
_ENVELOPES = frozenset({"response", "meta", "header", "responseHeader", "status"})
_REFUSED = re.compile(
    r"(.*[ _-])?(error|denied|unauthorized|forbidden)|invalid[ _-].*|err|n?ko|nok"
)
_FAILED = re.compile(r"fail(ed|ure)?")
_PARTIAL = re.compile(r"partial(ly)?([ _-]?(success|succeeded|fail(ed|ure)))?|.*with[ _-]?errors")
_STATUS_LINE = re.compile(r"(?:http/[\d.]+ )?(\d{3})(?: [a-z ]+)?")
_MAY_HAVE_FAILED = re.compile(rb'false|err|fail|fault|except|reject|denied|[:" ][45]\d\d\b')
_EMPTY = frozenset({b"null", b'""', b"[]", b"{}", b"0", b"[ ]", b"{ }"})
_SHORT = 200
_MOST_ECHOED = 2000


class Weight(IntEnum):
    UNCLEAR = 1
    FAILED = 2
    PARTLY_FAILED = 3


class Sign(NamedTuple):
    weight: Weight
    path: tuple[str, ...]
    value: Raw


@cached_by_name
def role_of(name: str) -> Role:
    parts = words(name)
    if not FAILURE_WORDS.isdisjoint(parts) and _BESIDE_FAILURE.issuperset({*parts} - FAILURE_WORDS):
        return Role.ERROR
    return _ROLES.get("".join(parts), Role.DATA)


@cached_by_name
def _may_be_sign(name: str) -> bool:
    return role_of(name) in (Role.FLAG, Role.STATUS, Role.ERROR)


@cached_by_name
def _may_hold_sign(name: str) -> bool:
    return _may_be_sign(name) or name in _ENVELOPES


def scalar(raw: Raw) -> Json:
    """A short string, number or boolean, and `None` for anything else."""
    return None if len(raw) > _SHORT or is_list(raw) or is_object(raw) else value_of(raw)


def is_empty(raw: Raw) -> bool:
    return len(raw) < 5 and bytes(raw) in _EMPTY


def reports_error(raw: Raw) -> bool:
    """Whether a member such as `errors` holds one, and not `false`, `0` or "none"."""
    if is_object(raw):  # As in `{"code": 0, "message": ""}`.
        return len(raw) > _SHORT or any(map(reports_error, members_of(raw).values()))
    value = scalar(raw)
    return not (is_empty(raw) or value is False or SUCCESS.fullmatch(str(value or "")))


def is_record(members: Members) -> bool:
    """Whether it has an id of its own. That of a JSON-RPC answer is the request's."""
    if members.keys().isdisjoint(IDS) or "jsonrpc" in members:
        return False
    return any(bytes(members[name]) not in (b"null", b'""') for name in IDS if name in members)


def find_sign(call: Call, data: Raw, members: Members, is_multi_status: bool) -> Sign | None:
    """The weightiest sign in an answer."""
    is_write = call.tool.effect != "read"
    if not (is_write or is_multi_status) and (
        len(members) > MOST_MEMBERS or not any(map(_may_hold_sign, members))
    ):
        return None  # Most reads end here, so this is kept quick.
    found = list(_signs_in(call, members, (), 2 if is_write else 1))
    if is_multi_status or (is_write and "body" in call.arguments and not is_record(members)):
        found += _failed_parts(call, data, members, is_multi_status)
    return max(found, key=lambda sign: sign.weight) if found else None


def _signs_in(call: Call, members: Members, path: tuple[str, ...], depth: int) -> Iterator[Sign]:
    if len(members) > MOST_MEMBERS or is_record(members):
        return
    is_write = call.tool.effect != "read"
    for name, raw in members.items():
        if _may_be_sign(name) and (weight := _Envelope(call, members).weigh(name)):
            # Further in, a failure may be that of the thing that was asked about.
            is_inner = path not in ((), ("response",)) and weight is Weight.FAILED
            yield Sign(Weight.UNCLEAR if is_inner else weight, (*path, name), raw)
        elif depth and (is_write or name in _ENVELOPES) and is_object(raw):
            yield from _signs_in(call, members_of(raw), (*path, name), depth - 1)


class _Claim(Enum):
    """What one member says."""

    FALSE_FLAG = auto()
    HTTP_ERROR = auto()
    REFUSED = auto()
    FAILED = auto()
    """A word that also describes builds and payments."""
    PARTIAL = auto()
    ERROR = auto()
    UNKNOWN_CODE = auto()


def _claim_of(name: str, raw: Raw) -> _Claim | None:
    role, value = role_of(name), scalar(raw)
    text = str(value).lower()
    if role is Role.ERROR:
        return _Claim.ERROR if reports_error(raw) else None
    if text == "false":
        return _Claim.FALSE_FLAG if role is Role.FLAG or name.lower() == "status" else None
    if role is not Role.STATUS:
        return None
    code = int(line[1]) if (line := _STATUS_LINE.fullmatch(text)) else 0
    if 400 <= code < 600:
        return _Claim.HTTP_ERROR
    if type(value) is int and value not in (0, 1) and not 200 <= code < 400:
        return _Claim.UNKNOWN_CODE
    patterns = ((_PARTIAL, _Claim.PARTIAL), (_REFUSED, _Claim.REFUSED), (_FAILED, _Claim.FAILED))
    return next((claim for pattern, claim in patterns if pattern.fullmatch(text)), None)


class _Envelope:
    """An object with no plain id, in which one member is weighed against the others."""

    def __init__(self, call: Call, members: Members) -> None:
        self._call = call
        self._members = members
        self._is_write = call.tool.effect != "read"

    def weigh(self, name: str) -> Weight | None:
        raw = self._members[name]
        if not (claim := _claim_of(name, raw)) or is_echo(self._call.arguments, name, raw):
            return None
        if claim is _Claim.ERROR:
            if not self._is_write and (type(scalar(raw)) is int or self._is_asked_for(name)):
                return None
            if self._is_write and self._is_beside_results(name):
                return Weight.PARTLY_FAILED
        payload, is_explained = self._payload(name), self._is_explained(name)
        if claim is _Claim.UNKNOWN_CODE:
            return Weight.UNCLEAR if is_explained and not payload else None
        if claim is _Claim.FALSE_FLAG and is_explained:
            return Weight.FAILED
        if ids := self._ids():
            # A record under another kind of id, such as `build_id`, or an answer about one.
            is_state = claim in (_Claim.FAILED, _Claim.REFUSED, _Claim.HTTP_ERROR) and payload - ids
            return Weight.UNCLEAR if self._is_write and not is_state else None
        return self._weigh_without_id(claim, payload, is_explained)

    def _weigh_without_id(
        self, claim: _Claim, payload: set[str], is_explained: bool
    ) -> Weight | None:
        match claim:
            case _Claim.PARTIAL:
                return Weight.PARTLY_FAILED if self._is_write else Weight.UNCLEAR
            case _Claim.HTTP_ERROR if payload and not is_explained:
                return None
            case _Claim.FALSE_FLAG:
                is_certain = self._is_write or _NAMING.isdisjoint(payload)
            case _Claim.REFUSED:
                is_certain = _NAMING.isdisjoint(payload) and (is_explained or payload <= _WRAPPERS)
            case _Claim.FAILED:
                is_certain = self._is_write and payload <= _WRAPPERS
            case _:
                is_certain = not payload and (claim is _Claim.ERROR or is_explained)
        return Weight.FAILED if is_certain else Weight.UNCLEAR

    def _payload(self, sign: str) -> set[str]:
        return payload_of(self._members) - {sign}

    def _is_explained(self, sign: str) -> bool:
        return any(
            name != sign and role_of(name) in (Role.MESSAGE, Role.ERROR) and reports_error(raw)
            for name, raw in self._members.items()
        )

    def _ids(self) -> set[str]:
        """The members that are named as ids, or that repeat a variable of the path."""
        route, arguments = self._call.tool.route, self._call.arguments
        in_path = {str(value) for name, value in arguments.items() if f"{{{name}}}" in route}
        return {
            name
            for name, raw in self._members.items()
            if role_of(name) is Role.DATA and name not in IDS
            if type(value := scalar(raw)) in (str, int)
            if name.lower().endswith(_ID_WORDS) or (isinstance(value, str) and value in in_path)
        }

    def _is_asked_for(self, name: str) -> bool:
        """Whether the operation is about errors, as `GET /imports/7/errors` is."""
        return not (FAILURE_WORDS & {*words(name)}).isdisjoint(words(self._call.tool.route))

    def _is_beside_results(self, sign: str) -> bool:
        """Whether it lists or counts failures, and another member does the same for the rest."""
        raw = self._members[sign]
        others = [self._members[name] for name in self._members if _is_result(name, sign)]
        if is_list(raw) or scalar(raw) is True:
            return any(is_list(other) or is_object(other) for other in others) or (
                self._is_bulk() and any(type(scalar(other)) is int for other in others)
            )
        is_many = type(scalar(raw)) is int or (is_object(raw) and sign.lower().endswith("s"))
        return is_many and "code" not in sign.lower() and bool(others) and self._is_bulk()

    def _is_bulk(self) -> bool:
        return any(_lists_in(self._call.arguments.get("body")))


def _is_result(name: str, sign: str) -> bool:
    return name != sign and (role_of(name) in (Role.DATA, Role.FLAG) or name == "result")


def payload_of(members: Members) -> set[str]:
    """The members that hold data, as against saying how the request went."""
    payload = set()
    for name, raw in members.items():
        role = role_of(name)
        if role in (Role.FLAG, Role.STATUS):
            is_data = _claim_of(name, raw) in (None, _Claim.FAILED)
        else:
            is_data = role is Role.DATA and name not in IDS
        if is_data and not is_empty(raw):
            payload.add(name)
    return payload


def _failed_parts(call: Call, data: Raw, members: Members, is_multi_status: bool) -> Iterator[Sign]:
    """Looks into a list that answers item for item: that of a 207, or one as long as was sent."""
    sent = {len(items): items for items in _lists_in(call.arguments.get("body"))}
    if not (sent or is_multi_status):
        return
    for path, raw in _lists_of_answer(data, members):
        parts = items_of(raw)
        asked = sent.get(len(parts))
        for index, part in enumerate(parts if asked or is_multi_status else ()):
            if _MAY_HAVE_FAILED.search(bytes(part).lower()) and (
                weight := _weigh_part(members_of(part), asked and asked[index], is_multi_status)
            ):
                yield Sign(weight, (*path, str(index)), part)
                if weight is Weight.PARTLY_FAILED:
                    return


def _weigh_part(members: Members, asked: Json, is_multi_status: bool) -> Weight | None:
    if len(members) == 1 and role_of(name := next(iter(members))) is Role.DATA:
        members = members_of(members[name])
    claims = {
        _claim_of(name, raw)
        for name, raw in members.items()
        if _may_be_sign(name) and not is_echo(asked, name, raw)
    } - {None, _Claim.UNKNOWN_CODE}
    if not claims:
        return None
    if is_multi_status or not is_record(members):
        return Weight.PARTLY_FAILED
    is_plain = not claims.isdisjoint((_Claim.FALSE_FLAG, _Claim.HTTP_ERROR))
    is_bare = all(role_of(name) is Role.STATUS for name in payload_of(members))
    if is_plain and is_bare:
        return Weight.PARTLY_FAILED
    return Weight.UNCLEAR if is_plain or is_bare else None


def _lists_of_answer(data: Raw, members: Members) -> Iterator[tuple[tuple[str, ...], Raw]]:
    if is_list(data):
        yield (), data
    for name, raw in islice(members.items(), MOST_MEMBERS):
        if is_list(raw):
            yield (name,), raw
        elif name in _WRAPPERS and not is_record(inner := members_of(raw)):
            yield from (((name, key), value) for key, value in inner.items() if is_list(value))


def _lists_in(body: Json, depth: int = 2) -> Iterator[list[Json]]:
    if isinstance(body, list) and body:
        yield body
    elif isinstance(body, dict) and depth:
        for value in islice(body.values(), MOST_MEMBERS):
            yield from _lists_in(value, depth - 1)


def is_echo(sent: Json, name: str, raw: Raw) -> bool:
    """Whether the request had this very member, at any depth."""
    waiting = [sent]
    for holder in islice(waiting, _MOST_ECHOED):
        if isinstance(holder, dict):
            if name in holder and holder[name] == value_of(raw):
                return True
            waiting += islice(holder.values(), MOST_MEMBERS)
    return False
