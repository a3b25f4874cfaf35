"""`items` on long lists: the largest pages, several at once, `each`, and lists that cannot fit."""

import itertools
import threading
import time
from dataclasses import dataclass, field

import pytest

from support.documents import document
from support.operations import parameter, problem_of, server_for
from support.recorder import Reply
from transom import Context
from transom.testing import Client

INTEGER = {"type": "integer"}
NOT_YET = Reply({}, 429, {"RateLimit-Reset": 70})
IDS = "[row['id'] for row in await items('op')]"
IDS_BY_EACH = "ids = []\nawait items('op', each=lambda row: ids.append(row['id']))\nids"


@dataclass
class LongList:
    """`fault` may answer in place of the API. It gets the start and the size that were asked."""

    count: int = 2000
    cap: int = 100
    style: str = "offset"
    maximum: int | None = 100
    has_total: bool = True
    fault: object = lambda start, size: None
    text: str = ""
    asked: list = field(default_factory=list)
    removed: list = field(default_factory=list)
    most_open: int = 0
    open: int = 0
    lock: object = field(default_factory=threading.Lock)

    @property
    def spec(self):
        limit = INTEGER | ({"maximum": self.maximum} if self.maximum else {})
        position = {"type": "string"} if self.style == "cursor" else INTEGER
        listed = [parameter(self.style, schema=position), parameter("limit", schema=limit)]
        remove = {"operationId": "remove", "parameters": [parameter("id", "path", INTEGER)]}
        return document(
            {
                "/rows": {"get": {"operationId": "op", "parameters": listed}},
                "/rows/{id}": {"delete": remove},
            }
        )

    def __call__(self, request):
        if request.method == "DELETE":
            self.removed.append(int(request.path.rpartition("/")[2]))
            return Reply()
        query = {name: int(value.removeprefix("c")) for name, value in request.query}
        asked = query.get("limit", 20)
        size, position = min(asked, self.cap), query.get(self.style, 0)
        start = max(0, position - 1) * size if self.style == "page" else position
        with self.lock:
            self.asked.append((start, asked))
            self.open += 1
            self.most_open = max(self.most_open, self.open)
        reply = self.fault(start, asked) or self.page(start, size)
        with self.lock:
            self.open -= 1
        return reply

    def page(self, start, size):
        ids = range(self.count)[start : start + size]
        body = {"data": [{"id": number, "text": self.text} for number in ids]}
        if self.style == "cursor":
            body["next_cursor"] = f"c{start + size}" if start + size < self.count else None
        return Reply(body | ({"total": self.count} if self.has_total else {}))


@pytest.fixture
def serving(api, upstream):
    def start(rows, **limits):
        upstream.reply = rows
        return api(rows.spec, tools={"scripts": True}, limits=limits)

    return start


def run(client, code):
    return client.call("run_script", code=code).data["result"]


def job(code):
    return {"code": code, "operations": ["remove"], "idempotencyKey": "k"}


def in_a_crowd(*starts):
    """A fault that holds those pages until all of them have been asked for."""
    crowd = threading.Barrier(len(starts), timeout=20)

    def wait(start, size):
        if start in starts:
            crowd.wait()

    return wait


@pytest.mark.parametrize("style", ["offset", "page"])
@pytest.mark.parametrize("code", [IDS, IDS_BY_EACH], ids=["kept", "each"])
def test_the_largest_pages_are_read_eight_at_once_and_come_in_order(serving, style, code):
    rows = LongList(style=style, count=3000, fault=in_a_crowd(*range(200, 900, 100)))
    assert run(serving(rows), code) == list(range(3000))
    assert {size for _, size in rows.asked} == {100}
    assert len(rows.asked) <= 33
    assert 7 <= rows.most_open <= 8


@pytest.mark.parametrize("effect", ["read", "write"])
def test_a_python_tool_reads_pages_at_once_too(upstream, effect):
    upstream.reply = rows = LongList(count=3000, fault=in_a_crowd(*range(100, 900, 100)))
    server = server_for(rows.spec, upstream.url)

    @server.tool(effect=effect)
    async def is_whole(context: Context) -> bool:
        return [row["id"] async for row in context.items("op")] == list(range(3000))

    with Client(server) as client:
        assert client.call("is_whole").data is True


def test_a_list_by_cursor_is_read_in_its_largest_pages(serving):
    rows = LongList(style="cursor")
    assert run(serving(rows), IDS) == list(range(2000))
    assert rows.asked == [(start, 100) for start in range(0, 2000, 100)]


@pytest.mark.parametrize("has_total", [True, False])
@pytest.mark.parametrize("maximum", [None, 1000])
@pytest.mark.parametrize("style", ["offset", "page"])
def test_steps_have_the_size_that_the_api_honours(serving, style, maximum, has_total):
    rows = LongList(1234, 50, style, maximum, has_total)
    assert run(serving(rows), IDS) == list(range(1234))
    assert len(rows.asked) < 45


def test_a_limit_of_the_callers_own_is_kept(serving):
    rows = LongList(count=200)
    assert run(serving(rows), "len(await items('op', {'limit': 25}))") == 200
    assert {size for _, size in rows.asked} == {25}


@pytest.mark.parametrize("code", [IDS, IDS_BY_EACH], ids=["kept", "each"])
@pytest.mark.parametrize("status", [400, 413, 422, 500, 503, 504])
def test_a_refused_size_falls_back_to_a_smaller_one(serving, code, status):
    rows = LongList(cap=1000, maximum=1000)
    rows.fault = lambda start, size: Reply({"message": "Too many"}, status) if size > 100 else None
    assert run(serving(rows), code) == list(range(2000))
    assert len(rows.asked) < 60


def test_a_size_that_times_out_falls_back_within_the_scripts_time(serving):
    released = threading.Event()
    rows = LongList(cap=1000, maximum=1000)
    rows.fault = lambda start, size: released.wait(60) and None if size > 200 else None
    try:
        assert run(serving(rows, script_seconds=9), IDS) == list(range(2000))
    finally:
        released.set()


@pytest.mark.parametrize("code", [IDS, IDS_BY_EACH], ids=["kept", "each"])
def test_a_later_page_that_is_too_heavy_is_read_in_smaller_ones(serving, code):
    rows = LongList(count=3000, cap=1000, maximum=1000)
    rows.fault = lambda start, size: Reply({}, 504) if start >= 1000 and size > 100 else None
    assert run(serving(rows), code) == list(range(3000))


def test_an_api_that_bounds_the_offset_plus_the_size_is_read_to_its_end(serving):
    rows = LongList(9500, 1000, maximum=1000, has_total=False)
    rows.fault = lambda start, size: Reply({}, 400) if start + size > 10_000 else None
    assert run(serving(rows), "len(await items('op'))") == 9500


@pytest.mark.parametrize("style", ["offset", "page", "cursor"])
def test_a_tight_rate_is_waited_out_while_the_size_and_the_ends_are_sought(serving, style):
    rows, requests = LongList(150, 100, style, None, has_total=False), itertools.count(1)
    refusal = Reply({}, 429, {"Retry-After": 1})
    rows.fault = lambda start, size: None if next(requests) % 3 else refusal
    assert run(serving(rows), IDS) == list(range(150))


def test_a_job_pauses_if_the_check_of_the_ends_is_refused(serving):
    rows, refusals = LongList(150, has_total=False), [NOT_YET]
    rows.fault = lambda start, size: refusals and start > 200 and refusals.pop()
    client = serving(rows)
    assert problem_of(client, "run_write_script", **job(IDS)).code == "job_paused"
    assert client.call("run_write_script", **job(IDS)).data["result"] == list(range(150))


def test_an_api_that_takes_one_request_at_a_time_is_read_whole(serving):
    rows = LongList()
    rows.fault = lambda start, size: time.sleep(0.02) or (rows.open > 1 and Reply({}, 409))
    assert run(serving(rows), IDS) == list(range(2000))


@pytest.mark.parametrize("code", [IDS, IDS_BY_EACH], ids=["kept", "each"])
def test_pages_that_come_at_once_pass_the_same_checks(serving, code):
    rows = LongList()
    rows.fault = lambda start, size: rows.page(1150, 100) if start == 1200 else None
    assert "came before" in problem_of(serving(rows), "run_script", code=code).detail


def test_each_gives_the_count_and_keeps_nothing(serving):
    client = serving(LongList(count=20_000, cap=500, maximum=500, text="x" * 500), script_bytes=4e6)
    assert run(client, "await items('op', each=lambda row: None)") == 20_000


def test_each_takes_a_method(serving):
    assert run(serving(LongList()), "rows = []\nawait items('op', each=rows.append)") == 2000


def test_a_function_is_never_taken_for_partial(serving):
    code = "await items('op', {}, lambda row: None)"
    assert "TypeError" in problem_of(serving(LongList()), "run_script", code=code).detail


def test_each_refuses_a_coroutine(serving):
    code = "async def see(row):\n    pass\nawait items('op', each=see)"
    detail = problem_of(serving(LongList()), "run_script", code=code).detail
    assert "TypeError: each takes a plain function" in detail


def test_a_walk_never_starts_again_once_each_has_had_an_item(serving):
    """The API is wrong once. A list that is kept is read again, and is then whole."""
    rows, code = LongList(), f"try:\n    {IDS_BY_EACH.splitlines()[1]}\nexcept RuntimeError:\n    1"
    rows.fault = lambda start, size: wrong.pop() if start == 1200 and wrong else None
    client, wrong = serving(rows), [rows.page(1150, 100)] * 2
    assert run(client, IDS) == list(range(2000))
    wrong += [rows.page(1150, 100)] * 2
    answer = client.call("run_script", code=f"ids = []\n{code}\nids").data
    assert answer["result"] == list(range(1200))
    assert answer["failed"] == {"paging_incomplete": 1}


def test_an_error_in_each_ends_that_walk_alone(serving):
    code = """
try:
    await items('op', each=lambda row: 1 / (row['id'] - 150))
except ZeroDivisionError:
    pass
len(await items('op'))"""
    assert run(serving(LongList()), code) == 2000


@pytest.mark.parametrize(
    ("rows", "limit", "way_round"),
    [
        (LongList(count=5_000_000), "script_calls", "filter"),
        (LongList(90_000, 100, text="x" * 1000), "script_bytes", "each=function"),
        (LongList(900_000, 1000, "cursor", 1000), "script_bytes", "each=function"),
    ],
)
def test_a_list_that_cannot_fit_is_refused_as_soon_as_its_total_shows_that(
    serving, rows, limit, way_round
):
    problem = problem_of(serving(rows), "run_script", code=IDS)
    assert (problem.code, problem.extra["limit"]) == ("script_limit", limit)
    assert f"op has {rows.count:,} items" in problem.detail and way_round in problem.detail
    assert len(rows.asked) <= 3


def test_a_list_that_the_rate_cannot_reach_is_refused_at_once(serving):
    rows = LongList(count=50_000)
    problem = problem_of(serving(rows, rate="100/hour"), "run_script", code=IDS_BY_EACH)
    assert "the rate limit allows" in problem.detail and len(rows.asked) == 1


def test_a_list_that_a_job_cannot_record_is_refused_at_once(serving):
    rows = LongList(count=20_000, text="x" * 100)
    problem = problem_of(serving(rows, stored_bytes=10**7), "run_write_script", **job(IDS_BY_EACH))
    assert problem.extra["limit"] == "stored_bytes" and len(rows.asked) <= 3


def test_large_first_items_do_not_refuse_a_list_that_fits(serving):
    rows, large = LongList(count=9000), LongList(count=9000, text="x" * 10_000)
    rows.fault = lambda start, size: None if start else large.page(0, 100)
    assert run(serving(rows, result_bytes=65536), IDS) == list(range(9000))


def test_a_job_that_pauses_among_two_lists_resumes_with_the_same_writes(serving):
    rows, refusals = LongList(), {700: [NOT_YET], 1500: [NOT_YET, NOT_YET]}
    rows.fault = lambda start, size: (
        refusals[start].pop() if refusals.get(start) else time.sleep(start % 700 / 50_000)
    )
    code = """
import asyncio
order = []
def see(row):
    if row["id"] % 500 == 0:
        order.append(row["id"] + len(order))
await asyncio.gather(items("op", each=see), items("op", {"limit": 50}, each=see))
for number in order:
    await call("remove", {"id": number})
order"""
    client = serving(rows)
    assert problem_of(client, "run_write_script", **job(code)).code == "job_paused"
    while any(refusals.values()):
        assert problem_of(client, "run_write_script", **job(code)).code == "job_paused"
    assert client.call("run_write_script", **job(code)).data["result"] == rows.removed
    assert len(rows.removed) == 8
    assert rows.asked.count((100, 100)) == 1
