"""How often search finds the right operation, id or guide, and what it costs.

    python -m bench.search CORPUS [SET.tsv ...] [--semantic] [--misses]

CORPUS is a folder of documents with a MANIFEST.tsv. With no SET, it scores those in bench/queries
and bench/questions, and measures the cost. A set has one of two headers:

    api, query, operations[, needs]     operations: a,b    needs: customer_id=a|b;order_id=c
    guides, question, slugs             slugs: a b

`api` is a name in the manifest, `gitea`, `prefect`, or a path. A path, as in `guides`, starts at
the set or the corpus. An operation is an operationId, a route or a tool's name. `needs` is that of
the first operation.
"""

import argparse
import csv
import json
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import mean, median, quantiles
from tempfile import TemporaryDirectory

from bench.tables import hardware, print_table
from support.running import Running
from support.services import run_gitea, run_prefect
from support.shop import NOWHERE
from transom import Server
from transom.documentation.guides import read_guides
from transom.search.text import STOP_WORDS
from transom.testing import Client

QUERIES = Path(__file__).parent / "queries"
QUESTIONS = Path(__file__).parent / "questions"
SERVICES = {"gitea": run_gitea, "prefect": run_prefect}
NO_LIMIT = {"rate": "1000000/second"}

Row = dict[str, str]
Marks = dict[str, bool]
"""Whether one row was answered rightly, by each measure."""


def read_table(path: Path) -> list[Row]:
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def searching(documents: list[Path], semantic: bool) -> Server:
    tools = {"mode": "search", "semantic": semantic}
    server = Server(settings={"tools": tools, "limits": NO_LIMIT})
    for document in documents:
        server.add_openapi(document, upstream=NOWHERE)
    return server


class Inputs:
    """Finds what a set names. A service is started only to fetch its document."""

    def __init__(self, corpus: Path, scratch: Path) -> None:
        manifest = read_table(corpus / "MANIFEST.tsv")
        self.documents = {row["name"]: corpus / row["entry"] for row in manifest}
        self._corpus = corpus
        self._scratch = scratch

    def path(self, name: str, named_in: Path) -> Path:
        if (beside := named_in.parent / name).exists():
            return beside
        if name not in SERVICES:
            return self.documents.get(name) or self._corpus / name
        document = self._scratch / name / "openapi.json"
        if not document.exists():
            document.parent.mkdir()
            with SERVICES[name](document.parent) as service:
                document.write_bytes(service.http.get(service.spec_url).content)
        return document


def score_queries(document: Path, rows: list[Row], semantic: bool) -> Iterator[Marks]:
    server = searching([document], semantic)
    tools = server.catalog.operations.values()
    names = {
        key: tool.name
        for tool in tools
        for key in (tool.name, tool.http.route, tool.http.operation_id)
    }
    with Client(server) as client:
        for row in rows:
            right = [names[operation.strip()] for operation in row["operations"].split(",")]
            hits = client.call("search_operations", query=row["query"], limit=5).data
            is_right = [hit["name"] in right for hit in hits]
            marks = {"In the first five": any(is_right), "First": any(is_right[:1])}
            if row.get("needs"):
                # Asked for by name, so that this is scored whether or not the query found it.
                (hit,) = client.call("search_operations", query=right[0], limit=1).data
                wanted = (pair.split("=") for pair in row["needs"].split(";"))
                marks["Every id in `needs` is right"] = all(
                    hit.get("needs", {}).get(argument.strip())
                    in {names[source.strip()] for source in sources.split("|")}
                    for argument, sources in wanted
                )
            yield marks


def fts5_search(folder: Path) -> Callable[[str], list[str]]:
    """The baseline, in the best form tried: by section, with weighted titles and no stop words."""
    database = sqlite3.connect(":memory:")
    database.execute(
        "CREATE VIRTUAL TABLE t USING fts5(slug UNINDEXED, title, text, tokenize=porter)"
    )
    for guide in read_guides(folder).guides:
        rows = (
            (guide.slug, f"{guide.title} {heading}", text) for heading, text in guide.sections()
        )
        database.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)

    def search(question: str) -> list[str]:
        words = (word for word in re.findall(r"\w+", question.lower()) if word not in STOP_WORDS)
        best = "SELECT slug FROM t(?) ORDER BY bm25(t, 0, 5, 1) LIMIT 3"
        return [slug for (slug,) in database.execute(best, [" OR ".join(f'"{w}"' for w in words)])]

    return search


def score_questions(folder: Path, rows: list[Row], semantic: bool) -> Iterator[Marks]:
    server = Server(settings={"tools": {"mode": "docs", "semantic": semantic}, "limits": NO_LIMIT})
    server.add_guides(folder)
    plain = fts5_search(folder)

    def among(slugs: Iterable[str], row: Row) -> list[bool]:
        right = {slug.removesuffix("/_index") for slug in row["slugs"].split()}
        return [slug.removesuffix("/_index") in right for slug in slugs]

    with Client(server) as client:
        for row in rows:
            hits = client.call("search_docs", query=row["question"], limit=3).data
            ours = among((hit["slug"] for hit in hits), row)
            yield {
                "In the first three": any(ours),
                "First": any(ours[:1]),
                "Plain FTS5, in the first three": any(among(plain(row["question"]), row)),
            }


def report_quality(inputs: Inputs, files: list[Path], semantic: bool, shows_misses: bool) -> None:
    results = []
    for file in files:
        rows = read_table(file)
        column, score = ("api", score_queries) if "api" in rows[0] else ("guides", score_questions)
        by_measure: dict[str, list[bool]] = defaultdict(list)
        for name in dict.fromkeys(row[column] for row in rows):
            asked = [row for row in rows if row[column] == name]
            for row, marks in zip(
                asked, score(inputs.path(name, file), asked, semantic), strict=True
            ):
                for measure, is_right in marks.items():
                    by_measure[measure].append(is_right)
                    if shows_misses and not is_right and measure.startswith(("In", "Every")):
                        print(f"Not {measure.lower()}:", *row.values(), sep="\t")
        results += (
            [
                f"{file.parent.name}/{file.stem}",
                measure,
                f"{sum(got)} of {len(got)} ({mean(got):.0%})",
            ]
            for measure, got in by_measure.items()
        )
    print_table(["Set", "Measure", "Right"], results)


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
    parser.add_argument("sets", type=Path, nargs="*")
    parser.add_argument("--semantic", action="store_true")
    parser.add_argument("--misses", action="store_true", help="print them: only for a tuning set")
    options = parser.parse_args()
    own = [*sorted(QUERIES.glob("*.tsv")), *sorted(QUESTIONS.glob("*.tsv"))]

    print(hardware())
    with TemporaryDirectory() as folder:
        inputs = Inputs(options.corpus, Path(folder))
        report_quality(inputs, options.sets or own, options.semantic, options.misses)
        if not options.sets:
            documents = list(inputs.documents.values())
            queries = [row["query"] for file in QUERIES.glob("*.tsv") for row in read_table(file)]
            report_cpu(documents, queries, options.semantic)
            report_greetings(documents, options.semantic, Path(folder))


if __name__ == "__main__":
    main()
