"""Random scripts are previewed and run, while others change the records and the API pauses them.

The oracle knows only what the preview's answer showed, and what the API received and answered.
"""

import copy
import itertools
import json
import re
import threading
import time
from typing import NamedTuple

import pytest
from hypothesis import Phase, event, example, given, settings
from hypothesis import strategies as st

from support.helpdesk import HelpDesk, desk_server
from support.recorder import Recorder, Reply
from transom import Problem
from transom.testing import Client
from transom.writes.plans import summary

TICKETS = range(1, 5)
ABSENT = 50
"""A ticket that does not exist at the preview."""
ROUTES = {
    "createTicket": ("POST", "/tickets"),
    "editTicket": ("PATCH", "/tickets/{id}"),
    "putTicket": ("PUT", "/tickets/{id}"),
    "deleteTicket": ("DELETE", "/tickets/{id}"),
    "addComment": ("POST", "/tickets/{id}/comments"),
}
PRELUDE = """
import asyncio, random
rows = {row["id"]: row for row in await items("listTickets")}
answered = []

async def read(n):
    await call("getTicket", {"id": n})
    answered.append(n)

async def write(name, arguments):
    try:
        answer = await call(name, arguments)
    except RuntimeError:
        if not CATCHES:
            raise
        answer = None
    answered.append(0)
    return answer
"""
IN_ORDER_OF_ANSWERS = f"""CATCHES = False{PRELUDE}
await asyncio.gather(read(1), read(2), read(3))
async def task(n):
    await write("editTicket", {{"id": n, "body": {{"priority": answered[0]}}}})
    await write("addComment", {{"id": n, "body": {{"text": str(len(answered))}}}})
await asyncio.gather(*[task(n) for n in (1, 2, 3, 4)])
"""

# The strategies below make Python, in which `n` is a task's ticket and `new` the one it created.
NUMBERS = st.sampled_from(
    [
        "len(answered)",
        "1",
        'rows[2]["priority"] + 1',
        "len(rows)",
        "random.randrange(100)",
        "(answered or [0])[0]",
    ]
)
BODIES = st.lists(
    st.sampled_from(['"state": "closed"', '"state": "open"', '"parent_id": new'])
    | NUMBERS.map('"priority": {}'.format)
    | NUMBERS.map('"title": "Title " + str({})'.format),
    min_size=1,
    max_size=2,
).map(lambda members: "{" + ", ".join(members) + "}")
TEXTS = (NUMBERS | st.just("new")).map('{{"text": "See #" + str({})}}'.format)
TARGETS = st.sampled_from(["n", "n", "n", "new", "1"])
WRITE = 'await write("{}", {{"id": {}, "body": {}}})'
CREATE = 'new = (await write("createTicket", {{"body": {{"title": f"New {}.{{n}}"}}}}))["id"]'
DELETE = 'await write("deleteTicket", {"id": n})'
WRITES = st.builds(
    WRITE.format, st.sampled_from(["editTicket", "putTicket"]), TARGETS, BODIES
) | st.builds(WRITE.format, st.just("addComment"), TARGETS, TEXTS)


@st.composite
def scripts(draw):
    """A script with one or two tasks, each done for a few tickets in a loop or all at once."""
    lines = [f"CATCHES = {draw(st.booleans())}", PRELUDE]
    if draw(st.booleans()):
        lines.append("await asyncio.gather(read(1), read(2), read(3))")
    for task in range(draw(st.integers(1, 2))):
        steps = [draw(st.sampled_from(["new = n", CREATE.format(task)]))]
        steps += draw(st.lists(WRITES, min_size=1, max_size=3))
        steps = draw(st.sampled_from([steps, steps, steps, [*steps, DELETE], [DELETE]]))
        lines += [f"async def task{task}(n):", *(f"    {step}" for step in steps)]
        ids = st.sampled_from([*TICKETS] * 3 + [ABSENT])
        tickets = draw(st.lists(ids, min_size=1, max_size=3, unique=True))
        loop = f"for n in {tickets}:\n    await task{task}(n)"
        gather = f"await asyncio.gather(*[task{task}(n) for n in {tickets}])"
        lines.append(draw(st.sampled_from([loop, gather])))
    return "\n".join(lines)


class Edit(NamedTuple):
    """Another user's change, made just before a numbered request of the run. `None` deletes."""

    at: int
    ticket: int
    fields: dict | None


MOMENTS = st.just(0) | st.integers(0, 12)
THEIR_FIELDS = [
    {"title": "Theirs"},
    {"priority": 999},
    {"state": "closed"},
    {"phone": "555-0999"},
    {"owner": {"id": 7, "login": "sam", "open_tickets": 99}},
    {"owner": {"id": 8, "login": "kim"}},
]
THEIR_CHANGES = [(ticket, fields) for fields in (*THEIR_FIELDS, None) for ticket in TICKETS]
THEIR_CHANGES += [(ABSENT, {"title": "Theirs", "state": "open"})] * 3
EDITS = st.builds(lambda at, change: Edit(at, *change), MOMENTS, st.sampled_from(THEIR_CHANGES))


class Exchange(NamedTuple):
    """A request of the run that the API acted on, with its answer."""

    attempt: int
    method: str
    path: str
    body: dict | None
    answer: Reply

    @property
    def ticket(self):
        return int(found[1]) if (found := re.match(r"/tickets/(\d+)", self.path)) else None


class BusyDesk:
    """A help desk that others use too, whose answers overtake each other, and that can refuse."""

    def __init__(self, delays):
        self.desk = HelpDesk(len(TICKETS))
        self.log, self.attempt = [], 0
        self._delays = itertools.cycle(delays)
        self._edits, self._refusals, self._numbers = [], set(), itertools.count()
        self._lock = threading.Lock()

    def begin_run(self, edits, refusals):
        self._edits, self._refusals, self._numbers = edits, refusals, itertools.count()
        self.log = []

    def __call__(self, request):
        with self._lock:
            number, delay = next(self._numbers), next(self._delays)
            for edit in self._edits:
                if edit.at == number:
                    self._apply(edit)
            if number in self._refusals:
                return Reply({}, 429, {"RateLimit-Reset": "70"})
            answer, body = self.desk(request), request.json if request.body else None
            self.log.append(Exchange(self.attempt, request.method, request.path, body, answer))
        time.sleep(delay / 1000)
        return answer

    def _apply(self, edit):
        tickets = self.desk.tickets
        if edit.fields is None:
            tickets.pop(edit.ticket, None)
        elif edit.ticket == ABSENT:
            tickets[ABSENT] = {"id": ABSENT, "comments": 0, "owner": {"id": 7}} | edit.fields
        elif edit.ticket in tickets:
            tickets[edit.ticket] |= edit.fields


def shown_values(changes, tickets):
    """For each ticket that the plan edits or deletes, its shown values, or `None` if absent."""
    shown = {}
    for change in changes:
        ticket = change["arguments"].get("id")
        if change["operation"] == "addComment" or not isinstance(ticket, int):
            continue
        if ticket not in tickets:
            shown[ticket] = None
            continue
        known = shown.setdefault(ticket, {})
        if "record" in change:
            assert has_values(tickets[ticket], change["record"])
            known |= change["record"]
        for name in change["arguments"].get("body", ()):
            if name not in known and name in change["fields"]:
                assert change["fields"][name][0] == tickets[ticket].get(name)
            known[name] = known.get(name, tickets[ticket].get(name))
    return shown


def has_values(record, values):
    return all(
        has_values(record[name], value) if isinstance(value, dict) else record.get(name) == value
        for name, value in values.items()
    )


def is_as_shown(read, values):
    if values is None:
        return read.answer.status == 404
    return read.answer.status == 200 and has_values(read.answer.body, values)


def planned_requests(changes, writes):
    """The request of each change, with the ids that the API gave in place of the marks."""
    ids = {w.body["title"]: w.answer.body["id"] for w in writes if w.path == "/tickets"}
    text = json.dumps([change["arguments"] for change in changes])
    for number, change in enumerate(changes, 1):
        if new := ids.get(change["arguments"].get("body", {}).get("title")):
            mark = f"<id from change {number}>"
            text = text.replace(f'"{mark}"', str(new)).replace(mark, str(new))
    routes = (ROUTES[change["operation"]] for change in changes)
    return [
        (method, path.format(**arguments), arguments.get("body"))
        for (method, path), arguments in zip(routes, json.loads(text), strict=True)
    ]


def is_request(write, request, log):
    """Whether `write` is the planned `request`. A PUT also sends back the rest of a record."""
    method, path, body = request
    if (write.method, write.path) != (method, path):
        return False
    if method != "PUT":
        return write.body == body
    records = [each.answer.body for each in log if (each.method, each.path) == ("GET", path)]
    own = {"id", "comments", "owner", "message"}
    return any(without(write.body, own) == without(record | body, own) for record in [{}, *records])


def without(record, names):
    return {name: value for name, value in record.items() if name not in names}


def can_pair(writes, requests, log):
    """Whether each write is a planned request of its own. One PUT may fit several of them."""
    return not writes or any(
        can_pair(writes[1:], requests[:index] + requests[index + 1 :], log)
        for index, request in enumerate(requests)
        if request not in requests[:index] and is_request(writes[0], request, log)
    )


def run_to_its_end(client, plan, api):
    """`ok` or the problem's code, once the run no longer pauses."""
    for api.attempt in range(api.attempt + 1, 20):  # noqa: B020
        try:
            client.call("run_write_script", plan=plan["plan"], summary=plan["summary"])
        except Problem as problem:
            if problem.code != "job_paused":
                return problem.code
        else:
            return "ok"
    raise AssertionError("the plan never ended")


@pytest.fixture(scope="module")
def served():
    with pytest.MonkeyPatch.context() as patch, Recorder() as upstream:
        # The answer then lists every change, as the plan's page does.
        patch.setattr(summary, "_MOST_LISTED", 100)
        patch.setattr(summary, "_LISTED_BYTES", 20_000)
        with Client(desk_server(upstream.url)) as client:
            yield client, upstream


# Threads decide the order of answers, so a smaller case may not fail again.
@settings(max_examples=80, phases=[Phase.generate], report_multiple_bugs=False)
@given(
    code=scripts(),
    edits=st.lists(EDITS, min_size=1, max_size=4),
    refusals=st.sets(st.integers(0, 15), max_size=3),
    delays=st.lists(st.sampled_from([0, 0, 3, 10]), min_size=1, max_size=5),
)
@example(code=IN_ORDER_OF_ANSWERS, edits=[], refusals=set(), delays=[0, 30, 0, 0, 0])
@example(code=IN_ORDER_OF_ANSWERS, edits=[], refusals={7}, delays=[30, 0, 0])
def test_a_run_sends_only_what_was_shown_and_only_to_records_that_are_as_shown(
    served, code, edits, refusals, delays
):
    client, upstream = served
    upstream.reply = api = BusyDesk(delays)
    tickets = copy.deepcopy(api.desk.tickets)
    plan = client.call("preview_script", code=code).data
    changes = plan["changes"]
    assert (plan["complete"], plan["count"], api.desk.writes) == (True, len(changes), [])
    shown = shown_values(changes, tickets)

    api.begin_run(edits, refusals)
    outcome = run_to_its_end(client, plan, api)
    event(f"{outcome}, {'resumed' if api.attempt > 1 else 'at once'}")
    assert run_to_its_end(client, plan, api) == outcome

    log = list(api.log)
    writes = [each for each in log if each.method != "GET"]
    planned = planned_requests(changes, writes)
    assert can_pair(writes, planned, log), "a write was not shown, or was sent twice"
    assert not any(write.attempt == api.attempt for write in writes), "an ended plan ran again"
    if "gather(*" not in code:
        assert all(map(is_request, writes, planned, itertools.repeat(log))), "out of order"

    has_seen_a_change = False
    for ticket, values in shown.items():
        exchanges = [each for each in log if each.ticket == ticket]
        reads = list(itertools.takewhile(lambda each: each.method == "GET", exchanges))
        has_seen_a_change |= not all(is_as_shown(read, values) for read in reads)
        if first_write := next(iter(exchanges[len(reads) :]), None):
            # A pause may last for hours, so a check in an earlier attempt does not count. An
            # absent record is checked before the plan's first write, which might create it.
            since = first_write.attempt if values else writes[0].attempt
            checks = [read for read in reads if read.attempt >= since]
            assert checks, f"ticket {ticket} was written unchecked"
            assert is_as_shown(checks[0], values), f"ticket {ticket} had changed"

    # After a failed write the script may end, or take a way that the plan does not show.
    has_failed = any(write.answer.status >= 400 for write in writes)
    causes = {
        "ok": True,
        "plan_stale": has_seen_a_change or has_failed,
        "script_failed": has_failed,
    }
    assert causes.get(outcome), f"{outcome}, for no cause"
    assert outcome != "ok" or len(writes) == len(planned)
