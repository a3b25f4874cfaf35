"""What a worker no longer needs is freed."""

import gc
import signal
import weakref

import pytest

from support.recorder import Reply
from support.running import wait_until
from support.tracker import Tracker, tracker_config, tracker_server

CATALOGS_OF_A_SERVER = 2  # Its own, and the copy that has the internal tools too.

# The tool is a coroutine. On a thread, its list of all objects could outlast the worker's
# collection, and so keep the old server alive.
COUNTING = '''
import gc
from transom import Server

server = Server()


@server.tool(effect="read")
async def count_catalogs() -> int:
    """Counts them, those that start-up hid from the collector too."""
    gc.unfreeze()
    return sum(type(each).__name__ == "Catalog" for each in gc.get_objects())
'''


@pytest.mark.anyio
@pytest.mark.parametrize(
    "ending",
    ["1", "1 / 0", "while True: pass", "import time\ntime.sleep(60)", 'await call("tossCoin", {})'],
    ids=["result", "error", "busy", "waiting", "refused"],
)
async def test_nothing_of_a_job_is_left_however_it_ends(upstream, ending):
    """The sandbox's objects are closed to the collector, so a cycle through one is never freed."""
    issues, refusal = Tracker(), Reply({}, 429, {"Retry-After": "600"})
    upstream.reply = lambda request: refusal if request.path == "/coin" else issues(request)
    job = {"code": f'await call("getIssue", {{"id": 1}})\n{ending}', "operations": []}
    server = tracker_server(upstream.url, limits={"script_seconds": 1})
    async with server.lifespan():
        await server.call("run_write_script", job)
    catalog = weakref.ref(server.catalog)
    del server

    def is_freed():
        gc.collect()
        return catalog() is None

    wait_until(is_freed, "the server to be freed", seconds=10)


def test_a_reload_frees_the_server_that_it_replaces(serve, upstream, tmp_path):
    (tmp_path / "counting.py").write_text(COUNTING)
    running = serve("counting.py:server", config=tracker_config(tmp_path, upstream.url, "store.db"))
    for number in range(1, 6):
        running.process.send_signal(signal.SIGHUP)
        wait_until(lambda number=number: running.log.count("Reloaded") == number)

    def only_one_is_left():
        return running.client.call("count_catalogs").data == CATALOGS_OF_A_SERVER

    wait_until(only_one_is_left, "the old servers to be freed", seconds=10)
