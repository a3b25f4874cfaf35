"""Directus on PostgreSQL, whose pages repeat and miss rows when the sorted column has ties."""

import pytest

from support.operations import pages
from support.sample_data import ORDERS
from transom import Server
from transom.cli import main
from transom.testing import Client

pytestmark = pytest.mark.timeout(600)

LIST = "readItemsOrders"
SUM = sum(order["cents"] for order in ORDERS)


@pytest.fixture(scope="module")
def client(directus_with_orders, tmp_path_factory):
    """Has only the settings that `init` writes."""
    config = tmp_path_factory.mktemp("directus") / "transom.toml"
    credential = directus_with_orders.authorization()
    flags = ["--header", f"Authorization: {credential}", "--config", str(config)]
    with pytest.MonkeyPatch.context() as patch:
        assert main(["init", directus_with_orders.spec_url, *flags]) == 0
        patch.setenv("DYNAMIC_API_SPECIFICATION_AUTHORIZATION", credential)
        with Client(Server.from_config(config, {"tools": {"scripts": True}})) as client:
            yield client


@pytest.mark.parametrize("limit", [None, 10, 25, 50])
@pytest.mark.parametrize(
    "more", [{}, {"meta": "*"}, {"fields": ["cents"]}, {"fields": ["status", "cents"]}]
)
def test_a_sum_sorted_by_a_column_with_ties_is_right(client, limit, more):
    arguments = {"sort": ["status"], "limit": limit} | more
    code = f"sum(row['cents'] for row in await items({LIST!r}, {arguments}))"
    assert client.call("run_script", code=code).data["result"] == SUM


@pytest.mark.parametrize("limit", [None, 25])
def test_a_column_whose_values_repeat_is_counted_right(client, limit):
    arguments = {"sort": ["status"], "fields": ["status"], "limit": limit}
    assert (
        client.call("run_script", code=f"len(await items({LIST!r}, {arguments}))").data["result"]
        == 350
    )


def test_an_agent_that_pages_by_itself_is_told(client):
    answers = pages([client], LIST, sort=["status"], limit=25)
    assert len({row["id"] for answer in answers for row in answer.data["data"]}) < 350
    assert answers[-1].pagination["hasMore"] is None
    assert "Sort on a unique field" in "".join(each.pagination.get("note", "") for each in answers)
    assert pages([client], LIST, sort=["status", "id"], limit=25)[-1].pagination == {
        "hasMore": False
    }


def test_the_total_is_that_of_the_rows_that_match(client):
    arguments = {"filter": {"status": {"_eq": "open"}}, "meta": "*", "limit": 50}
    last = pages([client], LIST, **arguments)[-1].pagination
    assert last == {"hasMore": False, "total": sum(order["status"] == "open" for order in ORDERS)}
