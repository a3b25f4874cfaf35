"""How often search finds the right operation, and what it costs.

    PYTHONPATH=tests python -m bench.search CORPUS [MORE_QUERIES.tsv ...] [--semantic]

CORPUS is a folder of documents with a MANIFEST.tsv. Gitea's document comes from Gitea itself.
"""

import argparse
import csv
import json
import time
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from bench.tables import hardware, print_table
from support.running import Running
from support.services import run_gitea
from support.shop import NOWHERE
from transom import Server
from transom.testing import Client

QUERIES = Path(__file__).parent / "queries"


def read_table(path: Path) -> list[dict[str, str]]:
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def searching(documents: list[Path], semantic: bool) -> Server:
    tools = {"mode": "search", "semantic": semantic}
    server = Server(settings={"tools": tools, "limits": {"rate": "1000000/second"}})
    for document in documents:
        server.add_openapi(document, upstream=NOWHERE)
    return server


def places(document: Path, rows: list[dict[str, str]], semantic: bool) -> list[int | None]:
    """Where the first right operation stands for each query, if in the first five."""
    server = searching([document], semantic)
    names = {tool.operation_id: tool.name for tool in server.catalog.operations.values()}
    found = []
    with Client(server) as client:
        for row in rows:
            right = {names[operation] for operation in row["operations"].split(",")}
            hits = client.call("search_operations", query=row["query"], limit=5).data
            found.append(next((at for at, hit in enumerate(hits, 1) if hit["name"] in right), None))
    return found


def report_quality(documents: dict[str, Path], files: list[Path], semantic: bool) -> None:
    rows = [row | {"set": file.stem} for file in files for row in read_table(file)]
    by_set: dict[str, list[int | None]] = {file.stem: [] for file in files}
    for api in dict.fromkeys(row["api"] for row in rows):
        asked = [row for row in rows if row["api"] == api]
        for row, place in zip(asked, places(documents[api], asked, semantic), strict=True):
            by_set[row["set"]].append(place)

    def share(count: int, found: list[int | None]) -> str:
        return f"{count} ({count / len(found):.0%})"

    print_table(
        ["Queries", "Count", "In the first five", "First"],
        (
            [name, len(got), share(len(got) - got.count(None), got), share(got.count(1), got)]
            for name, got in by_set.items()
        ),
    )


def report_cpu(documents: list[Path], queries: list[str], semantic: bool) -> None:
    """Whole calls through every guard, on one server of all the documents."""
    server = searching(documents, semantic)
    server.prepare()

    def cost(query: str) -> float:
        began = time.process_time()
        client.call("search_operations", query=query)
        return (time.process_time() - began) * 1000

    with Client(server) as client:
        indexing = cost("anything")
        costs = [cost(query) for query in queries]
        longest = median(cost(" ".join(queries[at:])) for at in range(0, len(queries), 20))
    print_table(
        [f"CPU over {len(server.catalog.operations):,} operations", "ms"],
        [
            ["A search, median", f"{median(costs):.1f}"],
            ["A search, 99th percentile", f"{quantiles(costs, n=100)[-1]:.1f}"],
            ["A query of the greatest length, median", f"{longest:.1f}"],
            ["Indexing, once", f"{indexing:,.0f}"],
        ],
    )


def report_greetings(documents: list[Path], semantic: bool, folder: Path) -> None:
    """Greets a new server over and over, for longer than it takes to index."""

    def waits(mode: str) -> list[str]:
        (folder / "transom.toml").write_text(
            f"[api]\nspec = {json.dumps([str(path.resolve()) for path in documents])}\n"
            f'[upstream]\nurl = "{NOWHERE}"\n'
            f'[tools]\nmode = "{mode}"\nsemantic = {json.dumps(semantic)}\n'
        )
        taken = []
        with Running("serve", cwd=folder) as running:
            for _ in range(150):
                began = time.perf_counter()
                running.client.request("initialize", {"protocolVersion": "2025-11-25"})
                taken.append((time.perf_counter() - began) * 1000)
                time.sleep(0.02)
        return [f"{wait:.0f}" for wait in (taken[0], max(taken))]

    print_table(
        ["Wait for `initialize`, ms", "First", "Longest in 3 s"],
        [["Search mode", *waits("search")], ["Direct mode, with no index", *waits("direct")]],
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.search")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("queries", type=Path, nargs="*")
    parser.add_argument("--semantic", action="store_true")
    options = parser.parse_args()
    manifest = read_table(options.corpus / "MANIFEST.tsv")
    corpus = {row["name"]: options.corpus / row["entry"] for row in manifest}
    files = [*sorted(QUERIES.glob("*.tsv")), *options.queries]
    queries = [row["query"] for file in files for row in read_table(file)]

    print(hardware())
    with TemporaryDirectory() as name:
        folder = Path(name)
        with run_gitea(folder) as gitea:
            (folder / "gitea.json").write_bytes(gitea.http.get(gitea.spec_url).content)
        report_quality(corpus | {"gitea": folder / "gitea.json"}, files, options.semantic)
        report_cpu(list(corpus.values()), queries, options.semantic)
        report_greetings(list(corpus.values()), options.semantic, folder)


if __name__ == "__main__":
    main()
