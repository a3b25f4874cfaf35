"""A three-operation API, for tests that need only some document."""

import json

from transom import Server

_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
_OK = {"200": {"description": "A note", "content": {"application/json": {"schema": {}}}}}
_NOTE = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


def document(url, **more_paths):
    create = {
        "operationId": "createNote",
        "summary": "Create a note",
        "requestBody": {"required": True, "content": {"application/json": {"schema": _NOTE}}},
        "responses": _OK,
    }
    one = {
        "parameters": [_ID],
        "get": {"operationId": "getNote", "summary": "Get a note", "responses": _OK},
        "delete": {"operationId": "deleteNote", "summary": "Delete a note", "responses": _OK},
    }
    more = {
        f"/{name}": {"get": {"operationId": operation, "responses": _OK}}
        for name, operation in more_paths.items()
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Notes", "version": "1.2"},
        "servers": [{"url": url}],
        "paths": {"/notes": {"post": create}, "/notes/{id}": one, **more},
    }


def write_document(folder, url, **more_paths):
    path = folder / "notes.json"
    path.write_text(json.dumps(document(url, **more_paths)))
    return path


def notes_server(url, **tables):
    server = Server(settings=tables)
    server.add_openapi(document(url))
    return server
