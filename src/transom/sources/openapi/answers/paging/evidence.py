"""Whether there is another page, and how to ask for it. The end is claimed only on evidence."""

from collections.abc import Mapping
from typing import NamedTuple
from zlib import crc32

from msgspec import Raw

from transom.model import Json, Page, split_pointer
from transom.sources.openapi.answers.paging import links, names
from transom.sources.openapi.answers.paging.clues import EMPTY_LIST, Clues
from transom.sources.openapi.answers.paging.names import Role
from transom.sources.openapi.answers.paging.slots import whole_number
from transom.sources.openapi.answers.paging.style import Style, Turn
from transom.sources.openapi.answers.paging.tokens import Step, Tally
from transom.sources.openapi.answers.peeking import part_at, value_of
from transom.upstream import Answer

_LONGEST_TOKEN = 8000
_NOTHING: tuple[Json, ...] = (None, "", [], {})


class Verdict(NamedTuple):
    has_more: bool | None
    token: str | None = None


_END, _UNKNOWN = Verdict(False), Verdict(None)


class Evidence:
    def __init__(
        self, style: Style, turn: Turn, answer: Answer, clues: Clues, data: Raw | None = None
    ) -> None:
        self._style = style
        self._slots = style.slots
        self._turn = turn
        self._answer = answer
        self._clues = clues
        self._data = data
        self._more = clues.says_more() if clues.fields else None
        self._total = _total(answer.headers, clues)

    def page(self) -> Page:
        has_more, token = _UNKNOWN if self._clues.is_error() else self._verdict()
        if token and len(token) > _LONGEST_TOKEN:
            token = None
        elif token and token == self._turn.call.page_token:  # It would never end.
            has_more, token = self._more, None
        return Page(self._clues.path, token, has_more, self._total)

    def is_repeat(self) -> bool:
        """Some APIs answer a page number past the end, or 1 after 0, with the page before."""
        tally = self._turn.step and self._turn.step.tally
        return bool(tally and self._clues.items and tally.mark == self._mark())

    def _verdict(self) -> Verdict:
        """The API's own word comes before anything that is worked out."""
        if self._more is False or self._holds_everything():
            return _END
        if (setting := self._style.setting) and setting.next is not None:
            verdict: Verdict | None = self._by_setting(setting.next, setting.parameter)
        else:
            verdict = self._by_headers() or self._by_field()
        if verdict and (verdict.token or (verdict is _END and not self._more)):
            return verdict
        # An API that announced this page would have announced another.
        step = self._turn.step
        if self._turn.call.page_token and not (step and step.tally) and not self._more:
            return verdict or _END
        worked_out = self._by_last_id() or self._by_counting()
        if worked_out and (worked_out.token or not verdict):
            return worked_out
        if verdict or self._more:
            return Verdict(True)
        return self._by_total()

    def _holds_everything(self) -> bool:
        """Asked for no page, Gitea gives some lists whole, and still links to a second page."""
        if not self._total or self._turn.call.page_token or self._more:
            return False
        if self._answer.headers.keys().isdisjoint(names.TOTAL_HEADERS):
            return False  # A body's `total` may count this page alone.
        return self._total == len(self._clues.items) != whole_number(self._sent(Role.SIZE))

    def _by_setting(self, pointer: str, parameter: str | None) -> Verdict:
        found = self._data and part_at(self._data, split_pointer(pointer))
        value = value_of(found) if found else None
        if value in _NOTHING or value is False:
            return _END
        if parameter:
            return Verdict(True, Step(Role.CURSOR, value).token())
        return self._onward(value, names.NEXT["next"], self._style.base_url)

    def _by_headers(self) -> Verdict | None:
        headers, within = self._answer.headers, self._style.base_url
        linked = links.relations(headers["link"]) if "link" in headers else {}
        if linked.get("next"):
            return self._linked(linked["next"], within)
        for name, roles in names.NEXT_HEADERS.items():
            if name in headers:
                return self._onward(headers[name], roles, within) if headers[name] else _END
        return None if links.PAGE_RELATIONS.isdisjoint(linked) else _END

    def _by_field(self) -> Verdict | None:
        fields, verdicts = self._clues.fields, []
        if not fields:
            return None
        # A body may hold what the API's users wrote, so its links must stay with this operation.
        within = self._turn.first_url
        for name, roles in names.NEXT.items():
            if name in fields and (value := _unwrapped(value_of(fields[name]))) is not True:
                ends = value in _NOTHING or value in (0, -1)
                verdicts.append(_END if ends else self._onward(value, roles, within))
        if not verdicts:
            return self._by_doubtful_field()
        return max(verdicts, key=lambda verdict: (bool(verdict.token), bool(verdict.has_more)))

    def _by_doubtful_field(self) -> Verdict | None:
        role = next((role for role in (Role.CURSOR, Role.AFTER) if role in self._slots), None)
        if self._clues.list is None or not (self._clues.items or self._more):
            return None
        if role is None:
            return self._by_opaque_offset()
        for value in self._clues.values(names.MAYBE_NEXT):
            if type(value) in (str, int) and value and str(value) != str(self._sent(role)):
                return Verdict(True, Step(role, value).token())
        return None

    def _by_opaque_offset(self) -> Verdict | None:
        """An `offset` that is no number is the next page's token."""
        value = next(iter(self._clues.values(["offset"])), None)
        is_token = isinstance(value, str) and value and whole_number(value) is None
        if not is_token or Role.OFFSET not in self._slots:
            return None
        return Verdict(True, Step(Role.OFFSET, value).token())

    def _by_last_id(self) -> Verdict | None:
        backward = Role.BEFORE in self._slots and self._sent(Role.BEFORE) is not None
        role = Role.BEFORE if backward and self._sent(Role.AFTER) is None else Role.AFTER
        if not self._more or role not in self._slots:
            return None
        item = self._clues.id_at(0 if role is Role.BEFORE else -1)
        return Verdict(True, Step(role, item).token()) if type(item) in (str, int) else None

    def _by_counting(self) -> Verdict | None:
        if (role := self._counted_role()) is None:
            return None
        count, step = len(self._clues.items), self._turn.step
        number, before = (step.value, step.tally) if step and step.tally else self._start(role)
        if self.is_repeat():
            onward = Step(role, 2, before).token() if role is Role.PAGE and number == 1 else None
            return Verdict(True if onward else None, onward)
        seen = Tally(before.items + count, before.pages + 1, self._mark())
        pages = self._clues.number(names.PAGE_COUNT)
        ended = (self._total is not None and seen.items >= self._total) or (
            role is Role.PAGE and pages is not None and seen.pages >= pages
        )
        # A short page proves nothing: many APIs give fewer items than were asked for.
        if self._total is None and pages is None and self._style.promises_next:
            ended = True
        if not self._more and (ended or not count):
            return _END
        following = number + (1 if role is Role.PAGE else count)
        return Verdict(True, Step(role, following, seen).token() if following > number else None)

    def _counted_role(self) -> Role | None:
        if self._clues.list is None:
            return None
        slots = self._slots
        roles = [role for role in (Role.PAGE, Role.OFFSET) if role in slots and slots[role].counts]
        # Alone, `offset` may be anything: a time zone's, or a byte's.
        if roles == [Role.OFFSET] and not (Role.SIZE in slots or self._more or self._total):
            return None
        roles.sort(key=lambda role: self._sent(role) is None)
        is_opaque = roles and self._sent(roles[0]) and whole_number(self._sent(roles[0])) is None
        return roles[0] if roles and not is_opaque else None

    def _start(self, role: Role) -> tuple[int, Tally]:
        """The number of a page that the agent's own arguments chose, and what lies before it."""
        first = self._slots[role].first
        if (given := whole_number(self._sent(role))) is None:
            stated = (self._clues.number(names.CURRENT[role]), first, int(role is Role.PAGE))
            return next(n for n in stated if n in (0, 1)) or 0, Tally(0, 0)
        if role is Role.OFFSET:
            return given, Tally(max(0, given - (first or 0)), 0)
        earlier = max(0, given - 1)
        return given, Tally(earlier * len(self._clues.items), earlier)

    def _by_total(self) -> Verdict:
        if self._total is not None and self._clues.list is not None:
            if len(self._clues.items) >= self._total:
                return _END
            if not any(self._sent(role) for role in self._slots if role is not Role.SIZE):
                return Verdict(True)
        return by_silence(self._style, self._clues) if self._data else _UNKNOWN

    def _onward(self, value: Json, roles: tuple[Role, ...], within: str) -> Verdict:
        role = next((role for role in roles if role in self._slots), None)
        if isinstance(value, str) and (links.is_url(value) or (not role and value[0] == "/")):
            return self._linked(value, within)
        return Verdict(True, role and Step(role, value).token())

    def _linked(self, link: str, within: str) -> Verdict:
        token = links.token_for(
            link,
            current=self._answer.url,
            first=self._turn.first_url,
            base=self._style.base_url,
            within=within,
            kept=self._style.kept(self._turn.call),
        )
        # A link that changes nothing leads to the first page again.
        return Verdict(True, None if token == links.CHANGES else token)

    def _sent(self, role: Role) -> Json:
        step = self._turn.step
        if step and step.role is role:
            return step.value
        slot = self._slots.get(role)
        return slot and slot.given(self._turn.call.arguments)

    def _mark(self) -> str:
        return f"{crc32(self._clues.list or b''):x}"


def by_silence(style: Style, clues: Clues) -> Verdict:
    """For JSON that says nothing of other pages."""
    return _END if clues.list == EMPTY_LIST or style.promises_next else _UNKNOWN


def _total(headers: Mapping[str, str], clues: Clues) -> int | None:
    for name in names.TOTAL_HEADERS:
        if name in headers:
            return whole_number(headers[name])
    return clues.total() if clues.fields else None


def _unwrapped(value: Json) -> Json:
    """`{"href": …}` and its like, as the link or token inside."""
    if isinstance(value, dict):
        return next((value[key] for key in names.INSIDE_NEXT if value.get(key)), value)
    return value
