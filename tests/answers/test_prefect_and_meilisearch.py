"""Real services, read to their end with only the settings that `transom init` proposes."""

import json
import re
from contextlib import contextmanager

import pytest

from support.operations import pages
from support.running import wait_until
from transom import Server
from transom.cli import main
from transom.testing import Client


def init(service, folder):
    """Runs `init`, and takes the # off each POST that it proposes as a read."""
    config = folder / "transom.toml"
    assert main(["init", service.spec_url, "--upstream", service.api, "--config", str(config)]) == 0
    credential = f'[upstream]\nheaders.Authorization = "{service.authorization()}"\n'
    text = re.sub(r"^# (override\.)", r"\1", config.read_text(), flags=re.MULTILINE)
    config.write_text(text.replace("[upstream]\n", credential))
    return config


@contextmanager
def agent(service, folder):
    with Client(Server.from_config(init(service, folder))) as client:
        yield client


def ids_in(client, tool, key=None, field="id", **arguments):
    answers = pages([client], tool, **arguments)
    assert answers[-1].pagination["hasMore"] is False
    return [item[field] for one in answers for item in (one.data[key] if key else one.data)]


def test_an_agent_reads_all_of_prefects_runs_and_events(prefect_with_runs, tmp_path):
    def ask(path, body):
        return prefect_with_runs.request("POST", path, json=body).raise_for_status().json()

    nightly = {"flow_runs": {"tags": {"all_": ["nightly"]}}}
    expected = [
        run["id"]
        for offset in (0, 200, 400)
        for run in ask("/flow_runs/filter", nightly | {"offset": offset})
    ]
    # Prefect puts the whole filter in its page token, and a cursor holds 8,000 characters.
    resources = [f"prefect.flow-run.{run_id}" for run_id in expected[:45]]
    events = {"filter": {"resource": {"id": resources}, "event": {"prefix": ["prefect.flow-run."]}}}
    wait_until(lambda: ask("/events/filter", events)["total"] >= 45)
    with agent(prefect_with_runs, tmp_path) as client:
        names = {
            tool.http.route: name for name, tool in client._client._server.catalog.tools.items()
        }
        assert ids_in(client, names["POST /flow_runs/filter"], body=nightly) == expected
        found = ids_in(client, names["POST /events/filter"], "events", body=events | {"limit": 10})
    assert len(set(expected)) == 450
    assert len(set(found)) == len(found) == ask("/events/filter", events)["total"]


@pytest.fixture(scope="module")
def thousand(meilisearch):
    """1,000 documents in the index `thousand`, added by five tasks."""
    for start in range(0, 1000, 200):
        documents = [{"id": number} for number in range(start, start + 200)]
        task = meilisearch.request("POST", "/indexes/thousand/documents", json=documents).json()
    path = f"/tasks/{task['taskUid']}"
    wait_until(lambda: meilisearch.request("GET", path).json()["status"] == "succeeded")
    return meilisearch


def test_an_agent_reads_all_of_meilisearchs_hits_and_tasks(thousand, tmp_path):
    hits = thousand.request("POST", "/indexes/thousand/search", json={"limit": 1000}).json()["hits"]
    tasks = thousand.request("GET", "/tasks?limit=1000").json()["results"]
    assert (len(hits), tasks[-1]["uid"]) == (1000, 0)
    with agent(thousand, tmp_path) as client:
        for body in ({"limit": 5}, {"limit": 400}, {"hitsPerPage": 300}):
            found = ids_in(
                client, "indexes_documents_search", "hits", indexUid="thousand", body=body
            )
            assert found == [hit["id"] for hit in hits]
        for limit in (1, 2, len(tasks) - 1):
            found = ids_in(client, "tasks_list", "results", "uid", limit=limit)
            assert found == [task["uid"] for task in tasks]


@pytest.mark.parametrize(
    "fixture", ["gitea_with_issues", "kinto_with_records", "prefect_with_runs", "thousand"]
)
def test_the_probe_proves_a_list_and_finds_nothing_wrong(request, fixture, tmp_path, capsys):
    config = init(request.getfixturevalue(fixture), tmp_path)
    assert "transom probe" in capsys.readouterr().out
    status = main(["probe", "--config", str(config), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (status, [one for one in found if one["verdict"] == "wrong"]) == (0, [])
    assert any("items came once" in one["detail"] for one in found)
