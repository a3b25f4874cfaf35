"""How long a person waits for the console, on a document and on the sample API's.

python -m bench.console spec3.yaml
"""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, Page

from bench.tables import hardware, print_table, with_spread
from support.chromium import launched
from support.needs import need_program
from support.recorder import Recorder, Reply
from support.running import Running
from transom.demo import DOCUMENT

_CONNECT, _LIST, _FORM = "[role=tabpanel] pre", ".index li a", ".detail:not([inert]) form"
_ROWS = (100, 1000, 10_000)
# Resolves to the page's clock once an element has been drawn. It runs before the page's own code.
_DRAWN = """window.drawn = (selector) => new Promise((resolve) => {
  const look = () => {
    if (document.querySelector(selector)) setTimeout(() => resolve(performance.now()));
    else requestAnimationFrame(look);
  };
  requestAnimationFrame(look);
});"""
_AFTER_CLICK = """async ([target, selector]) => {
  const began = performance.now();
  document.querySelector(target).click();
  return (await drawn(selector)) - began;
}"""
_AFTER_ANSWER = """async () => {
  document.querySelector(".submit button").click();
  const end = await drawn(".answer td");
  const [call] = performance.getEntriesByName(`${location.origin}/mcp`);
  return end - call.responseEnd;
}"""
_TO_TOOL = """async ([name, selector]) => {
  const began = performance.now();
  location.hash = `#/tools/${name}`;
  return (await drawn(selector)) - began;
}"""


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.console")
    parser.add_argument("spec", type=Path, help="an OpenAPI document")
    parser.add_argument("--rounds", type=int, default=5, help="measurements of each figure")
    options = parser.parse_args()
    print(hardware())
    with (
        tempfile.TemporaryDirectory() as folder,
        Recorder() as api,
        launched(need_program("chromium-headless-shell")) as browser,
    ):
        _compare_pages(browser, options.spec.resolve(), api, Path(folder), options.rounds)
        _compare_answers(browser, api, Path(folder), options.rounds)


def _compare_pages(browser: Browser, spec: Path, api: Recorder, folder: Path, rounds: int) -> None:
    largest = {}
    for document in (spec, DOCUMENT):
        with _serving(document, api, folder) as server:
            largest[document] = _largest_tool(server)
    waits = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for document, tool in largest.items():
            with _serving(document, api, folder) as server:
                for step, milliseconds in _visit(browser, server, tool):
                    waits[step][document].append(milliseconds)
    print(f"\nThe largest tool is {largest[spec]}.")
    rows = []
    for step, by_document in waits.items():
        own, sample = by_document[spec], by_document[DOCUMENT]
        ratio = f"{median(own) / median(sample):.1f}"
        rows.append([step, with_spread(own), with_spread(sample), ratio])
    print_table(["Until it is drawn, ms", spec.name, "The sample API", "Ratio"], rows)


def _visit(browser: Browser, server: Running, tool: str) -> Iterator[tuple[str, float]]:
    """Times each step on a server that has just started. Each load has an empty browser cache."""

    def load(page: Page, place: str, selector: str) -> float:
        page.add_init_script(f"{_DRAWN} window.first = drawn({json.dumps(selector)});")
        page.goto(f"{server.origin}/#/{place}", wait_until="commit")
        return page.evaluate("first")

    with browser.new_page() as page:
        yield "The first visit, as the server starts", load(page, "connect", _CONNECT)
    with browser.new_page() as page:
        yield "The list of tools, from its address", load(page, "tools", _LIST)
        yield "The largest form, from the list", page.evaluate(_TO_TOOL, [tool, _FORM])
    with browser.new_page() as page:
        yield "The largest form, from its address", load(page, f"tools/{tool}", _FORM)


def _compare_answers(browser: Browser, api: Recorder, folder: Path, rounds: int) -> None:
    (folder / "transom.toml").write_text("limits.result_bytes = 4_000_000")
    rows = []
    with _serving(DOCUMENT, api, folder) as server:
        for count in _ROWS:
            api.reply = Reply({"data": [_record(number) for number in range(count)]})
            tables, trees = [], []
            for _ in range(rounds):
                with browser.new_page() as page:
                    page.add_init_script(_DRAWN)
                    page.goto(f"{server.origin}/#/tools/listInvoices")
                    page.wait_for_selector(_FORM)
                    tables.append(page.evaluate(_AFTER_ANSWER))
                    to_json = [".answer .segments [aria-pressed=false]", ".answer .json"]
                    trees.append(page.evaluate(_AFTER_CLICK, to_json))
            size = len(json.dumps(api.reply.body, separators=(",", ":")))
            rows.append([f"{count:,}", f"{size / 1000:,.0f}", *map(with_spread, (tables, trees))])
    print_table(["Rows in an answer", "KB", "As a table, ms", "As JSON, ms"], rows)


def _serving(spec: Path, api: Recorder, folder: Path) -> Running:
    return Running("serve", spec, "--upstream", api.url, "--store", ":memory:", cwd=folder)


def _largest_tool(server: Running) -> str:
    def get(route: str, **query: str) -> dict:
        return server.client.http.get(f"{server.origin}/console/api/{route}", params=query).json()

    names = [tool["name"] for tool in get("catalog")["tools"]]
    return max(names, key=lambda name: len(json.dumps(get("tool", name=name)["form"])))


def _record(number: int) -> dict:
    lines = [{"description": f"Part {part}", "amount": number * part} for part in range(3)]
    return {"id": f"inv_{number}", "status": "open", "total": number * 3, "lines": lines}


if __name__ == "__main__":
    main()
