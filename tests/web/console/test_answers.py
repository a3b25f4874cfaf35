"""An answer is a table or JSON that folds. Its values are exact, and every cut is said."""

import json

import pytest
from playwright.sync_api import expect

from support.accessibility import assert_accessible
from support.console import answer, answered, notes, press
from support.recorder import Reply

MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture
def show(page, visit, upstream):
    """Runs a read that the API answers with `body`."""

    def run(body, media_type="application/json", **settings):
        raw = body if isinstance(body, bytes) else json.dumps(body).encode()
        upstream.reply = Reply(raw, headers={"Content-Type": media_type})
        visit(notes(upstream, {}, **settings), "tools/note")
        press(page, "Run")
        answered(page)
        return answer(page)

    return run


def copied(page, block):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    block.get_by_role("button", name="Copy").click()
    expect(block.get_by_role("button", name="Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


@pytest.mark.parametrize("envelope", [True, False])
def test_a_list_is_a_table_of_exact_values(page, show, envelope):
    rows = b"""[{"name": %b, "id": 9007199254740993, "n": 0.12345678901234567890, "ok": false},
        {"id": 2, "name": "", "n": 1e400, "ok": null}, {"id": 3, "name": "null"}]""" % json.dumps(
        MARKUP
    ).encode()
    shown = show(b'{"object": "list", "rows": %b}' % rows, tools={"envelope": envelope})
    expect(shown).to_contain_text("3 rows in rows")
    expect(shown.get_by_role("definition")).to_have_text("list")
    expect(shown.locator("th")).to_have_text(["Whole row", "id", "name", "n", "ok"])
    cells = shown.locator("td[data-label]").all_text_contents()
    assert cells[:4] == ["9007199254740993", MARKUP, "0.12345678901234567890", "false"]
    assert cells[4:] == ["2", '""', "1e400", "null", "3", "null", "", ""]
    expect(shown.locator("img")).to_have_count(0)


def test_a_table_says_what_it_leaves_out_and_shows_it_on_request(page, show):
    wide = {f"field{n}": n for n in range(9)}
    rows = [{"id": n, "title": f"{'word ' * 20}end {n}"} | wide for n in range(60)]
    shown = show(rows)
    expect(shown).to_contain_text("The first 50 of 60 rows")
    expect(shown.get_by_text("Open a row to see")).to_contain_text("field8")
    expect(shown.locator("[data-label=title]").first).to_have_text(f"{'word ' * 12}…")

    press(page, "Show more rows")
    expect(shown.get_by_text("The first")).to_be_hidden()
    press(page, "Row 60")
    assert json.loads(shown.locator(".whole pre").inner_text()) == rows[-1]
    press(page, "JSON")
    assert json.loads(copied(page, shown.locator("figure").first)) == rows


def test_a_table_and_its_open_row_are_accessible(page, show):
    show([{"id": 1, "url": f"https://acme.test/{'x' * 99}", "tags": ["a"]}, "odd", None])
    press(page, "Row 1")
    assert_accessible(page)


def test_json_folds_has_colour_and_makes_only_what_is_open(page, show):
    long = "x" * 3000 + "end"
    record = {"id": 1, "text": long, "owner": {"name": "Ann"}, "numbers": list(range(20_000))}
    shown = show(record, limits={"result_bytes": 200_000})
    tree = shown.locator(".json")
    expect(shown.get_by_role("table")).to_have_count(0)
    assert tree.locator("*").count() < 500
    colour = "element => getComputedStyle(element).color"
    kinds = (".key", ".string", ".literal")
    assert len({tree.locator(kind).first.evaluate(colour) for kind in kinds}) == 3

    tree.get_by_text('"owner"').click()
    expect(tree.get_by_text('"Ann"')).to_be_hidden()
    page.keyboard.press("Enter")
    expect(tree.get_by_text('"Ann"')).to_be_visible()

    expect(tree).not_to_contain_text("xend")
    tree.get_by_role("button", name="Show all").click()
    expect(tree).to_contain_text(long)
    press(page, "Show more (19,900 items left)")
    expect(tree.locator(".literal").last).to_have_text("199")
    assert json.loads(copied(page, shown.locator("figure").first)) == record


def test_long_text_shows_its_start_and_is_copied_whole(page, show):
    text = "line\n" * 6000 + "end"
    block = (
        show(text.encode(), "text/plain", limits={"result_bytes": 99_000}).locator("figure").first
    )
    expect(block).not_to_contain_text("end")
    assert copied(page, block) == text
    press(page, "Show all 30,003 characters")
    expect(block).to_contain_text("end")


def test_the_pages_of_a_cut_answer_skip_no_part_of_a_long_item(page, show):
    words = " ".join(map(str, range(1500)))
    shown = show([{"id": 1, "text": words}, {"id": 2, "text": "."}], limits={"result_bytes": 4096})
    expect(shown.get_by_role("status")).to_contain_text("cut to fit")
    expect(shown).to_contain_text("The answer was cut to fit, at /0/text. The next page goes on.")
    rows, number = answered(page)["data"], 1
    while shown.get_by_role("button", name="Next page").count():
        press(page, "Next page")
        expect(shown).to_contain_text(f"Page {(number := number + 1)}")
        rows += answered(page)["data"]
    assert "".join(row["text"] for row in rows) == f"{words}."
