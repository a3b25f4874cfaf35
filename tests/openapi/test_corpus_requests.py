"""Every operation of thirteen real documents is called, and its request is read independently."""

import csv
from collections import Counter
from copy import deepcopy
from functools import reduce
from operator import getitem
from random import Random

import pytest

from support.decoding import DecodedRequest, as_sent, read_document
from support.needs import need_shared
from support.operations import AS_DOCUMENTED, server_for
from support.recorder import Reply
from support.sample_values import call_with_samples
from transom import Problem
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


def manifest_row(name):
    with need_shared("corpus/MANIFEST.tsv").open() as file:
        return next(row for row in csv.DictReader(file, delimiter="\t") if row["name"] == name)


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
    row = manifest_row(name)
    path = need_shared(f"corpus/{row['entry']}")
    spec, server = read_document(path), server_for(path, upstream.url, tools=AS_DOCUMENTED)
    [api] = server.apis
    disagreements = {}
    with Client(server) as client:
        published = client.tools()
        for operation, tool in zip(
            api.operations,
            (tool.name for tool in server.definitions.tools if tool.http.route),
            strict=True,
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


BLANKS = ("", " ", None, [], {}, [""], [None], {"a": None})
VARIANTS = 8


def places_in(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, member in members:
        yield (*path, key)
        is_file = isinstance(member, dict) and "filename" in member
        if isinstance(member, list | dict) and not is_file and len(path) < 3:
            yield from places_in(member, (*path, key))


def variant_of(arguments, kind, random):
    """The arguments with one place made blank, misspelt or left out, and that place."""
    changed = deepcopy(arguments)
    places = list(places_in(changed))
    if kind == "misspelt":  # A map has the sample key `key`, which may be spelt in any way.
        places = [path for path in places if isinstance(path[-1], str) and path[-1] != "key"]
    path = random.choice(places or [(next(iter(changed)),)])
    holder, key = reduce(getitem, path[:-1], changed), path[-1]
    value = holder[key]
    if kind == "blank":
        holder[key] = random.choice(BLANKS)
    else:
        del holder[key]
    if kind == "misspelt":
        holder[random.choice([key.swapcase(), f"{key[0]}-{key[1:]}"])] = value
    return changed, path


def check_nothing_is_lost(spec, operation, arguments, received):
    """Null is how strict mode leaves an argument out. Any other parameter must be there."""
    reading = DecodedRequest(spec, operation.path, operation.operation_id, received)
    for parameter in operation.parameters:
        if (given := arguments.get(parameter.argument)) is None:
            continue
        wanted = as_sent(given.strip() if (parameter.place, given) == ("header", " ") else given)
        if wanted is not None:
            assert reading.parameter(parameter.place, parameter.name, given) == wanted
        if operation.method == "DELETE" and parameter.place in ("path", "query"):
            assert str(wanted or "").strip(), f"{parameter.name} is blank"
    if (body := arguments.get("body")) is not None:
        if "json" in received.headers["content-type"]:
            # A PUT clears a field that takes no null by leaving it out.
            clean = without_nulls if operation.method == "PUT" else deepcopy
            assert clean(received.json) == clean(body)
        else:
            is_form = "form" in received.headers["content-type"]
            found, wanted = reading.body(without_empties(body) if is_form else body)
            assert found == wanted


def without_nulls(value):
    if not isinstance(value, dict):
        return value
    return {name: without_nulls(member) for name, member in value.items() if member is not None}


def without_empties(value):
    if not isinstance(value, dict):
        return value
    return {name: member for name, member in value.items() if as_sent(member) is not None}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_no_write_lacks_a_filter_or_a_value_that_it_was_given(upstream, name):
    path = need_shared(f"corpus/{manifest_row(name)['entry']}")
    spec, server = read_document(path), server_for(path, upstream.url, tools=AS_DOCUMENTED)
    [api] = server.apis
    upstream.reply = lambda request: Reply({}, 200 if request.method == method else 404)
    counts, faults = Counter(), []
    with Client(server) as client:
        published = client.tools()
        tools = [tool for tool in server.definitions.tools if tool.http.route]
        for operation, tool in zip(api.operations, tools, strict=True):
            if tool.effect == "read" or tool.name in EXCEPTIONS.get(name, ()):
                continue
            method, random = operation.method, Random(tool.name)
            sound = call_with_samples(client, tool.name, published[tool.name]["inputSchema"])[0]
            counts["writes"] += 1
            for number in range(VARIANTS if sound else 0):
                kind = ("blank", "blank", "misspelt", "partial")[number % 4]
                arguments, place = variant_of(sound, kind, random)
                upstream.requests.clear()
                try:
                    client.call(tool.name, **arguments, idempotencyKey=f"{tool.name} {number}")
                except Problem as problem:
                    assert (problem.code, upstream.requests) == ("invalid_arguments", [])
                    counts[f"{kind} refused"] += 1
                    continue
                counts[f"{kind} sent"] += 1
                try:
                    assert kind != "misspelt", "it was sent"
                    check_nothing_is_lost(spec, operation, arguments, upstream.requests[-1])
                except Exception as error:
                    faults.append((tool.name, place, repr(error)))
    print(name, dict(counts))
    assert faults == []
