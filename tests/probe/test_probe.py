"""`transom probe`, on mocks whose paging is right, wrong or out of reach."""

import json
import os
import pty
import re
import signal
import subprocess
import threading
import tomllib

import pytest

from support.operations import document, pages, parameter, server_for
from support.probed import reads
from support.recorder import Reply
from support.running import TRANSOM, environment
from transom.cli import main
from transom.testing import Client

ITEMS = [{"id": number, "name": f"item {number}"} for number in range(1, 24)]
INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def listing(**kinds):
    return document(parameters=[parameter(name, schema=kind) for name, kind in kinds.items()])


def many_lists(count):
    paths = {}
    for number in range(count):
        operation = listing(offset=INTEGER, limit=INTEGER)["paths"]["/items"]["get"]
        paths[f"/list{number}"] = {"get": operation | {"operationId": f"list{number}"}}
    return document() | {"paths": paths}


def window(request, start):
    size = min(10, int(dict(request.query).get("limit", 10)))
    return ITEMS[start : start + size], start + size if start + size < len(ITEMS) else None


def by_offset(request):
    return Reply({"rows": window(request, int(dict(request.query).get("offset", 0)))[0]})


def by_page_from_zero(request):
    size = len(window(request, 0)[0])
    return Reply(window(request, int(dict(request.query).get("page", 0)) * size)[0])


def by_bookmark(request):
    items, following = window(request, int(dict(request.query).get("resume", "b0")[1:]))
    state = {"bookmark": following and f"b{following}", "shard": "eu"}
    return Reply({"out": {"found": items}, "notes": ["a"], "state": state})


def by_last_id(request):
    return Reply(window(request, int(dict(request.query).get("above", 0)))[0])


def test_a_list_that_pages_well_is_ok(probe, upstream):
    upstream.reply = by_offset
    status, out, err = probe(listing(offset=INTEGER, limit=INTEGER))
    assert (status, err) == (0, "")
    assert "ok       op\n         All 23 items came once, in pages of 5" in out
    assert "1 ok, 0 unproven. Paging is proven for 1 list" in out


def test_two_walks_in_pages_of_one_fixed_size_prove_nothing(probe, upstream):
    upstream.reply = lambda request: Reply(ITEMS[int(dict(request.query).get("offset", 0)) :][:10])
    _, [found], _ = probe(listing(offset=INTEGER, limit=INTEGER), "--json")
    assert found["verdict"] == "unproven"


def test_a_list_that_stops_at_a_fixed_size_is_tried_in_other_styles(probe, upstream):
    upstream.reply = lambda request: Reply(ITEMS[int(dict(request.query).get("above", 0)) :][:10])
    _, [found], _ = probe(listing(above=INTEGER, limit=INTEGER), "--json")
    assert (found["verdict"], 'parameter = "above"' in found["detail"]) == ("wrong", True)


def test_pages_that_add_up_but_change_their_order_are_not_called_wrong(probe, upstream):
    def unstable(request):
        start = int(dict(request.query).get("offset", 0))
        rows = window(request, start)[0]
        return Reply({"rows": ITEMS[:4] + rows[4:] if start == 5 else rows, "total": 23})

    upstream.reply = unstable
    status, [found], _ = probe(listing(offset=INTEGER, limit=INTEGER), "--json")
    assert (status, found["verdict"], "not stable" in found["detail"]) == (0, "unproven", True)


OFFSET, PAGE = {"offset": INTEGER, "limit": INTEGER}, {"page": INTEGER, "limit": INTEGER}
BOOKMARK = {"resume": STRING, "q": STRING, "limit": INTEGER}
FOUND = 'items = "/out/found"'
PLANTED = {
    "a parameter that the API ignores": (by_offset, OFFSET, 'parameter = "page"'),
    "the wrong first page": (by_page_from_zero, PAGE, "first = 1"),
    "the wrong first page, and no size": (by_page_from_zero, {"page": INTEGER}, "first = 1"),
    "a token that is not there": (
        by_bookmark,
        BOOKMARK,
        f'{FOUND}, next = "/n", parameter = "resume"',
    ),
    "the same, and no size": (
        by_bookmark,
        {"resume": STRING},
        f'{FOUND}, next = "/n", parameter = "resume"',
    ),
    "the wrong parameter": (
        by_bookmark,
        BOOKMARK,
        f'{FOUND}, next = "/state/bookmark", parameter = "q"',
    ),
    "the wrong list": (by_offset, OFFSET, 'items = "/data"'),
    "the wrong total": (by_offset, OFFSET, 'total = "/rows/0/id"'),
    "an unknown style": (by_bookmark, BOOKMARK, None),
    "an unknown last id": (by_last_id, {"above": INTEGER, "limit": INTEGER}, None),
}


@pytest.mark.parametrize(("reply", "parameters", "planted"), PLANTED.values(), ids=PLANTED)
def test_wrong_paging_is_found_and_the_printed_override_works(
    probe, upstream, reply, parameters, planted
):
    upstream.reply, spec = reply, listing(**parameters)
    settings = f"[tools.override.op]\npagination = {{ {planted} }}" if planted else ""
    status, (found,), _ = probe(spec, "--json", settings=settings)
    assert (status, found["verdict"]) == (1, "wrong"), found
    override = found["detail"].partition("\n")[2]
    with Client(server_for(spec, upstream.url, **tomllib.loads(override))) as client:
        answers = pages([client], "op")
    assert re.findall(r"item \d+", str([one.data for one in answers])) == [i["name"] for i in ITEMS]
    assert probe(spec, settings=override)[0] == 0


def test_a_document_that_wrongly_counts_pages_from_1_needs_no_override(probe, upstream):
    upstream.reply = by_page_from_zero
    _, out, _ = probe(listing(page=INTEGER | {"default": 1}, limit=INTEGER))
    assert "ok       op\n         All 23 items came once" in out


def test_a_list_that_changes_meanwhile_is_not_called_wrong(probe, upstream):
    upstream.reply = lambda request: Reply(
        [
            {"id": item["id"] + 100 * len(upstream.requests)}
            for item in by_offset(request).body["rows"]
        ]
    )
    status, (found,), _ = probe(listing(**OFFSET), "--json")
    assert (status, found["verdict"], "warning" in found) == (0, "unproven", False)


def test_a_list_that_the_server_doubts_is_never_ok(probe, upstream):
    upstream.reply = lambda request: Reply(
        [{"id": number} for number in range(int(dict(request.query)["limit"]))]
    )
    status, out, _ = probe(listing(limit=INTEGER))
    assert (status, "doubt    op\n         The server notes: " in out) == (0, True)
    assert "0 ok, 1 unproven. Of the unproven, 1 list may lose items." in out


def test_a_list_that_pages_only_when_a_page_is_named_is_proven(probe, upstream):
    def reply(request):
        query = dict(request.query)
        size = int(query["limit"]) if "page" in query else len(ITEMS)
        start = (int(query.get("page", 1)) - 1) * size
        return Reply(ITEMS[start : start + size], headers={"X-Total-Count": len(ITEMS)})

    upstream.reply = reply
    assert "All 23 items came once, in pages of 8" in probe(listing(**PAGE))[1]


def test_a_short_list_is_ok_only_if_it_takes_no_page(probe, upstream):
    upstream.reply = Reply(ITEMS[:1])
    assert probe(listing(), "--json")[1][0]["verdict"] == "ok"
    upstream.reply = lambda request: Reply(ITEMS[int(dict(request.query).get("offset", 0)) : 1])
    assert probe(listing(**OFFSET), "--json")[1][0]["verdict"] == "unproven"


def test_the_default_limit_grows_with_the_document(probe, upstream):
    upstream.reply = by_offset
    _, out, err = probe(many_lists(60))
    assert (err, "60 ok" in out, len(upstream.requests) > 500) == ("", True, True)


def test_an_api_whose_own_order_is_not_stable_is_not_called_wrong(probe, upstream):
    def reply(request):
        query, ids = dict(request.query), list(range(60))
        start = int(query.get("offset", 0))
        if start:
            ids[19:21] = 20, 19
        return Reply([{"id": number} for number in ids[start : start + int(query["limit"])]])

    upstream.reply = reply
    status, (found,), _ = probe(listing(offset=INTEGER | {"default": 0}, limit=INTEGER), "--json")
    assert (status, found["verdict"], "not stable" in found["detail"]) == (0, "unproven", True)


def test_a_tool_that_needs_an_account_says_so(probe, upstream):
    upstream.reply, spec = by_offset, listing(owner=STRING, **OFFSET)
    settings = '[tools.override.op]\nfixed.owner = "{caller.account}"'
    status, out, err = probe(spec, settings=settings)
    assert (status, err, "--account" in out) == (0, "", True)
    assert "1 ok" in probe(spec, "--account", "ada", settings=settings)[1]


def test_arguments_come_from_lists_from_examples_and_from_a_file(probe, upstream, tmp_path):
    def get(name, *parameters):
        return {
            "get": document(operationId=name, parameters=list(parameters))["paths"]["/items"]["get"]
        }

    paths = {
        "/shops/{shop_id}/orders/{id}": get(
            "order", parameter("shop_id", "path"), parameter("id", "path")
        ),
        "/shops/{shop_id}/orders": get("orders", parameter("shop_id", "path")),
        "/shops": get("shops"),
        "/rates/{currency}": get("rate", parameter("currency", "path", example="EUR")),
        "/zones/{zone}": get("zone", parameter("zone", "path")),
        "/codes/{code}": get("code", parameter("code", "path")),
    }
    lists = {"/shops": [{"id": "s1"}], "/shops/s1/orders": [{"id": "o1"}]}
    upstream.reply = lambda request: Reply(lists.get(request.path, {"id": 1}))
    (tmp_path / "given.json").write_text('\ufeff{"zone": {"zone": "z9"}}')
    _, found, _ = probe(document() | {"paths": paths}, "--json", "--arguments", "given.json")
    asked = {request.path for request in upstream.requests}
    assert asked == {*lists, "/shops/s1/orders/o1", "/rates/EUR", "/zones/z9"}
    assert {one["tool"]: one["detail"] for one in found}["code"].endswith("use --arguments.")


@pytest.mark.parametrize(
    ("text", "words"),
    [("[1]", "Write JSON"), ('{"opp": {}}', "Did you mean op"), (None, "No such")],
)
def test_a_bad_file_of_arguments_is_named(probe, tmp_path, text, words):
    if text:
        (tmp_path / "given.json").write_text(text)
    status, _, err = probe(document(), "--arguments", "given.json")
    assert (status, "given.json" in err, words in err) == (2, True, True)


def test_no_write_is_sent_even_by_a_tool_that_claims_to_read(
    upstream, tmp_path, monkeypatch, capsys
):
    (tmp_path / "api.json").write_text(json.dumps(document("POST /items", operationId="search")))
    (tmp_path / "probed_app.py").write_text(
        "from transom import Context, Server\n"
        f"server = Server()\nserver.add_openapi('api.json', upstream='{upstream.url}')\n"
        "@server.tool(effect='read')\n"
        "async def report(context: Context) -> dict:\n"
        "    'Reports.'\n"
        "    return await context.call('search')\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert main(["probe", "probed_app:server", "--json"]) == 0
    details = {one["tool"]: one["detail"] for one in json.loads(capsys.readouterr().out)}
    assert "only reads are allowed" in details["report"]
    assert 'effect = "read"' in details["search"]
    assert upstream.requests == []


def test_a_defined_tool_is_probed_and_an_internal_one_is_not(probe, upstream):
    upstream.reply = by_page_from_zero
    settings = """[tools]
internal = ["op"]
[tools.define.find]
operation = "op"
arguments.limit = { to = "/limit" }
pagination = { first = 1 }"""
    _, (found,), _ = probe(listing(**PAGE), "--json", settings=settings)
    assert (found["tool"], found["verdict"]) == ("find", "wrong")
    assert "[tools.define.find]\npagination" in found["detail"]


@pytest.mark.parametrize("cause", ["limit", "429"])
def test_it_stops_with_what_it_has_found(probe, upstream, cause):
    def reply(request):
        is_limited = cause == "429" and len(upstream.requests) == enough
        return Reply(status=429) if is_limited else by_offset(request)

    upstream.reply = by_offset
    probe(many_lists(1))
    enough = len(upstream.requests) + 5  # For one list, and the start of the next.
    upstream.requests.clear()
    upstream.reply = reply
    status, found, err = probe(
        many_lists(4), "--json", "--calls", str(enough) if cause == "limit" else "99"
    )
    assert (status, len(upstream.requests), cause in err) == (0, enough, True)
    assert [one["verdict"] for one in found] == ["ok", "unproven", "unproven", "unproven"]


@pytest.mark.parametrize("status", [401, 403])
def test_a_wrong_credential_is_said_once(probe, upstream, status):
    upstream.reply = Reply(status=status)
    code, out, err = probe(many_lists(9))
    assert (code, (out + err).count("credential"), out.count(str(status))) == (2, 1, 1)


def test_a_terminal_sees_progress_and_ctrl_c_keeps_the_findings(upstream, tmp_path):
    reached, released = threading.Event(), threading.Event()

    def reply(request):
        if request.path == "/list1":
            reached.set()
            released.wait(60)
        return by_offset(request)

    upstream.reply = reply
    (tmp_path / "api.json").write_text(json.dumps(many_lists(2)))
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*TRANSOM, "probe", "api.json", "--upstream", upstream.url, "--json"],
        cwd=tmp_path,
        env=environment(tmp_path),
        stdout=subprocess.PIPE,
        stderr=terminal,
    ) as process:
        assert reached.wait(60)
        process.send_signal(signal.SIGINT)
        found = json.loads(process.stdout.read())
    released.set()
    shown = os.read(screen, 4096).decode()
    os.close(screen), os.close(terminal)
    assert (process.returncode, [one["verdict"] for one in found]) == (130, ["ok", "unproven"])
    assert re.search(r"1/2 tools, \d+/500 calls: list1", shown)
    assert "Traceback" not in shown


@pytest.mark.parametrize(("flags", "made"), [((), []), (("--store", "named.db"), ["named.db"])])
def test_it_uses_only_a_store_that_its_flag_names(probe, tmp_path, flags, made):
    probe(reads("/cats"), *flags, settings='[server]\nstore = "servers.db"')
    assert [path.name for path in tmp_path.glob("*.db")] == made
