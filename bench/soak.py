"""Mixed work for minutes on end. Keys are kept for 36 seconds, so the store can level off."""

import os
from collections.abc import Iterator

from bench.load import ECHO, WRITE, get, listing, measure
from bench.stage import TRANSOM, serving
from bench.tables import print_table

_MIX = (get(1, connections=64), get(1), get(1), get(50), ECHO, ECHO, WRITE)


def run(api_url: str, minutes: int) -> None:
    def rows() -> Iterator[list[object]]:
        settings = "limits.idempotency_hours = 0.01"
        with serving(TRANSOM, api_url, callers=50, settings=settings) as server:
            for minute in range(1, minutes + 1):
                sample = measure(server, _MIX, 58, modern=minute % 2 == 0)
                calls = sample.calls + measure(server, [listing(4)], 2).calls
                os.truncate(server.folder / "log", 0)
                store = sum(file.stat().st_size for file in server.folder.glob("store.db*"))
                figures = server.megabytes(), server.open_files(), store / 1e6, sample.p99_ms
                yield [minute, f"{calls:,}", *map(round, figures)]

    print_table(["Minute", "Calls", "Memory, MB", "Open files", "Store, MB", "p99 ms"], rows())
