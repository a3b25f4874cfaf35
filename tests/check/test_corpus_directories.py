"""With default settings, a real document's server lacks only what its vendor must supply."""

import pytest

from support.corpus import NAMES, entry_of
from support.running import hosted
from support.shop import server_of

LINKS = {"privacy_link", "terms_link", "support_link"}


@pytest.mark.parametrize("mode", ["auto", "direct"])
@pytest.mark.parametrize("name", NAMES)
def test_only_the_vendors_own_settings_are_missing(check, name, mode):
    server = server_of(entry_of(name), mode=mode)
    writes = any(tool.effect != "read" for tool in server.catalog.operations.values())
    needed = {"anthropic": LINKS - {"terms_link"}}
    if mode == "direct":
        needed |= {"openai": LINKS | {"domain_token"}, "microsoft": LINKS | {"sign_in"}}
    with hosted(server.app) as origin:
        for directory, broken in needed.items():
            report = check(f"{origin}/mcp", "--for", directory, key=None)
            rules = report["review"]["rules"]
            others = {rule["code"]: rule["status"] for rule in rules if rule["status"] != "passed"}
            doubted = ["https"] + ["oauth"] * (writes and directory != "microsoft")
            assert others == dict.fromkeys(broken, "broken") | dict.fromkeys(doubted, "unchecked")

            faults = {found["code"] for found in report["findings"] if found["severity"] == "fault"}
            assert faults - broken == ({"too_many_tools"} if report["tools"] > 128 else set())
