"""OpenTelemetry spans, named by the semantic conventions for MCP."""

import os
import sys
from collections.abc import Callable
from functools import cache

from transom.model import CallLog, RequestContext
from transom.problems import SetupError
from transom.upstream.trace import CallTrace
from transom.version import __version__

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")

StartSpan = Callable[[RequestContext, CallTrace], Callable[[CallLog], None]]
"""Starts a call's span, and returns the function that ends it."""


def span_starter(service: str) -> StartSpan | None:
    """Returns the span starter, or `None` unless a collector is named or the SDK is imported."""
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    if any(os.environ.get(name) for name in _ENDPOINTS):
        _export(service)
    elif "opentelemetry.sdk.trace" not in sys.modules:
        return None
    return _span_starter()


def flush_traces() -> None:
    """Exports the pending spans. A forked worker must call this, as it runs no exit handlers."""
    if "opentelemetry.sdk.trace" in sys.modules:
        from opentelemetry import trace

        if flush := getattr(trace.get_tracer_provider(), "force_flush", None):
            flush(5000)


@cache
def _export(service: str) -> None:
    try:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise SetupError(
            f"{_ENDPOINTS[0]} is set, but OpenTelemetry is not installed. "
            "Install transom with its otel extra, or set OTEL_SDK_DISABLED=true."
        ) from None
    if not isinstance(trace.get_tracer_provider(), TracerProvider):
        # The environment wins. `create` alone would let the given name override it.
        attributes = {"service.name": service, **OTELResourceDetector().detect().attributes}
        provider = TracerProvider(resource=Resource.create(attributes))
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)


def _span_starter() -> StartSpan:
    from opentelemetry import context, trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    tracer = trace.get_tracer("transom", __version__)
    propagator = TraceContextTextMapPropagator()

    def begin(request_context: RequestContext, call_trace: CallTrace) -> Callable[[CallLog], None]:
        carrier = {
            "traceparent": request_context.traceparent or "",
            "tracestate": request_context.tracestate or "",
        }
        if call_trace.parent:  # The current span is the calling tool's, or one inside it.
            span = tracer.start_span("tools/call")
        else:
            parent = propagator.extract(carrier) if request_context.traceparent else None
            span = tracer.start_span("tools/call", parent, trace.SpanKind.SERVER)
        token = context.attach(trace.set_span_in_context(span))
        propagator.inject(carrier)
        call_trace.traceparent = carrier["traceparent"] or None

        def end(call: CallLog) -> None:
            context.detach(token)
            span.update_name(f"tools/call {call.tool}".strip())
            span.set_attributes(_attributes(call))
            if call.outcome not in ("ok", "input_required", "held"):
                kind = "-32602" if call.outcome == "unknown_tool" else "tool_error"
                span.set_attribute("error.type", kind)
                span.set_status(trace.StatusCode.ERROR, call.outcome)
            span.end()

        return end

    return begin


def _attributes(call: CallLog) -> dict[str, str | bool]:
    request_context, message_id = call.request_context, call.request_context.message_id
    named: dict[str, str | bool | None] = {
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": request_context.revision,
        "jsonrpc.request.id": None if message_id is None else str(message_id),
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.tool or None,
        "network.transport": "pipe" if request_context.address == "stdio" else "tcp",
        "transom.request.id": request_context.request_id,
        "transom.parent": call.parent or None,
        "transom.outcome": call.outcome,
        "transom.replay": call.replay,
    }
    return {name: value for name, value in named.items() if value is not None}
