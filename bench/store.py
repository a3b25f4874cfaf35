"""`python -m bench.store`: the calls a second whose statements one PostgreSQL carries.

It notes the statements of one real call of each kind, and has pgbench repeat them with new keys.
"""

import asyncio
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from bench.tables import hardware, print_table, with_spread
from support.statements import reads_and_changes, statements_by_call
from support.stores import Postgres
from transom.store.postgres import in_dialect

CONNECTIONS = 16
SECONDS = 3
ROUNDS = 3
CALLERS = 10000


def script(statements: Sequence[tuple[str, Sequence[object]]], keys: int) -> str:
    lines = [f"\\set id random(1, {keys})"]
    for sql, values in statements:
        literals = [literal(value) for value in values]
        for place, value in enumerate(values):
            if isinstance(value, bytes) and (place == 0 or isinstance(values[place - 1], str)):
                literals[place] = f"({literals[place]} || int8send(:id))"  # A key follows a space.
        lines.append(re.sub(r"\$(\d+)", r"{\1}", in_dialect(sql)).format(None, *literals) + ";")
    return "\n".join(lines)


def literal(value: object) -> str:
    return f"'\\x{value.hex()}'::bytea" if isinstance(value, bytes) else repr(value)


def measure(postgres: Postgres, url: str, text: str) -> tuple[float, float]:
    """Calls a second, and the microseconds of PostgreSQL's CPU that each took."""
    before = ended_backends_seconds(postgres)
    options = f"-n -M prepared -c {CONNECTIONS} -T {SECONDS} -f -".split()
    report = postgres.run("pgbench", *options, url, input=text)
    time.sleep(0.5)  # For the backends to end.
    [calls] = re.findall(r"actually processed: (\d+)", report)
    [rate] = re.findall(r"tps = ([\d.]+)", report)
    return float(rate), (ended_backends_seconds(postgres) - before) / int(calls) * 1e6


def ended_backends_seconds(postgres: Postgres) -> float:
    fields = Path(f"/proc/{postgres.pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    print(hardware())
    with Postgres(durable=True) as postgres:
        url = postgres.new_database()
        print(postgres.sql(url, "SELECT 'PostgreSQL ' || current_setting('server_version')"))
        rows = []
        for name, statements in asyncio.run(statements_by_call(url)).items():
            # Under a new key, a repeat's statements would find nothing, so they are only counted.
            measured = statements and not name.startswith(("Replay", "The same"))
            text = script(statements, CALLERS if name.startswith("Lease") else 2**60)
            rounds = [measure(postgres, url, text) for _ in range(ROUNDS if measured else 0)]
            figures = [with_spread(column) for column in zip(*rounds, strict=True)] or ["", ""]
            rows.append((name, *reads_and_changes(statements), *figures))
        print_table(["Call", "Reads", "Changes", "A second", "CPU, µs"], rows)


if __name__ == "__main__":
    main()
