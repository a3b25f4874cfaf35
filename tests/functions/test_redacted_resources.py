"""`[tools] redact` holds for the data of a Python resource."""

import json
from base64 import b64decode

import pytest

from transom import Contents, Server
from transom.testing import Client

USER = {"id": 1, "owner": {"email": "ann@x.example"}}
TEXT = json.dumps(USER)


def read(value):
    server = Server(settings={"tools": {"redact": ["email"]}})
    server.resource("acme://user", name="user")(lambda: value)
    with Client(server) as client:
        [contents] = client.request("resources/read", uri="acme://user")["contents"]
    return contents.get("text") or b64decode(contents["blob"]).decode()


@pytest.mark.parametrize("value", [USER, TEXT, TEXT.encode(), Contents("acme://user", text=TEXT)])
def test_json_is_redacted_in_whatever_form_it_is_returned(value):
    assert json.loads(read(value)) == {"id": 1, "owner": {}}


def test_prose_that_names_the_field_stays_as_it_is():
    prose = 'To invite someone, send {"email": "you@x.example"}.'
    assert read(prose) == prose
