import os
import signal

from prometheus_client.parser import text_string_to_metric_families

from support.client import Client
from support.jobs import freeze
from support.notes import notes_server, write_document
from support.processes import children_of


def samples(running):
    text = Client(running.url).http.get(f"{running.origin}/metrics").text
    return {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_the_totals_of_two_workers_equal_the_calls_made(serve, upstream, tmp_path):
    store = tmp_path / "store.db"
    running = serve(write_document(tmp_path, upstream.url), "--workers", 2, "--store", store)
    for resting in children_of(running.process.pid):
        try:
            freeze(resting, str(store))  # So the other takes the connection.
            client = Client(running.url)
            for number in range(10):
                client.call("getNote", id=number)
                client.post("tools/call", {"name": f"madeUp{number}"})
            client.call("getNote", id="x")
            client.call("createNote", body={"text": "Hi"}, idempotencyKey="once")
        finally:
            os.kill(resting, signal.SIGCONT)
    seen = samples(running)
    assert {key[1:]: count for key, count in seen.items() if key[0] == "transom_calls_total"} == {
        ("getNote", "ok"): 20,
        ("getNote", "invalid_arguments"): 2,
        ("createNote", "ok"): 2,
        ("", "unknown_tool"): 20,
    }
    assert (seen["transom_call_seconds_count",], seen["transom_replays_total",]) == (44, 1)
    assert seen["transom_upstream_seconds_total",] > 0


def test_metrics_are_not_open_to_strangers(connect, upstream):
    def status(tables, **headers):
        client = connect(notes_server(upstream.url, **tables))
        return client.http.get(client.url.replace("/mcp", "/metrics"), headers=headers).status_code

    with_token = {"auth": {"keys": True}, "server": {"metrics_token": "right"}}
    assert status({}) == 200
    assert status({}, forwarded="for=192.0.2.1") == 401
    assert status({"auth": {"keys": True}}) == 401
    assert status({"auth": {"anonymous": True}}) == 401
    assert status(with_token, authorization="Bearer wrong") == 401
    assert status(with_token, authorization="Bearer right") == 200


def test_workers_count_for_a_module_that_has_metrics_of_its_own(serve, tmp_path):
    (tmp_path / "app.py").write_text(
        "import prometheus_client, transom\n"
        "server = transom.Server()\n"
        "server.tool(lambda: 1, name='one')"
    )
    running = serve("app:server", "--workers", 2)
    running.client.call("one")
    assert samples(running)["transom_calls_total", "ok", "one"] == 1
