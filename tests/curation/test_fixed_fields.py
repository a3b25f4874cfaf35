"""No argument reaches a fixed or hidden field, however it is spelt."""

import copy
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.documents import body, document, query, refusal
from support.recorder import Recorder, Reply
from support.running import wait_until
from support.runs import SPEC, TEXT, curated, thing
from transom import Caller, Problem, Server, SetupError
from transom.testing import Client

GUARDED = """
[tools.override.read_runs]
effect = "read"
fixed."/body/runs/owner_tags" = { all = ["{caller.account}"] }
fixed."/body/runs/operator" = "and"
arguments."/body/debug" = { hide = true }
"""
OURS = {"owner_tags": {"all": ["ann"]}, "operator": "and"}
VALIDATE = pytest.mark.parametrize("validate", ["validate = true", "validate = false"])


def test_a_pointer_fixes_one_field_and_leaves_its_siblings(agent, upstream):
    client = agent(GUARDED)
    schema = client.tools()["read_runs"]["inputSchema"]
    fields = schema["properties"]["body"]["properties"]
    assert list(fields) == ["runs", "limit", "offset"]
    assert list(fields["runs"]["anyOf"][0]["properties"]) == ["ids", "name"]
    assert "required" not in schema
    for arguments in ({}, {"body": None}, {"body": {"runs": None}}):
        client.call("read_runs", **arguments)
    client.call("read_runs", body={"runs": '{"name": "a"}', "limit": 3})
    assert [sent.json for sent in upstream.requests] == [
        *[{"runs": OURS}] * 3,
        {"runs": OURS | {"name": "a"}, "limit": 3},
    ]


@VALIDATE
def test_no_spelling_of_a_field_or_its_parent_is_sent(agent, upstream, validate):
    client = agent(GUARDED + validate)
    names = ["owner_tags", "OWNER_TAGS", "ownerTags", "owner tags", "owner.tags", " owner_tags"]
    names += ["owner_tags[]", "[owner_tags]", "owner_tags.any", "owner_tags\0x"]
    names += ["owner_tag\N{LATIN SMALL LETTER LONG S}", "\N{FULLWIDTH LATIN SMALL LETTER O}perator"]
    bodies = [{"runs": {name: value}} for name in names for value in ({"any": ["bob"]}, "or")]
    bodies += [{name: {"operator": "or"}} for name in ("Runs", "runs[operator]", "runs.operator")]
    bodies += [{"runs": value} for value in ('{"operator": "or"}', "or", [{}], 5, False)]
    bodies += [{"debug": "1"}, {"Debug": "1"}, '{"debug": "1"}', [{"debug": "1"}], "debug=1"]
    for theirs in bodies:
        refusal(client, "read_runs", body=theirs)
    assert upstream.requests == []


@VALIDATE
def test_null_cannot_clear_a_hidden_field(agent, upstream, validate):
    client = agent(
        f'[tools.override.read_runs]\narguments."/body/runs/name".hide = true\n{validate}'
    )
    client.call("read_runs", body={"runs": None, "limit": 1})
    with suppress(Problem):
        client.call("read_runs", body={"runs": {"name": None}})
    assert upstream.requests[0].json == {"limit": 1}
    assert all(b"name" not in sent.body for sent in upstream.requests)


@VALIDATE
def test_a_field_cannot_be_given_in_the_other_of_query_and_body(agent, upstream, validate):
    client = agent(f"""
        [tools.override.create_run]
        fixed = {{ tenant = "t1", "/body/owner" = "ann" }}
        {validate}
    """)
    refusal(client, "create_run", body={"name": "a", "tenant": "t2"})
    refusal(client, "create_run", body={"name": "a"}, options={"Owner": "bob"})
    refusal(client, "create_run", body={"name": "a"}, options={"tenant": "t2"})
    refusal(client, "create_run", body={"name": "a"}, options={"Ten_ant": "t2"})
    client.call("create_run", body={"name": "a"}, options={"dry": "1"})
    [sent] = upstream.requests
    assert (sent.raw_query, sent.json) == ("tenant=t1&dry=1", {"name": "a", "owner": "ann"})


def test_the_keys_of_an_exploded_object_cannot_pose_as_a_nested_or_form_field(agent, upstream):
    free = {"type": "object"}
    parameters = [query("filter", free, style="deepObject", explode=True), query("more", free)]
    form = body(
        thing(role=TEXT, extra=free),
        "application/x-www-form-urlencoded",
        encoding={"extra": {"style": "form", "explode": True}},
    )
    operation = {"operationId": "add", "parameters": parameters, "requestBody": form}
    client = agent(
        """
        [tools.override.add]
        fixed."/filter/tenant" = "t1"
        arguments."/body/role".hide = true
        """,
        document({"/things": {"post": operation}}),
    )
    refusal(client, "add", more={"filter[tenant]": "t2"})
    refusal(client, "add", filter={"tenant][": "t2"})
    refusal(client, "add", body={"extra": {"role": "admin"}})
    client.call("add", filter={"role": "a"}, more={"b": "c"}, body={"extra": {"d": "e"}})
    [sent] = upstream.requests
    assert dict(sent.query) == {"filter[role]": "a", "filter[tenant]": "t1", "b": "c"}
    assert sent.body == b"d=e"


@pytest.mark.parametrize("link", ["/things?page=2", "/things?page=2&filter%5Btenant%5D=t2"])
def test_a_next_link_cannot_drop_or_change_a_fixed_key_of_a_parameter(agent, upstream, link):
    parameters = [query("filter", {"type": "object"}, style="deepObject", explode=True)]
    spec = document({"/things": {"get": {"operationId": "things", "parameters": parameters}}})
    client = agent('tools.override.things.fixed."/filter/tenant" = "t1"', spec)
    upstream.reply = Reply([{"id": 1}], headers={"Link": f'<{link}>; rel="next"'})
    client.call("things", pageCursor=client.call("things").pagination["nextCursor"])
    assert sorted(upstream.requests[1].query) == [("filter[tenant]", "t1"), ("page", "2")]


def test_a_cookie_header_cannot_pose_as_a_fixed_cookie(agent, upstream):
    places = {"tenant": "cookie", "Cookie": "header"}
    parameters = [{"name": name, "in": place, "schema": TEXT} for name, place in places.items()]
    spec = document({"/things": {"get": {"operationId": "things", "parameters": parameters}}})
    client = agent('tools.override.things.fixed.tenant = "t1"', spec)
    for theirs in ("tenant=t2", "a=b; Tenant =t2"):
        refusal(client, "things", Cookie=theirs)
    client.call("things", Cookie="a=b")
    assert [sent.headers["cookie"] for sent in upstream.requests] == ["a=b; tenant=t1"]


def test_an_object_with_a_fixed_field_cannot_have_endless_keys(agent):
    many = {f"key{number}": 1 for number in range(20_000)}
    assert "100,000 characters" in refusal(agent(GUARDED), "read_runs", body=many)


def test_a_listed_twin_of_a_fixed_field_stops_the_start():
    spec = copy.deepcopy(SPEC)
    spec["components"]["schemas"]["Run"]["properties"]["Tenant"] = {"type": "string"}
    with pytest.raises(SetupError, match="/tenant is fixed, but an agent can give /body/Tenant"):
        _ = curated('tools.override.create_run.fixed.tenant = "t1"', spec=spec).catalog


@VALIDATE
def test_a_defined_tool_cannot_set_a_parameter_that_it_does_not_publish(agent, upstream, validate):
    client = agent(f"""
        [tools.define.find]
        operation = "list_runs"
        arguments = {{ text.to = "/name", where = {{}} }}
        {validate}
    """)
    refusal(client, "find", where={"tenant": "t2"})
    assert "/text" in refusal(client, "find", text={"sudo": "root"})
    refusal(client, "find", tenant="t2")
    assert upstream.requests == []


def test_the_document_and_the_settings_each_keep_their_fixed_fields(agent, upstream):
    spec = copy.deepcopy(SPEC)
    spec["paths"]["/runs"]["post"]["x-transom"] = {"fixed": {"/body/owner": "ann"}}
    client = agent('tools.override.create_run.fixed."/body/source" = "agent"', spec)
    refusal(client, "create_run", body={"name": "a", "owner": "bob"})
    client.call("create_run", body={"name": "a"})
    assert upstream.requests[0].json == {"name": "a", "owner": "ann", "source": "agent"}


def test_a_defined_tool_keeps_the_fixed_fields_of_its_operation(agent, upstream):
    client = agent(f"""{GUARDED}
        [tools.define.find]
        operation = "read_runs"
        arguments.filter.to = "/body/runs"
        [tools.define.named]
        operation = "read_runs"
        fixed."/body/runs" = {{ name = "a" }}
    """)
    assert "/filter/Operator" in refusal(client, "find", filter={"Operator": "or"})
    client.call("find", filter={"name": "a"})
    client.call("named")
    assert [sent.json for sent in upstream.requests] == [{"runs": OURS | {"name": "a"}}] * 2


_KEYS = st.builds(
    lambda before, name, change, after: before + change(name) + after,
    st.sampled_from(["", "", "", "", " ", "["]),
    st.sampled_from(["runs", "owner_tags", "operator", "debug", "name", "all", "limit", "extra"]),
    st.sampled_from([str, str, str, str.upper, str.title, lambda name: name.replace("_", "")]),
    st.sampled_from(["", "", "", "", "[]", ".any", "]"]),
)
_VALUES = st.recursive(
    st.sampled_from([None, True, 1, "or", "bob", [], {}]),
    lambda inner: (
        st.dictionaries(_KEYS, inner, max_size=3)
        | st.lists(inner, max_size=2)
        | inner.map(json.dumps)
    ),
    max_leaves=5,
)
_FIELDS = st.dictionaries(_KEYS, _VALUES, max_size=2)
_BODIES = _VALUES | st.builds(lambda rest, runs: rest | {"runs": runs}, _FIELDS, _FIELDS | _VALUES)


def as_a_lax_server_reads(fields, name):
    """Every value under a key that begins with `name`, whatever its case and punctuation."""
    return [
        value
        for key, value in fields.items()
        if "".join(filter(str.isalpha, key.lower())).startswith(name)
    ]


@VALIDATE
def test_generated_arguments_never_change_what_is_fixed_or_hidden(validate):
    unlimited = 'limits.rate = "99999/minute"'
    with Recorder() as api, Client(curated(unlimited + GUARDED + validate, api.url)) as client:
        ann = client.signed_in(Caller("key:1", "ann", scopes=None))

        @settings(max_examples=250)
        @given(_BODIES)
        def call(body):
            try:
                ann.call("read_runs", body=body)
            except Problem as problem:
                assert problem.code == "invalid_arguments"
                return
            sent = api.requests[-1].json
            [runs] = as_a_lax_server_reads(sent, "runs")
            assert as_a_lax_server_reads(sent, "debug") == []
            assert as_a_lax_server_reads(runs, "operator") == ["and"]
            assert as_a_lax_server_reads(runs, "ownertags") == [{"all": ["ann"]}]

        call()
        assert 25 < len(api.requests) < 225


def test_meilisearch_takes_a_filter_that_its_document_refuses(meilisearch):
    index = "/indexes/curated_books"
    meilisearch.request("PUT", f"{index}/settings/filterable-attributes", json=["year", "genre"])
    books = [{"id": 1, "year": 1965, "genre": "science fiction"}, {"id": 2, "year": 1813}]
    meilisearch.request("POST", f"{index}/documents", json=books)
    wait_until(lambda: meilisearch.request("GET", f"{index}/documents/2").is_success)
    upstream = {"url": meilisearch.api, "headers": {"Authorization": meilisearch.authorization()}}
    strict = Server(settings={"api": {"spec": meilisearch.spec_url}, "upstream": upstream})
    [name] = (
        t.name
        for t in strict.definitions.tools
        if t.http.route == "POST /indexes/{indexUid}/search"
    )
    search = {"body": {"filter": 'year > 1900 AND genre = "science fiction"'}}

    with Client(strict) as client:
        assert "/body/filter" in refusal(client, name, indexUid="curated_books", **search)
    lax = strict.with_settings({"tools": {"override": {name: {"validate": False}}}})
    with Client(lax) as client:
        assert client.call(name, indexUid="curated_books", **search).data["hits"] == books[:1]
        for uid in ("..", "../keys", "a/../..", [".."]):
            assert "/indexUid" in refusal(client, name, indexUid=uid, **search)
        assert "unknown argument" in refusal(client, name, indexUid="a", nonsense=1, **search)
