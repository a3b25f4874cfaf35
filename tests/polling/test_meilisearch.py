"""Meilisearch answers every write with 202, and may fail it later."""

import re

import pytest

from support.running import run_transom
from transom import Problem, Server
from transom.testing import Client


def proposed(spec, folder, *arguments):
    """The settings that `transom init` writes, with each proposed poll turned on."""
    done = run_transom("init", spec, *arguments, cwd=folder)
    assert "proposed poll" in done.stdout, done.stderr
    file = folder / "transom.toml"
    file.write_text(re.sub(r"# (override\.\S+\.poll = )", r"\1", file.read_text()))
    return file


def test_with_no_poll_a_write_with_a_bad_id_is_no_plain_success(meilisearch):
    server = Server(settings={"tools": {"scripts": True}})
    headers = {"Authorization": meilisearch.authorization()}
    server.add_openapi(meilisearch.spec_url, upstream=meilisearch.api, headers=headers)
    name, arguments = "indexes_documents_create", {"indexUid": "unpolled", "body": [{"id": "a b!"}]}
    with Client(server) as client:
        direct = client.call(name, **arguments)
        job = client.call(
            "run_write_script", code=f"await call({name!r}, {arguments})", operations=[name]
        )

    assert "has not been seen to finish" in direct.meta["pending"]["note"]
    assert job.data["writes"] == [{"operation": name, "outcome": "accepted"}]
    assert "has not been seen to finish" in job.meta["note"]


def test_documents_can_be_found_when_the_call_returns_and_a_bad_id_fails(meilisearch, tmp_path):
    file = proposed(meilisearch.spec_url, tmp_path, "--upstream", meilisearch.api, "--mode=direct")
    headers = {"Authorization": meilisearch.authorization()}
    books = [{"id": number, "title": f"Volume {number}"} for number in range(1300)]
    with Client(Server.from_config(file, {"upstream": {"headers": headers}})) as client:
        added = client.call("indexes_documents_create", indexUid="polled", body=books)
        found = meilisearch.request("POST", "/indexes/polled/search", json={"q": "1299"})
        stats = meilisearch.request("GET", "/indexes/polled/stats").json()
        with pytest.raises(Problem) as raised:
            client.call("indexes_documents_create", indexUid="polled", body=[{"id": "a b!"}])

    assert (added.data["status"], added.data["details"]["indexedDocuments"]) == ("succeeded", 1300)
    assert (found.json()["hits"], stats["numberOfDocuments"]) == ([books[-1]], 1300)
    assert raised.value.code == "operation_failed"
    assert raised.value.extra["upstream"]["error"]["code"] == "invalid_document_id"
