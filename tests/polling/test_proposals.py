"""What `transom init` proposes for an operation that answers 202."""

import json
import re
import tomllib

import pytest

from support.documents import document
from transom.cli import main

LOCATION = {"headers": {"Operation-Location": {"schema": {"type": "string"}}}}


def answer(**fields):
    return {"content": {"application/json": {"schema": {"properties": fields}}}}


def asking(pointer):
    return {"operation": "getJob", "arguments": {"job_id": pointer}}


@pytest.mark.parametrize(
    ("accepted", "has_jobs", "poll"),
    [
        (answer(jobId={}), True, asking("/jobId")),
        (answer(id={}), True, asking("/id")),
        (answer(jobId={}), False, None),
        (answer(id={}) | LOCATION, True, None),
        (answer(message={}), True, None),
    ],
)
def test_a_poll_is_proposed_where_only_an_id_says_what_to_ask(tmp_path, accepted, has_jobs, poll):
    job = answer(state={"enum": ["QUEUED", "DONE", "FAILED", "CANCELLED"]})
    paths = {"/imports": {"post": {"operationId": "start", "responses": {"202": accepted}}}}
    if has_jobs:
        paths["/jobs/{job_id}"] = {"get": {"operationId": "getJob", "responses": {"200": job}}}
    (tmp_path / "api.json").write_text(json.dumps(document(paths)))
    main(["init", str(tmp_path / "api.json"), "--config", str(tmp_path / "transom.toml")])
    lines = re.findall(r"# override\.start\.(poll = .*)", (tmp_path / "transom.toml").read_text())

    assert tomllib.loads("".join(lines)).get("poll") == poll
