import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from support.notes import write_document
from support.recorder import Recorder, Reply

PARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def spans_in(collector):
    return [
        span
        for request in collector.requests
        for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


@pytest.mark.parametrize("workers", [1, 2])
def test_one_trace_spans_client_transom_and_upstream(serve, upstream, tmp_path, workers):
    propagator, meta = TraceContextTextMapPropagator(), {}
    with Recorder(Reply(b"")) as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "NO_PROXY": "127.0.0.1"}
        running = serve(write_document(tmp_path, upstream.url), "--workers", workers, env=env)
        with TracerProvider().get_tracer("client").start_as_current_span("ask") as asking:
            propagator.inject(meta)
            for id in (1, "x"):
                call = {"name": "getNote", "arguments": {"id": id}, "_meta": meta}
                running.client.request("tools/call", call)
        running.stop()
    ours, failed = spans_in(collector)
    client = asking.get_span_context()
    at_upstream = get_current_span(propagator.extract(dict(upstream.requests[0].headers)))
    at_upstream = at_upstream.get_span_context()
    assert client.trace_id == int.from_bytes(ours.trace_id) == at_upstream.trace_id
    assert int.from_bytes(ours.parent_span_id) == client.span_id
    assert at_upstream.span_id == int.from_bytes(ours.span_id)
    assert (ours.name, ours.kind) == ("tools/call getNote", ours.SPAN_KIND_SERVER)
    attributes = {each.key: each.value.string_value for each in failed.attributes}
    assert attributes["mcp.method.name"] == "tools/call"
    assert (attributes["gen_ai.tool.name"], attributes["error.type"]) == ("getNote", "tool_error")


@pytest.mark.parametrize(
    ("env", "name"),
    [
        ({"OTEL_SERVICE_NAME": "", "OTEL_RESOURCE_ATTRIBUTES": "team=a"}, "notes"),
        ({"OTEL_RESOURCE_ATTRIBUTES": "service.name=billing"}, "billing"),
        ({"OTEL_SERVICE_NAME": "own", "OTEL_RESOURCE_ATTRIBUTES": "service.name=billing"}, "own"),
    ],
)
def test_the_environment_names_the_service(serve, upstream, tmp_path, env, name):
    with Recorder(Reply(b"")) as collector:
        env = env | {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "NO_PROXY": "127.0.0.1"}
        running = serve(write_document(tmp_path, upstream.url), env=env)
        running.client.call("getNote", id=1)
        running.stop()
    (spans,) = ExportTraceServiceRequest.FromString(collector.requests[0].body).resource_spans
    attributes = {each.key: each.value.string_value for each in spans.resource.attributes}
    assert attributes["service.name"] == name


def test_with_no_tracing_the_clients_context_is_passed_on_if_it_is_one(serve, upstream, tmp_path):
    client = serve(write_document(tmp_path, upstream.url)).client
    call = {"name": "getNote", "arguments": {"id": 1}}
    client.post("tools/call", call, headers={"traceparent": PARENT})
    client.post("tools/call", call | {"_meta": {"traceparent": "x\r\nX-Forged: 1"}})
    assert [request.headers["traceparent"] for request in upstream.requests] == [PARENT, None]
