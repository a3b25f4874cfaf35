import pytest

from support.documents import body, document
from support.operations import parameter
from support.recorder import Reply


class Stored:
    """An API with one record, which a PUT replaces whole."""

    def __init__(self, api, upstream):
        self._api, self._upstream = api, upstream
        self.read_reply = None

    def serve(self, schema, record, *, answer=None, method="put", parameters=(), **tables):
        shared = [parameter("id", "path"), *parameters]
        content = {"content": {"application/json": {"schema": answer or {}}}}
        item = {
            "get": {"operationId": "read", "parameters": shared, "responses": {"200": content}},
            method: {"operationId": "save", "parameters": shared, "requestBody": body(schema)},
        }
        self.read_reply = record if isinstance(record, Reply) else Reply(record)
        self._upstream.reply = lambda got: self.read_reply if got.method == "GET" else Reply({})
        return self._api(document({"/alarms/{id}": item}), **tables)

    @property
    def methods(self):
        return [request.method for request in self._upstream.requests]

    @property
    def written(self):
        [request] = [each for each in self._upstream.requests if each.method != "GET"]
        return request


@pytest.fixture
def stored(api, upstream):
    return Stored(api, upstream)
