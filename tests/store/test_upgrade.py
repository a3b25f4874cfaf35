"""A server of store format 1 goes on writing while this one migrates their store."""

import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support.needs import ROOT, need_program, unavailable
from support.orders import shop_config
from support.recorder import Reply
from support.running import wait_until
from transom.store.schema import FORMAT_VERSION

FIRST_RELEASE = "c12ec67"


def check_out_first_release(folder):
    command = [need_program("git"), "-C", ROOT, "archive", FIRST_RELEASE, "src"]
    if (archive := subprocess.run(command, capture_output=True)).returncode:
        unavailable(f"needs the commit {FIRST_RELEASE} in the project's history")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder / "src"


def test_no_write_is_refused_or_repeated_during_the_migration(
    serve, upstream, store_url, run_sql, tmp_path
):
    upstream.reply = lambda request: Reply(request.json, 201)
    config = shop_config(tmp_path, upstream.url, store_url)
    old = serve(config=config, env={"PYTHONPATH": str(check_out_first_release(tmp_path))})
    assert run_sql("SELECT version FROM transom_format") == "1"
    enough = threading.Event()

    def order(server, number):
        answer = server.client.call("createOrder", body={"n": number}, idempotencyKey=f"k{number}")
        assert answer.data == {"n": number}
        return answer.meta.get("idempotentReplay", False)

    def keep_ordering():
        count = 0
        while not enough.wait(0.02):
            assert not order(old, count)
            count += 1
        return count

    with ThreadPoolExecutor() as pool:
        ordering = pool.submit(keep_ordering)
        try:
            new = serve()
            migrated_at = len(upstream.requests)
            wait_until(lambda: ordering.done() or len(upstream.requests) > migrated_at + 5)
        finally:
            enough.set()
        count = ordering.result()
        assert run_sql("SELECT version FROM transom_format") == str(FORMAT_VERSION)
        assert all(order(new, number) for number in range(count))
        for number in range(count, count + 20):
            assert sorted(pool.map(order, (old, new), (number, number))) == [False, True]
    arrivals = Counter(request.json["n"] for request in upstream.requests)
    assert arrivals == Counter(range(count + 20))
