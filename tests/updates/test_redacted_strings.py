"""JSON that is stored in a string is redacted, and never written back without its field."""

import json

import pytest

from support.documents import taking
from support.operations import pages, problem_of
from support.recorder import Reply
from transom.model.secrets import HIDDEN

REDACT = {"redact": ["email", "payload.owner.phone"]}
OBJECT = {"type": "object"}
PAYLOAD = '{"email":"ann@x.example","role":"admin"}'
MARKED = f'{{"email":"{HIDDEN}","role":"admin"}}'


@pytest.mark.parametrize(
    ("stored_text", "shown"),
    [
        (PAYLOAD, MARKED),
        (f" [{PAYLOAD}, 1]", f" [{MARKED}, 1]"),
        (f"{PAYLOAD}\n{PAYLOAD}\n", f"{MARKED}\n{MARKED}\n"),
        ('{\n  "e\\u006dail": 7\n}', f'{{"email":"{HIDDEN}"}}'),
        ('{"owner": {"phone": 5}, "phone": 6}', f'{{"owner":{{"phone":"{HIDDEN}"}},"phone":6}}'),
        (json.dumps({"in": PAYLOAD}), json.dumps({"in": MARKED}, separators=(",", ":"))),
        (PAYLOAD[:20], HIDDEN),
        (json.dumps(PAYLOAD), HIDDEN),
        (json.dumps(json.dumps(PAYLOAD)), HIDDEN),
        ('{ "channel": "email" }', None),
        ("{email} is a placeholder", None),
        (f"Send this: {PAYLOAD}", None),
    ],
)
def test_the_field_is_marked_and_other_strings_stay(api, upstream, stored_text, shown):
    upstream.reply = Reply({"id": 1, "payload": stored_text})
    assert api(tools=REDACT).call("op").data["payload"] == (shown or stored_text)


def test_a_string_that_is_given_in_parts_is_redacted_whole(api, upstream):
    upstream.reply = Reply({"id": 1, "payload": f"[{','.join([PAYLOAD] * 4000)}]"})
    answers = pages([api(tools=REDACT)], "op")
    assert len(answers) > 1
    assert "".join(each.data["payload"] for each in answers) == f"[{','.join([MARKED] * 4000)}]"


def test_an_error_that_is_cut_inside_such_a_string_shows_no_value(api, upstream):
    upstream.reply = Reply({"sent": json.dumps({"email": "ann@x.example", "a": "b" * 20_000})}, 400)
    assert problem_of(api(tools=REDACT)).extra["upstream"] == {"sent": HIDDEN}


@pytest.mark.parametrize("method", ["put", "patch"])
@pytest.mark.parametrize("payload", [PAYLOAD, '{"email": 1, "to": {"email": 2}}', PAYLOAD[:20]])
def test_written_back_unchanged_it_keeps_the_real_value(stored, method, payload):
    record = {"enabled": True, "payload": payload, "history": [payload]}
    client = stored.serve(OBJECT, record, method=method, tools=REDACT)
    client.call("save", id="7", body=client.call("read", id="7").data | {"enabled": False})
    assert stored.written.json == record | {"enabled": False}


@pytest.mark.parametrize("edited", [MARKED.replace("admin", "user"), f'{{"email":"{HIDDEN}"}}'])
def test_written_back_with_an_edit_it_is_refused(stored, edited):
    client = stored.serve(OBJECT, {"payload": PAYLOAD}, tools=REDACT)
    assert problem_of(client, "save", id="7", body={"payload": edited}).code == "would_erase"
    assert stored.methods == ["GET"]


def test_no_other_write_sends_it(api, upstream):
    client = api(taking(OBJECT), tools=REDACT)
    upstream.reply = Reply({"payload": PAYLOAD})
    seen = client.call("add", body={}).data
    assert problem_of(client, "add", body=seen).code == "would_erase"
    assert len(upstream.requests) == 1
