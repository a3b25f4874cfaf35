"""The README's bulk change is the demo's own, and the demo answers it as the README shows."""

import re

from support.helpdesk import preview, run_plan
from support.needs import ROOT
from support.running import Running
from transom.demo import GUIDES


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)[1]


def test_the_readmes_bulk_change_is_previewed_and_then_made(tmp_path):
    def weekly():
        customers = demo.client.call("listCustomers", limit=100).data
        return {each["id"] for each in customers if each["reminders"] == "weekly"}

    code = block(ROOT / "README.md", "python")
    assert code == block(GUIDES / "bulk-changes.md", "python")
    with Running("demo", "--scripts", cwd=tmp_path) as demo:
        assert "preview_script" in demo.log
        plan = preview(demo.client, code)
        assert plan["summary"] == block(ROOT / "README.md", "text").strip()
        assert weekly() == set()

        assert len(run_plan(demo.client, plan).data["writes"]) == plan["count"]
        invoices = demo.client.call("listInvoices", status="open", limit=100).data
        assert weekly() == {invoice["customer_id"] for invoice in invoices}
