"""Jobs on two servers that are killed, frozen, reloaded and given a new secret, while answers are
lost and callers are blocked or revoked.

A long run: JOB_SEED=2 JOB_WRITES=20000 pytest tests/writes/test_job_faults.py -s
"""

import itertools
import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from support.client import CallResult, Client
from support.jobs import NOT_YET, freeze, thawed_afterwards
from support.recorder import DROP, Reply
from support.running import run_transom, wait_until
from support.stores import SECRET
from support.tracker import Tracker, tracker_config

SEED = int(os.environ.get("JOB_SEED", 1))
LEAST_WRITES = int(os.environ.get("JOB_WRITES", 0))
WRITES = 50
CALLERS = ("ann", "bob", "cat")

# Each toss differs, so a read that ran again would make another write, or give it another place.
STEP = """
import asyncio
unknown, arrived = [], []
async def step(n):
    toss = (await call("tossCoin"))["toss"]
    arrived.append(n)
    try:
        await call("addNote", {"body": {"job": JOB, "n": n, "toss": toss, "place": len(arrived)}})
    except RuntimeError as error:
        if not str(error).startswith("outcome_unknown"):
            raise
        unknown.append(n)
"""
SCRIPTS = {
    "loop": f"for n in range({WRITES}):\n    await step(n)",
    "gather": f"await asyncio.gather(*[step(n) for n in range({WRITES})])",
    "lists": """
async def half(odd):
    for issue in await items("listIssues"):
        if issue["id"] % 2 == odd:
            await step(issue["id"] - 1)
await asyncio.gather(half(0), half(1))""",
}
FUNCTION = f"""
import asyncio
from transom import Context, Problem, Server

server = Server.from_config("transom.toml")

@server.tool(resumable=True)
async def job(context: Context, name: str) -> list:
    unknown, numbers = [], list(range({WRITES}))

    async def work():
        while numbers:
            n = numbers.pop()
            toss = (await context.call("tossCoin"))["toss"]
            try:
                body = {{"job": name, "n": n, "toss": toss, "place": n}}
                await context.call("addNote", {{"body": body}})
            except Problem as problem:
                assert problem.code == "outcome_unknown"
                unknown.append(n)

    await asyncio.gather(*(work() for _ in range(4)))
    return unknown
"""


class Fleet:
    """Two servers, their callers, and the faults that can befall them, one at a time."""

    def __init__(self, serve, folder, api_url, store_url):
        self._serve, self._folder, self._api_url, self._store = serve, folder, api_url, store_url
        self._numbers = itertools.count()
        self._secret = SECRET
        (folder / "jobs.py").write_text(FUNCTION)
        self._configure(SECRET)
        self.keys = {caller: self._new_key(caller) for caller in CALLERS}
        self.servers = [serve("jobs:server") for _ in range(2)]
        self.working_on = {}
        """For each caller, the place of the server that it last called."""
        self.ended = Counter()
        self.seen = Counter()

    def finish(self, caller, tool, arguments):
        """The job's last answer, or `None` if its key is revoked first."""
        key = self.keys[caller]
        for attempt in range(400):
            place = self.working_on[caller] = (self.ended[caller] + attempt) % 2
            client = Client(self.servers[place].url, {"Authorization": f"Bearer {key[1]}"}, 4)
            with suppress(httpx.TransportError), client.http:
                response = client.post("tools/call", {"name": tool, "arguments": arguments})
                if response.status_code == 401:
                    wait_until(lambda: self.keys[caller] != key, "the key's successor")
                    return None
                if response.status_code == 200:
                    answer = CallResult(response.json()["result"])
                    code = answer.result.get("isError") and answer.problem["code"]
                    if code not in (*NOT_YET, "access_revoked"):
                        return answer
                    self.seen[code] += 1
            time.sleep(0.2)
        raise AssertionError(f"{arguments['idempotencyKey']} never ended")

    def kill(self, caller):
        place = self.working_on[caller]
        self.servers[place].process.kill()
        self.servers[place] = self._serve("jobs:server")

    def freeze_until_another_has_ended_the_job(self, caller):
        process, ended = self.servers[self.working_on[caller]].process, self.ended[caller]
        with thawed_afterwards(process):
            freeze(process.pid, self._store)
            wait_until(lambda: self.ended[caller] > ended, "the other server", 120)

    def freeze_for_six_seconds(self, caller):
        """At any moment, so it may hold SQLite's lock, and wakes beside a job that is running."""
        with thawed_afterwards(process := self.servers[self.working_on[caller]].process):
            process.send_signal(signal.SIGSTOP)
            time.sleep(6)

    def reload(self, _):
        for running in self.servers:
            reloads = running.log.count("Reloaded")
            running.process.send_signal(signal.SIGHUP)
            wait_until(lambda: running.log.count("Reloaded") > reloads)  # noqa: B023

    def change_secret(self, _):
        old, self._secret = self._secret, f"{SECRET} {next(self._numbers)}"
        self._restart_with(old, self._secret)
        self._restart_with(self._secret, old)
        assert "Unreadable: 0" in self._run("secret", "reseal")
        self._restart_with(self._secret)

    def block(self, caller):
        self._run("accounts", "block", caller)
        time.sleep(3)
        self._run("accounts", "unblock", caller)

    def revoke(self, caller):
        self._run("keys", "revoke", self.keys[caller][0])
        self.keys[caller] = self._new_key(caller)

    def _restart_with(self, *secrets):
        self._configure(*secrets)
        for place, running in enumerate(self.servers):
            self.servers[place] = self._serve("jobs:server")
            running.stop()

    def _configure(self, *secrets):
        more = "auth.keys = true\nupstream.shared = true"
        config = tracker_config(self._folder, self._api_url, self._store, more, secrets)
        (self._folder / "transom.toml").write_text(config)

    def _new_key(self, caller):
        name = f"{caller}{next(self._numbers)}"
        return name, self._run("keys", "create", name, "--account", caller).strip()

    def _run(self, *arguments):
        done = run_transom(*arguments, cwd=self._folder)
        assert done.returncode == 0, done.stderr
        return done.stdout


FAULTS = (
    Fleet.kill,
    Fleet.kill,
    Fleet.freeze_until_another_has_ended_the_job,
    Fleet.freeze_for_six_seconds,
    Fleet.reload,
    Fleet.change_secret,
    Fleet.block,
    Fleet.revoke,
)


@pytest.mark.timeout(240 + LEAST_WRITES // 10)
def test_no_write_arrives_twice_and_none_is_skipped_in_silence(
    serve, upstream, store_url, tmp_path
):
    tracker, luck, chance = Tracker(WRITES), random.Random(SEED), random.Random(SEED)
    fleet, faults = Fleet(serve, tmp_path, upstream.url, store_url), Counter()
    is_over, lock, unknown_of = threading.Event(), threading.Lock(), {}

    def reply(request):
        time.sleep(luck.random() / 25)
        if luck.random() < 0.003:
            return Reply({}, 429, {"RateLimit-Reset": luck.choice(["1", "70"])})
        with lock:
            answer = tracker(request)
        return DROP if request.body and luck.random() < 0.005 else answer

    def keep_working(caller):
        while not is_over.is_set():
            name = f"{caller}-{fleet.ended[caller]}"
            kind = random.Random(f"{SEED} {name}").choice([*SCRIPTS, "function"])
            tool, arguments = "job", {"name": name}
            if kind in SCRIPTS:
                code = f"JOB = {name!r}{STEP}{SCRIPTS[kind]}\nunknown"
                tool, arguments = "run_write_script", {"code": code, "operations": ["addNote"]}
            answer = fleet.finish(caller, tool, arguments | {"idempotencyKey": name})
            unknown_of[name] = answer and (
                answer.data["result"] if kind in SCRIPTS else answer.data
            )
            fleet.ended[caller] += 1

    upstream.reply = reply
    with ThreadPoolExecutor() as threads:
        callers = [threads.submit(keep_working, caller) for caller in CALLERS]
        try:
            while not faults or len(tracker.notes) < LEAST_WRITES:
                for fault in chance.sample(FAULTS, len(FAULTS)):
                    due = len(tracker.notes) + chance.randrange(1, 2 * WRITES)
                    wait_until(lambda: len(tracker.notes) >= due)  # noqa: B023
                    for caller in callers:
                        assert not caller.done(), caller.exception()
                    fault(fleet, chance.choice(CALLERS))
                    faults[fault.__name__] += 1
        finally:
            is_over.set()
        for caller in callers:
            caller.result()

    arrivals = Counter((note["job"], note["n"]) for note in tracker.notes)
    finished = {name: unknown for name, unknown in unknown_of.items() if unknown is not None}
    unknown = {(name, n) for name, numbers in finished.items() for n in numbers}
    print(
        f"{len(tracker.notes)} writes arrived, {len(tracker.notes) - len(arrivals)} twice. "
        f"{len(finished)} jobs finished, and {len(unknown_of) - len(finished)} were revoked. "
        f"{len(unknown)} outcome_unknown, of which {len(unknown - arrivals.keys())} never arrived. "
        f"Faults: {dict(faults)}. Answers on the way: {dict(fleet.seen)}."
    )
    assert set(arrivals.values()) == {1}
    assert {*arrivals, *unknown} >= set(itertools.product(finished, range(WRITES)))
    assert len({(note["job"], note["place"]) for note in tracker.notes}) == len(arrivals)
    assert len(unknown) < len(arrivals) / 10
    assert len(unknown_of) - len(finished) <= faults["revoke"]
