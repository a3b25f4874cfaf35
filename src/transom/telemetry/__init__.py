"""What operators see of each call: a log line, metrics and, with the extra, a span."""

from collections.abc import Callable

from transom.model import CallLog, Observer, RequestContext
from transom.telemetry import metrics
from transom.telemetry.logs import log_call
from transom.telemetry.traces import span_starter
from transom.upstream.trace import CallTrace, current_trace


def observer(service: str, record_usage: Callable[[CallLog], None] | None) -> Observer:
    count, start_span = metrics.counter(), span_starter(service)

    def begin(request_context: RequestContext) -> Callable[[CallLog], None]:
        trace = CallTrace(current_trace.get(), request_context.traceparent)
        end_span = start_span(request_context, trace) if start_span else None
        token = current_trace.set(trace)

        def end(call: CallLog) -> None:
            current_trace.reset(token)
            if end_span:
                end_span(call)
            log_call(call, trace.upstream_seconds)
            count(call, trace.upstream_seconds)
            if record_usage and call.outcome != "held":
                record_usage(call)

        return end

    return begin
