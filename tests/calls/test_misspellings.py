"""A field that is only another spelling of a listed one is refused, with the right name."""

import pytest

from support.documents import refusal
from support.operations import document, parameter
from support.shop import taking

TEXT = {"type": "string"}
NODE = {"$ref": "#/components/schemas/Node"}
DEAL = {"type": "object", "properties": {"salesStage": TEXT, "id": TEXT, "more": {}}}
TREE = {"Node": {"allOf": [DEAL, {"properties": {"children": {"type": "array", "items": NODE}}}]}}


@pytest.mark.parametrize(
    ("schema", "body", "pointer"),
    [
        (DEAL, {"sales_stage": "a"}, "/body/sales_stage"),
        (DEAL, {"SalesStage": "a", "salesStage": "b"}, "/body/SalesStage"),
        (DEAL, '{"sales-stage": "a"}', "/body/sales-stage"),
        (DEAL | {"additionalProperties": True}, {"sales stage": "a"}, "/body/sales stage"),
        ({"type": "array", "items": DEAL}, [{}, {"salesstage": "a"}], "/body/1/salesstage"),
        ({"oneOf": [TEXT, {"anyOf": [DEAL]}]}, {"sales.stage": "a"}, "/body/sales.stage"),
        ({"additionalProperties": DEAL}, {"k": {"SALES_STAGE": "a"}}, "/body/k/SALES_STAGE"),
        (NODE, {"children": [{"sales_stage": "a"}]}, "/body/children/0/sales_stage"),
    ],
)
def test_another_spelling_is_refused_at_any_depth(api, upstream, schema, body, pointer):
    detail = refusal(api(taking(schema, TREE)), "send", body=body)
    assert (pointer in detail, "Did you mean salesStage?" in detail) == (True, True)
    assert upstream.requests == []


@pytest.mark.parametrize(
    ("schema", "body"),
    [
        (DEAL, {"stage": "a"}),
        (DEAL, {"more": {"sales_stage": "a"}}),
        (DEAL, {"id": "a", "_id": "b"}),
        (DEAL | {"additionalProperties": TEXT}, {"sales_stage": "a"}),
        ({"anyOf": [DEAL, {"properties": {"sales_stage": TEXT}}]}, {"sales_stage": "a"}),
    ],
)
def test_other_fields_and_the_keys_of_maps_are_sent(api, upstream, schema, body):
    api(taking(schema)).call("send", body=body)
    assert upstream.requests[0].json == body


def test_a_misspelt_key_of_a_filter_is_refused_too(api):
    client = api(document(parameters=[parameter("filter", schema=DEAL, style="deepObject")]))
    assert "Did you mean salesStage?" in refusal(client, "op", filter={"sales_stage": "a"})


def test_without_validation_any_spelling_is_sent(api, upstream):
    client = api(taking(DEAL), tools={"override": {"send": {"validate": False}}})
    client.call("send", body={"sales_stage": "a"})
    assert upstream.requests[0].json == {"sales_stage": "a"}
