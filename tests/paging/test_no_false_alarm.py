"""`items` reads every list that it can reach on four real services, and raises on none."""

import pytest

from support.operations import server_for
from transom import Problem
from transom.testing import Client

pytestmark = pytest.mark.timeout(600)  # The first test of each service fills it.

KNOWN = {
    "gitea_with_issues": {"owner": "alice", "repo": "tracker", "index": 1, "username": "alice"},
    "kinto_with_records": {"bucket_id": "probed", "collection_id": "c"},
    "prefect_with_runs": {"body": {}},
    "meilisearch_with_films": {"indexUid": "films", "body": {}},
}
POSTS_THAT_READ = {
    "prefect_with_runs": ["read_*"],
    "meilisearch_with_films": ["indexes_documents_search", "POST /*/fetch"],
}
LEAST = {
    "gitea_with_issues": 60,
    "kinto_with_records": 5,
    "prefect_with_runs": 15,
    "meilisearch_with_films": 6,
}


def readings(client, tools, known):
    """Each list whose arguments are known: in the API's own pages, and in small ones."""
    for name, tool in tools.items():
        schema = tool["inputSchema"]
        if not tool["annotations"]["readOnlyHint"] or not known.keys() >= {
            *schema.get("required", ())
        }:
            continue
        arguments = {key: value for key, value in known.items() if key in schema["properties"]}
        try:
            first = client.call(name, **arguments)
        except Problem:
            continue  # It is for administrators, or needs a record that is not there.
        if not first.pagination or "paths" in (
            first.data or ()
        ):  # Kinto's own document is no list.
            continue
        yield name, arguments
        size = (
            2
            if "nextCursor" not in first.pagination or first.pagination.get("total", 99) < 30
            else 37
        )
        for key in {"limit", "_limit"} & schema["properties"].keys():
            yield (
                name,
                arguments | {key: size} | ({"page": 1} if "page" in schema["properties"] else {}),
            )
        if "limit" in str(schema["properties"].get("body")):
            yield name, arguments | {"body": {"limit": 37}}


@pytest.mark.parametrize("fixture", KNOWN)
def test_no_list_raises(request, fixture):
    service = request.getfixturevalue(fixture)
    reads = {pattern: {"effect": "read"} for pattern in POSTS_THAT_READ.get(fixture, ())}
    headers = {"Authorization": service.authorization()}
    server = server_for(
        service.spec_url, service.api, headers, tools={"scripts": True, "override": reads}
    )
    counts, raised = {}, {}
    with Client(server) as client:
        for name, arguments in readings(client, client.tools(), KNOWN[fixture]):
            try:
                answer = client.call("run_script", code=f"len(await items({name!r}, {arguments}))")
            except Problem as problem:
                raised[name, str(arguments)] = problem.detail
            else:
                counts.setdefault(name, []).append(answer.data["result"])
    print(f"{fixture}: {len(counts)} lists, {sum(map(len, counts.values()))} readings")
    assert raised == {}
    assert {name: found for name, found in counts.items() if len(set(found)) > 1} == {}
    assert len(counts) >= LEAST[fixture]
