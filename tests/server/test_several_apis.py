"""Each API owns its document, address and credential."""

import json
from hashlib import sha256
from itertools import permutations

import httpx
import pytest

from support.recorder import Recorder, Reply
from transom import Caller, Credential, Server, SetupError
from transom.testing import Client

KEY = {"X-Api-Key": "the-key-of-billing"}


def document(title, url, operation_id="getThing"):
    operation = {"operationId": operation_id, "responses": {"200": {"description": "ok"}}}
    return {
        "openapi": "3.0.3",
        "info": {"title": title, "version": "1"},
        "servers": [{"url": url}],
        "paths": {"/thing": {"get": operation}},
    }


def saved(folder, name, content):
    (folder / name).write_text(json.dumps(content))
    return str(folder / name)


@pytest.fixture
def billing():
    with Recorder(Reply({"from": "billing", "id": 1})) as recorder:
        yield recorder


@pytest.fixture
def mail():
    with Recorder(Reply({"from": "mail"})) as recorder:
        yield recorder


@pytest.mark.parametrize("second", ["a dictionary", "a URL", "with upstream"])
def test_an_api_that_is_added_beside_another_gets_no_credential(billing, mail, tmp_path, second):
    ours = saved(tmp_path, "billing.json", document("Billing", billing.url, "getBill"))
    theirs = document("Mail", mail.url, "getMail")
    mail.reply = Reply(theirs)
    credential = {"headers": KEY, "query": {"key": "the-key-of-billing"}}
    server = Server(settings={"api": {"spec": ours}, "upstream": credential})
    server.add_openapi(
        f"{mail.url}/openapi.json" if second == "a URL" else theirs,
        upstream=mail.url if second == "with upstream" else None,
    )
    with Client(server) as client:
        client.call("getBill")
        client.call("getMail")
    assert billing.requests[-1].headers["X-Api-Key"] == KEY["X-Api-Key"]
    assert mail.requests[-1].path == "/thing"
    assert not any("key-of-billing" in f"{got.headers}{got.raw_query}" for got in mail.requests)


def test_a_credential_that_may_be_for_either_of_two_apis_is_refused_unsent(billing, mail):
    mail.reply = Reply(document("Mail", mail.url))
    server = Server(settings={"upstream": {"headers": KEY}})
    server.add_openapi(f"{mail.url}/openapi.json")
    with pytest.raises(SetupError, match="Give each its own upstream= and headers="):
        server.add_openapi(document("Billing", billing.url))
    assert mail.requests == []


def test_documents_that_leave_their_address_to_the_settings_are_one_api(billing, mail):
    server = Server(settings={"upstream": {"url": billing.url, "headers": KEY}})
    for name in ("one", "two"):
        server.add_openapi(document(name, mail.url, name))
    server.add_openapi(document("Mail", mail.url, "getMail"), upstream=mail.url)
    with Client(server) as client:
        for name in ("one", "two", "getMail"):
            client.call(name)
    sent = [got.headers["X-Api-Key"] for got in billing.requests + mail.requests]
    assert sent == [*KEY.values(), *KEY.values(), None]


def test_the_headers_of_an_added_api_never_go_to_the_address_of_another(billing, mail):
    server = Server(settings={"upstream": {"url": billing.url}})
    server.add_openapi(document("Billing", billing.url))
    with pytest.raises(SetupError, match="Give upstream= too"):
        server.add_openapi(document("Mail", mail.url), headers={"X-Key": "of-mail"})


def test_two_addresses_for_the_one_api_are_refused(billing, mail):
    server = Server(settings={"upstream": {"url": billing.url, "headers": KEY}})
    with pytest.raises(SetupError, match="two addresses"):
        server.add_openapi(document("Mail", mail.url), upstream=mail.url)


def test_among_added_apis_a_callers_key_goes_only_where_it_is_asked_for(billing, mail):
    server = Server()
    server.add_openapi(document("Mail", mail.url, "getMail"))
    server.add_openapi(document("Billing", billing.url, "getBill"), caller_credential=True)
    with Client(server) as client:
        caller = client.signed_in(Caller("ada", credential=Credential(KEY)))
        caller.call("getMail")
        caller.call("getBill")
    sent = [got.headers["X-Api-Key"] for got in mail.requests + billing.requests]
    assert sent == [None, KEY["X-Api-Key"]]


@pytest.mark.parametrize("titles", [("Billing", "Mail"), ("API", "API")])
def test_a_name_means_one_operation_whatever_the_order_of_loading(billing, mail, titles):
    meanings = []
    for documents in permutations(map(document, titles, (billing.url, mail.url))):
        server = Server("both")
        for each in documents:
            server.add_openapi(each)
        with Client(server) as client:
            meanings.append({name: client.call(name).data["from"] for name in client.tools()})
    assert meanings[0] == meanings[1]
    assert sorted(meanings[0].values()) == ["billing", "mail"]


def test_a_list_of_documents_is_refused_with_the_tables_to_write():
    with pytest.raises(SetupError, match=r'(?s)\[api\] spec: .*\[apis.NAME\].*prefix = ""'):
        Server(settings={"api": {"spec": ["bill.json", "mail.json"]}})


def test_each_way_to_write_one_api_has_the_same_store_and_tools(billing, tmp_path):
    spec = saved(tmp_path, "billing.json", document("Billing", f"{billing.url}/v1/"))
    added = Server()
    added.add_openapi(spec)
    written = [{"api": {"spec": spec}}, {"apis": {"a": {"spec": spec, "prefix": ""}}}]
    url = f"{billing.url}/v1"
    for server in (added, *(Server(settings=settings) for settings in written)):
        assert server.store_location.endswith(f"{sha256(url.encode()).hexdigest()[:16]}.db")
        assert [(tool.name, tool.http.base_url) for tool in server.definitions.tools] == [
            ("getThing", url)
        ]


@pytest.fixture
def named(billing, mail, tmp_path):
    return {
        name: {"spec": saved(tmp_path, f"{name}.json", document(name, api.url))}
        for name, api in (("billing", billing), ("mail", mail))
    }


def test_named_apis_have_prefixes_and_a_filter_pattern(named):
    def names(**tools):
        return list(Server(settings={"apis": named, "tools": tools}).catalog.operations)

    assert names() == ["billing_getThing", "mail_getThing"]
    assert names(exclude=["api:Billing"]) == ["mail_getThing"]
    named["mail"]["prefix"] = ""
    assert names(override={"getThing": {"name": "mail"}}) == ["billing_getThing", "mail"]


def test_a_named_api_takes_nothing_from_the_upstream_table(named, billing, mail):
    settings = {"apis": named, "upstream": {"url": billing.url, "headers": KEY}}
    with Client(Server(settings=settings)) as client:
        assert client.call("mail_getThing").data == {"from": "mail"}
    assert "X-Api-Key" not in mail.requests[-1].headers
    assert "No API takes the address" in Server(settings=settings).warnings[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"apis": {"a": {}}}, r"\[apis.a\]: spec must name one"),
        ({"apis": {"a b": {"spec": "x"}}}, r"rename \[apis.a b\]"),
        ({"apis": {"a": {"spec": "x", "prefix": "a."}}}, "prefix may hold"),
        ({"apis": {"a": {"spec": "x", "headers": {"bad name": "b"}}}}, r"\[apis.a\]: a header"),
        ({"apis": {"a": {"spec": "x", "url": "http://a"}}}, r"\[apis.a.upstream\]"),
    ],
)
def test_a_mistake_in_a_named_api_is_named(settings, message):
    with pytest.raises(SetupError, match=message):
        Server(settings=settings)


def test_passthrough_needs_an_api_that_takes_callers_keys(named):
    auth = {"passthrough": {"verify": "GET /thing", "account": "/id"}}
    with pytest.raises(SetupError, match="caller_credential = true"):
        Server(settings={"apis": named, "auth": auth}).prepare()


def relay_to(service):
    def forward(got):
        headers = {name: got.headers[name] for name in ("Authorization",) if name in got.headers}
        url = f"{service.url}{got.path}?{got.raw_query}"
        answer = httpx.request(got.method, url, headers=headers, trust_env=False)
        return Reply(answer.content, answer.status_code, {"Content-Type": "application/json"})

    return Recorder(forward)


def test_gitea_and_kinto_each_get_their_own_credential_alone(gitea, kinto, serve):
    with relay_to(gitea) as to_gitea, relay_to(kinto) as to_kinto:
        running = serve(
            config=f"""
            [apis.git]
            spec = "{to_gitea.url}/swagger.v1.json"
            caller_credential = true
            [apis.git.upstream]
            url = "{to_gitea.url}/api/v1"
            headers = {{ Authorization = "{gitea.authorization("alice")}" }}

            [apis.data]
            spec = "{to_kinto.url}/v1/__api__"
            [apis.data.upstream]
            url = "{to_kinto.url}/v1"
            shared = true
            headers = {{ Authorization = "{kinto.authorization("alice")}" }}

            [auth.passthrough]
            verify = "GET /user"
            account = "/login"
            """
        )
        bob = running.client
        bob.http.headers["Authorization"] = "Bearer " + gitea.tokens["bob"]
        assert bob.call("git_userGetCurrent").data["login"] == "bob"
        assert bob.call("data_server_info").data["user"]["id"] == "account:alice"

    def seen_by(relay):
        return " ".join(f"{got.headers} {got.raw_query} {got.body}" for got in relay.requests)

    assert kinto.tokens["alice"] not in seen_by(to_gitea)
    assert gitea.tokens["bob"] in seen_by(to_gitea)
    assert not any(token in seen_by(to_kinto) for token in gitea.tokens.values())
