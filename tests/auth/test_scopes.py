from itertools import combinations, product

from transom import Caller, Server
from transom.auth.scopes import Scopes

OWN = ("admin", "audit:read", "billing:write")
WORDS = ("read", "write", "notes:read", "notes:write", "audit:write", "billing:read", *OWN)


def test_what_two_holders_have_in_common_opens_no_tool_that_either_cannot_call():
    server = Server("scopes")
    for number, scope in enumerate((None, *OWN)):
        for effect in ("read", "write"):
            server.tool(name=f"{effect}{number}", effect=effect, scope=scope)(lambda: None)
    scopes = Scopes(None, OWN, ["notes:read", "notes:write"])

    def opened(held):
        caller = Caller("", scopes=frozenset(held))
        return {tool.name for tool in server.definitions.tools if tool.allows(caller)}

    holders = [held for size in (1, 2) for held in combinations(WORDS, size)]
    for first, second in product(holders, repeat=2):
        assert opened(scopes.common(first, second)) == opened(first) & opened(second)
