"""One page as the API gave it, with what it says of its size and its place in the list."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from transom.model import Call, Json
from transom.paging import names
from transom.paging.fields import PageFields
from transom.paging.names import Role, normalize
from transom.paging.parameters import DeclaredPaging, whole_number
from transom.paging.tokens import MOST_EMPTY_PAGES, NextPageEvidence, PageToken, Progress
from transom.upstream import HttpResponse

_CONTENT_RANGE = re.compile(r"(?!bytes)(?:(\w+)[ =])?(?:(\d{1,18})-(\d{1,18})|\*)/(\d{1,18}|\*)$")
_LARGEST_CAP = 1000


class PageRequest(NamedTuple):
    call: Call
    first_url: str
    """What the arguments alone ask for."""
    token: PageToken | None = None


class ItemRange(NamedTuple):
    """A `Content-Range` that counts items, such as `items 0-24/319`."""

    unit: str | None
    start: int | None
    end: int | None
    total: int | None


class PageResponse:
    """Everything that a paging style may look at."""

    def __init__(
        self, declared: DeclaredPaging, request: PageRequest, http: HttpResponse, body: PageFields
    ) -> None:
        self.declared = declared
        self.parameters = declared.parameters
        self.request = request
        self.token = request.token
        self.http = http
        self.body = body
        self.says_more = body.says_more()
        self.range = _item_range(http.headers)
        self.total = self._stated_total()
        self.counted_role = self._counted_role()
        """The parameter through which pages can be counted off, if there is one."""
        self.before = self.token.progress if self.token else self._start()
        if self.before.items and self.total is not None and self.total == body.count:
            self.total = None  # It counts this page, or what is left.

    def sent(self, role: Role) -> Json:
        if self.token and self.token.role is role:
            return self.token.value
        parameter = self.parameters.get(role)
        return parameter and parameter.given(self.request.call.arguments)

    @property
    def seen(self) -> int:
        """The items up to the end of this page."""
        return self.before.items + self.body.count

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
        """A full page hints at more. A short one proves nothing, as many APIs cap their pages."""
        return self.body.count == self.size

    @property
    def looks_full(self) -> bool:
        """Full, as long as the pages before it, or of a round size such as APIs cap pages at."""
        count, before = self.body.count, self.before
        if self.is_full or not count:
            return self.is_full
        if before.pages:
            return count * before.pages == before.items
        return count <= _LARGEST_CAP and not (count % 10 and count % 25)

    @property
    def is_empty(self) -> bool:
        if self.body.list is not None:
            return not self.body.count
        was_list = self.token is not None and self.token.is_counted_by(self.declared.counted_roles)
        return was_list and (self.http.status == 204 or self.body.is_blank())

    @property
    def lacks_items(self) -> bool:
        """Whether the total proves that not all items were given."""
        if self.total is None or self.body.list is None or not self.before.is_exact:
            return False
        return self.seen < min(self.total, self.before.total or self.total)

    @property
    def total_changed(self) -> bool:
        return None not in (self.total, self.before.total) and self.total != self.before.total

    @cached_property
    def is_repeat(self) -> bool:
        """An API may answer with the page before: past its end, or for a parameter it ignores."""
        checksum = self.before.checksum
        return bool(checksum and self.body.count and self.body.repeats(checksum))

    def number(self, role: Role) -> int | None:
        """This page's number or offset. `None` for a first page that may be 0 or 1."""
        if (given := whole_number(self.sent(role))) is not None:
            return given
        echoed = self.body.number(names.CURRENT[role])
        if role is Role.OFFSET and echoed == self.body.count:
            echoed = None  # That may be where the next page starts.
        first = self.parameters[role].first
        is_configured = self.declared.setting and self.declared.setting.first is not None
        return echoed if echoed in (0, 1) and not is_configured else first

    def continued(self, token: PageToken, basis: NextPageEvidence) -> PageToken:
        """`token`, with what comes before its page."""
        before, checksum = self.before, ""
        if basis is not NextPageEvidence.ANNOUNCED:
            checksum = self.body.checksum()
        if token.role is Role.OFFSET and checksum and self.number(Role.OFFSET) is None:
            checksum += self.body.last_checksum()  # Offsets may count from 1.
        total = self.total if before.total is None else before.total
        is_exact = before.is_exact and self.body.list is not None
        empty = min(before.empty_pages + 1, MOST_EMPTY_PAGES) if self.is_empty else 0
        name = before.list_name or self.body.chosen_name
        progress = Progress(self.seen, before.pages + 1, is_exact, total, checksum, empty, name)
        return token._replace(basis=basis, progress=progress)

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
        if self.body.list is None:
            return None
        roles = self.declared.counted_roles or [Role.OFFSET] * self._start_counts_items()
        if self.token:
            return self.token.role if self.token.is_counted_by(roles) else None
        # Alone, `offset` may be anything: a time zone's, or a byte's.
        if not (self.declared.sizes or self.declared.setting or self.says_more or self.total):
            roles = [role for role in roles if role is Role.PAGE or self.range]
        role = max(roles, key=self._likelihood, default=None)
        is_opaque = role and self.sent(role) and whole_number(self.sent(role)) is None
        return None if is_opaque else role

    def _start_counts_items(self) -> bool:
        """`start` or `from` may be a time or an id, but a size and a total suggest an offset."""
        parameter = self.parameters.get(Role.OFFSET)
        if not parameter or parameter.is_text or self.declared.positions or not self.declared.sizes:
            return False
        if not self.body.fields.keys().isdisjoint(names.NEXT):
            return False
        return bool(self.token) or (whole_number(self.sent(Role.OFFSET)) or 0) < (self.total or 0)

    def _likelihood(self, role: Role) -> tuple[bool, ...]:
        """Where an API takes a page number and an offset, each may have a size of its own."""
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
