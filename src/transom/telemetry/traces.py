"""OpenTelemetry spans, named by the semantic conventions for MCP."""

import os
import sys
from collections.abc import Callable
from functools import cache

from transom.model import CallLog, Exchange, Observer
from transom.problems import SetupError
from transom.version import __version__

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


def tracing(service: str, record: Callable[[CallLog], None]) -> Observer | None:
    """An observer that traces, if a collector is named or a host app has set up the SDK."""
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    if any(os.environ.get(name) for name in _ENDPOINTS):
        _export(service)
    elif "opentelemetry.sdk.trace" not in sys.modules:
        return None
    return _observer(record)


def flush_traces() -> None:
    """A forked worker ends without the exit handlers that would do this."""
    if "opentelemetry.sdk.trace" in sys.modules:
        from opentelemetry import trace

        if flush := getattr(trace.get_tracer_provider(), "force_flush", None):
            flush(5000)


@cache
def _export(service: str) -> None:
    try:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise SetupError(
            f"{_ENDPOINTS[0]} is set, but OpenTelemetry is not installed. "
            "Install transom with its otel extra, or set OTEL_SDK_DISABLED=true."
        ) from None
    if not isinstance(trace.get_tracer_provider(), TracerProvider):
        name = os.environ.get("OTEL_SERVICE_NAME", service)
        provider = TracerProvider(resource=Resource.create({"service.name": name}))
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)


def _observer(record: Callable[[CallLog], None]) -> Observer:
    from opentelemetry import context, trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    tracer = trace.get_tracer("transom", __version__)
    propagator = TraceContextTextMapPropagator()

    def begin(exchange: Exchange) -> Callable[[CallLog], None]:
        carrier = {
            "traceparent": exchange.traceparent or "",
            "tracestate": exchange.tracestate or "",
        }
        parent = propagator.extract(carrier) if exchange.traceparent else None
        span = tracer.start_span("tools/call", parent, trace.SpanKind.SERVER)
        token = context.attach(trace.set_span_in_context(span))
        propagator.inject(carrier)
        exchange.traceparent = carrier["traceparent"] or None

        def end(call: CallLog) -> None:
            context.detach(token)
            span.update_name(f"tools/call {call.tool}".strip())
            span.set_attributes(_attributes(call))
            if call.outcome not in ("ok", "input_required"):
                kind = "-32602" if call.outcome == "unknown_tool" else "tool_error"
                span.set_attribute("error.type", kind)
                span.set_status(trace.StatusCode.ERROR, call.outcome)
            span.end()
            record(call)

        return end

    return begin


def _attributes(call: CallLog) -> dict[str, str | bool]:
    exchange = call.exchange
    named: dict[str, str | bool | None] = {
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": exchange.revision,
        "jsonrpc.request.id": None if exchange.message_id is None else str(exchange.message_id),
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.tool or None,
        "network.transport": "pipe" if exchange.address == "stdio" else "tcp",
        "transom.request.id": exchange.request_id,
        "transom.outcome": call.outcome,
        "transom.replay": call.replay,
    }
    return {name: value for name, value in named.items() if value is not None}
