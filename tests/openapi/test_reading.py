"""Documents as people save them, files that are no documents, and the limits."""

import json
import resource

import pytest

from support.documents import document, loaded, query, ref, refusal, taking, tools_of
from support.recorder import Recorder, Reply
from support.running import run_transom
from transom import SetupError

CLEAN = """\
openapi: 3.0.3
info: {title: Café, version: "1"}
paths:
  /cafés:
    get:
      operationId: listCafes
      description: |
        Lists cafés.
        Newest first.
      parameters:
        - {name: country, in: query, schema: {type: string, enum: [NO, on, 12:30, 2026-01-01]}}
      responses:
        200: {description: Done.}
"""


def published(spec):
    server = loaded(spec)
    return [(tool.http.route, server.catalog.definition(tool)) for tool in server.definitions.tools]


def error_of(spec, **settings):
    with pytest.raises(SetupError) as raised:
        loaded(spec, **settings)
    return str(raised.value)


@pytest.mark.parametrize(
    "save",
    [
        lambda text, _: b"\xef\xbb\xbf" + text.encode(),
        lambda text, _: text.encode("utf-16"),
        lambda text, _: text.replace("\n", "\r\n"),
        lambda text, _: f"# Our API\n\n---\n{text}\n\n",
        lambda text, _: f"{text}---\n",
        lambda text, _: text.replace("3.0.3", "3.0"),
        lambda text, _: text.replace("get:", "GET:"),
        lambda _, value: json.dumps(value, indent="\t"),
        lambda _, value: "\ufeff\r\n" + json.dumps(value, indent=2).replace("\n", "\r\n"),
    ],
)
def test_a_document_gives_the_same_tools_however_it_was_saved(write, save):
    clean = write("clean.yaml", CLEAN)
    saved = write("mes données/ápi.txt", save(CLEAN, loaded(clean).apis[0].document))
    assert published(saved) == published(clean)


def test_yaml_is_read_by_the_rules_of_version_1_2(write):
    country = tools_of(write("a.yaml", CLEAN))["listCafes"].schema()["properties"]["country"]
    assert country["enum"] == ["NO", "on", "12:30", "2026-01-01"]


def test_anchors_and_merge_keys_are_applied(write):
    spec = """\
swagger: 2.0
x-shared: &shared {in: query, type: integer, name: first}
paths:
  /a:
    get:
      parameters: [*shared, {name: second, <<: *shared}]
"""
    arguments = tools_of(write("a.yaml", spec))["get_a"].schema()["properties"]
    assert arguments == {"first": {"type": "integer"}, "second": {"type": "integer"}}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_yaml_that_only_the_common_parsers_take_is_read(write, newline):
    spec = """\
openapi:\t3.0.3
paths:
  /a:
    get:
      summary: 'Lists the
      cafés
'# A comment.
      parameters: [
      {name: size, in: query, schema: {enum: [
  "S", M]}}
]
"""
    tool = tools_of(write("a.yaml", spec.replace("\n", newline)))["get_a"]
    assert tool.description == "Lists the cafés"
    assert tool.schema()["properties"]["size"]["enum"] == ["S", "M"]


def test_half_a_surrogate_pair_does_not_break_the_list(agent, write):
    spec = write("a.json", document({"/a": {"get": {"summary": "Cut \ud83d"}}}))
    assert agent(spec).tools()["get_a"]["description"] == "Cut ?"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n  "openapi": "3.0.3"\n  "paths": {}\n}', "line 3, column 3: not valid JSON"),
        ("openapi: 3.0.3\npaths:\n\t/a: {}\n", "line 3, column 2: not valid YAML"),
        ("openapi: 3.0.3\ninfo: {title: Café}".encode("latin-1"), "line 2: this is not UTF-8"),
        ('<!DOCTYPE html><form><input type="password"></form>', "is a login page"),
        ('<html><div id="swagger-ui"></div><script>url: "/v2/api.json"</script>', "/v2/api.json"),
        ("<html><h1>Welcome</h1></html>", "is a web page"),
        ({"info": {"_postman_id": "1"}, "item": []}, "is a Postman collection"),
        ({"overlay": "1.0.0", "actions": []}, "is an OpenAPI Overlay"),
        ({"swaggerVersion": "1.2"}, "states version 1.2"),
        ({"openapi": "4.0.0"}, "states version 4.0.0"),
        ({"name": "a package"}, "is not an OpenAPI document"),
        ("a: 1\n---\nopenapi: 3.0.3", "several YAML documents"),
        ("openapi: 3.0.3\ninfo:\n  title: 'Yard\n  version: '1'\n", "line 4, column 3"),
        ("```yaml\nopenapi: 3.0.3\n```", "begins with a Markdown fence"),
        ("openapi:\xa03.0.3\ninfo:\xa0{a: b}", "no-break space"),
        ("", "is empty"),
    ],
)
def test_a_wrong_file_is_named_for_what_it_is(write, content, message):
    spec = write("openapi.yaml", content)
    assert error_of(spec).startswith(str(spec))
    assert message in error_of(spec)


def test_a_missing_file_gets_the_nearest_name(write, tmp_path):
    write("openapi.yaml", CLEAN)
    assert "Did you mean openapi.yaml?" in error_of(tmp_path / "openapi.yml")
    assert "Is a directory" in error_of(tmp_path)


def test_the_header_goes_with_the_fetch_unless_the_upstream_is_elsewhere(upstream):
    with Recorder(Reply(document({"/a": {"get": {}}}, servers=[{"url": "v2"}]))) as host:
        url, headers = f"{host.url}/docs/openapi.json?key=secret", {"X-Key": "k"}
        api = loaded(url, upstream={"headers": headers}).apis[0]
        loaded(url, upstream={"headers": headers, "url": upstream.url})
    assert [request.headers["x-key"] for request in host.requests] == [None, "k", None]
    assert (api.base_url, api.source) == (f"{host.url}/docs/v2", f"{host.url}/docs/openapi.json")


def aliases(levels, repeat):
    lines = (f"a{n + 1}: &a{n + 1} {repeat(f'*a{n}')}\n" for n in range(levels))
    return "openapi: 3.0.3\na0: &a0 x\n" + "".join(lines)


def doubling_references():
    """Each part includes the next twice, and is written in place since it is in another file."""
    parts = {f"p{n}": {key: {"$ref": f"#/p{n + 1}"} for key in "ab"} for n in range(40)}
    return json.dumps(parts | {"p40": {}})


def repeated_paths():
    item = {"get": {}, "parameters": [query("q")] * 2000}
    return document({f"/{n}": {"$ref": "#/x-item"} for n in range(20_000)}, **{"x-item": item})


HUGE = {
    "size": (lambda: b" " * (64 * 2**20 + 1), "64 MiB"),
    "json nesting": (lambda: '{"a":' * 100_000, "nested"),
    "json nesting that parses": (lambda: '{"a":' * 200 + "1" + "}" * 200, "nested"),
    "yaml nesting": (lambda: "- " * 200_000 + "a", "nested"),
    "yaml flow nesting": (lambda: "a: " + "[" * 200_000, "nested"),
    "many aliases": (lambda: aliases(30, lambda a: f"[{', '.join([a] * 9)}]"), "too large"),
    "deep aliases": (lambda: aliases(60, lambda a: "[" * 250 + a + "]" * 250), "too large|nested"),
    "long aliases": (lambda: f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 5000}]", "too large"),
    "long aliases that parse": (lambda: f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 99}]", "too large"),
    "long aliases after a mend": (
        lambda: f"c: 'd'#\na: &a {'x' * 2**20}\nb: [{'*a, ' * 5000}]",
        "too large",
    ),
    "repeated paths": (repeated_paths, "too many operations"),
    "references": (lambda: document({"/a": {"$ref": "parts.json#/p0"}}), "too large"),
}


@pytest.mark.parametrize("kind", HUGE)
def test_past_a_limit_the_refusal_is_one_message_under_a_memory_cap(kind, write, tmp_path):
    make, words = HUGE[kind]
    write("parts.json", doubling_references())

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (15, 15))

    done = run_transom("tools", write("huge", make()), cwd=tmp_path, preexec_fn=cap)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr[-500:]
    assert any(word in done.stderr for word in words.split("|"))


def test_a_dictionary_that_holds_itself_is_refused():
    spec = document({})
    spec["paths"]["/a"] = spec
    assert "nested" in error_of(spec)


def test_schemas_that_double_at_each_step_are_loosened_and_can_be_called(agent, upstream):
    schemas = {f"S{n}": {"allOf": [ref(f"S{n + 1}"), ref(f"S{n + 1}")]} for n in range(28)}
    spec = taking(ref("S0"), **schemas, S28={"type": "object"})
    assert "too many schemas" in tools_of(spec)["add"].source.warnings()[0]
    agent(spec).call("add", body={"a": 1})
    assert upstream.requests[0].json == {"a": 1}


def test_a_chain_of_thousands_of_schemas_is_checked(agent):
    schemas = {
        f"S{n}": {"type": "object", "properties": {"next": ref(f"S{n + 1}")}} for n in range(3000)
    }
    client = agent(taking(ref("S0"), **schemas, S3000={}))
    client.call("add", body={"next": {"next": {}}})
    assert "/body/next" in refusal(client, "add", body={"next": 1})


def test_a_flawed_operation_is_loosened_or_skipped_and_the_rest_are_served(agent, upstream):
    spec = document(
        {
            "/fine": {"get": {}},
            "/gone": {"$ref": "#/nowhere"},
            "/half": {"get": {"$ref": "#/nowhere"}, "put": "soon"},
            "/loose/{id}": {
                "post": {
                    "operationId": "loose",
                    "x-transom": {"effect": "read"},
                    "parameters": [query("n", {"type": "interger"}), {"$ref": "#/no"}, {"in": "x"}],
                    "requestBody": {"$ref": "#/nothing"},
                }
            },
        }
    )
    assert loaded(spec).warnings == [
        "/gone is skipped: the reference #/nowhere leads nowhere.",
        "GET /half is skipped: the reference #/nowhere leads nowhere.",
        "PUT /half is skipped: it is not an operation.",
    ]
    warnings = " ".join(tools_of(spec)["loose"].source.warnings())
    assert all(cause in warnings for cause in ("interger", "#/no ", "{id}", "#/nothing", "`in`"))
    client = agent(spec)
    assert list(client.tools()) == ["get_fine", "loose"]
    refusal(client, "loose")
    client.call("loose", id="a", n=1, body=[1])
    [sent] = upstream.requests
    assert (sent.path, sent.raw_query, sent.json) == ("/loose/a", "n=1", [1])
