"""Classifies the members of an answer's JSON by their names and values."""

import re
from enum import Enum, auto
from itertools import islice

from msgspec import Raw

from transom.model import Json
from transom.model.raw_json import Members, is_list, is_object, members_of, value_of
from transom.naming import cached_by_name, words

IDS = ("id", "uuid", "_id", "uid", "Id", "ID", "sid", "gid", "guid")
"""The names under which a record has an id of its own."""
WRAPPERS = ("data", "result", "item", "record", "attributes", "properties", "_source")
"""The names under which an answer or a body may hold its one record."""
MOST_MEMBERS = 48
"""The most members that an envelope has. An object with more is a record or a map."""
FAILURE_WORDS = frozenset(
    words(
        "error errors errored err errcode errmsg errno fail failed failure failures exception "
        "exceptions fault faults rejected unprocessed unsuccessful"
    )
)
SUCCESS = re.compile(r"ok|okay|succe(ss|ssful|eded)|none|no.?errors?|0+", re.I)


class Kind(Enum):
    """The role of a member in an answer, as its name suggests."""

    FLAG = auto()
    """A boolean that says whether the whole request succeeded, such as `ok`."""
    STATUS = auto()
    ERROR = auto()
    MESSAGE = auto()
    CONTEXT = auto()
    """Metadata about the request or the answer, such as a request id."""
    DATA = auto()


_NAMES = {
    Kind.FLAG: "ok isok success issuccess succeeded successful issuccessful wassuccessful",
    Kind.STATUS: "status stat state result outcome ack code statuscode httpstatus httpcode "
    "httpstatuscode resultcode responsecode returncode retcode responsestatus",
    Kind.ERROR: "timedout",
    Kind.MESSAGE: "message messages msg retmsg detail details reason info hint notice "
    "warning warnings statusmessage statustext",
    Kind.CONTEXT: "requestid reqid traceid correlationid spanid logid timestamp time took path "
    "version apiversion meta metadata responsemetadata jsonrpc extensions documentationurl type "
    "object kind links self selflink url href etag schema odatacontext context method headers",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
# Words that may accompany a failure word. With any other, as in `failed_logins`, it may be data.
_BESIDE_FAILURE = frozenset(
    words(
        "has is num number of total count n message messages msg code codes description detail "
        "details list item items record records row rows entry entries id ids key keys document "
        "documents reason info text type put write user validation field partial batch"
    )
)
_OF_A_SETTING = frozenset(words("rate ratio percent max ignore allow include on ms seconds url"))
_EMPTY = frozenset({b"null", b'""', b"[]", b"{}", b"0", b"[ ]", b"{ }"})
_RPC_ANSWER = frozenset({"id", "result", "error", "jsonrpc"})
_SHORT = 200
_MOST_ECHOED = 2000


@cached_by_name
def kind_of(name: str) -> Kind:
    parts = words(name)
    if not FAILURE_WORDS.isdisjoint(parts) and _BESIDE_FAILURE.issuperset({*parts} - FAILURE_WORDS):
        return Kind.ERROR
    return _KINDS.get("".join(parts), Kind.DATA)


@cached_by_name
def speaks_of_failure(name: str) -> bool:
    """Returns True if `name` has a word of failure, as `insertErrors` does, and is no setting."""
    return not (FAILURE_WORDS.isdisjoint(words(name)) or is_setting(name))


def is_setting(name: str) -> bool:
    """Whether a name is that of a setting or a figure, as `ignore_errors` and `error_rate` are."""
    return not _OF_A_SETTING.isdisjoint(words(name))


@cached_by_name
def names_an_id(name: str) -> bool:
    """Returns True for a name such as `build_id`: the id of this record or of another."""
    return kind_of(name) is Kind.DATA and "".join(words(name)[-1:]) in IDS


def scalar(raw: Raw) -> Json:
    """Decodes a short string, number or boolean. Returns `None` for anything else."""
    return None if len(raw) > _SHORT or is_list(raw) or is_object(raw) else value_of(raw)


def is_empty(raw: Raw) -> bool:
    return len(raw) < 5 and bytes(raw) in _EMPTY


def reports_error(name: str, raw: Raw) -> bool:
    """Returns True if a member such as `errors` holds an error, and not `false`, `0` or "none"."""
    if is_object(raw):  # As in `{"code": 0, "message": ""}`.
        inner = (each for each in members_of(raw).items() if kind_of(each[0]) is not Kind.CONTEXT)
        return len(raw) > _SHORT or any(reports_error(*each) for each in inner)
    value = scalar(raw)
    if name.lower().endswith("code") and str(value) == "200":
        return False
    return not (is_empty(raw) or value is False or SUCCESS.fullmatch(str(value or "")))


def is_record(members: Members) -> bool:
    """Returns True if the object has an id of its own. The `id` of JSON-RPC does not count."""
    if members.keys().isdisjoint(IDS):  # Kubernetes keeps the id under `metadata`.
        return "metadata" in members and "uid" in members_of(members["metadata"])
    if len(members) > 2 and members.keys() <= _RPC_ANSWER:
        return False
    return any(bytes(members[name]) not in (b"null", b'""') for name in IDS if name in members)


def is_echo(sent: Json, name: str, raw: Raw) -> bool:
    """Returns True if the arguments `sent` have the same name and value, in any nested object."""
    waiting = [sent]
    for holder in islice(waiting, _MOST_ECHOED):
        if isinstance(holder, dict):
            if name in holder and holder[name] == value_of(raw):
                return True
            waiting += islice(holder.values(), MOST_MEMBERS)
    return False
