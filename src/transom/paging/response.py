"""One page as the API gave it, with what it says of its size and its place in the list."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from transom.answers.outcomes import Answer, Outcome
from transom.model import Call, Json
from transom.model.caller import fill_url
from transom.paging import links, names
from transom.paging.fields import PageFields
from transom.paging.identity import CHECKSUM_LENGTH
from transom.paging.names import Role, looks_capped, normalize
from transom.paging.parameters import DeclaredPaging, is_start, whole_number
from transom.paging.tokens import MOST_EMPTY_PAGES, NextPageEvidence, PageToken, Progress, Start
from transom.upstream import HttpRequest

_CONTENT_RANGE = re.compile(r"(?!bytes)(?:(\w+)[ =])?(?:(\d{1,18})-(\d{1,18})|\*)/(\d{1,18}|\*)$")
_TIME = re.compile(r"\d{4}-\d\d-\d\d|1\d{9}(\d{3}|\.\d+)?$")


class PageRequest(NamedTuple):
    """What asked for a page: the call, and the token if it is not the first page."""

    call: Call
    first: HttpRequest
    """The request that the call's arguments make with no token."""
    token: PageToken | None = None


class ItemRange(NamedTuple):
    """A `Content-Range` that counts items, such as `items 0-24/319`."""

    unit: str | None
    start: int | None
    end: int | None
    total: int | None


class PageResponse:
    """Everything that a paging style or a check may look at."""

    def __init__(
        self,
        declared: DeclaredPaging,
        request: PageRequest,
        answer: Answer,
        outcome: Outcome,
        body: PageFields,
        doubts_its_end: bool = False,
    ) -> None:
        self.declared = declared
        self.parameters = declared.parameters
        self.request = request
        self.token = request.token
        self.answer = answer
        self.http = answer.http
        self.content = answer.content
        self.outcome = outcome
        self.body = body
        self.doubts_its_end = doubts_its_end
        """If set, no total, count of pages or promise of the document is taken for the end."""
        self.doubt: str | None = None
        """A doubt that a check has raised through extra requests."""
        self.overlap = 0
        """How many of its first items came before, and are left out."""
        self.says_more = body.says_more()
        self.range = _item_range(self.http.headers)
        self.total = self.stated_total = self._stated_total()
        self.counted_role = self._counted_role()
        """`PAGE` or `OFFSET`, if transom can reach the next page by adding to that parameter."""
        self.before = self.token.progress if self.token else self._start()
        self.is_repeat = bool(
            body.count and self.before.checksum
        ) and self.before.checksum.startswith(body.checksum())
        """Whether the API gave the page before again: past its end, or for an ignored parameter."""
        if self.token:
            self.total = self._total_of_walk()

    @property
    def base_url(self) -> str:
        """The API's address for this caller."""
        return fill_url(self.declared.base_url, self.request.call.caller)

    def doubting_its_end(self) -> "PageResponse":
        """The same page, with no trust in a total that may be capped, stale or of this page."""
        page = PageResponse(self.declared, self.request, self.answer, self.outcome, self.body, True)
        page.before, page.doubt, page.overlap = self.before, self.doubt, self.overlap
        page.is_repeat = False
        if page.total is not None and page.total <= page.seen:
            page.total, page.before = None, page.before._replace(total=None)
        elif page.total is None and page.says_more is None and page.body.may_end_at_zero():
            page.says_more = True
        if page.says_more is False and page.counted_role and page.may_be_full:
            page.says_more = None
        return page

    def mark_filtered(self) -> None:
        self.before = self.before._replace(is_filtered=True)

    def given(self, role: Role) -> Json:
        """What the caller's own arguments have for that role."""
        parameter = self.parameters.get(role)
        return parameter and parameter.given(self.request.call.arguments)

    def sent(self, role: Role) -> Json:
        return self.token.value if self.token and self.token.role is role else self.given(role)

    @cached_property
    def start(self) -> Start:
        if self.token:
            return self.before.start
        return Start(self.body.count, self.body.start_checksum(self.body.count))

    @property
    def is_from_start(self) -> bool:
        """Whether the caller's own arguments ask for the list from its beginning."""
        return all(is_start(role, self.given(role)) for role in self.parameters)

    @property
    def first_was_short(self) -> bool:
        is_short = 0 < self.start.size < (self.size or 0)
        return is_short and bool(self.declared.sizes) and self.is_from_start

    @cached_property
    def _position(self) -> dict[str, str]:
        """What asked for this page and not the first, by the name of its parameter."""
        if self.token is None:
            return {}
        if self.token.role is Role.LINK:
            return links.position(self.token.value, self.request.first.url)
        parameter = self.parameters.get(self.token.role)
        return {parameter.name if parameter else "": str(self.token.value)}

    @property
    def is_counted(self) -> bool:
        """Whether the page was asked for by a number, from transom or from the API's link."""
        if self.counted_role or (self.token and self.token.role is Role.RANGE):
            return True
        return any(links.counts(name, value) for name, value in self._position.items())

    @property
    def is_inclusive(self) -> bool:
        """Whether the page's start may repeat the page before, as with an inclusive `since`.

        That is so if it was asked for by a time, or by a value that its first item has.
        """
        values = [] if self.is_counted else self._position.values()
        return any(_TIME.match(value) or self.body.first_item_has(value) for value in values)

    @property
    def position_before_start(self) -> PageToken | None:
        """A token for position 0, if only the document or the caller says that 1 is the start."""
        role, setting = self.counted_role, self.declared.setting
        if role is None or (setting and setting.first is not None):
            return None
        first, given = self.parameters[role].first, whole_number(self.given(role))
        if given is None:
            began_at_one = role is Role.PAGE and self.sent(role) == self.before.pages + 1
        else:
            began_at_one = given == 1 and (first == 1 or (first is None and role is Role.PAGE))
        return PageToken(role, 0, NextPageEvidence.GUESSED, self.before) if began_at_one else None

    @property
    def width(self) -> int:
        """The offset's step: the item count, but at least page 1's if the list `is_filtered`."""
        return max(self.body.count, self.start.size) if self.before.is_filtered else self.body.count

    @property
    def is_covered(self) -> bool:
        """For a list that is filtered after slicing: whether its pages have passed the total."""
        if self.total is None or self.counted_role is None:
            return False
        if self.counted_role is Role.PAGE:
            return (self.before.pages + 1) * (self.size or self.width) >= self.total
        return (self.number(Role.OFFSET) or 0) + self.width >= self.total

    @property
    def seen(self) -> int:
        """The number of items up to the end of this page."""
        return self.before.items + self.body.count - self.overlap

    @property
    def size(self) -> int | None:
        """How many items a page holds, as the answer, the request or the document says."""
        arguments, sizes = self.request.call.arguments, self.declared.sizes
        stated = (
            *self.body.values(names.SIZE),
            *(parameter.given(arguments) for parameter in sizes),
            *(parameter.default for parameter in sizes),
        )
        return next(filter(None, map(whole_number, stated)), None)

    @property
    def is_full(self) -> bool:
        """Whether the page holds `size` items. A short page proves no end, as APIs cap pages."""
        return self.body.count == self.size

    @property
    def may_be_full(self) -> bool:
        """Whether the page is full or, where no size is known, holds a round number of items."""
        return self.is_full if self.size else looks_capped(self.body.count)

    @property
    def is_round(self) -> bool:
        """Whether the item count may be the API's cap: `size`, page 1's, or a multiple of 5."""
        count = self.body.count
        is_as_first = bool(self.token) and count == self.start.size
        return bool(count) and (self.is_full or is_as_first or looks_capped(count))

    @property
    def is_empty(self) -> bool:
        if self.body.list is not None:
            return not self.body.count
        return self.is_blank and bool(
            self.token and self.token.is_counted_by(self.declared.counted_roles)
        )

    @property
    def is_stale(self) -> bool:
        return self.overlap == self.body.count > 0

    @property
    def is_blank(self) -> bool:
        """Whether the API has left an empty list out of its answer."""
        if self.body.list is not None:
            return False
        return self.content is None or self.total == 0 or self.body.is_blank(bool(self.token))

    @property
    def lacks_items(self) -> bool:
        """Whether the total proves that not all items were given."""
        has_list = self.body.list is not None or (self.is_blank and self.before.items)
        if self.total is None or not has_list or not self.before.is_exact:
            return False
        if self.before.is_filtered:
            return not self.is_covered
        return self.seen < min(self.total, self.before.total or self.total)

    @property
    def total_changed(self) -> bool:
        return None not in (self.total, self.before.total) and self.total != self.before.total

    def number(self, role: Role) -> int | None:
        """This page's number or offset. `None` for a first page that may be 0 or 1."""
        if (given := whole_number(self.sent(role))) is not None:
            return given
        echoed = self.body.number(names.CURRENT[role])
        if role is Role.OFFSET and echoed == self.body.count:
            echoed = None  # That may be where the next page starts.
        if self.declared.setting and self.declared.setting.first is not None:
            return self.parameters[role].first
        return echoed if echoed in (0, 1) else None

    def continued(self, token: PageToken, basis: NextPageEvidence) -> PageToken:
        """`token` for the next page, with the walk's progress so far and `basis`, its evidence."""
        before, checksum = self.before, ""
        if basis is not NextPageEvidence.ANNOUNCED:
            checksum = self.body.checksum()
        if token.role is Role.OFFSET and checksum:  # The next page may overlap this one.
            checksum += self.body.last_checksum() or before.checksum[CHECKSUM_LENGTH:]
        progress = before._replace(
            items=self.seen,
            pages=before.pages + 1,
            is_exact=before.is_exact and (self.body.list is not None or self.is_blank),
            total=self.total if before.total is None else before.total,
            checksum=checksum,
            empty_pages=min(before.empty_pages + 1, MOST_EMPTY_PAGES)
            if self.is_empty or self.is_stale
            else 0,
            list_name=before.list_name or self.body.chosen_name,
            start=self.start,
        )
        return token._replace(basis=basis, progress=progress)

    def _total_of_walk(self) -> int | None:
        """The list's total. A later page may state none, or count only itself or what is left."""
        total, before = self.total, self.before
        if before.total is not None and total in (None, before.total - before.items):
            return before.total
        return None if before.items and total == self.body.count else total

    def _stated_total(self) -> int | None:
        if not (self.declared.setting and self.declared.setting.total):
            for name in names.TOTAL_HEADERS:
                if name in self.http.headers:
                    return whole_number(self.http.headers[name])
            if self.range and self.range.total is not None:
                return self.range.total
        total = self.body.total()
        return self._count_of_all() if total is None else total

    def _count_of_all(self) -> int | None:
        """A `count` above the page's own, where nothing else could show that there is more."""
        if self.declared.positions or not self.body.fields.keys() <= {"count"}:
            return None
        if any(normalize(size.name) == "count" for size in self.declared.sizes):
            return None
        count = self.body.number(["count"])
        return count if count and count > self.body.count > 0 else None

    def _counted_role(self) -> Role | None:
        if self.body.list is None and not self.token:
            return None
        roles = self.declared.counted_roles or [Role.OFFSET] * self._start_counts_items()
        if self.token:
            return self.token.role if self.token.is_counted_by(roles) else None
        # Alone, `offset` may be anything: a time zone's, or a byte's.
        if not (
            self.declared.sizes
            or self.declared.setting
            or self.says_more
            or self.total
            or self.doubts_its_end
        ):
            roles = [role for role in roles if role is Role.PAGE or self.range]
        role = max(roles, key=self._likelihood, default=None)
        is_opaque = role and self.sent(role) and whole_number(self.sent(role)) is None
        return None if is_opaque else role

    def _start_counts_items(self) -> bool:
        """Whether `start` or `from` is an offset, as a size and a total suggest, and no time."""
        parameter = self.parameters.get(Role.OFFSET)
        if not parameter or parameter.is_text or self.declared.positions or not self.declared.sizes:
            return False
        if not self.body.fields.keys().isdisjoint(names.NEXT):
            return False
        return bool(self.token) or (whole_number(self.sent(Role.OFFSET)) or 0) < (self.total or 0)

    def _likelihood(self, role: Role) -> tuple[bool, ...]:
        """Ranks a page number against an offset, by the arguments and the answer's fields."""
        arguments = self.request.call.arguments
        sizes = [size.name for size in self.declared.sizes if size.given(arguments) is not None]
        sized_by_page = any("page" in normalize(name) for name in sizes)
        return (
            self.sent(role) is not None,
            self.body.number(names.CURRENT[role]) is not None,
            sized_by_page == (role is Role.PAGE),
        )

    def _start(self) -> Progress:
        """What comes before a page that the agent's own arguments chose."""
        if self.range and self.sent(Role.RANGE):
            return Progress(self.range.start or 0, is_exact=True)
        chosen = [role for role in self.parameters if self.sent(role) not in (None, "")]
        if not chosen:
            return Progress(is_exact=not any(self.body.values(["previous"])))
        role = self.counted_role
        if role is None or chosen != [role] or (given := whole_number(self.sent(role))) is None:
            return Progress()
        first = self.parameters[role].first
        if role is Role.OFFSET:
            return Progress(max(0, given - (first or 0)), is_exact=first is not None or not given)
        earlier = max(0, given - (first or 1))
        return Progress(earlier * self.body.count, earlier, given in (0, first))


def _item_range(headers: Mapping[str, str]) -> ItemRange | None:
    if "content-range" not in headers:
        return None
    found = _CONTENT_RANGE.match(headers["content-range"].strip())
    return ItemRange(found[1], *map(whole_number, found.groups()[1:])) if found else None
