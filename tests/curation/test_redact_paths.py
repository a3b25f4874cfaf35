"""A `redact` path matches its field, or the server does not start."""

import pytest

from support.documents import loaded
from support.operations import document
from support.recorder import Reply
from transom import Server, SetupError

OWNER = {"properties": {"email": {}}}
USER = {"properties": {"taxId": {}, "height": {}, "phones": {}, "owner": OWNER}}
SPEC = document(responses={"200": {"content": {"application/json": {"schema": USER}}}})


@pytest.mark.parametrize("is_override", [False, True])
@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("/owner/email", '["owner.email"]'),
        ("$.owner.email", '["owner.email"]'),
        ("$..email", '["email"]'),
        ("$['email']", '["email"]'),
        (".email", '["email"]'),
        ("*.email", '["email"]'),
        ("users[0].email", '["users.email"]'),
        ("email, taxId", '["email", "taxId"]'),
        ("*_phone", "no wildcards"),
        ("", "dotted paths"),
        ("data.owner.email", 'Did you mean "owner.email"?'),
        ("emial", 'Did you mean "email"?'),
        ("ownr.email", 'Did you mean "owner.email"?'),
        ("phone", 'Did you mean "phones"?'),
    ],
)
def test_a_path_that_would_match_nothing_is_refused_with_the_right_one(path, advice, is_override):
    table = {"redact": [path]}
    with pytest.raises(SetupError) as raised:
        loaded(SPEC, tools={"override": {"op": table}} if is_override else table).prepare()
    assert advice in str(raised.value)


def test_so_is_that_of_a_python_tool():
    server = Server()

    @server.tool(redact=["/email"])
    def me() -> dict: ...

    with pytest.raises(SetupError, match="The redact of me"):
        server.prepare()


@pytest.mark.parametrize(
    "paths",
    [
        ["ssn", "weight", "manager.email"],
        ["phone", "phones"],
        ["$ref", "@odata.id", "kubernetes.io/name", "user[email]", "users[*].email", "keys[]"],
    ],
)
def test_a_field_that_the_document_does_not_list_may_be_redacted(paths):
    assert "op" in loaded(SPEC, tools={"redact": paths}).catalog.operations


@pytest.mark.parametrize("rows", [1, 2000])
@pytest.mark.parametrize("spelt", ["taxId", "tax_id", "Tax-ID", "Tax Id"])
def test_a_name_matches_however_its_words_are_joined(api, upstream, spelt, rows):
    upstream.reply = Reply([{"id": 1, "_id": 2, spelt: "123"}] * rows)
    limits = {"result_bytes": 100_000}
    answer = api(SPEC, tools={"redact": ["tax_id", "_id"]}, limits=limits).call("op")
    assert answer.data == [{"id": 1}] * rows
