"""Finds signs of failure in a 2xx's JSON, or of work done in a 4xx's. `outcomes` acts on them."""

import re
from collections.abc import Iterator
from enum import Enum, IntEnum, auto
from itertools import islice
from typing import NamedTuple

from msgspec import Raw

from transom.answers.members import (
    FAILURE_WORDS,
    IDS,
    MOST_MEMBERS,
    SUCCESS,
    Kind,
    is_echo,
    is_empty,
    is_record,
    kind_of,
    names_an_id,
    reports_error,
    scalar,
    speaks_of_failure,
)
from transom.model import Call, Json
from transom.model.raw_json import Members, is_list, is_object, items_of, members_of
from transom.naming import cached_by_name, words

# With one of these, an object that has no id still looks like a record.
_NAMING = frozenset({"name", "key", "slug", "title", "sha", "number"})
_WRAPPERS = frozenset({"data", "result"})
_ENVELOPES = frozenset({"response", "meta", "header", "responseHeader", "status"})
_REFUSED = re.compile(
    r"(?!no.?error)((.*[ _-])?(error|denied|unauthorized|forbidden|exceeded)"
    r"|(invalid|over)[ _-].*|err|ko|nok)"
)
_FAILED = re.compile(r"fail(ed|ure)?")
_PARTIAL = re.compile(r"partial(ly)?([ _-]?(success|succeeded|fail(ed|ure)))?|.*with[ _-]?errors")
_CODE = re.compile(r"(?:http/[\d.]+ )?(-?\d{1,18})(?: [a-z ]+)?")
_MAY_HAVE_FAILED = re.compile(rb'false|err|fail|fault|except|reject|denied|[:" ][45]\d\d\b')
_DONE = re.compile(
    r"ok|success(es|ful)?|succeeded|created|inserted|imported|added|saved|updated|upserted"
    r"|modified|deleted|removed|sent"
)
_OF_A_COUNT = frozenset(words("n num number total count items records rows ids documents"))
_LARGEST_COUNT = 10**8  # Past this, `created` is a time.


class Weight(IntEnum):
    """What a sign shows. Of several signs, the one with the highest weight counts."""

    UNCLEAR = 1
    FAILED = 2
    PARTLY_FAILED = 3


class Sign(NamedTuple):
    """A member of an answer that suggests a failure."""

    weight: Weight
    path: tuple[str, ...]
    value: Raw


class _Claim(Enum):
    """The kind of failure that one member reports, before its context is considered."""

    FALSE_FLAG = auto()
    HTTP_ERROR = auto()
    REFUSED = auto()
    """A status such as "error", which describes a request."""
    FAILED = auto()
    """A status such as "failed", which may also describe a build or a payment."""
    PARTIAL = auto()
    ERROR = auto()
    UNKNOWN_CODE = auto()


def find_sign(call: Call, data: Raw, members: Members, is_multi_status: bool) -> Sign | None:
    """Returns the strongest sign of failure in an answer, if there is any."""
    if len(members) > MOST_MEMBERS:
        return None
    is_write = call.tool.effect != "read"
    if not (is_write or is_multi_status or any(map(_may_hold_sign, members))):
        return None  # Most reads end here, so this is kept quick.
    found = list(_signs_in(call, members, (), 2 if is_write else 1))
    if is_multi_status or (is_write and not is_record(members)):
        found += _failed_parts(call, data, members, is_multi_status)
    return max(found, key=lambda sign: sign.weight) if found else None


@cached_by_name
def _may_be_sign(name: str) -> bool:
    return kind_of(name) in (Kind.FLAG, Kind.STATUS, Kind.ERROR) or speaks_of_failure(name)


@cached_by_name
def _may_hold_sign(name: str) -> bool:
    return _may_be_sign(name) or name in _ENVELOPES


def _signs_in(call: Call, members: Members, path: tuple[str, ...], depth: int) -> Iterator[Sign]:
    if len(members) > MOST_MEMBERS or is_record(members):
        return
    is_write = call.tool.effect != "read"
    for name, raw in members.items():
        if _may_be_sign(name) and (weight := _Envelope(call, members).weigh(name)):
            # In a nested object, a failure or a count may describe the resource, not the request.
            is_inner = path not in ((), ("response",))
            is_certain = not is_inner or (weight is Weight.PARTLY_FAILED and is_list(raw))
            yield Sign(weight if is_certain else Weight.UNCLEAR, (*path, name), raw)
        elif depth and (is_write or name in _ENVELOPES) and is_object(raw):
            yield from _signs_in(call, members_of(raw), (*path, name), depth - 1)


def _claim_of(name: str, raw: Raw) -> _Claim | None:
    kind, text = kind_of(name), str(scalar(raw)).lower()
    if kind is Kind.ERROR or (is_list(raw) and speaks_of_failure(name)):
        return _Claim.ERROR if reports_error(name, raw) else None
    if text == "false":
        return _Claim.FALSE_FLAG if kind is Kind.FLAG or name.lower() == "status" else None
    if kind is Kind.FLAG:  # A 0 may be a count.
        return _Claim.UNKNOWN_CODE if text == "0" else None
    if kind is not Kind.STATUS:
        return None
    if found := _CODE.fullmatch(text):
        code = int(found[1])
        if code in (0, 1) or 200 <= code < 400:
            return None
        return _Claim.HTTP_ERROR if 400 <= code < 600 else _Claim.UNKNOWN_CODE
    patterns = ((_PARTIAL, _Claim.PARTIAL), (_REFUSED, _Claim.REFUSED), (_FAILED, _Claim.FAILED))
    is_code = _is_code(name) and isinstance(scalar(raw), str) and not SUCCESS.fullmatch(text)
    otherwise = _Claim.UNKNOWN_CODE if is_code else None
    return next((claim for pattern, claim in patterns if pattern.fullmatch(text)), otherwise)


class _Envelope:
    """An object with no `id`, in which a possible sign is weighed against the other members."""

    def __init__(self, call: Call, members: Members) -> None:
        self._call = call
        self._members = members
        self._is_write = call.tool.effect != "read"

    def weigh(self, name: str) -> Weight | None:
        raw = self._members[name]
        if not (claim := _claim_of(name, raw)) or is_echo(self._call.arguments, name, raw):
            return None
        if claim is _Claim.ERROR:
            if not self._is_write and self._is_data_of_a_read(name):
                return None
            if self._is_write and self._is_beside_results(name):
                return Weight.PARTLY_FAILED
        payload, is_explained = _payload_of(self._members) - {name}, self._is_explained(name)
        if claim is _Claim.UNKNOWN_CODE:
            return Weight.UNCLEAR if is_explained and not payload else None
        if claim is _Claim.FALSE_FLAG and is_explained:
            return Weight.FAILED
        if claim is _Claim.FAILED and name == "state" and payload and not self._is_write:
            return None
        if self._names_its_subject() or any(map(names_an_id, payload)):
            return self._weigh_with_id(claim, payload, is_explained)
        return self._weigh_without_id(claim, payload, is_explained)

    def _weigh_with_id(self, claim: _Claim, payload: set[str], is_explained: bool) -> Weight | None:
        """Weighs a reported failure beside an id such as `build_id`: it may be a record's state.

        `payload` names the members with data. `is_explained` means another has an error message.
        """
        if not self._is_write and self._names_its_subject():
            return None
        has_data = not all(map(names_an_id, payload))
        if claim in (_Claim.REFUSED, _Claim.HTTP_ERROR):
            return Weight.UNCLEAR if is_explained or not has_data else None
        is_state = has_data and (claim is _Claim.FAILED or not self._is_write)
        return None if is_state else Weight.UNCLEAR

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

    def _is_explained(self, sign: str) -> bool:
        return any(
            kind_of(name) in (Kind.MESSAGE, Kind.ERROR) and reports_error(name, raw)
            for name, raw in self._members.items()
            if name != sign
        )

    def _names_its_subject(self) -> bool:
        """Returns True if a member repeats the value of one of the request's path parameters."""
        route, arguments = self._call.tool.http.route, self._call.arguments
        in_path = {str(value) for name, value in arguments.items() if f"{{{name}}}" in route}
        return any(
            kind_of(name) is Kind.DATA and (names_an_id(name) or isinstance(value, str))
            for name, raw in self._members.items()
            if str(value := scalar(raw)) in in_path
        )

    def _is_data_of_a_read(self, name: str) -> bool:
        """Returns True if an error-like member is data: a count, or what `GET /errors` lists."""
        is_count = type(scalar(self._members[name])) is int and not _is_code(name)
        is_asked_for = (FAILURE_WORDS & {*words(name)}) & {*words(self._call.tool.http.route)}
        return is_count or bool(is_asked_for) or kind_of(name) is not Kind.ERROR

    def _is_beside_results(self, sign: str) -> bool:
        """Returns True if `sign` lists or counts failures, and another member holds the rest."""
        raw = self._members[sign]
        others = [
            other
            for name, other in self._members.items()
            if name != sign and (kind_of(name) in (Kind.DATA, Kind.FLAG) or name == "result")
        ]
        sent = max(map(len, _lists_in(self._call.arguments)), default=0)
        if is_list(raw) or scalar(raw) is True:
            has_counts = sent > 0 and any(type(scalar(other)) is int for other in others)
            return has_counts or any(is_list(other) or is_object(other) for other in others)
        count = len(members_of(raw)) if is_object(raw) and sign.endswith("s") else scalar(raw)
        return type(count) is int and count <= sent and bool(others) and not _is_code(sign)


def _is_code(name: str) -> bool:
    return name.lower().endswith(("code", "errno"))


def _payload_of(members: Members) -> set[str]:
    """Returns the names of the members that hold data, and not the status of the request."""
    payload = set()
    for name, raw in members.items():
        if kind_of(name) in (Kind.FLAG, Kind.STATUS):
            is_data = _claim_of(name, raw) in (None, _Claim.FAILED)
        else:
            is_data = kind_of(name) is Kind.DATA and name not in IDS
        if is_data and not is_empty(raw):
            payload.add(name)
    return payload


def _failed_parts(call: Call, data: Raw, members: Members, is_multi_status: bool) -> Iterator[Sign]:
    """Yields signs of failure from a list that has one result for each item of the request.

    That is the list of a 207, one as long as a list that was sent, or the whole answer of a delete.
    """
    sent = {len(items): items for items in _lists_in(call.arguments)}
    is_all_parts = is_multi_status or (call.tool.effect == "delete" and is_list(data))
    for path, raw in _lists_of_answer(data, members) if sent or is_all_parts else ():
        parts = items_of(raw)
        asked = sent.get(len(parts))
        for index, part in enumerate(parts if asked or is_all_parts else ()):
            if _MAY_HAVE_FAILED.search(bytes(part).lower()) and (
                weight := _weigh_part(members_of(part), asked and asked[index], is_multi_status)
            ):
                yield Sign(weight, (*path, str(index)), part)
                if weight is Weight.PARTLY_FAILED:
                    return


def has_failed_part(results: Raw) -> bool:
    """Whether a list of results, one for each thing that was done, tells of a failure."""
    return any(shows_failure(part, is_multi_status=False) for part in items_of(results))


def shows_failure(part: Raw, *, is_multi_status: bool) -> bool:
    """Whether one part has a sign of failure. `is_multi_status` rules out that it is a record."""
    if not _MAY_HAVE_FAILED.search(bytes(part).lower()):
        return False
    return _weigh_part(members_of(part), None, is_multi_status) is not None


def shows_work_done(call: Call, data: Raw) -> bool:
    """Whether a refusal counts or lists parts of the request that succeeded."""
    members = members_of(data)
    if is_record(members):  # The answer may be the existing record that caused a conflict.
        return False
    wrapped = (members_of(members[name]) for name in _WRAPPERS if name in members)
    for holder in (members, *(each for each in wrapped if not is_record(each))):
        if any(_tells_of_done(call, *member) for member in islice(holder.items(), MOST_MEMBERS)):
            return True
    sent = {len(items): items for items in _lists_in(call.arguments)}
    for path, raw in _lists_of_answer(data, members):
        parts = items_of(raw)
        asked = sent.get(len(parts))
        # Any other list may be of records that were there before.
        if asked or path[-1:] == ("results",):
            for index, part in enumerate(parts):
                if _is_done_part(members_of(part), asked and asked[index]):
                    return True
    return False


def _tells_of_done(call: Call, name: str, raw: Raw) -> bool:
    """Returns True if a member reports successes, like `"created": [7]` or `"successCount": 2`."""
    said = " ".join(word for word in words(name) if word not in _OF_A_COUNT)
    if not _DONE.fullmatch(said) or is_echo(call.arguments, name, raw):
        return False
    if is_list(raw):  # Django lists a field's mistakes, as sentences, under that field's name.
        return any(" " not in str(scalar(item)) for item in islice(items_of(raw), 1))
    return type(count := scalar(raw)) is int and 0 < count < _LARGEST_COUNT


def _is_done_part(members: Members, asked: Json) -> bool:
    said = [
        str(scalar(raw)).lower()
        for name, raw in _unwrapped(members).items()
        if kind_of(name) in (Kind.FLAG, Kind.STATUS) and not is_echo(asked, name, raw)
    ]
    says_done = any(_DONE.fullmatch(word) or re.fullmatch(r"true|20\d", word) for word in said)
    return says_done and not _weigh_part(members, asked, is_multi_status=True)


def _unwrapped(part: Members) -> Members:
    """Adds the members of the part's `response`, or of its only member, as in `{"index": {…}}`."""
    if "response" in part or (len(part) == 1 and not any(map(_may_be_sign, part))):
        return part | members_of(part.get("response") or next(iter(part.values())))
    return part


def _weigh_part(members: Members, asked: Json, is_multi_status: bool) -> Weight | None:
    members = _unwrapped(members)
    claims = {
        _claim_of(name, raw)
        for name, raw in members.items()
        if _may_be_sign(name) and not is_echo(asked, name, raw)
    } - {None, _Claim.UNKNOWN_CODE}
    if not claims:
        return None
    if is_multi_status or not any(map(names_an_id, members)):
        return Weight.PARTLY_FAILED
    # A part with an id may be a record, whose own state is data.
    is_about_request = not claims.isdisjoint((_Claim.FALSE_FLAG, _Claim.HTTP_ERROR))
    is_bare = all(_may_be_sign(name) or names_an_id(name) for name in _payload_of(members))
    if is_about_request and is_bare:
        return Weight.PARTLY_FAILED
    return Weight.UNCLEAR if is_about_request or is_bare else None


def _lists_of_answer(data: Raw, members: Members) -> Iterator[tuple[tuple[str, ...], Raw]]:
    if is_list(data):
        yield (), data
    for name, raw in members.items():
        if is_list(raw):
            yield (name,), raw
        elif name in _WRAPPERS and not is_record(inner := members_of(raw)):
            yield from (((name, key), value) for key, value in inner.items() if is_list(value))


def _lists_in(sent: Json, depth: int = 3) -> Iterator[list[Json]]:
    if isinstance(sent, list) and sent:
        yield sent
    elif isinstance(sent, dict) and depth:
        for value in islice(sent.values(), MOST_MEMBERS):
            yield from _lists_in(value, depth - 1)
