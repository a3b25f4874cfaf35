"""Reads the unknown members beside a list, for signs of lost items or of a next page."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Raw

from transom.answers.members import (
    FAILURE_WORDS,
    SUCCESS,
    Kind,
    is_setting,
    kind_of,
    reports_error,
    scalar,
)
from transom.model import JsonObject
from transom.model.raw_json import value_of
from transom.naming import cached_by_name, words
from transom.paging import links
from transom.paging.fields import PageFields, Path
from transom.paging.names import LONGEST_TOKEN, looks_capped, normalize
from transom.paging.parameters import DeclaredPaging

_LEFT_OUT = FAILURE_WORDS | frozenset(
    words(
        "incomplete partial unreachable unavailable omitted skipped dropped missing excluded "
        "withheld timeout timeouts timed timedout terminated aborted degraded sampled"
    )
)
_CUT_SHORT = frozenset(words("truncated truncation capped limited overflow exceeded clipped"))
_WHOLE = frozenset(words("complete completed exhaustive done finished"))
_REMAINING = frozenset(words("remaining left count items results records"))
# These sum the items up, so that `failed: 3` there counts failed items.
_SUMMARIES = frozenset(words("summary counts stats statistics totals aggregations facets"))
_ECHOES = frozenset(words("filter filters params parameters query request"))
_WARNS = re.compile(
    rb"truncat|incomplete|partial results|timed out|only the first|unavailable|try again"
    rb"|quota|rate.?limit",
    re.I,
)
_NOTHING_LEFT = re.compile(
    r"(there are )?no (more |matching )?\w+( \w+){0,2}\W*|zero.results|empty( \w+)?|end of \w+"
    r"|(records?|items?|results?|data) not found\W*|done|completed?",
    re.I,
)
_WORDY = re.compile(r"[^\W\d]+|[^\W\d]+\W? .*", re.S)
# An API may repeat its own defaults for parameters of these names.
_DEFAULTED = frozenset(
    words(
        "sort order by direction dir format fields lang language locale status state currency "
        "timezone zone tz unit query q search filter region date version"
    )
)
_NOT_ONWARD = re.compile(r"first|prev|last|current|delta|sync")
_TOKEN = re.compile(r"(?!\d{4}-\d\d-\d\d)(?=.*\d|.{16})[\w=+/.:-]{2,}")
_NEXT_HEADER = re.compile(r"continuation|cursor|next|scroll")


@cached_by_name
def _topic_of(name: str) -> Literal["loss", "cut", "wholeness", "message"] | None:
    parts = set(words(name))
    if is_setting(name) or not parts:
        return None
    if kind_of(name) is Kind.MESSAGE or name == "type":
        return "message"
    if not parts.isdisjoint(_LEFT_OUT):
        return "loss"
    if not parts.isdisjoint(_CUT_SHORT) or ("remaining" in parts and parts <= _REMAINING):
        return "cut"
    return "wholeness" if parts - {"is", "results", "result"} <= _WHOLE else None


def shows_loss(path: Path, raw: Raw, has_next: bool) -> bool:
    """Whether a member beside the list reports a failure, or that the list was cut short.

    A cut does not count with `has_next`, since the rest is then on the next page.
    """
    match _topic_of(name := path[-1]):
        case None:
            return False
        case "loss":
            # A number may be a duration, and a search engine skips shards that hold no match.
            is_inner = len(path) > 1 and (name == "skipped" or path[-2] in _SUMMARIES)
            is_figure = (is_inner or "timeout" in name.lower()) and type(scalar(raw)) in (
                int,
                float,
            )
            return reports_error(name, raw) and not is_figure
        case "cut":
            return not has_next and reports_error(name, raw)
        case "wholeness":
            return not has_next and scalar(raw) is False and _ECHOES.isdisjoint(path)
        case "message":
            return not has_next and bool(_WARNS.search(bytes(raw)[:2000]))


def may_lead_on(
    path: Path,
    raw: Raw,
    body: PageFields,
    declared: DeclaredPaging,
    arguments: JsonObject,
    url: str,
) -> bool:
    """Whether an unknown member beside the list could be a next page's link, token or position.

    `raw` is its value, at `path` in the answer, and `url` is that of this page.
    """
    name, value = path[-1], value_of(raw) if len(raw) < LONGEST_TOKEN else None
    if not value or type(value) not in (str, int, bool) or _is_label(name):
        return False
    if type(value) is str and "?" in value and links.is_url(value):
        return not _NOT_ONWARD.search(name.lower()) and links.is_other_page(value, url)
    if declared.promises_next:  # The document has said how a next page is named.
        return False
    key = normalize(name)
    if named := declared.others.get(key) or declared.others.get(key.removeprefix("next")):
        is_new = named.given(arguments) is None or key.startswith("next")
        return is_new and value not in named.stated and value is not True
    # From here on, nothing but its form says that the member is about paging.
    takers = [each for each in declared.open_parameters if each.given(arguments) is None]
    if not takers or not body.count:
        return False
    if type(value) is not str:
        is_more = looks_capped(body.count) and (value is True or value > body.count)
        return is_more and not all(each.is_text for each in takers)
    is_token = path not in body.constants and bool(_TOKEN.fullmatch(value))
    may_page = declared.has_signs or looks_capped(body.count)
    return is_token and may_page and any(each.is_text for each in takers)


def header_that_may_lead_on(headers: Mapping[str, str]) -> str | None:
    return next((name for name in headers if _NEXT_HEADER.search(name) and headers[name]), None)


@cached_by_name
def _is_label(name: str) -> bool:
    """Whether a member says how the list was made or sent, as `sort` and `request_id` do."""
    return kind_of(name) is not Kind.DATA or not _DEFAULTED.isdisjoint(words(name)[-1:])


def remarks(body: PageFields) -> Iterator[tuple[Path, Raw]]:
    """The messages and error codes beside a list, except those that only say it is empty."""
    for path, raw in body.beside():
        kind, value = kind_of(path[-1]), scalar(raw)
        if kind is Kind.CONTEXT or SUCCESS.fullmatch(str(value)):
            continue
        is_remark = (
            isinstance(value, str)
            and _WORDY.fullmatch(value)
            and not _NOTHING_LEFT.fullmatch(value)
        )
        if is_remark or (kind is Kind.STATUS and type(value) is int and 400 <= value < 600):
            yield path, raw
