"""A PUT keeps what it does not mention."""

import pytest

from support.documents import body, document, query
from support.operations import parameter, problem_of
from support.recorder import DROP, Reply

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def record_of(required=(), **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


ALARM = record_of(title=TEXT, limit=NUMBER, notify=record_of(room=TEXT, sound=TEXT))
STORED = {"title": "Disk", "limit": 80, "notify": {"room": "ops", "sound": "bell"}}


def save(client, given, **more):
    return client.call("save", id="7", body=given, **more)


def erasure(client, given):
    problem = problem_of(client, "save", id="7", body=given)
    assert (problem.code, problem.status) == ("would_erase", 409)
    assert "replace = true under [tools.override.save]" in problem.detail
    return problem


def test_the_fields_that_are_left_out_are_kept_and_named(stored):
    client = stored.serve(ALARM, STORED | {"id": 7, "created": "today"})
    answer = save(client, {"limit": 90, "notify": {"room": "dev"}})
    assert stored.written.json == STORED | {"limit": 90, "notify": {"room": "dev", "sound": "bell"}}
    assert sorted(answer.meta["kept"]) == ["notify.sound", "title"]


@pytest.mark.parametrize("given", [{}, {"notify": {"room": "ops"}}])
@pytest.mark.parametrize(("closed", "kept"), [(False, {"ring": 3}), (True, {})])
def test_an_inner_object_keeps_unlisted_fields_if_it_may_have_them(stored, given, closed, kept):
    notify = record_of(room=TEXT, sound=TEXT) | ({"additionalProperties": False} if closed else {})
    record = {"title": "Disk", "notify": STORED["notify"] | {"ring": 3}}
    save(stored.serve(record_of(title=TEXT, notify=notify), record), {"title": "CPU"} | given)
    assert stored.written.json == {"title": "CPU", "notify": STORED["notify"] | kept}


def test_a_whole_body_needs_no_read(stored):
    assert "kept" not in save(stored.serve(ALARM, STORED), STORED).meta
    assert stored.methods == ["PUT"]


def test_a_replay_names_what_was_kept_and_reads_nothing(stored):
    client = stored.serve(ALARM, STORED)
    first, again = (save(client, {"limit": 1}, idempotencyKey="k") for _ in range(2))
    assert again.meta["kept"] == first.meta["kept"] == ["title", "notify"]
    assert stored.methods == ["GET", "PUT"]


def test_without_the_envelope_the_text_names_what_was_kept(stored):
    client = stored.serve(ALARM, STORED, tools={"envelope": False})
    result = client.request("tools/call", name="save", arguments={"id": "7", "body": {"limit": 1}})
    assert "kept as they were: title, notify" in result["content"][1]["text"]


def test_null_clears_a_field_whether_or_not_the_api_takes_null(stored):
    schema = record_of(title=TEXT, note={"type": "string", "nullable": True}, limit=NUMBER)
    client = stored.serve(schema, {"title": "Disk", "note": "old", "limit": 1})
    save(client, {"title": None, "note": None})
    assert stored.written.json == {"note": None, "limit": 1}


def test_null_cannot_clear_a_required_field(stored):
    client = stored.serve(record_of(["title"], title=TEXT, limit=NUMBER), STORED)
    assert problem_of(client, "save", id="7", body={"title": None}).code == "invalid_arguments"
    assert stored.methods == []


def test_a_kept_number_has_every_digit(stored):
    text = b'{"title":"a","limit":1.000000000000000001,"owner":812345678901234567}'
    record = Reply(text, headers={"content-type": "application/json"})
    save(stored.serve(record_of(title=TEXT, limit=NUMBER, owner=NUMBER), record), {"title": "a"})
    assert stored.written.body == text


@pytest.mark.parametrize(
    ("schema", "record", "given", "sent"),
    [
        (ALARM, {"data": STORED, "meta": {}}, {"limit": 9}, STORED | {"limit": 9}),
        (ALARM, {"alarm": STORED}, {"limit": 9}, STORED | {"limit": 9}),
        (record_of(alarm=ALARM), STORED, {"alarm": {"limit": 9}}, {"alarm": STORED | {"limit": 9}}),
        (
            record_of(data={"type": "object"}, tags={}),
            {"data": {"a": 1, "b": 2, "last_modified": 5}, "tags": ["x"]},
            {"data": {"b": 3}},
            {"data": {"a": 1, "b": 3}, "tags": ["x"]},
        ),
        ({"type": "object"}, {"a": 1, "_links": {}}, {"b": 2}, {"a": 1, "b": 2}),
        ({"type": "object"}, {"_id": "7", "_source": {"a": 1}}, {"b": 2}, {"a": 1, "b": 2}),
    ],
    ids=["data", "named", "only in the body", "free-form", "no schema", "no schema, wrapped"],
)
def test_it_looks_inside_a_wrapper(stored, schema, record, given, sent):
    save(stored.serve(schema, record), given)
    assert stored.written.json == sent


TICKET = record_of(title=TEXT, status=TEXT, code=TEXT)
OPEN = {"id": 7, "title": "Disk", "status": "open", "code": "A1"}


@pytest.mark.parametrize(
    "answer",
    [
        {"status": "success", "ticket": OPEN, "meta": {"took": 3}},
        {"status": "success", "data": {"ticket": OPEN, "owner": {"id": 1, "title": "Dr"}}},
        {"status": "success", "code": "200", "data": [OPEN]},
        {"status": "success", "code": "0", "result": OPEN},
        {"ticket": OPEN, "links": {"self": "/7"}},
    ],
)
def test_an_envelope_is_never_taken_for_the_record(stored, answer):
    save(stored.serve(TICKET, answer), {"title": "CPU"})
    assert stored.written.json == {"title": "CPU", "status": "open", "code": "A1"}


def test_an_envelope_with_no_such_record_erases_nothing(stored):
    client = stored.serve(TICKET, {"status": "success", "data": [OPEN, OPEN]})
    assert erasure(client, {"title": "CPU"}).extra["fields"] == ["status", "code"]


def test_with_no_schema_the_record_is_taken_out_of_its_envelope(stored):
    answer = {"result": "ok", "ticket": OPEN, "meta": {"took": 3}}
    save(stored.serve({"type": "object"}, answer), {"new": 1})
    assert stored.written.json == OPEN | {"new": 1}


def test_a_body_may_have_options_beside_its_wrapper(stored):
    client = stored.serve(record_of(ticket=TICKET, status=TEXT), OPEN)
    save(client, {"ticket": {"title": "CPU"}})
    assert stored.written.json == {"ticket": {"title": "CPU", "status": "open", "code": "A1"}}


OWNED = record_of(title=TEXT, owner=record_of(id=NUMBER, login=TEXT, role=TEXT), owner_id=NUMBER)
ANN = {"id": 1, "login": "ann", "role": "lead"}


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({"owner_id": 2}, {"owner_id": 2}),
        ({"owner": {"id": 2}}, {"owner": {"id": 2}}),
        ({"owner": None}, {}),
        ({"owner_id": 1}, {"owner_id": 1, "owner": ANN}),
    ],
)
def test_a_changed_reference_gets_nothing_of_the_old_one(stored, given, sent):
    save(stored.serve(OWNED, {"id": 7, "title": "Disk", "owner": ANN, "owner_id": 1}), given)
    assert stored.written.json == {"title": "Disk"} | sent


def test_a_reference_with_a_new_name_and_no_id_is_refused(stored):
    client = stored.serve(OWNED, {"id": 7, "title": "Disk", "owner": ANN})
    assert erasure(client, {"owner": {"login": "bob"}}).extra["fields"] == [
        "owner.id",
        "owner.role",
    ]
    save(client, {"owner": {"role": "guest"}, "owner_id": 1})
    assert stored.written.json["owner"] == ANN | {"role": "guest"}


def test_an_empty_map_clears_it(stored):
    schema = record_of(title=TEXT, metadata={"type": "object"})
    save(stored.serve(schema, {"title": "Disk", "metadata": {"a": 1}}), {"metadata": {}})
    assert stored.written.json == {"title": "Disk", "metadata": {}}


@pytest.mark.parametrize(
    ("answer", "note"),
    [(STORED, "title is not cleared"), (b"", "Read the record"), ({"limit": 80}, None)],
)
def test_a_null_that_is_left_out_is_checked_in_the_answer(stored, upstream, answer, note):
    client = stored.serve(ALARM, STORED)
    upstream.reply = lambda request: Reply(STORED if request.method == "GET" else answer)
    meta = save(client, {"title": None}).meta
    assert note in meta["note"] if note else "note" not in meta


def test_an_error_does_not_show_a_value_that_was_kept(stored, upstream):
    record = {"title": "Disk", "pin": "4711", "email": "ann@corp.example"}
    error = {"input": "4711", "message": "ann@corp.example is no address for CPU"}
    client = stored.serve(record_of(title=TEXT, pin=TEXT, email=TEXT), record)
    upstream.reply = lambda got: Reply(record) if got.method == "GET" else Reply(error, 422)
    assert problem_of(client, "save", id="7", body={"title": "CPU"}).extra["upstream"] == {
        "input": "hidden-by-transom",
        "message": "hidden-by-transom is no address for CPU",
    }


def test_a_form_with_a_picture_is_still_a_record(api, upstream):
    profile = record_of(name=TEXT, bio=TEXT, picture={"type": "string", "format": "binary"})
    answer = {"200": {"content": {"application/json": {"schema": record_of(bio=TEXT)}}}}
    put = {"operationId": "save", "requestBody": body(profile, "multipart/form-data")}
    upstream.reply = Reply({"name": "a", "bio": "Likes disks", "picture": None})
    client = api(document({"/me": {"get": {"responses": answer}, "put": put}}))
    assert client.call("save", body={"name": "b"}).meta["kept"] == ["bio"]
    assert b"Likes disks" in upstream.requests[-1].body


def test_a_version_and_a_read_only_field_are_never_filled(stored):
    versions = {"version": 3, "_rev": "3-ab", "etag": "x", "updatedAt": "now", "lock_version": 1}
    fields = {name: {} for name in versions} | {"made": {"readOnly": True}, "api_version": TEXT}
    record = versions | {"made": "then", "api_version": "2", "title": "Disk"}
    save(stored.serve(record_of(title=TEXT, **fields), record), {"title": "New"})
    assert stored.written.json == {"title": "New", "api_version": "2"}


@pytest.mark.parametrize(
    ("name", "value"), [("version", "1.2.0"), ("revision", "main"), ("update", True)]
)
def test_a_release_or_a_branch_is_data(stored, name, value):
    save(stored.serve(record_of(title=TEXT, **{name: {}}), {name: value}), {"title": "b"})
    assert stored.written.json == {"title": "b", name: value}


def test_a_required_field_is_not_filled_even_without_validation(stored):
    tools = {"override": {"save": {"validate": False}}}
    client = stored.serve(record_of(["title"], title=TEXT, limit=NUMBER), STORED, tools=tools)
    assert erasure(client, {"limit": 1}).extra["fields"] == ["title"]


def test_a_list_or_map_within_the_body_is_replaced(stored):
    schema = record_of(
        title=TEXT, labels={"additionalProperties": TEXT}, steps={"type": "array", "items": ALARM}
    )
    client = stored.serve(schema, {"title": "a", "labels": {"x": "1"}, "steps": [STORED]})
    given = {"labels": {"y": "2"}, "steps": [{"limit": 1}]}
    save(client, given)
    assert stored.written.json == given | {"title": "a"}


def test_another_form_of_a_union_gets_no_field_of_the_stored_form(stored):
    login = {"oneOf": [record_of(user=TEXT, realm=TEXT), record_of(group=TEXT)]}
    schema = record_of(login=login, title=TEXT)
    client = stored.serve(schema, {"login": {"user": "u", "realm": "r"}})
    save(client, {"login": {"group": "g"}})
    assert stored.written.json == {"login": {"group": "g"}}


@pytest.mark.parametrize(
    ("etag", "given", "sent"),
    [('"v1"', None, '"v1"'), ('W/"v1"', None, None), ('"v2"', '"v1"', '"v1"')],
)
def test_the_write_is_conditional_on_a_strong_etag_or_the_callers(stored, etag, given, sent):
    save(stored.serve(ALARM, Reply(STORED, headers={"etag": etag})), {"limit": 1}, ifMatch=given)
    assert stored.written.headers["if-match"] == sent


def test_after_a_404_the_put_creates_and_only_creates(stored):
    condition = [parameter("If-None-Match", "header")]
    save(stored.serve(ALARM, Reply({}, 404), parameters=condition), {"limit": 1})
    assert (stored.written.json, stored.written.headers["if-none-match"]) == ({"limit": 1}, "*")


@pytest.mark.parametrize(
    "reply",
    [
        Reply({}, 403),
        Reply({}, 500),
        Reply({}, 202),
        Reply({"ok": False, "error": "no"}),
        Reply(b"<html><body>Sign in</body></html>", headers={"content-type": "text/html"}),
        Reply(b"title=Disk", headers={"content-type": "text/plain"}),
        Reply([STORED]),
        Reply({"name": "Disk", "max": 80}),
        DROP,
    ],
)
def test_a_read_that_gives_no_record_erases_nothing_and_says_what_to_send(stored, reply):
    client = stored.serve(ALARM, {})
    stored.read_reply = reply
    problem = erasure(client, {"limit": 1})
    assert problem.extra["fields"] == ["title", "notify"]
    assert "title, notify" in problem.detail
    assert "PUT" not in stored.methods
    save(client, {"limit": 1, "title": "Disk", "notify": None})
    assert stored.written.json == {"limit": 1, "title": "Disk"}


def test_a_refusal_leaves_the_key_free(stored):
    client = stored.serve(ALARM, Reply({}, 429, {"ratelimit-reset": "3"}))
    problem = problem_of(client, "save", id="7", body={"limit": 1}, idempotencyKey="k")
    assert (problem.code, problem.extra["retryAfter"]) == ("rate_limited", 3)
    stored.read_reply = Reply(STORED)
    assert save(client, {"limit": 1}, idempotencyKey="k").meta["kept"] == ["title", "notify"]


@pytest.mark.parametrize(
    ("name", "field", "record"),
    [
        ("owner", TEXT, {"owner": {"id": "u1"}}),
        ("owner_id", TEXT, {"owner": {"id": "u1"}}),
        ("tag_ids", {"type": "array"}, {"tags": [{"id": 1}]}),
        ("tags", {"type": "array", "items": TEXT}, {"tags": [{"name": "a"}]}),
        ("due_date", TEXT, {"dueDate": "today"}),
        ("room", TEXT, {"notify": {"room": "ops"}}),
        ("timeout", NUMBER, {"config": {"http": {"timeout": 5}}}),
        ("state", {"enum": ["on", "off"]}, {"state": "archived"}),
        ("api_key", TEXT, {"api_key": "sk_****1234"}),
        ("password", TEXT, {"password": "xxxxxxxx"}),
        ("secret", TEXT, {"secret": "__REDACTED__"}),
        ("api_key", TEXT, {"api_key": "sk-...a1b2"}),
        ("pin", TEXT | {"format": "password"}, {"pin": "$2b$12$abcdefghijklmnopqrstuv"}),
        ("tax_id", TEXT, {"tax_id": "***-**-1234"}),
        ("dsn", TEXT, {"dsn": "postgres://u:***@db/x"}),
        ("version", TEXT, {"version": "15"}),
        ("hook", record_of(url=TEXT), {"hook": {"address": "x"}}),
    ],
)
def test_a_value_that_does_not_fit_is_named(stored, name, field, record):
    client = stored.serve(record_of(title=TEXT, **{name: field}), {"title": "a"} | record)
    assert erasure(client, {"title": "b"}).extra["fields"] == [name]
    assert stored.methods == ["GET"]


def test_a_field_that_the_record_lacks_is_no_reason_to_refuse(stored):
    schema = record_of(title=TEXT, note=TEXT, reason=TEXT, limit=NUMBER, team_id=TEXT)
    record = {"title": "a", "limit": None, "owner": {"id": 1, "note": "theirs"}}
    answer = save(stored.serve(schema, record), {"title": "b"})
    assert stored.written.json == {"title": "b"}
    assert answer.meta["note"].endswith("no value to keep: team_id.")


@pytest.mark.parametrize("shown", [{}, {"pin": ""}, {"pin": None}])
def test_a_write_only_field_that_is_left_out_gets_a_note(stored, shown):
    schema = record_of(title=TEXT, pin={"type": "string", "writeOnly": True, "nullable": True})
    answer = save(stored.serve(schema, {"title": "a"} | shown, answer=schema), {"title": "b"})
    assert stored.written.json == {"title": "b"}
    assert "no value to keep: pin" in answer.meta["note"]


def test_the_read_has_the_writes_tenant_but_is_not_narrowed(stored, upstream):
    parameters = [query("tenant"), query("fields"), parameter("X-Region", "header")]
    tools = {"override": {"save": {"fixed": {"tenant": "north"}}}}
    client = stored.serve(ALARM, STORED, parameters=parameters, tools=tools)
    save(client, {"limit": 1}, fields="title", **{"X-Region": "eu"})
    read = upstream.requests[0]
    assert (read.query, read.headers["x-region"]) == ([("tenant", "north")], "eu")


def test_a_defined_tool_keeps_what_it_does_not_publish_though_the_get_is_excluded(stored):
    arguments = {"id": {"to": "/id"}, "limit": {"to": "/body/limit"}}
    define = {"set_limit": {"operation": "save", "arguments": arguments}}
    client = stored.serve(ALARM, STORED, tools={"define": define, "exclude": ["read"]})
    client.call("set_limit", id="7", limit=5)
    assert stored.written.json == STORED | {"limit": 5}


def test_a_script_keeps_fields_too(stored):
    client = stored.serve(ALARM, STORED, tools={"scripts": True})
    code = 'await call("save", {"id": "7", "body": {"limit": 5}})'
    client.call("run_write_script", code=code, operations=["save"])
    assert stored.written.json == STORED | {"limit": 5}


@pytest.mark.parametrize(
    ("schema", "given", "tools"),
    [
        (ALARM, {"limit": 1}, {"override": {"save": {"replace": True}}}),
        ({"type": "array"}, [1], {}),
        ({"type": "object", "additionalProperties": TEXT}, {"a": "b"}, {}),
    ],
    ids=["replace", "list", "map"],
)
def test_what_is_sent_as_given_says_that_it_replaces(stored, schema, given, tools):
    client = stored.serve(schema, STORED, tools=tools)
    save(client, given)
    assert (stored.methods, stored.written.json) == (["PUT"], given)
    assert "replaces" in client.tools()["save"]["description"]


def test_only_a_put_with_a_get_says_that_it_keeps(stored, api):
    assert "leave out keep" in stored.serve(ALARM, STORED).tools()["save"]["description"]
    alone = document({"/alarm": {"put": {"operationId": "save", "requestBody": body(ALARM)}}})
    assert "replaces" in api(alone).tools()["save"]["description"]


def test_a_form_is_completed_as_json_is(api, upstream):
    form = body(record_of(title=TEXT, limit=NUMBER), "application/x-www-form-urlencoded")
    paths = {
        "/alarms/{alarm}/": {"get": {"parameters": [parameter("alarm", "path")]}},
        "/alarms/{id}": {
            "put": {
                "operationId": "save",
                "parameters": [parameter("id", "path")],
                "requestBody": form,
            }
        },
    }
    upstream.reply = Reply(STORED)
    save(api(document(paths)), {"limit": 1})
    assert [each.path for each in upstream.requests] == ["/alarms/7/", "/alarms/7"]
    assert upstream.requests[1].body == b"limit=1&title=Disk"
