"""Classifies an operation as a read, a write or a delete, by its method and its words.

Words only ever make an operation stricter than its method. A verb that destroys counts wherever
it stands, unless it is the object of an earlier verb, as in `createDeleteRequest`.
"""

import re
from collections.abc import Sequence

from transom.config import Effect
from transom.model import Tool
from transom.model.operation import ends_in_variable, without_variables
from transom.naming import singular, word_set, words

_READING_METHODS = word_set("GET HEAD OPTIONS QUERY")
_DELETING = word_set("delete revoke uninstall cancel remove destroy")
_ALSO_ADJECTIVES = word_set("clear empty drop clean void")
# In the name of a GET, these words name a thing to read, such as the trash.
_THINGS_TO_READ = word_set("drop trash void clean cleanup reset expire redact")
_AMBIGUOUS = _ALSO_ADJECTIVES | _THINGS_TO_READ | {"flush", "truncate"}
_DESTROYING = (_DELETING | _AMBIGUOUS) | word_set(
    """purge wipe terminate erase prune kill discard evict unlink expunge shred invalidate
    deregister unregister deprovision decommission teardown tear-down"""
)
_WRITING = word_set("create update publish send add edit reset enable disable logout")
# A GET that is named with one of these is a write, as `rebootServer` and `/sms/send` are.
_COMMANDS = word_set(
    """send resend reboot restart shutdown retry rerun toggle unsubscribe activate deactivate
    approve reject suspend enable disable unpublish unlock unblock unban unmute reindex regenerate
    assign unassign"""
)
# These verbs are also nouns, as in `stopTimes`, so they count only with a second sign.
_COMMANDS_OR_THINGS = _WRITING | word_set(
    """start stop pause resume set trigger lock block ban mute open close push share move rename
    restore merge import deploy pay buy purchase charge refund transfer book invite submit save"""
)
_RESTORING = word_set(
    """restore recover revert reactivate un undo undelete untrash uncancel unarchive unban unblock
    unlock unsuspend unhide unmute unpause"""
)
READING = word_set(
    """get list search find read fetch retrieve show describe query lookup count check view
    download preview"""
)
_CHANGING = word_set("set modify configure toggle insert stop pause")
_ASKING = READING | word_set("is can has validate estimate return returns gets")
_MAKING = word_set("create add update edit enable disable set configure")
_OTHER_VERBS = _ASKING | _WRITING | _RESTORING | _CHANGING
# Verbs that may also begin a noun: `search_index_clear`, `list_remove_member`.
_ALSO_NOUNS = word_set("list search query view")
PLAIN_VERBS = _OTHER_VERBS - _ALSO_NOUNS
# Verbs that may begin a noun if another noun follows: `preview_site_delete`, not `preview_delete`.
_FIRST_OF_TWO_NOUNS = word_set("preview check download lookup count estimate return show")
# Nouns for facts about a deletion, not for what it deletes: `purge_status`, `cancel_reasons`.
FACT_NOUNS = word_set(
    """status state reason reasons policy policies history log logs job jobs task tasks request
    requests schedule settings info protection date time interval stats"""
)
_ADVERBS = word_set("bulk batch mass multi soft hard force deprecated beta admin")
_DETERMINERS = word_set("a an the all one this every multiple your")
_RUN_TOGETHER = re.compile(
    rf"(?:{'|'.join(_ADVERBS)})?({'|'.join(_DESTROYING)})(?:all|many|batch|db)?"
)
# Phrases that are read as one word, such as `add-ons`, so that no part is taken for a verb.
_IDIOMS = re.compile(
    r"\b(?:add (?:ons?|ins?)|drag (?:and |n )?drop|drop (?:offs?|ins?|downs?|zones?|ship\w*)"
    r"|kill switch\w*|clean rooms?|expire (?:at|after|date|time)|tear down"
    r"|(?:list|search) trash|trash (?:\S+ )?(?:restore|recover|list|search))\b"
)
_NEW_CLAUSE = "."

_QUERYING = word_set("get find retrieve describe lookup paginate scroll read")
_MARKED_AS_READ = word_set("message notification thread conversation")
# A summary may start with one of these and still only ask, as "Run a query" does.
_NEUTRAL = word_set("perform run execute do make test provide calculate compute")
_QUERY_PATHS = word_set("validate ping preview history")
_QUERY_NOUNS = word_set("search query list count filter")
# A POST that has one of these is no plain read, as `getOrCreateUser`, `saveSearch` or `getToken`.
_SIDE_EFFECTS = (_DESTROYING | _WRITING | _RESTORING | _CHANGING) | word_set(
    """and or append save submit mark import move replace upsert merge rename subscribe unsubscribe
    start schedule reindex refresh increment assign share lock claim reserve token next upload"""
)


def effect_of(method: str, operation_id: str | None, path: str, summary: str) -> Effect:
    name = words(operation_id or path)
    ends = {*name[:1], *name[-1:]} if READING.isdisjoint(name) else set()
    said = sentence_of(summary)
    restores = "undo" in name or (_is_command(said, _RESTORING) and said[0] in name)
    if method == "DELETE" or (ends & (_DELETING | {"del"}) and not restores):
        return "delete"
    reads = method in _READING_METHODS
    # FastAPI and others end every id with its method.
    own = phrase_of(operation_id or "")
    own = own[:-1] if own[-1:] == [method.lower()] else own
    segment = phrase_of(last_segment(path))
    # Resetting a password loses no data.
    if "password" in f"{operation_id} {path} {summary}".lower():
        own, segment, said = ([w for w in each if w != "reset"] for each in (own, segment, said))
    if _destroys(own, segment, said, reads):
        return "delete"
    if not reads or ends & _WRITING:
        return "write"
    ending = [] if ends_in_variable(path) else segment
    return "write" if method == "GET" and _commands(own, ending, said) else "read"


def why_effect(method: str, operation_id: str | None, path: str, summary: str) -> str:
    """Says what `effect_of` went by, in a sentence for a reviewer."""
    effect = effect_of(method, operation_id, path, summary)
    if effect == "read":
        return f"Its method is {method}, and its name, path and summary show no sign of a write."
    if method == "DELETE" or (effect == "write" and method not in _READING_METHODS):
        return f"Its method is {method}."
    said = [*words(operation_id or path), *phrase_of(operation_id or "")]
    said += [*phrase_of(last_segment(path)), *map(singular, sentence_of(summary)[:1])]
    verbs = _DESTROYING | {"del"} if effect == "delete" else _COMMANDS | _COMMANDS_OR_THINGS
    found = " and ".join(f'"{word}"' for word in dict.fromkeys(said) if word in verbs)
    does = "destroys" if effect == "delete" else "acts"
    return f"Its method is {method}, but its name, path or summary has a verb that {does}: {found}."


def looks_like_a_read(tool: Tool) -> bool:
    """Returns True if `tool` is a POST whose name, path or summary suggests that it only reads.

    It stays a write until a setting says otherwise.
    """
    method, path = tool.http.method, tool.http.path
    if method != "POST" or tool.effect != "write":
        return False
    name, segment = words(tool.http.operation_id or ""), words(last_segment(path))
    said = words(tool.listing.summary)[:4] if tool.listing.summary != tool.http.route else []
    said[:1] = map(singular, said[:1])
    if not _SIDE_EFFECTS.isdisjoint([*name, *segment, *said[:2]]):
        return False
    if _says_otherwise(said, name):
        return False
    if ends_in_variable(path):  # This may be an update, unless a query verb leads.
        return _starts_as_query(name) or _starts_as_query(said)
    return (
        _is_query(name)
        or _is_query(segment)
        or bool(re.match("(search|query|count)[A-Z]", tool.http.operation_id or ""))
        or (" ".join(segment) in _QUERY_PATHS and "{" not in path)
        or (_starts_as_query(said) and "creat" not in tool.description.lower())
    )


def is_deleting_phrase(text: str) -> bool:
    """Whether `text`, which is known to name an action, names one that destroys."""
    phrase = phrase_of(text)
    return _RESTORING.isdisjoint(phrase) and _has_destroying_verb(phrase, reads=False)


def starts_to_delete(text: str) -> bool:
    """Whether `text` starts with a verb that can only mean to destroy, as `purge_cache` does.

    `flush_cache` does not count, as its verb is ambiguous, nor does a field like `delete_reason`.
    """
    verb, following = [*(word for word in phrase_of(text) if word not in _ADVERBS), "", ""][:2]
    is_field = following in ("status", "reason", "date", "time")
    return verb in _DESTROYING - _AMBIGUOUS and not is_field


def last_segment(path: str) -> str:
    """Returns the last segment of `path` that has a word once its variables are removed."""
    segments = without_variables(path).split("/")
    return next(filter(words, reversed(segments)), "")


def sentence_of(summary: str) -> list[str]:
    """Returns the words of a summary, from its verb on.

    "[Beta] Permanently deletes a pet" starts with `delete`.
    """
    said = _joining_idioms(words(re.sub(r"^\s*(?:\[[^]]*\]|\([^)]*\))", "", summary)))
    while said and (said[0] in _ADVERBS or said[0].endswith("ly")):
        del said[0]
    if said and (verb := singular(said[0])) in _DESTROYING:
        said[0] = verb
    return said


def _commands(name: list[str], segment: list[str], summary: list[str]) -> bool:
    """Whether a GET's words tell the API to act, as `reboot` or `resend` do.

    The lists are the words of its name, of its path's last segment and of its summary.
    """
    verbs = _COMMANDS | _COMMANDS_OR_THINGS
    said = [*map(singular, summary[:1]), *summary[1:]]
    asks = not _ASKING.isdisjoint([*name, *segment, *said[:1]])
    # "Enables a user to see" only introduces what follows.
    if _is_command(said, _COMMANDS if asks else verbs) and summary[0] != "enables":
        return True
    if asks:
        return False
    if len(segment) == 1 and segment[0] in verbs and len(name) > 1 and name[0] == segment[0]:
        return True
    return any(
        not _COMMANDS.isdisjoint([*phrase[:1], *phrase[-1:]]) and FACT_NOUNS.isdisjoint(phrase[-1:])
        for phrase in (name, segment)
    )


def _says_otherwise(summary: list[str], name: list[str]) -> bool:
    """Returns True if a summary starts with a verb that is no read, as "Purchase a label" does."""
    verb, following = [*summary, "", ""][:2]
    if verb in _ASKING | _QUERYING | _QUERY_NOUNS | _QUERY_PATHS | _NEUTRAL:
        return summary[:2] in (["list", "a"], ["list", "an"])  # "List an item" offers it for sale.
    is_verb = verb in _COMMANDS | _COMMANDS_OR_THINGS and verb not in map(singular, name)
    return is_verb or following in _DETERMINERS


def _is_query(name: list[str]) -> bool:
    """Returns True if the words name a query, as in `search_users` or `users.list`."""
    previous, last = ["", "", *name][-2:]
    if last in ("search", "query") and previous != "saved":
        return True
    if last in _QUERY_NOUNS and (
        not previous or singular(previous) != previous
    ):  # Not `mailing_list`.
        return True
    return _starts_as_query(name) or not (_QUERYING - {"read"}).isdisjoint(name)


def _starts_as_query(phrase: list[str]) -> bool:
    verb, *rest = phrase or [""]
    if verb == "read":  # To read a message is to mark it as read.
        return rest not in ([], ["all"]) and _MARKED_AS_READ.isdisjoint(map(singular, rest))
    return verb in _QUERYING or (verb in _QUERY_NOUNS and any(singular(w) != w for w in rest))


def _destroys(name: list[str], segment: list[str], summary: list[str], reads: bool) -> bool:
    if len(name) > 2 and name[-2] == _NEW_CLAUSE and name[-1] in _DELETING:
        return _RESTORING.isdisjoint(summary[:1])  # As `previewSite.delete`.
    asks = reads and not _ASKING.isdisjoint([*name, *summary[:1]])
    if not asks and _has_destroying_verb(_without_modifier(name, summary), reads):
        is_restore_path = len(segment) == 1 and segment[0] in _RESTORING
        return _RESTORING.isdisjoint(summary[:1]) and not (is_restore_path and segment == name[-1:])
    if not _RESTORING.isdisjoint([*name, *summary[:1]]):
        return False
    if _is_command(summary, _DESTROYING):
        return True
    if asks:
        return False
    # A word that the name holds as a noun or an adjective is no verb in the path either.
    if _DESTROYING.intersection(segment).isdisjoint(name) and _has_destroying_verb(
        _without_modifier(segment, summary), reads
    ):
        return True
    verb, following = [*summary, "", ""][:2]
    is_modifier = verb in name[:-1] and _may_modify(verb, following)
    return verb in _DESTROYING and not is_modifier and _has_destroying_verb(summary[:2], reads)


def _is_command(summary: list[str], verbs: frozenset[str]) -> bool:
    """Returns True if `summary` starts with one of `verbs` and a determiner: "Empty the bin"."""
    return len(summary) > 1 and summary[0] in verbs and summary[1] in _DETERMINERS


def _may_modify(word: str, following: str) -> bool:
    """Returns True if the destroying `word` may only describe the next, as in `empty_rooms`."""
    return bool(following) and (word in _AMBIGUOUS or following in FACT_NOUNS)


def _without_modifier(phrase: list[str], summary: list[str]) -> list[str]:
    """Returns `phrase` without a word that is no verb, as `empty` in "Create an empty folder"."""
    said = [each for each in summary if each not in _DETERMINERS]
    verb, word, following = [*said, "", "", ""][:3]
    is_compound = following and f"{word} {following}" in " ".join(phrase)
    if verb in _MAKING and (word in _ALSO_ADJECTIVES or is_compound):
        return [each for each in phrase if each != word]
    return phrase


def _has_destroying_verb(phrase: Sequence[str], reads: bool) -> bool:
    verbs_before: set[str] = set()
    for previous, word, following in zip(["", *phrase], phrase, [*phrase[1:], ""], strict=False):
        is_read = reads and (following in FACT_NOUNS or word in _THINGS_TO_READ)
        if word in _DESTROYING and not is_read and following != "undo":
            nouns = _ALSO_NOUNS | (_FIRST_OF_TWO_NOUNS - {previous}) | ({"set"} - {phrase[0]})
            if not (verbs_before if _may_modify(word, following) else verbs_before - nouns):
                return True
        elif word in ("and", "or", _NEW_CLAUSE):
            verbs_before.clear()
        elif word in _OTHER_VERBS:
            verbs_before.add(word)
    return False


def phrase_of(name: str) -> list[str]:
    """Splits a name into words, and reduces the likes of `bulkdelete` and `deleteall` to the verb.

    If a name joins words in two ways, as `updateChannel_delete` does, the outer separator becomes
    `_NEW_CLAUSE`.
    """
    is_camel = re.search("[a-z][A-Z]", name)
    clauses = re.split("[-_.:]" if is_camel else "[-.:]" if "_" in name else "[.:]", name)
    found = [word for clause in map(words, clauses) if clause for word in (_NEW_CLAUSE, *clause)]
    joined = _joining_idioms(found[1:])
    return [verb[1] if (verb := _RUN_TOGETHER.fullmatch(word)) else word for word in joined]


def _joining_idioms(phrase: list[str]) -> list[str]:
    return _IDIOMS.sub(lambda idiom: idiom[0].replace(" ", "-"), " ".join(phrase)).split()
