"""`get_api_spec` for every group of every real document, against openapi-spec-validator."""

import pytest
from openapi_spec_validator import validate
from openapi_spec_validator.validation.exceptions import OpenAPIValidationError

from support.documentation import answers_of, dangling, read_yaml, routes_in, values_under
from support.needs import need_shared

# The operations of each document, and whether the validator accepts the document itself.
CORPUS = {
    "stripe/spec3.yaml": (468, True),
    "slack/slack_web_openapi_v2.json": (174, False),
    "discord/openapi.json": (242, True),
    "qdrant/openapi.json": (69, True),
    "adyen-transfers/TransferService-v4.yaml": (12, True),
    "harbor/swagger.yaml": (203, False),
    "netlify/swagger.yml": (166, True),  # Eight more are marked internal.
    "beacon/beacon-node-oapi.yaml": (89, True),
    "readme-api/readme.json": (54, True),
    "readme-styles/parameters-style.json": (25, True),
    "museum/openapi.yaml": (8, True),
    "oai-uspto/uspto.yaml": (3, True),
    "oai-tags-3.2/3.2-tags-example.yaml": (4, True),
}


@pytest.mark.parametrize("entry", CORPUS)
def test_every_page_of_every_group_is_whole_and_valid(docs, entry):
    count, is_valid = CORPUS[entry]
    client = docs(need_shared(f"corpus/{entry}"))
    routes = []

    for group in client.call("list_api_groups").data:
        before = len(routes)
        for answer in answers_of(client, "get_api_spec", api_group=group["api_group"]):
            page = read_yaml(answer.data["spec"])
            routes += routes_in(page)
            assert "truncated" not in answer.meta
            assert dangling(page) == []
            if is_valid:
                validate(page)
        assert len(routes) - before == group["endpoint_count"]

    assert len(routes) == len(set(routes)) == count


@pytest.mark.parametrize("entry", [entry for entry, (_, valid) in CORPUS.items() if not valid])
def test_only_documents_that_fail_the_validator_are_excused_from_it(entry):
    with pytest.raises(OpenAPIValidationError):
        validate(read_yaml(need_shared(f"corpus/{entry}").read_text()))


def test_a_schema_that_was_cut_from_stripe_is_fetched_and_the_resource_has_all(docs):
    client = docs(need_shared("corpus/stripe/spec3.yaml"))
    page = read_yaml(client.call("get_api_spec", api_group="balance").data["spec"])
    name = next(values_under("x-truncated", page))

    fetched = read_yaml(client.call("get_api_spec", api_group="balance", schema=name).data["spec"])
    uncut = client.request("resources/read", uri="acme://api/balance")["contents"][0]["text"]

    validate(fetched)
    assert fetched["components"]["schemas"][name]["properties"]
    assert len(uncut) > 500_000
    assert "x-truncated" not in uncut
    assert dangling(read_yaml(uncut)) == []
