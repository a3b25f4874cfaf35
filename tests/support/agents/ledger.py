"""A small API, and what a scripted model does with it. The model acts only on what it is shown."""

import json
import re
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256

from support.agents.conversation import converse
from support.recorder import Recorder, Reply
from support.running import TRANSOM, Running

ROWS = [
    {"id": f"row_{sha256(b'%d' % n).hexdigest()[:16]}", "payee": 'Café "北"', "amount": n}
    for n in range(1500)
]
REFUSAL = "The books of March are closed."
_OPERATIONS = {
    "listEntries": ("get", "/entries", "List the entries of the ledger"),
    "getReport": ("get", "/report", "Get the monthly report"),
    "createNote": ("post", "/notes", "Create a note"),
}
_NOTE = {"type": "object", "properties": {"text": {"type": "string"}}}
_TOTAL = 'sum(row["amount"] for row in await items("listEntries"))'
_ANSWER_START = re.compile(r'\{"(pagination|meta)":')


def play(folder, agent, script, mode="direct", config="", stdio=False):
    """Runs `script` through `agent`. Returns the transcript, and the writes that the API got."""
    with served(folder, mode, config, stdio) as (server, api):
        transcript = converse(folder, agent, server, script(mode))
    return transcript, [request.json for request in api.requests if request.method == "POST"]


@contextmanager
def served(folder, mode, config="", stdio=False):
    """Yields transom's URL or command, and the API. The document's size decides the mode."""
    (folder / "openapi.json").write_text(json.dumps(_document(50 if mode == "search" else 0)))
    (folder / "transom.toml").write_text(config)
    with Recorder(_answer) as api, ExitStack() as stack:
        arguments = ["serve", folder / "openapi.json", "--upstream", api.url]
        arguments += ["--config", folder / "transom.toml"]
        if stdio:
            yield [*TRANSOM, *map(str, arguments), "--stdio"], api
        else:
            yield stack.enter_context(Running(*arguments, cwd=folder)).url, api


def read_list(mode):
    call = yield from _find("listEntries", mode)
    shown = yield call({})
    while cursor := re.search(r'(?:nextCursor":|pageCursor )\\?"([\w.~-]+)', shown):
        shown = yield call({"pageCursor": cursor[1]})


def read_fail_and_write(mode):
    yield from read_list(mode)
    call = yield from _find("getReport", mode)
    yield call({})
    call = yield from _find("createNote", mode)
    for _ in range(2):  # The second is a retry.
        yield call({"body": {"text": "Checked."}, "idempotencyKey": "note-1"})


def add_up(mode):
    yield "run_script", {"code": _TOTAL}


def row_ids(transcript):
    """The id of each row that the model saw, in order. An answer may be shown twice over."""
    answers = (re.findall(r"row_[0-9a-f]{16}", turn.shown) for turn in transcript.turns)
    return [id for ids in answers for id in dict.fromkeys(ids)]


def answer_in(shown):
    """The answer's JSON, without the text that a client puts around it. `None` if it is cut."""
    if start := _ANSWER_START.search(shown):
        with suppress(ValueError):
            return json.JSONDecoder().raw_decode(shown, start.start())[0]
    return None


def _find(name, mode):
    """Returns a function from arguments to a call. In search mode, that takes a search."""
    if mode == "direct":
        return lambda arguments: (name, arguments)
    shown = yield "search_operations", {"query": _OPERATIONS[name][2]}
    hit = answer_in(shown)["data"][0]
    return lambda arguments: (hit["via"], {"operation": hit["name"], "arguments": arguments})


def _document(fillers):
    others = {f"getWidget{n}": ("get", f"/widget{n}", f"Get widget {n}") for n in range(fillers)}
    content = {"application/json": {"schema": {}}}
    paths = {}
    for name, (method, path, summary) in (_OPERATIONS | others).items():
        operation = {"operationId": name, "summary": summary}
        operation["responses"] = {"200": {"description": "Done.", "content": content}}
        if method == "post":
            operation["requestBody"] = {"content": {"application/json": {"schema": _NOTE}}}
        paths[path] = {method: operation}
    return {"openapi": "3.1.0", "info": {"title": "Ledger", "version": "1"}, "paths": paths}


def _answer(request):
    if request.path == "/entries":
        return Reply(ROWS)
    if request.path == "/notes":
        return Reply({"id": "note_1"} | request.json, 201)
    return Reply({"message": REFUSAL, "entries": ROWS}, 422)
