"""Every operation of thirteen real documents is called, and its request is read independently."""

import csv

import pytest

from support.decoding import DecodedRequest, as_sent, read_document
from support.needs import need_shared
from support.operations import server_for
from support.sample_values import call_with_samples
from transom.testing import Client

DOCUMENTS = [
    *("adyen-transfers", "beacon", "discord", "harbor", "museum", "netlify", "oai-tags-3.2"),
    *("oai-uspto", "qdrant", "readme-api", "readme-styles", "slack", "stripe"),
]
# Each tool whose request is not read back, with words from the error that it gives.
EXCEPTIONS = {
    # Required fields lie below the depth at which the published schema is cut to 16 KB.
    "beacon": {"publishBlindedBlockV2": "it is required", "publishBlockV2": "it is required"},
    # The document has `enum: []`, which admits nothing. transom ignores it and sends the request.
    "discord": {"action_guild_join_request": "is not one of []"},
    # In `spaceDelimited`, a space inside an item cannot be told from one between items.
    "readme-styles": {
        "query_spaceDelimited_nonExploded": "a b&c=d",
        "formData_spaceDelimited_nonExploded": "a b&c=d",
    },
}


def check(spec, operation, arguments, received):
    assert received.method == operation.method
    reading = DecodedRequest(spec, operation.path, operation.operation_id, received)
    for parameter in operation.parameters:
        if (given := arguments.get(parameter.argument)) is not None:
            assert reading.parameter(parameter.place, parameter.name, given) == as_sent(given)
    if arguments.get("body") is not None:
        found, wanted = reading.body(arguments["body"])
        assert found == wanted


@pytest.mark.parametrize("name", DOCUMENTS)
def test_an_independent_decoder_reads_back_the_arguments_of_every_operation(upstream, name):
    with need_shared("corpus/MANIFEST.tsv").open() as file:
        row = next(row for row in csv.DictReader(file, delimiter="\t") if row["name"] == name)
    path = need_shared(f"corpus/{row['entry']}")
    spec, server = read_document(path), server_for(path, upstream.url)
    [api] = server.apis
    disagreements = {}
    with Client(server) as client:
        published = client.tools()
        for operation, tool in zip(
            api.operations, (tool.name for tool in server.offer.tools if tool.route), strict=True
        ):
            try:
                arguments = call_with_samples(client, tool, published[tool]["inputSchema"])[0]
                check(spec, operation, arguments, upstream.requests[-1])
            except Exception as error:
                disagreements[tool] = repr(error)
    assert len(api.operations) == int(row["operations"])
    expected = EXCEPTIONS.get(name, {})
    assert disagreements.keys() == expected.keys(), disagreements
    assert all(words in disagreements[tool] for tool, words in expected.items()), disagreements
