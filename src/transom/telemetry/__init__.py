"""What operators see of each call: a log line, metrics and, with the extra, a span."""

from collections.abc import Callable

from transom.model import CallLog, Exchange, Observer
from transom.telemetry import metrics
from transom.telemetry.logs import log_call
from transom.telemetry.traces import tracing


def observer(service: str) -> Observer:
    count = metrics.counter()

    def record(call: CallLog) -> None:
        log_call(call)
        count(call)

    def untraced(exchange: Exchange) -> Callable[[CallLog], None]:
        return record

    return tracing(service, record) or untraced
