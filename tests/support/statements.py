"""The SQL statements that each kind of call costs."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from support.orders import Shop, shop_server
from support.recorder import Recorder, Reply
from transom.store import PostgresStore, SqliteStore


@contextmanager
def watching():
    """Yields a list that grows by `(sql, values)`, but for the sweeps of expired rows."""
    seen = []

    def watched(method):
        def run(store, sql, *values):
            if "{skip_locked}" not in sql and "transom_" in sql:
                seen.append((sql, values))
            return method(store, sql, *values)

        return run

    with ExitStack() as stack:
        for kind in (PostgresStore, SqliteStore):
            for name in ("read", "change", "change_returning"):
                stack.enter_context(patch.object(kind, name, watched(getattr(kind, name))))
        yield seen


# Usage is saved on a timer, so its statements would count for whichever call is running.
@patch("transom.usage.recorder._FLUSH_SECONDS", 3600)
async def statements_by_call(store_url):
    """With 1 KB answers. Only the first call has to lease rate-limit tokens."""
    with Recorder(Reply({"text": "x" * 1000})) as upstream, watching() as seen:
        shop = Shop(shop_server(upstream.url, store_url, limits={"rate": "10000/hour"}))
        calls = {
            "Lease of rate-limit tokens": lambda: shop.call("getOrder", id="1"),
            "Read": lambda: shop.call("getOrder", id="1"),
            "PUT or DELETE": lambda: shop.call("replaceOrder", id="1", body={}),
            "POST or PATCH with a key": lambda: shop.order("k"),
            "Replay of that": lambda: shop.order("k"),
            "POST or PATCH with no key": lambda: shop.order(body={"sku": "B2"}),
            "The same again, which is refused": lambda: shop.order(body={"sku": "B2"}),
        }
        statements = {}
        async with shop.server.lifespan():
            for name, call in calls.items():
                seen.clear()
                assert (await call()).result.get("isError", False) == name.endswith("refused")
                statements[name] = list(seen)
    return statements


def reads_and_changes(statements):
    reads = sum(sql.lstrip().startswith("SELECT") for sql, _ in statements)
    return reads, len(statements) - reads
