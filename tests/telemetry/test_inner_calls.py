"""A call that a tool makes is observed as a call of its own."""

import json

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.notes import write_document
from support.recorder import Recorder, Reply
from support.running import wait_until

APP = """
import asyncio, transom
server = transom.Server()
server.add_openapi({document!r})

@server.tool(effect="read")
async def both(context: transom.Context):
    return await asyncio.gather(*(context.call("getNote", {{"id": id}}) for id in (1, 2)))
"""


def test_concurrent_inner_calls_each_have_a_line_a_count_and_a_span(serve, upstream, tmp_path):
    def answer_the_first_call_last(request):
        if request.path.endswith("1"):
            wait_until(lambda: '"outcome"' in running.log)
        return Reply()

    upstream.reply = answer_the_first_call_last
    document = str(write_document(tmp_path, upstream.url))
    (tmp_path / "app.py").write_text(APP.format(document=document))
    with Recorder(Reply(b"")) as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "NO_PROXY": "127.0.0.1"}
        running = serve("app:server", env=env)
        assert running.client.call("both").data == [{}, {}]
        metrics = running.client.http.get(f"{running.origin}/metrics").text
        running.stop()

    lines = [json.loads(line) for line in running.log.splitlines() if '"outcome"' in line]
    assert [(line["tool"], line.get("parent")) for line in lines] == [
        ("getNote", "both"),
        ("getNote", "both"),
        ("both", None),
    ]
    quick, slow, total = (line["upstream_ms"] for line in lines)
    assert 0 < quick < slow
    assert abs(total - quick - slow) < 0.1

    assert 'transom_inner_calls_total{outcome="ok",parent="both",tool="getNote"} 2.0' in metrics
    assert "transom_call_seconds_count 1.0" in metrics

    *inner, outer = (
        span
        for request in collector.requests
        for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans
        for span in resource.scope_spans[0].spans
    )
    assert [span.parent_span_id for span in inner] == [outer.span_id] * 2
    for span, path in zip(inner, ("2", "1"), strict=True):
        [sent] = [request for request in upstream.requests if request.path.endswith(path)]
        assert span.span_id.hex() in sent.headers["traceparent"]
        assert {a.key: a.value.string_value for a in span.attributes}["transom.parent"] == "both"
