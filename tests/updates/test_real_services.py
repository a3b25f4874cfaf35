"""Updates and credentials on a live Kinto and a live Gitea."""

import json
from base64 import b64encode

import pytest

from support.operations import problem_of, server_for
from support.recorder import Recorder, Reply
from transom.model.secrets import HIDDEN
from transom.testing import Client, RpcError

RECORDS = "/buckets/updates/collections/c/records"


def in_front_of(service, url=None, authorization=None, **tables):
    spec = service.request("GET", service.spec_url.removeprefix(service.api)) if url else None
    headers = {"Authorization": authorization or service.authorization()}
    source = spec.json() if spec else service.spec_url
    return Client(server_for(source, url or service.api, headers, **tables))


def new_record(kinto, name):
    for path in ("/buckets/updates", RECORDS.removesuffix("/records")):
        kinto.request("PUT", path).raise_for_status()
    record = {"data": {"title": "Disk", "limit": 80}, "permissions": {"read": ["account:bob"]}}
    kinto.request("PUT", f"{RECORDS}/{name}", json=record).raise_for_status()
    return {"bucket_id": "updates", "collection_id": "c", "id": name}


def test_a_put_of_one_field_keeps_the_others_on_kinto(kinto):
    record = new_record(kinto, "one")
    with in_front_of(kinto) as client:
        answer = client.call("update_record", **record, body={"data": {"limit": 90}})
        client.call("update_record", **record | {"id": "new"}, body={"data": {"limit": 1}})
    now = kinto.request("GET", f"{RECORDS}/one").json()
    assert (now["data"]["title"], now["data"]["limit"]) == ("Disk", 90)
    assert now["permissions"]["read"] == ["account:bob"]
    assert sorted(answer.meta["kept"]) == ["data.id", "data.title", "permissions"]
    assert kinto.request("GET", f"{RECORDS}/new").json()["data"]["limit"] == 1


@pytest.mark.parametrize("name", ["changed", "created"])
def test_a_change_between_the_read_and_the_put_is_not_overwritten_on_kinto(kinto, name):
    record = new_record(kinto, "changed") | {"id": name}

    def forward(got):
        if got.method == "PUT":
            kinto.request("PUT", got.path, json={"data": {"title": "Theirs"}}).raise_for_status()
        headers = {key: text for key, text in got.headers.items() if key.lower() != "host"}
        answer = kinto.http.request(
            got.method, kinto.api + got.path, headers=headers, content=got.body
        )
        return Reply(answer.json(), answer.status_code, {"etag": answer.headers.get("etag", "")})

    with Recorder(forward) as proxy, in_front_of(kinto, proxy.url) as client:
        problem = problem_of(client, "update_record", **record, body={"data": {"limit": 90}})
    assert problem.code == "precondition_failed"
    now = kinto.request("GET", f"{RECORDS}/{name}").json()["data"]
    assert (now["title"], now.get("limit")) == ("Theirs", None)


def test_a_bucket_that_kinto_will_not_show_is_created_as_the_refusal_says(kinto):
    with in_front_of(kinto) as client:
        arguments = {"id": "fresh", "body": {"data": {"title": "a"}}}
        assert 'pass If-None-Match: "*"' in problem_of(client, "update_bucket", **arguments).detail
        created = client.call("update_bucket", **arguments, **{"If-None-Match": "*"})
    assert created.data["data"]["title"] == "a"


def test_updating_a_file_still_works_on_gitea(gitea):
    gitea.request("POST", "/user/repos", json={"name": "kept", "auto_init": True})
    file = {"owner": "alice", "repo": "kept", "filepath": "README.md"}
    content = b64encode(b"New words\n").decode()
    with in_front_of(gitea) as client:
        assert problem_of(client, "repoUpdateFile", **file, body={"content": content}).status == 400
        sha = client.call("repoGetContents", **file).data["sha"]
        answer = client.call("repoUpdateFile", **file, body={"content": content, "sha": sha})
    assert answer.meta.keys().isdisjoint({"kept", "note"})
    assert gitea.request("GET", "/repos/alice/kept/raw/README.md").text == "New words\n"


def test_no_new_token_reaches_the_model_on_gitea(gitea):
    basic = "Basic " + b64encode(b"bob:pw-bob-123").decode()
    token = {"username": "bob", "body": {"name": "agent", "scopes": ["all"]}}
    app = {"body": {"name": "agent", "redirect_uris": ["https://app.example/back"]}}
    makers = {"userCreateToken": token, "userCreateOAuth2Application": app}
    makers |= {"userCreateRunnerRegistrationToken": {}}
    with in_front_of(gitea, authorization=basic) as client:
        for name, arguments in makers.items():
            with pytest.raises(RpcError, match="Unknown tool"):
                client.call(name, **arguments)
        assert client.call("userGetRunnerRegistrationToken").data == {"token": HIDDEN}

    published = {name: {"internal": False} for name in makers}
    with in_front_of(gitea, authorization=basic, tools={"override": published}) as client:
        made = [client.call(name, **arguments).data for name, arguments in makers.items()]
        changed = client.call("userUpdateOAuth2Application", id=made[1]["id"], **app).data
    secrets = made[0]["sha1"], made[1]["client_secret"], made[2]["token"], changed["client_secret"]
    assert set(secrets) == {HIDDEN}, json.dumps(made)

    shown = {"userCreateToken": {"internal": False, "reveal": ["sha1"]}}
    with in_front_of(gitea, authorization=basic, tools={"override": shown}) as client:
        token["body"]["name"] = "shown"
        key = client.call("userCreateToken", **token).data["sha1"]
    user = gitea.http.get(f"{gitea.api}/user", headers={"Authorization": f"token {key}"})
    assert user.json()["login"] == "bob"
