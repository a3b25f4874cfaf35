"""`check --for`: each rule finds the breach that is planted for it, and raises no false alarm."""

import re
import ssl
from datetime import date

import pytest
import trustme

from support.mock_mcp import KEY, RESOURCE, MockMcp, error, tool
from support.needs import ROOT
from support.recorder import DROP, Reply
from transom.check import DIRECTORIES, RULES

TOKEN = "/.well-known/openai-apps-challenge"
DESCRIPTION = "/openapi.json"
READS = {"title": "Note", "readOnlyHint": True, "destructiveHint": False, "openWorldHint": False}
ADDS = READS | {"readOnlyHint": False}
DESTROYS = ADDS | {"destructiveHint": True}
INFO = {
    "x-privacy-policy": "https://acme.example/privacy",
    "termsOfService": "https://acme.example/terms",
    "contact": {"url": "https://acme.example/support"},
}
TEXT, OBJECT = {"type": "string"}, {"type": "object"}
METHODS = {"type": "string", "enum": ["GET", "POST"]}
NAMED = "Calls the Notes API."


@pytest.fixture
def mock(mock):
    return keeping_the_rules(mock)


def keeping_the_rules(mock):
    paths = {"/mcp": {"post": {"operationId": "sendMessage"}}}
    mock.answers |= {TOKEN: b"token-1\n", DESCRIPTION: {"info": INFO, "paths": paths}}
    offering("get_note")(mock)
    return mock


@pytest.fixture
def review(mock, check):
    """The report for a directory, with the codes that are `broken` and `unchecked`."""

    def run(directory, *flags, **options):
        report = check(mock.endpoint, "--for", directory, *flags, **options)
        rules = report["review"]["rules"]
        return report | {
            status: {rule["code"] for rule in rules if rule["status"] == status}
            for status in ("broken", "unchecked")
        }

    return run


def offering(name, description="Read a note.", hints=READS, output=None, /, **arguments):
    entry = tool(
        name,
        description=description,
        annotations=hints,
        inputSchema={"type": "object", "properties": arguments},
        outputSchema=output,
    )
    return lambda mock: mock.amend("tools/list", tools=[entry])


def hinting(*left_out):
    return offering("a", "A.", {key: value for key, value in ADDS.items() if key not in left_out})


def answering(path, answer):
    return lambda mock: mock.answers.update({path: answer})


def without_link(name):
    return lambda mock: mock.amend(DESCRIPTION, info={k: v for k, v in INFO.items() if k != name})


def keys_only(mock):
    mock.answers["no credential"] = Reply(status=401, headers={"WWW-Authenticate": "Bearer"})
    del mock.answers[RESOURCE]


BREACHES = [
    ("oauth", keys_only),
    ("privacy_link", without_link("x-privacy-policy")),
    ("terms_link", without_link("termsOfService")),
    ("support_link", without_link("contact")),
    ("domain_token", answering(TOKEN, None)),
    ("domain_token", answering(TOKEN, {"token": "token-1"})),
    ("domain_token", answering(TOKEN, b"token-1\ntoken-2")),
    ("domain_token", answering(TOKEN, b"<html></html>")),
    ("tool_title", hinting("title")),
    ("name_length", offering("n" * 65)),
    ("tool_description", offering("get_note", " ")),
    ("effect_hint", hinting("destructiveHint")),
    *(("three_hints", hinting(hint)) for hint in READS if hint != "title"),
    ("destructive_hint", offering("update_note", "Updates a note.", ADDS)),
    ("destructive_hint", offering("noteDelete", "Remove a note.", READS)),
    ("reads_apart", offering("api_request", NAMED, DESTROYS, method=METHODS, path=TEXT)),
    ("api_named", offering("api_get", "Makes a request to the API.", path=TEXT)),
    ("api_named", offering("call_read", "Run an operation.", operation=TEXT, arguments=OBJECT)),
    ("api_named", offering("run_sql", "Runs any SQL.", query=TEXT)),
    ("generic_executor", offering("call_read", NAMED, operation=TEXT, arguments=OBJECT)),
    ("generic_executor", offering("invoke_tool", NAMED, name=TEXT, args=OBJECT)),
    ("generic_executor", offering("notes_api", NAMED, method=METHODS, endpoint=TEXT)),
    ("script_executor", offering("execute", "Runs JavaScript on the Notes API.", code=TEXT)),
    ("schema_ref", offering("a", id=TEXT, other={"$ref": "#/properties/id"})),
    ("schema_ref", offering("a", "A.", READS, OBJECT | {"properties": {"a": {"$ref": "#"}}})),
    ("type_list", offering("a", id={"type": ["string", "null"]})),
    ("exclusive_minimum", offering("a", id={"type": "integer", "exclusiveMinimum": 0})),
]
INNOCENT = [
    offering("n" * 64),
    offering("create_note", "Create a note.", ADDS),
    offering("update_note", "Update a note.", DESTROYS),
    offering("update_history", "Update history of a note."),
    offering("list_deleted", "Deleted notes."),
    offering("read_file", "Read a file.", path=TEXT),
    offering("create_monitor", "Create a monitor.", ADDS, method=METHODS, url=TEXT),
    offering("get_api_usage", "Count calls.", method=METHODS, endpoint=TEXT),
    offering("run_checkout", "Check out.", DESTROYS, code=TEXT),
    offering("search", "Find notes.", query=TEXT),
    offering("run_math", "Add.", operation=TEXT, input=OBJECT | {"properties": {"a": TEXT}}),
    offering("run_sql", "Runs SQL. See https://docs.acme.example.", sql=TEXT),
    offering("run_sql", "Runs SQL on the mock database.", sql=TEXT),
    offering("a", **{"$ref": TEXT}, exclusiveMinimum=TEXT, type={"anyOf": [TEXT, OBJECT]}),
]
DOUBTS = [
    ("domain_token", answering(TOKEN, Reply(status=503))),
    ("domain_token", answering(TOKEN, DROP)),
    ("reads_apart", offering("make_call", NAMED, DESTROYS, method=METHODS, url=TEXT)),
    ("reads_apart", offering("api_request", NAMED, DESTROYS, method=TEXT, path=TEXT)),
    ("api_named", offering("run_sql", "Runs SQL on Warehouse.", sql=TEXT)),
    ("generic_executor", offering("run_job", NAMED, name=TEXT, params=OBJECT)),
    ("script_executor", offering("run_script", NAMED, script=TEXT)),
]


def codes_of(directory):
    return [rule.code for rule in DIRECTORIES[directory].rules]


def for_each_directory(plants):
    cases = [(d, code, plant) for d in DIRECTORIES for code, plant in plants if code in codes_of(d)]
    ids = [f"{directory}-{code}" for directory, code, _ in cases]
    return pytest.mark.parametrize(("directory", "code", "plant"), cases, ids=ids)


@pytest.mark.parametrize("directory", DIRECTORIES)
@pytest.mark.parametrize("plant", INNOCENT)
def test_a_server_that_keeps_the_rules_passes(mock, review, directory, plant):
    plant(mock)
    report = review(directory)
    assert (report["broken"], report["unchecked"]) == (set(), {"https"})
    assert "tools/call" not in mock.methods


@for_each_directory(BREACHES)
def test_a_planted_breach_is_named_with_its_fix(mock, review, directory, code, plant):
    plant(mock)
    report = review(directory)
    [rule] = (rule for rule in DIRECTORIES[directory].rules if rule.code == code)
    [found] = (found for found in report["findings"] if found["code"] == code)
    assert (report["broken"], report["passed"]) == ({code}, False)
    assert (found["severity"], found["fix"]) == ("fault", rule.fix)


@pytest.mark.parametrize("directory", DIRECTORIES)
def test_plain_http_is_a_breach_anywhere_but_on_loopback(review, monkeypatch, directory):
    monkeypatch.setattr("transom.check.review.is_loopback", lambda host: False)
    assert review(directory)["broken"] == {"https"}


def test_over_https_every_rule_can_pass(check, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    mock = keeping_the_rules(MockMcp(signs_in=False))
    mock.socket = tls.wrap_socket(mock.socket, server_side=True)
    url = mock.endpoint.replace("http:", "https:")
    trusting = ssl.create_default_context()
    authority.configure_trust(trusting)
    monkeypatch.setattr("aiohttp.connector._SSL_CONTEXT_VERIFIED", trusting)
    monkeypatch.setattr("transom.check.review.is_loopback", lambda host: False)
    with mock:
        report = check(url, "--for", "openai", "--strict", key=None)
    assert {rule["status"] for rule in report["review"]["rules"]} == {"passed"}
    assert report["passed"]


def test_writes_with_no_sign_in_are_not_passed(mock, review):
    mock.signs_in = False
    assert "oauth" not in review("anthropic", key=None)["unchecked"]
    offering("add_note", "Add a note.", ADDS)(mock)
    report = review("anthropic", key=None)
    assert "oauth" in report["unchecked"]
    assert "[auth.oauth]" in str(report["findings"])


def test_two_directories_at_once_are_refused(transom, mock):
    status, said = transom("check", mock.endpoint, "--for", "openai", "--for", "anthropic")
    assert (status, "--for takes one directory" in said) == (2, True)


def test_only_microsoft_needs_sign_in_and_it_takes_a_key(mock, review):
    mock.signs_in = False
    broken = {directory: review(directory, key=None)["broken"] for directory in DIRECTORIES}
    assert broken == {"anthropic": set(), "openai": set(), "microsoft": {"sign_in"}}
    assert "sign_in" in review("microsoft")["unchecked"]
    mock.signs_in = True
    keys_only(mock)
    assert review("microsoft")["broken"] == set()


@for_each_directory(DOUBTS)
def test_a_rule_in_doubt_is_neither_passed_nor_broken(mock, review, directory, code, plant):
    plant(mock)
    report = review(directory)
    assert (report["broken"], report["unchecked"]) == (set(), {"https", code})
    assert (report["codes"], report["passed"]) == ({"not_checked"}, True)
    assert not review(directory, "--strict")["passed"]


def test_another_makers_server_need_not_publish_its_links(mock, review):
    mock.amend(DESCRIPTION, paths={"/mcp": {"post": {"operationId": "mcp"}}})
    mock.amend(RESOURCE, resource_policy_uri="https://acme.example/privacy", resource_tos_uri=7)
    report = review("openai")
    assert (report["broken"], report["unchecked"]) == (
        set(),
        {"https", "terms_link", "support_link"},
    )


@pytest.mark.parametrize(
    ("plant", "key"),
    [
        (lambda mock: None, None),
        (answering("tools/list", error(-32603)), KEY),
        (lambda mock: mock.amend("tools/list", tools=[]), KEY),
    ],
)
def test_a_server_whose_tools_were_not_read_does_not_pass(mock, review, plant, key):
    plant(mock)
    report = review("openai", key=key)
    passed = set(codes_of("openai")) - report["unchecked"]
    assert passed == {"oauth", "privacy_link", "terms_link", "support_link", "domain_token"}
    assert "not_reviewed" in report["codes"]
    assert not report["passed"]


@pytest.mark.parametrize("directory", DIRECTORIES)
def test_no_rule_passes_if_the_server_does_not_answer(mock, review, directory):
    mock.answers["initialize"] = DROP
    assert review(directory)["unchecked"] == set(codes_of(directory))


def test_a_malformed_tool_leaves_the_rules_for_tools_unchecked(mock, review):
    mock.amend("tools/list", tools=[tool(annotations=READS), tool("b", annotations={"title": 7})])
    assert "tool_title" in review("anthropic")["unchecked"]


@pytest.mark.parametrize("hints", [READS, ADDS, {}])
def test_only_a_read_is_called_and_only_the_endpoint_gets_the_credential(mock, review, hints):
    offering("get_note", "A note.", hints)(mock)
    report = review("openai", "--call", "get_note")
    assert (
        ("tools/call" in mock.methods) == ("call_failed" not in report["codes"]) == (hints is READS)
    )
    elsewhere = [request for request in mock.requests if request.path != "/mcp"]
    assert {(each.method, each.headers["Authorization"]) for each in elsewhere} == {("GET", None)}


def test_the_text_gives_the_rule_its_fix_and_its_source_and_ends_with_the_rest(mock, transom):
    mock.answers[TOKEN] = None
    header = f"Authorization: Bearer {KEY}"
    status, text = transom("check", mock.endpoint, "--for", "OpenAI", "--header", header)
    assert status == 1
    assert "OpenAI's rules: 9 passed, 1 broken, 1 not checked" in text
    assert re.search(
        r"Fault +domain_token\n +Rule: .*\n.* answers 404.*\n +Fix: .*\[server.well_known\].\n"
        r" +Source: https://developers.openai.com/\S+ \(a third party's copy, read 20\d\d-",
        text,
    )
    assert text.endswith("".join(f"- {line}\n" for line in DIRECTORIES["openai"].unverifiable))
    assert transom("check", mock.endpoint, "--for", "google")[0] == 2


@pytest.mark.parametrize("directory", DIRECTORIES)
def test_every_rule_has_a_breach_a_source_and_a_line_in_the_docs(directory):
    tested = {code for code, _ in BREACHES} | {"https", "sign_in"}
    page = (ROOT / "docs/reference/checks.md").read_text()
    for rule in DIRECTORIES[directory].rules:
        assert rule.code in tested - RULES.keys()
        assert date.fromisoformat(rule.source.read).year >= 2026
        assert f"({rule.source.url})" in page
        assert re.search(rf"\| `{rule.code}` \|[^|]*{DIRECTORIES[directory].owner}", page)
