"""Paging, ETags and the traps that these real services set for a converter."""

import pytest

from support.operations import document, pages, problem_of, server_for
from transom import Caller, Credential
from transom.testing import Client


def in_front_of(service, **tables):
    headers = {"Authorization": service.authorization()}
    return Client(server_for(service.spec_url, service.api, headers, **tables))


class Collection:
    def __init__(self, kinto, name, size):
        self._kinto = kinto
        self.arguments = {"bucket_id": "answers", "collection_id": name}
        self.path = f"/buckets/answers/collections/{name}/records"
        kinto.request("PUT", "/buckets/answers").raise_for_status()
        kinto.request("PUT", self.path.removesuffix("/records")).raise_for_status()
        for number in range(size):
            record = {"data": {"note": "words " * 30}}
            kinto.request("PUT", f"{self.path}/r{number}", json=record).raise_for_status()

    def records(self):
        return self._kinto.request("GET", self.path).json()["data"]


def test_an_empty_id_never_deletes_every_record_on_kinto(kinto):
    collection = Collection(kinto, "empty-id", 3)
    with in_front_of(kinto) as client:
        for value in ("", ".", "..", "/"):
            problem = problem_of(client, "delete_record", **collection.arguments, id=value)
            assert problem.code == "invalid_arguments"
        assert len(collection.records()) == 3
        client.call("delete_record", **collection.arguments, id="r0")
    assert len(collection.records()) == 2


def test_a_write_never_follows_kintos_redirect_to_the_whole_collection(kinto):
    collection = Collection(kinto, "redirect", 3)
    spec = document(f"DELETE {collection.path}/")
    with Client(server_for(spec, kinto.api, {"Authorization": kinto.authorization()})) as client:
        problem = problem_of(client, "op")
    assert problem.code == "upstream_redirect"
    assert problem.extra["location"].endswith(collection.path)
    assert len(collection.records()) == 3


def test_the_second_of_two_writes_with_one_if_match_fails_on_kinto(kinto):
    collection = Collection(kinto, "etags", 1)
    record = collection.arguments | {"id": "r0"}
    with in_front_of(kinto) as client:
        etag = client.call("get_record", **record).meta["etag"]
        client.call("patch_record", **record, body={"data": {"note": "first"}}, ifMatch=etag)
        problem = problem_of(
            client, "patch_record", **record, body={"data": {"note": "second"}}, ifMatch=etag
        )
    assert (problem.code, problem.status) == ("precondition_failed", 412)
    assert "ifMatch" in problem.detail
    assert [record["note"] for record in collection.records()] == ["first"]


@pytest.mark.parametrize("result_bytes", [65536, 1000])
def test_paging_on_kinto_gives_every_record_once_from_two_servers(kinto, result_bytes):
    collection = Collection(kinto, f"paged{result_bytes}", 12)
    limits = {"result_bytes": result_bytes}
    with in_front_of(kinto, limits=limits) as one, in_front_of(kinto, limits=limits) as other:
        answers = pages([one, other], "get_records", **collection.arguments, _limit=5)
    assert [record for answer in answers for record in answer.data["data"]] == collection.records()
    assert (len(answers) > 3) == (result_bytes == 1000)
    assert answers[-1].pagination == {"hasMore": False}


def test_jupyters_cookie_never_signs_one_caller_in_as_another(jupyter, tmp_path):
    def caller(name, authorization):
        return Caller(name, credential=Credential({"Authorization": authorization}))

    file = {"type": "file", "format": "text", "content": "private"}
    saved = jupyter.request("PUT", "/api/contents/private.txt", json=file)
    assert "set-cookie" in saved.headers
    # A jar would keep no cookie from a bare address, so the test would pass with one.
    by_name = jupyter.api.replace("127.0.0.1", "localhost")
    spec = tmp_path / "spec.yaml"
    spec.write_bytes(jupyter.request("GET", "/api/spec.yaml").content)
    with Client(server_for(spec, by_name)) as client:
        alice = client.signed_in(caller("alice", jupyter.authorization()))
        bob = client.signed_in(caller("bob", "token wrong"))
        assert alice.call("get_api_contents_path", path="private.txt").data["content"] == "private"
        assert problem_of(bob, "get_api_contents_path", path="private.txt").code == "forbidden"
