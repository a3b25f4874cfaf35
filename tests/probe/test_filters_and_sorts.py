"""The probe also reads each list with a filter and with a sort."""

import json

import pytest

from support.operations import parameter
from support.probed import reads
from support.recorder import Reply
from transom.cli import main

ROWS = [{"id": number, "colour": ("red", "blue", "blue")[number % 3]} for number in range(60)]
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def rows(**schemas):
    schemas |= {"offset": NUMBER, "limit": NUMBER}
    return reads("/rows", read0=[parameter(name, schema=one) for name, one in schemas.items()])


def api(*, filters=lambda start: True, breaks_ties=True):
    def reply(request):
        query, found = dict(request.query), ROWS
        start = int(query.get("offset", 0))
        if "colour" in query and filters(start):
            found = [row for row in found if row["colour"] == query["colour"]]
        if "colour" in query.get("sort", "").lower():
            found = found if breaks_ties or not start else found[::-1]
            found = sorted(found, key=lambda row: row["colour"])
        return Reply(found[start : start + int(query["limit"])])

    return reply


def test_a_sound_list_says_which_filter_and_sort_were_tried(probe, upstream):
    upstream.reply = api()
    _, [found], _ = probe(rows(colour=TEXT, sort=TEXT), "--json")
    assert found["verdict"] == "ok"
    assert found["detail"].endswith('with colour = "blue", and with sort = "colour".')


@pytest.mark.parametrize("schema", [TEXT, {"enum": ["red", "blue"]}])
def test_a_filter_that_is_lost_after_the_first_page_is_wrong(probe, upstream, schema):
    upstream.reply = api(filters=lambda start: start == 0)
    status, [found], _ = probe(rows(colour=schema), "--json")
    assert (status, found["verdict"]) == (1, "wrong")
    assert 'With colour = "blue": The filter is lost after page 1' in found["detail"]


def test_a_filter_that_the_api_ignores_or_refuses_is_no_fault_of_paging(probe, upstream):
    plain = api(filters=lambda start: False)
    upstream.reply = lambda request: (
        Reply(status=400) if "sort" in dict(request.query) else plain(request)
    )
    _, [found], _ = probe(rows(colour=TEXT, sort=TEXT), "--json")
    assert (found["verdict"], " with " in found["detail"]) == ("ok", False)


SORTS = {
    '"colour"': TEXT,
    '["colour"]': {"type": "array", "items": TEXT},
    '"COLOUR_ASC"': {"enum": ["ID_ASC", "ID_DESC", "NEWEST", "OLDEST", "COLOUR_ASC"]},
}


@pytest.mark.parametrize(("shown", "schema"), SORTS.items())
def test_an_unstable_order_is_shown_last_with_its_sort(probe, upstream, shown, schema):
    upstream.reply = api(breaks_ties=False)
    status, out, _ = probe(rows(sort=schema))
    *_, finding, totals = out.split("\n\n")
    assert finding.startswith(f"unstable read0\n         With sort = {shown}: ")
    assert "sort on a unique field" in finding
    assert (status, "1 list may lose items" in totals) == (0, True)


def test_directus_repeats_and_misses_orders_that_are_sorted_by_status(
    directus_with_orders, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    status = main(["probe", *directus_with_orders.serve_arguments(), "--json"])
    found = {one["tool"]: one for one in json.loads(capsys.readouterr().out)}
    orders = found["readItemsOrders"]
    assert (status, orders["verdict"], orders["warning"]) == (0, "unproven", "unstable")
    assert orders["detail"].startswith('With sort = ["status"]: ')
    assert found["readSingleItemsOrders"]["verdict"] == found["getCollection"]["verdict"] == "ok"


def test_a_long_list_whose_order_slips_only_on_deep_pages_is_unstable(probe, upstream):
    def reply(request):
        query = dict(request.query)
        start, size = int(query.get("offset", 0)), min(50, int(query["limit"]))
        ids = list(range(1000))
        if start >= 225:  # These rows are tied, and a deep page gets them in another order.
            ids[200:300] = ids[250:300] + ids[200:250]
        return Reply([{"id": number} for number in ids[start : start + size]])

    upstream.reply = reply
    status, [found], _ = probe(rows(), "--json")
    assert (status, found["verdict"], found.get("warning")) == (0, "unproven", "unstable")
