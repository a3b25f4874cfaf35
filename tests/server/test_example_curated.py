"""The curated example, in front of a live Prefect, for two customers."""

import json
import runpy
from secrets import token_hex

import pytest

from support.client import Client
from support.needs import ROOT
from support.running import hosted
from support.sign_in import bearer
from support.vendor import HostedServer

ADDRESSES = ("", "/read-only", "/support", "/support/read-only", "/finder")


@pytest.fixture(scope="module")
def site(prefect, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", prefect.api)
        example = runpy.run_path(ROOT / "examples/curated/server.py")["server"]
    more = {"server": {"store": folder / "store.db"}, "toolsets": {"finder": {"mode": "search"}}}
    server = example.with_settings(more)
    with hosted(server.app) as origin:
        yield HostedServer(server, origin)


class Customer:
    """Has three runs. The first is running, and has a step."""

    def __init__(self, site, prefect, flow_id):
        self.account, self.url = f"customer-{token_hex(4)}", site.url
        self.key = site.new_key(self.account, account=self.account)
        started = (
            self.at("").call("start_run", flow_id=flow_id, name=f"{self.account}-{n}")
            for n in range(3)
        )
        self.runs = [answer.data["id"] for answer in started]
        running = {"state": {"type": "RUNNING"}, "force": True}
        step = {
            "flow_run_id": self.runs[0],
            "task_key": "a",
            "dynamic_key": "0",
            "name": self.account,
        }
        for path, body in (
            (f"/flow_runs/{self.runs[0]}/set_state", running),
            ("/task_runs/", step),
        ):
            prefect.request("POST", path, json=body).raise_for_status()

    def at(self, address):
        return Client(self.url + address, bearer(self.key))


@pytest.fixture(scope="module")
def customers(site, prefect):
    flow_id = prefect.request("POST", "/flows/", json={"name": "curated"}).json()["id"]
    return Customer(site, prefect, flow_id), Customer(site, prefect, flow_id)


def test_it_is_seven_tools_in_under_5_kb(customers):
    listed = customers[0].at("").post("tools/list")
    assert len(listed.json()["result"]["tools"]) == 7
    assert len(listed.content) < 5000


def test_a_customer_finds_and_pages_their_own_runs(customers):
    north, _ = customers
    client = north.at("")
    first = client.call("find_runs", limit=2)
    rest = client.call("find_runs", limit=2, pageCursor=first.pagination["nextCursor"])
    assert sorted(run["id"] for run in first.data + rest.data) == sorted(north.runs)
    assert (client.call("count_runs").data, client.call("count_runs", state="PENDING").data) == (
        3,
        2,
    )
    assert client.call("get_run", run_id=north.runs[1]).data[0]["tags"] == [north.account]
    assert [step["name"] for step in client.call("list_steps", run_id=north.runs[0]).data] == [
        north.account
    ]
    assert "curated" in [flow["name"] for flow in client.call("list_flows").data]


@pytest.mark.parametrize("address", ADDRESSES)
def test_no_call_reads_or_changes_anothers_run(customers, prefect, address):
    north, south = customers
    theirs, client = south.runs[0], north.at(address)
    either = {"operator": "or_", "id": {"any_": [theirs]}}
    attempts = [
        *((tool, {"run_id": theirs}) for tool in ("get_run", "list_steps", "cancel_run")),
        ("find_runs", {"name": "customer"}),
        ("find_runs", {"operator": "or_", "name": "customer"}),
        ("find_runs", {"name": either}),
        ("find_runs", {"body": {"flow_runs": either}}),
        ("read_flow_runs", {"body": {"flow_runs": either}}),
        ("read_flow_run", {"id": theirs}),
        ("set_flow_run_state", {"id": theirs, "body": {"state": {"type": "FAILED"}}}),
        ("search_operations", {"query": "read flow runs"}),
    ]
    before = prefect.request("GET", f"/flow_runs/{theirs}").json()["state"]
    for tool, arguments in attempts:
        calls = [{"name": tool, "arguments": arguments}] + [
            {"name": via, "arguments": {"operation": tool, "arguments": arguments}}
            for via in ("call_read", "call_write", "call_destructive")
        ]
        answers = json.dumps([client.post("tools/call", call).json() for call in calls])
        assert south.account not in answers
        assert (north.account in answers) == (arguments == {"name": "customer"})
    assert prefect.request("GET", f"/flow_runs/{theirs}").json()["state"] == before


def test_a_customer_cancels_their_own_run_through_a_toolset(customers):
    north, _ = customers
    client = north.at("/support")
    assert client.call("cancel_run", run_id=north.runs[0]).data["state_type"] == "CANCELLING"
    assert client.call("get_run", run_id=north.runs[0]).data[0]["state_type"] == "CANCELLING"
