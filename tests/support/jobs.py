"""Running jobs on the tracker, and making them pause."""

import asyncio
import itertools
import os
import signal
import sqlite3
import time
from contextlib import closing, contextmanager, suppress

import httpx

from support.client import Client
from support.recorder import Reply

NOT_YET = {"job_paused", "rate_limited", "store_unavailable", "idempotency_in_progress"}
NOTES = 'for n in range({}):\n    await call("addNote", {{"body": {{"n": n}}}})\n"done"'


def job(code, key="job"):
    return {"code": code, "operations": ["addNote"], "idempotencyKey": key}


async def until_it_ends(shop, tool, arguments):
    """The last answer, and the pauses before it."""
    pauses = []
    for _ in range(100):
        answer = await shop.call(tool, **arguments)
        if not answer.result.get("isError") or answer.problem["code"] not in NOT_YET:
            return answer, pauses
        pauses.append(answer.problem)
        await asyncio.sleep(0.25)
    raise AssertionError("the job never ended")


def refusing(tracker, *numbers):
    """Answers 429 to the writes with these numbers, counted from 1, for too long to wait."""
    writes = itertools.count(1)

    def reply(request):
        if request.method == "POST" and next(writes) in numbers:
            return Reply({}, 429, {"RateLimit-Reset": "70"})
        return tracker(request)

    return reply


def finish_at(url, tool, arguments):
    """As `until_it_ends`, over HTTP, for the last answer alone."""
    for _ in range(100):
        with suppress(httpx.TransportError):
            answer = Client(url).call(tool, arguments)
            if not answer.result.get("isError") or answer.problem["code"] not in NOT_YET:
                return answer
        time.sleep(0.25)
    raise AssertionError("the job never ended")


def freeze(pid, store_url):
    """SIGSTOP, at a moment when the process does not hold SQLite's lock, which stops all others."""
    while True:
        os.kill(pid, signal.SIGSTOP)
        if "://" in store_url:
            return
        time.sleep(0.01)
        with (
            suppress(sqlite3.OperationalError),
            closing(sqlite3.connect(store_url, isolation_level=None, timeout=0.2)) as connection,
        ):
            connection.execute("BEGIN IMMEDIATE")
            return
        os.kill(pid, signal.SIGCONT)
        time.sleep(0.01)


@contextmanager
def thawed_afterwards(process):
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)
