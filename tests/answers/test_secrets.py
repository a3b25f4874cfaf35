"""An answer's passwords, tokens and private keys are hidden, and its other data is not."""

import json
from base64 import b64decode

import pytest

from support.documents import ref
from support.operations import document, pages, parameter, problem_of, server_for
from support.recorder import Reply
from transom import Context
from transom.answers.secret_names import is_secret, may_hold_secret, secrecy_of
from transom.model.secrets import HIDDEN
from transom.testing import Client

OPAQUE = "9f86d081884c7d659a2feaa0c55ad015"
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"
PEM = f"-----BEGIN EC PRIVATE KEY-----\n{OPAQUE * 2}\n-----END EC PRIVATE KEY-----"
TEXT = {"type": "string"}


def answering(schema, route="GET /items", **schemas):
    content = {"application/json": {"schema": schema}}
    spec = document(route, responses={"200": {"description": "", "content": content}})
    return spec | {"components": {"schemas": schemas}}


@pytest.fixture
def seen(api, upstream):
    def read(body, spec=None, media_type=None, **tools):
        headers = {"content-type": media_type} if media_type else {}
        upstream.reply = Reply(body.encode() if media_type else body, headers=headers)
        return api(spec, tools=tools).call("op").data

    return read


SECRETS = {
    **dict.fromkeys(
        [
            *("password", "Password", "DB_PASSWORD", "adminPassWord", "passphrase", "passwd"),
            *("password_hash", "secret", "client_secret", "clientSecret", "SecretString"),
            *("apiKey", "APIKey", "apikey", "x-api-key", "API key", "SecretAccessKey"),
            *("private_key", "signingKey", "access_token", "refreshToken", "AccessToken"),
            *("bot_token", "personal_access_token", "authorization_header", "recoveryCode"),
            *("github_token", "smtp_pass", "pwd", "DB_PWD", "api_key_live", "password_new"),
            *("privateKeyData", "client-key-data", "api_token_v2", "passcode"),
        ],
        "plain words",
    ),
    **dict.fromkeys(["token", "Token", "raw_token", "credential", "accessKey", "jwt"], OPAQUE),
    **dict.fromkeys(["ACME_TOKEN", "stripe_key", "sharedAccessKey", "app_key"], OPAQUE),
    "pass": "hunter2",
    "Proxy-Authorization": f"Token {OPAQUE}",
    "Cookie": f"theme=dark; sid={OPAQUE}",
    "access": JWT,
    "gateway_token": JWT,
    "anything": "ghp_" + OPAQUE,
    "Authorization": f"Bearer {OPAQUE}",
    "material": PEM,
}
DATA = {
    **dict.fromkeys(
        [
            *("next_page_token", "nextToken", "pageToken", "continuationToken", "sync_token"),
            *("idempotency_token", "upload_token", "token_type", "tokenizer", "secretary"),
            *("secret_id", "secretName", "password_policy", "password_changed_at", "key"),
            *("public_key", "publishable_api_key", "idempotency_key", "sort_key", "api_key_id"),
            *("paid_token", "sha1", "authorization"),
        ],
        OPAQUE,
    ),
    "next_token": JWT,
    "signedPayload": JWT,
    "has_password": "yes",
    "must_change_password": "at next login",
    "reset_password": "never",
    "imagePullSecret": "regcred",
    "PWD": "/srv/app",
    "pass": "gold",
    "boarding_pass": OPAQUE,
    "root_key": "items",
    "auth_header": "X-Api-Key",
    "Authorization": "Bearer ${TOKEN}",
    "cookie": "chocolate-chip-with-nuts",
    "plan": "Basic 2024-subscription-plan",
    "signed": f"https://f.example/a?X-Amz-Security-Token={OPAQUE}&X-Amz-Signature={OPAQUE}",
    "download": f"https://f.example/a?token={JWT}",
    "join_url": f"https://meet.example/j/1?pwd={OPAQUE}",
    "after": f"/items?page_token={OPAQUE}",
    "note": "Set password=hunter2; then restart.",
    "content": '{\n  "password": "example"\n}',
    "statements": ["PASSWORD=getpass()", "user=name;password=ask()"],
    "max_tokens": 5,
    "secrets": ["DB_PASSWORD"],
    "secret": False,
    "password": None,
    "api_key": "",
    "client_secret": "${CLIENT_SECRET}",
    "access_token": "********",
    "current_password": "Current Password",
    "token": "USDC",
    "Token": "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48",
    "help": "A key starts with -----BEGIN RSA PRIVATE KEY----- and has many lines.",
    "site": "https://acme.example:8443/@team",
}


@pytest.mark.parametrize("name", SECRETS)
def test_the_quick_search_misses_no_secret_that_its_name_or_value_shows(name):
    for options in ({}, {"separators": (",", ":")}):
        assert may_hold_secret(json.dumps({name: SECRETS[name]}, **options).encode())
    assert name == "material" or is_secret(SECRETS[name], secrecy_of(name), name)


def test_secrets_are_hidden_at_any_depth_with_no_schema(seen):
    hidden = dict.fromkeys(SECRETS, HIDDEN)
    assert seen({"id": 1, "apps": [{"config": SECRETS}]})["apps"] == [{"config": hidden}]


def test_what_only_sounds_like_a_secret_stays(seen):
    assert seen({"id": 1} | DATA) == {"id": 1} | DATA


def test_a_secret_is_found_in_a_list_an_object_a_variable_and_a_url(seen):
    def record(secret):
        return {
            "id": 1,
            "api_keys": [secret],
            "client_secret": {"value": secret, "expires": "soon"},
            "env": [{"name": "DB_PASSWORD", "value": secret}, {"name": "HOST", "value": "db"}],
            "database": f"postgres://app:{secret}@db.example/main",
        }

    assert seen(record("hunter2")) == record(HIDDEN)


@pytest.mark.parametrize(
    "value",
    [
        {"Name": "DB_PASSWORD", "Type": "String", "Value": "@@"},
        {"key": "GITHUB_TOKEN", "value": "@@"},
        {"api_key": {"live": "@@", "created": OPAQUE[::-1]}},
        ["HOST=db", "POSTGRES_PASSWORD=@@", "--api-key=@@", "DB=postgres://app:@@@db/main"],
        "Server=db;User Id=sa;Password=@@;Timeout=3",
        "Driver={SQL Server};Pwd={@@}",
        "AccountName=a;AccountKey=@@",
        "host=db user=app password=@@",
        "jdbc:postgresql://db/main?user=a&password=@@",
        "https://x.example/back?state=1&access_token=@@#top",
        {"source": "https://app:@@@git.example/a.git"},
        '{"user": "a", "password": "@@"}',
        '[{"name": "api_key", "value": "@@"}]',
    ],
    ids=str,
)
def test_a_secret_is_found_beside_its_name_and_inside_a_string(seen, value):
    text = json.dumps({"id": 1, "a": value})
    hidden = json.loads(text.replace("@@", HIDDEN))
    assert seen(json.loads(text.replace("@@", OPAQUE))) == hidden


def test_a_next_link_with_a_secret_still_leads_on(api, upstream):
    link = f"/items?page=2&access_token={OPAQUE}"
    upstream.reply = lambda request: Reply(
        {"items": [{"id": len(request.query)}], "next": None if request.query else link}
    )
    answers = pages([api(document("GET /items"))], "op")
    assert len(answers) == 2
    assert OPAQUE in upstream.requests[1].raw_query
    assert OPAQUE not in json.dumps([each.data for each in answers])


def test_a_mark_counts_in_any_status_format_and_wrapper(seen, upstream, api):
    pin = {"format": "password", "xml": {"name": "code"}}
    record = {"properties": {"card": {"properties": {"pin": pin}}, "extra": {"type": "object"}}}
    spec = answering({"properties": {"id": TEXT}})
    content = {"application/xml": {"schema": record}}
    spec["paths"]["/items"]["get"]["responses"]["201"] = {"description": "", "content": content}
    for wrap in (lambda it: it, lambda it: {"user": it}, lambda it: {"data": {"attributes": it}}):
        assert seen(wrap({"card": {"pin": "1"}}), spec) == wrap({"card": {"pin": HIDDEN}})
    assert seen({"extra": {"card": {"pin": "1"}}}, spec) == {"extra": {"card": {"pin": "1"}}}
    for text in ("<u><card><code>@@</code></card></u>", "id,card.pin,PIN\n1,@@,@@\n"):
        assert seen(text.replace("@@", "12"), spec, "text/plain") == text.replace("@@", HIDDEN)


def test_an_answer_that_is_marked_as_a_whole_is_hidden(seen):
    assert seen("hunter2", answering(TEXT | {"format": "password"}), "text/plain") == HIDDEN


def test_the_document_marks_a_field_only_where_it_stands(seen):
    marked = {"pin": {"type": "integer", "writeOnly": True}, "url": {"format": "password"}}
    schema = {
        "properties": {"url": TEXT, "stores": {"additionalProperties": {"allOf": [ref("S")]}}}
    }
    record = {"url": "a", "stores": {"main": {"pin": 1234, "url": "b", "size": 1}}}
    assert seen(record, answering(schema, S={"properties": marked})) == {
        "url": "a",
        "stores": {"main": {"pin": HIDDEN, "url": HIDDEN, "size": 1}},
    }


@pytest.mark.parametrize(
    ("holder", "name", "description", "is_hidden"),
    [
        ("AccessToken", "sha1", "The SHA1 hash of the access token", True),
        ("PackageFile", "sha1", "The SHA1 hash of the package file", False),
        ("AccessToken", "name", "The name of the access token", False),
        ("AccessToken", "owner", "Who made the access token", False),
        ("ApiKeyResponse", "key", "", True),
        ("PublicKey", "key", "", False),
        ("Entry", "key", "The key to use in the Authorization header.", True),
        ("Hook", "signer", "The shared secret used to sign deliveries.", True),
        ("Hook", "vault", "Where the secret is stored.", False),
    ],
)
def test_a_schemas_name_and_a_description_count(seen, holder, name, description, is_hidden):
    fields = {"properties": {name: TEXT | {"description": description}}}
    spec = answering({"type": "array", "items": ref(holder)}, **{holder: fields})
    assert seen([{name: OPAQUE}], spec) == [{name: HIDDEN if is_hidden else OPAQUE}]


def test_the_path_counts_where_nothing_else_describes_the_answer(seen):
    keys = {"data": [{"id": 1, "key": OPAQUE, "name": "ci"}]}
    assert seen(keys, document("GET /api-keys"))["data"] == [{"id": 1, "key": HIDDEN, "name": "ci"}]
    assert seen({"token": "abc"}, document("GET /me/api-token")) == {"token": HIDDEN}
    assert seen({"token": "abc"}, document("GET /me/token")) == {"token": HIDDEN}
    assert seen({"token": "abc1"}, document("GET /tokens")) == {"token": HIDDEN}
    assert seen(keys, document("GET /keys", summary="List API keys"))["data"][0]["key"] == HIDDEN
    assert seen(keys, document("GET /keys")) == keys


def test_a_currency_under_tokens_stays(seen):
    coin = {"token": "USDC", "key": "usdc-ethereum-mainnet", "value": "1000000000000000000"}
    assert seen(coin, document("GET /tokens")) == coin


def test_a_token_that_is_a_records_id_stays(seen):
    spec = document("GET /cards")
    spec["paths"]["/cards/{card_token}"] = {
        "delete": {"parameters": [parameter("card_token", "path")]}
    }
    assert seen({"data": [{"token": OPAQUE}]}, spec) == {"data": [{"token": OPAQUE}]}


def test_a_pages_token_stays_and_leads_on_while_the_items_tokens_are_hidden(api, upstream):
    def page(request):
        is_first = not request.query
        rows = [{"id": int(is_first), "token": OPAQUE}]
        return Reply({"items": rows, "token": OPAQUE[::-1] if is_first else None})

    upstream.reply = page
    paging = {"op": {"pagination": {"items": "/items", "next": "/token", "parameter": "token"}}}
    client = api(document(parameters=[parameter("token")]), tools={"override": paging})
    first, second = pages([client], "op")
    assert first.data == {"items": [{"id": 1, "token": HIDDEN}], "token": OPAQUE[::-1]}
    assert second.data["items"] == [{"id": 0, "token": HIDDEN}]


@pytest.mark.parametrize(
    ("media_type", "text"),
    [
        ("text/plain", '{ "user": "a",\n  "password" : "@@" }'),
        ("application/x-www-form-urlencoded", "scope=a&access_token=@@&type=b"),
        ("application/xml", '<r id="1"><n:Password kind="a">@@</n:Password><a apiKey="@@"/></r>'),
        ("text/csv", 'id,"API Key",note\r\n1,@@,"a,b"\r\n'),
        ("text/csv", "api_key\n@@\n@@\n"),
        ("text/csv", "sep=|\nDate of last sign in|Your new API key\n1|@@\n"),
        ("text/csv", "name,value\nDB_PASSWORD,@@\nHOST,db\n"),
        ("text/csv", "id,database\n1,postgres://app:@@@db/main\n"),
        ("application/xml", "<u note='a>b' password='@@'><secret>\n  @@\n</secret></u>"),
        ("application/xml", '<u><p value="@@" name="password"/><p name="host" value="db"/></u>'),
        ("application/xml", '<u><name>pwd</name><value>@@</value><e key="secret">@@</e></u>'),
        ("application/xml", "<u><password><![CDATA[@@]]></password></u>"),
        ("application/yaml", "users:\n- id: 1\n  password: @@ # new\n  secret: |\n    @@\n"),
        ("application/yaml", '- name: DB_PASSWORD\n  value: "@@"\n- name: HOST\n  value: db\n'),
        ("text/plain", "# Ours\r\nHOST=db\r\nexport DB_PASSWORD='@@'\r\nAPI_KEY=@@\r\n"),
        ("text/plain", "[default]\nregion = eu\naws_secret_access_key = @@\n"),
        ("text/event-stream", 'event: made\r\ndata: {"id":"1","password":"@@"}\r\n\r\n'),
        ("application/x-ndjson", '{"id":1}\n{"extra":"{\\"password\\": \\"@@\\"}"}\n'),
    ],
)
def test_a_field_of_text_is_hidden_and_the_rest_stays(seen, media_type, text):
    assert seen(text.replace("@@", "hunter2"), None, media_type) == text.replace("@@", HIDDEN)


@pytest.mark.parametrize(
    "text",
    [
        "class Login:\n    password: str\n",
        'import os\nPASSWORD="example"\n',
        "login(user,password)\nprint(a,b)\n",
        "# Signing in\n\n- password: choose a long one\n\n    secret: example\n",
        "Password\nChoose a long one.\n",
        "To sign in, enter your password\nThen, wait\n",
        "| user | password |\n|---|---|\n| a | yours |\n",
        '<doc><param name="password">What the user typed.</param></doc>',
        "steps:\n- password: ${{ secrets.PASSWORD }}\n  secret:\n    name: main\n",
    ],
)
def test_source_code_and_guides_stay_as_they_are(seen, text):
    assert seen(text, None, "text/plain") == text


@pytest.mark.parametrize("text", ["db:\n  password: example\n", "DB_PASSWORD=example"])
def test_a_file_that_may_be_edited_stays_as_it_is(seen, text):
    assert seen(text, document("GET /repository/raw"), "text/plain") == text
    assert seen({"path": "a", "content": text}) == {"path": "a", "content": text}


def test_a_private_key_is_hidden_in_text_and_in_a_file(seen, api, upstream):
    assert seen(f"# Ours\n{PEM}\nEnd", None, "text/plain") == f"# Ours\n{HIDDEN}\nEnd"
    upstream.reply = Reply(PEM.encode(), headers={"content-type": "application/octet-stream"})
    block = api().request("tools/call", name="op", arguments={})["content"][-1]
    assert b64decode(block["resource"]["blob"]) == HIDDEN.encode()


def test_an_error_hides_a_secret_but_keeps_what_is_wrong_with_one(api, upstream):
    errors = {"password": ["It is too short."], "api_key": "required"}
    upstream.reply = Reply({"errors": errors, "existing": {"secret": "hunter2"}}, 409)
    words = problem_of(api()).extra["upstream"]
    assert words == {"errors": errors, "existing": {"secret": HIDDEN}}


@pytest.mark.parametrize(
    ("holder", "text", "is_shown"),
    [
        ("user", "is too short", True),
        ("user", "Password must have a digit", True),
        ("user", "too_short", True),
        ("errors", "ist zu kurz", True),
        ("user", "correct horse battery", False),
        ("errors", "hunter2short", False),
    ],
)
def test_an_error_tells_a_complaint_from_a_passphrase(api, upstream, holder, text, is_shown):
    upstream.reply = Reply({holder: {"password": text}}, 409)
    assert problem_of(api()).extra["upstream"][holder]["password"] == (text if is_shown else HIDDEN)


def test_a_complaint_in_plain_text_stays(api, upstream):
    upstream.reply = Reply(b"password: is too short", 422, {"content-type": "text/plain"})
    assert problem_of(api()).extra["upstream"] == "password: is too short"


def test_reveal_shows_the_secrets_that_it_names(seen):
    record = {"id": 1, "client_secret": "a", "app": {"secret": "b"}, "secret": "c"}
    reveal = {"op": {"reveal": ["Client_Secret", "app.secret"]}}
    assert seen(record, override=reveal) == record | {"secret": HIDDEN}
    assert seen(record, override={"op": {"reveal": ["*"]}}) == record
    assert seen(record, override=reveal, redact=["client_secret"]).keys() == {"id", "app", "secret"}


def test_a_long_list_has_no_secret_in_any_part(api, upstream):
    rows = [{"id": n, "price": 1.5, "text": "x" * 200} for n in range(3000)]
    upstream.reply = Reply({"rows": [*rows, {"id": -1, "password": "hunter2"}]})
    answers = pages([api()], "op")
    read = [row for answer in answers for row in answer.data["rows"]]
    assert read == [*rows, {"id": -1, "password": HIDDEN}]


def test_a_script_a_replay_and_a_selection_get_no_secret(api, upstream):
    upstream.reply = Reply({"id": 1, "password": "hunter2"})
    reader, writer = api(tools={"scripts": True}), api(document("POST /items"))
    code = '(await call("op"))["password"][::-1]'
    assert reader.call("run_script", code=code).data["result"] == HIDDEN[::-1]
    for _ in range(2):
        answer = writer.call("op", idempotencyKey="k", selectFields=["password"])
        assert answer.data == {"password": HIDDEN}


def test_a_secret_is_hidden_in_the_link_beside_it(api, upstream):
    invite = {"secret": "k07n/rf58pQlKbQB", "link": "/join?t=k07n%2Frf58pQlKbQB&team=a"}
    account = {"password": "admin", "role": "admin"}
    upstream.reply = Reply([invite, account])
    assert api(document()).call("op").data == [
        {"secret": HIDDEN, "link": f"/join?t={HIDDEN}&team=a"},
        {"password": HIDDEN, "role": "admin"},
    ]


@pytest.mark.parametrize("rows", [1, 20_000])
def test_a_download_link_holds_no_secret(connect, upstream, rows):
    upstream.reply = Reply(
        [{"id": n, "password": "hunter2", "text": "x" * 50} for n in range(rows)]
    )
    client = connect(server_for(document(), upstream.url, files={"links": True}))
    file = client.http.get(client.call("op", returnLink=True).data["url"]).json()
    assert [row["password"] for row in file] == [HIDDEN] * rows


def test_a_long_download_is_withheld_if_a_secret_comes_late_in_it(connect, upstream):
    rows = [{"id": n, "nextToken": "x" * 50, "password": None} for n in range(40_000)]
    client = connect(server_for(document(), upstream.url, files={"links": True}))
    upstream.reply = Reply(rows)
    assert client.http.get(client.call("op", returnLink=True).data["url"]).json() == rows
    rows[-1]["password"] = "hunter2"
    upstream.reply = Reply(rows)
    assert client.call("op", returnLink=True).problem["code"] == "answer_withheld"
    link = client.call("op", returnLink=True, selectFields=["password"]).data
    assert client.http.get(link["url"]).json()[-1] == {"password": HIDDEN}


def test_a_python_tool_uses_a_revealed_secret_and_shows_only_its_own(upstream):
    upstream.reply = Reply({"access_token": "hunter2"})
    tools = {"override": {"op": {"internal": True, "reveal": ["access_token"]}}}
    server = server_for(document(), upstream.url, tools=tools)

    @server.tool(effect="read", reveal=["client_secret"])
    async def use(context: Context) -> dict:
        given = await context.call("op")
        return given | {"length": len(given["access_token"]), "client_secret": "meant"}

    with Client(server) as client:
        data = client.call("use").data
    assert data == {"access_token": HIDDEN, "length": 7, "client_secret": "meant"}
