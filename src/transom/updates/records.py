"""Finds the stored record in an answer, and tells what its fields are by their names and values."""

import re
from collections.abc import Collection

from transom.answers.members import IDS, WRAPPERS, Kind, kind_of
from transom.answers.secret_names import is_api_mask
from transom.model import Json, JsonObject
from transom.naming import singular, words

_VERSION = re.compile(
    r"(?:(?:lock|row|resource|record|entity|object|doc|sync)_)?(?:version|revision|rev)(?:_id)?"
    r"|(?:odata_)?e_?tag|sha|sync_token|seq_no|primary_term|concurrency_(?:token|stamp)"
    r"|(?:last_)?(?:modified|updated)|(?:last_)?(?:modified|updated?)_(?:at|on|time|date)"
    r"|last_update|date_(?:modified|updated)"
)
# Under these names, an API may also keep the release of a package or the name of a branch.
_VERSION_OR_DATA = ("version", "revision")
_STAMP = re.compile(r"""(?:W/)?".*"|(?=.*[a-f])[\da-f-]{7,}|\d{4}-\d\d-\d\dT.*|[\w+/]+=+""", re.I)
_PARTLY_MASKED = re.compile(r"(?!\*+\w+\*+$)\S*(?:\*{3}|•{3})\S*")
_FOR_A_SECRET = re.compile(
    r"(?i:[\W_]*(?:hidden|redacted|masked|filtered|encrypted|secret|unchanged)[\W_]*)"
    r"|\S{0,12}(?:[xX]{4,}|\.{3}|…)\S{0,8}|\$(?:2\w?|argon2\w*|[156])\$.+|pbkdf2\S+"
)
_IDENTIFYING = ("login", "username", "name", "email", "slug", "key", "code")


def record_in(answer: Json, names: Collection[str]) -> JsonObject | None:
    """The object in `answer` that has most of these fields. An outer one wins a tie."""
    best = max(_holders(answer, names), key=lambda each: len(each.keys() & names), default={})
    return best if best.keys() & names else None


def unwrapped(answer: JsonObject) -> JsonObject | None:
    """Returns the record inside an answer's wrappers, for when none of its fields is known.

    Returns `None` if an envelope holds several objects.
    """
    while answer.keys().isdisjoint(IDS) or "_source" in answer:
        inner = _inner_objects(answer, ())
        wrapped = [inner[name] for name in WRAPPERS if name in inner]
        if not (wrapped or _is_envelope(answer, ())):
            break
        if len(found := wrapped or list(inner.values())) != 1:
            return None
        answer = found[0]
    return answer


def _holders(answer: Json, names: Collection[str]) -> list[JsonObject]:
    """The objects that may be the record, outermost first."""
    found, waiting = [], [answer] if isinstance(answer, dict) else []
    for holder in waiting:
        inner = _inner_objects(holder, names)
        is_envelope = _is_envelope(holder, names)
        may_wrap = is_envelope or (len(inner) == 1 and holder.keys().isdisjoint(IDS))
        waiting += [inner[name] for name in inner if may_wrap or name in WRAPPERS]
        found += [] if is_envelope else [holder]
    return found


def _inner_objects(holder: JsonObject, names: Collection[str]) -> dict[str, JsonObject]:
    """Returns the fields of `holder` that hold an object, or a list of just one object.

    Fields in `names`, and context fields such as `meta`, are left out.
    """
    inner = {}
    for name, value in holder.items():
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        if isinstance(value, dict) and name not in names and kind_of(name) is not Kind.CONTEXT:
            inner[name] = value
    return inner


def _is_envelope(holder: JsonObject, names: Collection[str]) -> bool:
    """Returns True if `holder` only wraps objects, beside fields such as the answer's status."""
    data = [
        name
        for name, value in holder.items()
        if kind_of(name) is Kind.DATA or (name in WRAPPERS and _holds_objects(value))
    ]
    return bool(data) and all(name not in names and _holds_objects(holder[name]) for name in data)


def _holds_objects(value: Json) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)


def is_version(name: str, value: Json) -> bool:
    """Returns True if a field identifies the record's revision, as an ETag or `updated_at` does."""
    if isinstance(value, bool):
        return False
    if isinstance(value, str) and name.lower() in _VERSION_OR_DATA:
        return bool(_STAMP.fullmatch(value))
    return bool(_VERSION.fullmatch("_".join(words(name))))


def may_be_version(name: str, value: Json) -> bool:
    """Returns True for a `version` or `revision` whose value is a string of digits.

    Such a value is ambiguous: `"15"` may count a record's changes, or be a database's release.
    """
    return name.lower() in _VERSION_OR_DATA and isinstance(value, str) and value.isdecimal()


def is_masked_by_api(text: str, is_secret: bool) -> bool:
    """Whether the API shows `text` in place of the real value: a mask, or a password's hash."""
    if len(text) > 2000:
        return False
    if is_secret and (is_api_mask(text) or _FOR_A_SECRET.fullmatch(text)):
        return True
    return bool(_PARTLY_MASKED.fullmatch(text))


def refers_by_id(name: str) -> bool:
    """Whether a field holds the ids of other records, as `owner_id` and `tagIds` do."""
    parts = words(name)
    return len(parts) > 1 and parts[-1] in ("id", "ids", "uuid")


def is_other_record(given: JsonObject, stored: JsonObject) -> bool | None:
    """Returns True if the reference `given` names a different record than `stored` does.

    Returns `None` if that is unknown, because `given` has no id to compare but has a new name.
    """
    if ids := [name for name in IDS if name in given and name in stored]:
        return any(str(given[name]) != str(stored[name]) for name in ids)
    is_renamed = any(name in given and given[name] != stored.get(name) for name in _IDENTIFYING)
    return None if is_renamed and not stored.keys().isdisjoint(IDS) else False


def outdated_twins(given: JsonObject, stored: JsonObject) -> set[str]:
    """Returns the fields that are stale because `given` changes another form of the same data.

    For example, a new `owner_id` makes the stored `owner: {id}` stale.
    """
    fields = given | {name: value for name, value in stored.items() if value}
    records = {
        (_stem(name), isinstance(value, list)): name
        for name, value in fields.items()
        if _holds_objects(value)
    }
    outdated = set()
    for name in fields:
        if refers_by_id(name) and (twin := records.get((_stem(name), name[-1] in "sS"))):
            for one, other in ((name, twin), (twin, name)):
                if one in given and given[one] != stored.get(one):
                    outdated.add(other)
    return outdated


def twin_of(name: str, stored: JsonObject) -> str | None:
    """The field of `stored` that is `name` in another form, as `owner` is for `owner_id`."""
    stem = _stem(name)
    twins = (key for key in stored if refers_by_id(key) != refers_by_id(name))
    return next((key for key in twins if _stem(key) == stem), None)


def has_in_other_form(stored: JsonObject, name: str, listed: Collection[str]) -> bool:
    """Returns True if `stored` has the field in another form, as `owner: {id}` for `owner_id`.

    The fields in `listed`, which the body's schema has in their own right, do not count.
    """
    names: list[str] = []
    for key, value in stored.items():
        if key not in listed and value not in (None, "", [], {}):
            names.append(key)
            if isinstance(value, dict):
                names += [f"{key} {inner}" for inner in value]
                # An object with an id is another record, whose fields are its own.
                if value.keys().isdisjoint(IDS) and has_in_other_form(value, name, ()):
                    return True
    return _stem(name) in map(_stem, names)


def _stem(name: str) -> str:
    parts = words(name)[:-1] if refers_by_id(name) else words(name)
    return "".join([*map(singular, parts), *filter(str.isdecimal, name)]) or name
