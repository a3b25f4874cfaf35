"""Stopping on SIGTERM and Ctrl-C."""

import signal
from collections.abc import Callable


def on_stop(stop: Callable[[], object]) -> None:
    """Calls `stop` at the first of the two signals. After that, Ctrl-C ends the process at once."""
    # It is ignored in a worker, and in a shell script's background job.
    hears_ctrl_c = signal.getsignal(signal.SIGINT) != signal.SIG_IGN

    def handle(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if hears_ctrl_c:
            # An orderly exit would wait for each thread that a blocking tool holds.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        stop()

    signal.signal(signal.SIGTERM, handle)
    if hears_ctrl_c:
        signal.signal(signal.SIGINT, handle)
