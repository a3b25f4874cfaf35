"""A server URL that says nothing means the root of the document's origin."""

import pytest

from support.documents import document, loaded
from support.recorder import Reply
from transom.testing import Client

PETS = {"get": {"operationId": "pets"}}
VARIABLE = {"url": "{base}", "variables": {"base": {"default": " "}}}
BLANK = {
    "empty": document({"/pets": PETS}, servers=[{"url": ""}]),
    "blank": document({"/pets": PETS}, servers=[{"url": " \t"}]),
    "null": document({"/pets": PETS}, servers=[{"url": None}]),
    "absent": document({"/pets": PETS}, servers=[{"description": "Here"}]),
    "a blank variable": document({"/pets": PETS}, servers=[VARIABLE]),
    "on a path": document({"/pets": PETS | {"servers": [{"url": ""}]}}, servers=[{"url": "/v1"}]),
    "in Swagger": document({"/pets": PETS}, "2.0", host=" ", basePath=" "),
}


@pytest.mark.parametrize("spec", BLANK.values(), ids=BLANK)
def test_a_blank_server_url_is_the_root_of_the_documents_origin(upstream, spec):
    upstream.reply = Reply(spec)
    with Client(loaded(f"{upstream.url}/docs/schema/?format=json")) as client:
        client.call("pets")
    assert upstream.requests[-1].path == "/pets"
