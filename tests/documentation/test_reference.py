import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openapi_spec_validator import validate
from yaml_rs import loads

from support.documentation import (
    answers_of,
    dangling,
    read_yaml,
    routes_in,
    spec_pages,
    values_under,
    write_files,
)
from transom import Caller, Problem, Server
from transom.demo import DOCUMENT, GUIDES
from transom.documentation.yaml_text import to_yaml


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def reading(schema, tag="pets", **more):
    answer = {"description": "It.", "content": {"application/json": {"schema": schema}}}
    return {"get": {"tags": [tag], "responses": {"200": answer}, **more}}


def api(paths, schemas=None, title="Zoo", version="3.0.3"):
    info = {"title": title, "version": "2024-01-01"}
    return {
        "openapi": version,
        "info": info,
        "paths": paths,
        "components": {"schemas": schemas or {}},
    }


def wordy(**properties):
    return {"type": "object", "description": "word " * 120, "properties": properties}


def only_page(client, group="pets"):
    (page,) = spec_pages(client, group)
    validate(page)
    assert dangling(page) == []
    return page


def test_docs_mode_lists_the_five_tools_alone_and_needs_no_upstream(docs):
    client = docs(DOCUMENT, guides=GUIDES)

    assert set(client.tools()) == {
        *("list_api_groups", "get_api_spec", "list_guides", "get_guide", "search_docs")
    }
    assert client.call("list_api_groups").data[1] == {
        "api_group": "customers",
        "description": "The companies that you bill.",
        "endpoint_count": 5,
    }


def test_a_group_has_its_operations_and_only_what_they_use(docs):
    page = only_page(docs(DOCUMENT), "payments")

    assert routes_in(page) == ["GET /payments", "POST /payments", "GET /payments/{id}"]
    assert set(page["components"]["schemas"]) == {"Payment", "NewPayment", "Cents", "Method"}
    assert set(page["components"]["securitySchemes"]) == {"bearer", "apiKey"}
    assert [tag["name"] for tag in page["tags"]] == ["payments"]


def test_the_reference_follows_exclude_but_not_what_a_caller_may_call(docs):
    client = docs(DOCUMENT, exclude=["createPayment", "tag:account"], read_only=True)
    reader = client.signed_in(Caller("reader", scopes=frozenset({"read"})))

    counts = {
        row["api_group"]: row["endpoint_count"] for row in reader.call("list_api_groups").data
    }
    assert counts == {"customers": 5, "invoices": 6, "payments": 2, "files": 4}
    assert "NewPayment" not in reader.call("get_api_spec", api_group="payments").data["spec"]
    with pytest.raises(Problem, match="There is no schema NewPayment"):
        reader.call("get_api_spec", api_group="payments", schema="NewPayment")


def test_an_unknown_group_gets_the_nearest(docs):
    client = docs(DOCUMENT)

    assert client.call("get_api_spec", api_group=" Invoices").data["api_group"] == "invoices"
    with pytest.raises(Problem, match="Did you mean invoices") as refusal:
        client.call("get_api_spec", api_group="invioce")
    assert refusal.value.code == "not_found"


def test_groups_are_resources_with_a_template_that_completes(docs):
    client = docs(api({"/a": reading({}, "Pets / Cats & 犬"), "/b": reading({}, "people")}))
    asked = {
        "ref": {"type": "ref/resource", "uri": "acme://api/{group}"},
        "argument": {"name": "group", "value": "pet"},
    }

    assert client.request("completion/complete", **asked)["completion"]["values"] == [
        "Pets / Cats & 犬"
    ]
    for resource, route in zip(client.request("resources/list")["resources"], "ba", strict=True):
        (contents,) = client.request("resources/read", uri=resource["uri"])["contents"]
        assert resource["uri"].isascii()
        assert routes_in(read_yaml(contents["text"])) == [f"GET /{route}"]


def test_two_documents_keep_their_groups_apart(docs):
    client = docs(api({"/a": reading({})}), api({"/b": reading({})}, title="Farm"))

    assert routes_in(only_page(client, "pets (Zoo)")) == ["GET /a"]
    assert routes_in(only_page(client, "pets (Farm)")) == ["GET /b"]


def test_references_to_odd_places_are_brought_along(docs):
    limit = {"name": "limit", "in": "query", "schema": {"type": "integer"}}
    far = "#/paths/~1far/get"
    schema = {"$ref": f"{far}/responses/200/content/application~1json/schema"}
    paths = {
        "/far": reading(
            {"type": "array", "items": ref("Pet/properties/name")}, "far", parameters=[limit]
        ),
        "/near": reading(schema, parameters=[{"$ref": f"{far}/parameters/0"}]),
    }
    schemas = {"Pet": {"properties": {"name": {"type": "string", "maxLength": 7}}}}

    page = only_page(docs(api(paths, schemas)))

    assert routes_in(page) == ["GET /near"]
    assert list(page["components"]["parameters"].values()) == [limit]
    assert list(values_under("maxLength", page)) == [7]


def test_references_across_files_are_brought_along(docs, tmp_path):
    files = {
        "api.json": json.dumps(api({"/a": {"$ref": "paths/a.json"}})),
        "paths/a.json": json.dumps(reading({"$ref": "../node.json"})),
        "node.json": json.dumps({"properties": {"next": {"$ref": "node.json"}}, "title": "Node"}),
    }

    page = only_page(docs(write_files(tmp_path, files) / "api.json"))

    assert "Node" in values_under("title", page)


def test_a_reference_that_leads_nowhere_leaves_an_open_schema(docs):
    schemas = {"Pet": {"properties": {"owner": ref("Gone")}}}

    page = only_page(docs(api({"/a": reading(ref("Pet"))}, schemas)))

    owner = page["components"]["schemas"]["Pet"]["properties"]["owner"]
    assert owner == {"x-unresolved": "the reference #/components/schemas/Gone leads nowhere"}


def test_data_that_looks_like_a_reference_is_kept_and_gateway_settings_are_not(docs):
    schema = {"example": {"$ref": "#/a/b"}, "properties": {"example": ref("Id"), "x-transom": {}}}
    private = {"x-transom": {"confirm": True}, "x-amazon-apigateway-integration": {"uri": "arn"}}
    paths = {"/a": reading(schema, **private, **{"x-beta": True})}

    (page,) = spec_pages(docs(api(paths, {"Id": {"type": "string"}})), "pets")

    assert page["paths"]["/a"] == reading(schema, **{"x-beta": True})
    assert list(page["components"]["schemas"]) == ["Id"]


@pytest.mark.parametrize("mapping", [{}, {"mapping": {"cat": "Cat"}}])
def test_what_a_discriminator_chooses_among_is_included(docs, mapping):
    pet = {"discriminator": {"propertyName": "kind", **mapping}, "properties": {"kind": {}}}
    schemas = {"Pet": pet, "Cat": {"allOf": [ref("Pet")]}, "Rock": {}}

    page = only_page(docs(api({"/a": reading(ref("Pet"))}, schemas)))

    assert set(page["components"]["schemas"]) == {"Pet", "Cat"}


def test_operations_of_version_3_2_share_their_path(docs):
    operation = reading({})["get"]
    item = {"query": operation, "additionalOperations": {"COPY": operation, "LINK": operation}}

    page = only_page(docs(api({"/a": item}, version="3.2.0")))

    assert routes_in(page) == ["QUERY /a", "COPY /a", "LINK /a"]


def test_an_operation_that_the_document_spells_loosely_is_in_its_group(docs):
    operation = reading({}, operationId=" padded ")["get"]

    page = only_page(docs(api({"a": {"GET": operation}, "/a#again": reading({})})))

    assert routes_in(page) == ["GET /a", "GET /a#again"]


def test_the_smallest_budget_still_gives_every_operation(docs):
    answers = answers_of(docs(DOCUMENT, budget=512), "get_api_spec", api_group="payments")

    assert "".join(answer.data["spec"] for answer in answers).count("operationId") == 3


def test_a_large_group_is_split_between_operations_and_no_schema_is_cut(docs):
    paths = {f"/{n}": reading(ref(f"S{n}")) for n in range(20)}
    schemas = {f"S{n}": wordy(shared=ref("Shared")) for n in range(20)} | {"Shared": wordy()}
    client = docs(api(paths, schemas), budget=4096)

    pages = spec_pages(client, "pets")

    assert 5 < len(pages) <= 10
    assert [route for page in pages for route in routes_in(page)] == [
        f"GET {path}" for path in paths
    ]
    for page in pages:
        validate(page)
        assert not list(values_under("x-truncated", page))


def nested(depth):
    return wordy(next=nested(depth - 1)) if depth else {"type": "string", "title": "The end"}


CHAIN = {f"S{n}": wordy(next=ref(f"S{n + 1}")) for n in range(25)}


@pytest.mark.parametrize(
    "document",
    [api({"/a": reading(ref("S0"))}, CHAIN | {"S25": nested(0)}), api({"/a": reading(nested(25))})],
    ids=["named", "inline"],
)
def test_the_deepest_schemas_are_cut_and_schema_fetches_each_in_turn(docs, document):
    client = docs(document, budget=4096)
    page, fetched = only_page(client), []

    while "The end" not in values_under("title", page):
        (name,) = values_under("x-truncated", page)
        assert page["components"]["schemas"][name] == {"type": "object", "x-truncated": name}
        (page,) = spec_pages(client, "pets", schema=name)
        validate(page)
        fetched.append(name)

    assert len(fetched) > 3
    uncut = client.request("resources/read", uri="acme://api/pets")["contents"][0]["text"]
    assert read_yaml(uncut)["paths"] == document["paths"]
    assert read_yaml(uncut).get("components", {"schemas": {}}) == document["components"]


def test_an_operation_that_no_page_can_hold_goes_on_as_text(docs):
    paths = {"/a": reading({}, description="word " * 2000), "/b": reading({})}

    answers = answers_of(docs(api(paths), budget=4096), "get_api_spec", api_group="pets")

    *pieces, last = [answer.data["spec"] for answer in answers]
    assert read_yaml("".join(pieces))["paths"] == {"/a": paths["/a"]}
    assert routes_in(read_yaml(last)) == ["GET /b"]


TRAPS = ["on", "NO", "null", "~", "12:30", "2020-01-01", "1_000", "0o7", "=", "<<", "a: b", "a #b"]
TEXTS = (
    st.sampled_from([*TRAPS, "a:", "k" * 1100])
    | st.text("ab1 \n\t:#'\"-,[{/$\\\x85\u2028")
    | st.text()
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8
)


@given(st.dictionaries(TEXTS, VALUES, min_size=1, max_size=3))
def test_yaml_reads_back_the_same_by_both_versions_of_yaml(value):
    text = to_yaml(value)

    assert read_yaml(text) == value
    assert loads(text, parse_datetime=False) == value


def test_beside_live_tools_the_reference_is_on_with_guides_unless_turned_off():
    def tools(**docs):
        settings = {
            "api": {"spec": DOCUMENT},
            "upstream": {"url": "http://127.0.0.1"},
            "docs": docs,
        }
        return {"getInvoice", "get_api_spec", "get_guide"} & set(
            Server(settings=settings).catalog.tools
        )

    assert tools() == {"getInvoice"}
    assert tools(api=True) == {"getInvoice", "get_api_spec"}
    assert tools(guides=GUIDES) == {"getInvoice", "get_api_spec", "get_guide"}
    assert tools(guides=GUIDES, api=False) == {"getInvoice", "get_guide"}


def test_llms_txt_lists_the_guides_and_the_groups(docs, connect):
    client = connect(docs(DOCUMENT, guides={"a b.md": "# The [beta] API\nIt may\nchange."}).server)

    lines = client.http.get(client.url.replace("/mcp", "/llms.txt")).text.splitlines()

    assert lines[0] == "# acme"
    assert lines[2] == "> Bill customers and take their payments. Amounts are whole euro cents."
    assert r"- [The \[beta\] API](acme://guides/a%20b): It may change." in lines
    assert "- [invoices](acme://api/invoices): 6 endpoints of Acme Billing, in OpenAPI." in lines
