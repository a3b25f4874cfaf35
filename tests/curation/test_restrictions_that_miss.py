"""A restriction that would not hold stops the start."""

import pytest

from support.documents import body, document, loaded, query
from transom import Server, SetupError

OWNER = {"properties": {"owner_id": {"type": "string"}}}
SPEC = document(
    {
        "/items": {
            "delete": {"operationId": "purge", "parameters": [query("project", required=True)]},
            "post": {
                "operationId": "add",
                "parameters": [query("ownerId")],
                "requestBody": body(OWNER),
            },
            "get": {"operationId": "admin_list", "parameters": [query("token", required=True)]},
        },
        "/search": {
            "post": {"operationId": "search_items"},
            "delete": {"operationId": "search_clear"},
        },
    }
)


def served(upstream=None, **tools):
    return loaded(SPEC, tools=tools, upstream=upstream or {}).catalog.operations


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ({"hide": ["projcet"]}, "no operation has a parameter projcet. Did you mean project?"),
        (
            {"hide": ["project"]},
            'purge requires project, and nothing fills it. Set fixed = { "project"',
        ),
        (
            {"override": {"add": {"fixed": {"ownerId": "north"}}}},
            'arguments."/body/owner_id" = { hide = true }',
        ),
        ({"override": {"search_*": {"effect": "read"}}}, "would make a read of DELETE /search"),
    ],
)
def test_the_refusal_says_what_to_set(tools, message):
    with pytest.raises(SetupError) as raised:
        served(**tools)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "tools",
    [
        {"hide": ["token"]},
        {"hide": ["project"], "override": {"purge": {"fixed": {"project": "a"}}}},
        {"hide": ["project"], "upstream": {"query": {"project": "a"}}},
        {"hide": ["project"], "exclude": ["purge"]},
        *(
            {
                "override": {
                    "add": {"fixed": {"ownerId": "a"}, "arguments": {"/body/owner_id": rule}}
                }
            }
            for rule in ({"hide": True}, {"hide": False})
        ),
        {"override": {"search_*": {"effect": "read"}, "search_clear": {"effect": "delete"}}},
    ],
)
def test_with_that_setting_the_server_starts(tools):
    assert "add" in served(**tools)


@pytest.mark.parametrize(("pattern", "is_served"), [("admin_*", False), ("*", True)])
def test_a_name_pattern_makes_a_python_tool_internal_but_a_bare_star_does_not(pattern, is_served):
    server = Server(settings={"tools": {"internal": [pattern]}})
    server.add_openapi(SPEC)

    @server.tool
    def admin_reset() -> None: ...

    assert ("admin_reset" in server.catalog.operations) is is_served
    assert "admin_list" not in server.catalog.operations
