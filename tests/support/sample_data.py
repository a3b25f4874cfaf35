"""The same data, every time, in the real services: Gitea issues, Prefect runs, films, orders."""

import random

import pytest

from support.running import wait_until

LABELS = ("bug", "docs", "feature", "stale", "urgent")
MILESTONES = ("1.0", "1.1", "2.0")
_PARTS = ("login", "export", "search", "billing", "upload", "sync")
_FAULTS = ("crashes", "is slow", "times out", "loses data", "needs docs")
_MESSAGES = ("Connection refused", "Out of memory", "Token expired", "Disk full")
_GENRES = ("drama", "comedy", "horror", "romance", "western", "documentary")
_WORDS = ("river", "night", "garden", "winter", "stone", "harbor", "silver", "shadow")


def _issues(chance):
    for number in range(1, 301):
        yield {
            "number": number,
            "title": f"{chance.choice(_PARTS)} {chance.choice(_FAULTS)}",
            "labels": [
                name
                for name, odds in zip(LABELS, (40, 20, 30, 8, 12), strict=True)
                if chance.randrange(100) < odds
            ],
            "milestone": chance.choice([*MILESTONES, None]),
            "author": chance.choice(["alice", "alice", "bob"]),
            "closed": chance.random() < 0.25,
            "body": f"Seen by {chance.randrange(1, 90)} customers.",
        }


def _runs(chance):
    for number in range(450):
        state = chance.choices(["COMPLETED", "FAILED", "CRASHED", "CANCELLED"], [30, 55, 10, 5])[0]
        failed = state in ("FAILED", "CRASHED")
        yield {
            "name": f"run-{number:03}",
            "flow": chance.choice(["ingest", "ingest", "report", "backup"]),
            "tags": ["nightly", chance.choice(["eu", "us", "asia"])],
            "parameters": {
                "rows": chance.randrange(10_000),
                "customer": f"c{chance.randrange(12)}",
            },
            "state": {
                "type": state,
                "message": chance.choices(_MESSAGES, [8, 4, 2, 1])[0] if failed else "Ended",
            },
        }


def _films(chance):
    for number in range(1, 901):
        yield {
            "id": number,
            "title": " ".join(chance.sample(_WORDS, 2)) + f" {number}",
            "year": chance.randrange(1960, 2025),
            "genres": chance.sample(_GENRES, chance.randrange(1, 4)),
            "rating": chance.randrange(10, 100) / 10 if chance.random() < 0.9 else None,
            "minutes": chance.randrange(70, 200),
        }


def _orders(chance):
    for number in range(1, 351):
        yield {
            "id": number,
            "status": chance.choice(["open", "paid", "shipped"]),
            "cents": chance.randrange(100, 100_000),
        }


ISSUES = list(_issues(random.Random(1)))
RUNS = list(_runs(random.Random(2)))
FILMS = list(_films(random.Random(3)))
ORDERS = list(_orders(random.Random(4)))


def _post(service, path, body, user="alice"):
    return service.request("POST", path, user, json=body).raise_for_status().json()


def add_issues(gitea):
    repo = "/repos/alice/tracker"
    _post(gitea, "/user/repos", {"name": "tracker"})
    gitea.request(
        "PUT", f"{repo}/collaborators/bob", json={"permission": "write"}
    ).raise_for_status()
    labels = {
        name: _post(gitea, f"{repo}/labels", {"name": name, "color": "#888888"})["id"]
        for name in LABELS
    }
    milestones = {
        title: _post(gitea, f"{repo}/milestones", {"title": title})["id"] for title in MILESTONES
    }
    for issue in ISSUES:
        body = {name: issue[name] for name in ("title", "body", "closed")}
        body["labels"] = [labels[name] for name in issue["labels"]]
        body["milestone"] = milestones.get(issue["milestone"], 0)
        _post(gitea, f"{repo}/issues", body, issue["author"])


def add_runs(prefect):
    names = {run["flow"] for run in RUNS}
    flows = {name: _post(prefect, "/flows/", {"name": name})["id"] for name in names}
    for run in RUNS:
        body = {name: value for name, value in run.items() if name != "flow"}
        _post(prefect, "/flow_runs/", body | {"flow_id": flows[run["flow"]]})


def add_films(meilisearch):
    task = _post(meilisearch, "/indexes/films/documents", FILMS)["taskUid"]
    wait_until(lambda: meilisearch.request("GET", f"/tasks/{task}").json()["status"] == "succeeded")


def add_orders(directus):
    fields = [
        {"field": "id", "type": "integer", "schema": {"is_primary_key": True}},
        {"field": "status", "type": "string"},
        {"field": "cents", "type": "integer"},
    ]
    _post(directus, "/collections", {"collection": "orders", "schema": {}, "fields": fields})
    _post(directus, "/items/orders", ORDERS)


@pytest.fixture(scope="session")
def gitea_with_issues(gitea):
    """`ISSUES`, in alice/tracker."""
    add_issues(gitea)
    return gitea


@pytest.fixture(scope="session")
def prefect_with_runs(prefect):
    """`RUNS`, each tagged `nightly`."""
    add_runs(prefect)
    return prefect


@pytest.fixture(scope="session")
def meilisearch_with_films(meilisearch):
    """`FILMS`, in the index `films`."""
    add_films(meilisearch)
    return meilisearch


@pytest.fixture(scope="session")
def directus_with_orders(directus):
    """`ORDERS`, at /items/orders. Pages of 10, 25 or 50 sorted by `status` repeat and miss rows."""
    add_orders(directus)
    return directus


@pytest.fixture(scope="session")
def kinto_with_records(kinto):
    """Nine records, in the collection `c` of the bucket `probed`."""
    path = "/buckets/probed"
    for made in (
        path,
        f"{path}/collections/c",
        *(f"{path}/collections/c/records/r{n}" for n in range(9)),
    ):
        kinto.request("PUT", made).raise_for_status()
    return kinto
