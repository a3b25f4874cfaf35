import random
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from support.client import Client
from support.documents import body, document
from support.running import wait_until
from support.stores import SECRET
from transom import Server
from transom.demo import DOCUMENT
from transom.files import storage
from transom.store.blobs import Blobs, QuotaExceeded

LARGE = random.Random(2).randbytes(1_500_000)
BROWSER = {"Accept": "text/html"}


def sent(client, http, content, **arguments):
    created = client.call("create_upload", arguments).data
    assert http.put(created["url"], content=content).json()["upload"] == created["upload"]
    return {"upload": created["upload"]}


def start_put(url, length, more=b""):
    parts = urlsplit(url)
    connection = socket.create_connection((parts.hostname, parts.port))
    head = f"PUT {parts.path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode() + more)
    return connection


def test_an_upload_to_one_server_is_sent_by_another(make, connect, upstream, http, store_url):
    tables = {"server": {"store": store_url, "secret": SECRET}, "limits": {"request_bytes": 1000}}
    upload = sent(
        connect(make(**tables)), http, LARGE, filename="a.pdf", mediaType="application/pdf"
    )
    other = connect(make(**tables))
    other.call("putFile", body=upload)
    files = [upload, {"text": "hi"}, upload | {"filename": "b.pdf"}]
    other.call("postForm", body={"title": "Both", "files": files})

    raw, form = upstream.requests
    assert raw.body == LARGE
    parts = form.parts
    assert [(part.get_filename(), part.get_content_type()) for part in parts[1::2]] == [
        ("a.pdf", "application/pdf"),
        ("b.pdf", "application/pdf"),
    ]
    assert [part.get_payload(decode=True) for part in parts] == [b"Both", LARGE, b"hi", LARGE]


def test_a_file_goes_to_an_app_in_process_and_back_through_a_defined_tool(acme, connect, http):
    arguments = {"invoice": {"to": "/id"}, "scan": {"to": "/body/file"}}
    tools = {"define": {"file_scan": {"operation": "attachFile", "arguments": arguments}}}
    server = acme(tools=tools)
    client = connect(server)
    created = client.call("create_upload").data
    http.post(created["url"], data={"other": "field"}, files={"file": ('sc"ån.pdf', LARGE)})
    attached = client.call("file_scan", invoice="inv_10001", scan={"upload": created["upload"]})

    assert attached.data["filename"] == "sc%22ån.pdf"
    assert http.get(client.call("getAttachment", id="inv_10001").data["url"]).content == LARGE


def test_a_retried_write_is_a_replay_even_after_its_upload_has_expired(
    make, connect, upstream, http
):
    client = connect(make(files={"seconds": 2}))
    upload = sent(client, http, b"once")
    assert client.call("putFile", body=upload, idempotencyKey="k").data == {}
    time.sleep(2.1)

    assert client.call("putFile", body=upload, idempotencyKey="k").meta["idempotentReplay"]
    assert "expired" in client.call("putFile", body=upload, idempotencyKey="new").problem["detail"]
    assert len(upstream.requests) == 1


def test_an_upload_is_one_callers_and_is_filled_once(make, connect, upstream, http):
    owner = connect(make(signs_in=True), {"X-User": "a"})
    created = owner.call("create_upload").data
    upload = {"upload": created["upload"]}
    early = owner.call("putFile", body=upload, idempotencyKey="k")
    http.put(created["url"], content=b"first")

    assert "no file has come yet" in early.problem["detail"]
    assert http.put(created["url"], content=b"other").status_code == 409
    assert http.put(created["url"], content=b"first").json() == upload | {"bytes": 5}
    for client, file in [
        (Client(owner.url, {"X-User": "b"}), upload),
        (owner, {"upload": created["url"]}),
        (owner, upload | {"text": "too"}),
    ]:
        assert client.call("putFile", body=file).problem["code"] == "invalid_arguments"
    owner.call("putFile", body=upload, idempotencyKey="k")
    assert [request.body for request in upstream.requests] == [b"first"]


def test_of_files_that_race_the_first_to_end_counts(
    make, connect, upstream, http, store_url, run_sql
):
    client = connect(make(server={"store": store_url, "secret": SECRET}))
    created = client.call("create_upload").data
    url = created["url"]

    def reservations():
        return int(run_sql("SELECT count(*) FROM transom_reservations"))

    with start_put(url, 4, b"sa") as same, start_put(url, 4, b"el") as other:
        wait_until(lambda: reservations() == 2, "both slow uploads to begin")
        assert http.put(url, content=b"same").is_success
        same.sendall(b"me")
        other.sendall(b"se")
        assert (same.recv(12), other.recv(12)) == (b"HTTP/1.1 200", b"HTTP/1.1 409")
    assert reservations() == 1
    client.call("putFile", body={"upload": created["upload"]})
    assert upstream.requests[0].body == b"same"


@pytest.mark.parametrize("first_lands", [False, True])
def test_a_second_send_gets_the_room_that_the_first_holds(
    make, connect, http, store_url, run_sql, monkeypatch, first_lands
):
    """This is a double click on a file that takes over half of its caller's room."""
    refused, write = threading.Event(), Blobs.write

    async def noting_refusals(*arguments, **options):
        try:
            return await write(*arguments, **options)
        except QuotaExceeded:
            refused.set()
            raise

    monkeypatch.setattr(Blobs, "write", noting_refusals)
    monkeypatch.setattr(storage, "ROOM_WAITS", 400)
    tables = {
        "server": {"store": store_url, "secret": SECRET},
        "limits": {"stored_bytes": 20_000_000},
    }
    url = connect(make(**tables)).call("create_upload").data["url"]
    with ThreadPoolExecutor() as pool:
        with start_put(url, len(LARGE), LARGE[:1]) as first:
            wait_until(lambda: int(run_sql("SELECT count(*) FROM transom_reservations")))
            second = pool.submit(http.post, url, files={"file": LARGE}, headers=BROWSER)
            wait_until(refused.is_set, "the second send to find no room")
            if first_lands:
                first.sendall(LARGE[1:])
                assert first.recv(12) == b"HTTP/1.1 200"
        assert "refused" not in second.result().headers["location"]
    assert "(1.4 MB) has arrived" in http.get(url, headers=BROWSER).text


def test_a_form_whose_origin_a_proxy_has_hidden_is_taken(make, connect, http):
    url = connect(make()).call("create_upload").data["url"]
    assert http.post(url, files={"file": b"a"}, headers={"Origin": "null"}).json()["bytes"] == 1


def test_a_refused_or_broken_upload_leaves_nothing_behind(make, connect, http, store_url, run_sql):
    tables = {"files": {"max_bytes": 1_400_000}, "limits": {"stored_bytes": 20_000_000}}
    client = connect(make(server={"store": store_url, "secret": SECRET}, **tables))
    url = client.call("create_upload").data["url"]

    def stored():
        tables = ("transom_chunks", "transom_reservations")
        return [int(run_sql(f"SELECT count(*) FROM {table}")) for table in tables]

    for options in ({"content": LARGE}, {"content": iter([LARGE])}, {"files": {"file": LARGE}}):
        assert http.put(url, **options).json()["code"] == "file_too_large"
    form = (
        b'--b\r\nContent-Disposition: form-data; name="f"; filename="a"\r\n\r\n' + LARGE[:600_000]
    )
    for content in (form, b"--b\r\nno header\r\n", form + b"\r\n" + form + b"\r\n--b--", b"--b--"):
        broken = http.post(
            url, content=content, headers={"Content-Type": "multipart/form-data; boundary=b"}
        )
        assert broken.status_code == 400
    with start_put(url, 1_000_000, LARGE[:600_000]):
        wait_until(lambda: stored()[0])
    wait_until(lambda: stored() == [0, 0], "the store to be empty")

    sent(client, http, LARGE[:1_400_000])
    before = stored()
    assert http.put(url, content=iter([LARGE[:1_400_000]])).json()["code"] == "storage_full"
    assert stored() == before
    assert http.put(url, content=b"small").is_success


def test_a_caller_has_only_so_many_transfers_at_once(make, connect, http, monkeypatch):
    monkeypatch.setattr(storage, "MAX_TRANSFERS", 1)
    client = connect(make())
    link = client.call("getFile", returnLink=True).data["url"]
    with start_put(client.call("create_upload").data["url"], 1000):
        wait_until(lambda: time.sleep(0.2) or http.get(link).status_code == 503)
    wait_until(lambda: http.get(link).is_success)


def test_a_transfer_that_moves_may_outlast_client_seconds(serve, upstream):
    config = f'api.spec = "{DOCUMENT}"\nupstream.url = "{upstream.url}"\nfiles.links = true\n'
    server = serve(config=config + "limits.client_seconds = 2.5")
    with start_put(server.client.call("create_upload").data["url"], 16 * 2**19) as connection:
        for _ in range(16):
            time.sleep(0.25)
            connection.sendall(bytes(2**19))
        assert connection.recv(100).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("asked", [True, False])
def test_the_page_is_in_the_vendors_name_and_a_files_name_stays_text(make, connect, http, asked):
    name = "<img src=x onerror=alert(1)>.pdf"
    url = connect(make()).call("create_upload", filename=name if asked else None).data["url"]
    form = http.get(url, headers=BROWSER)
    done = http.post(url, files={"file": (name, b"a")}, headers=BROWSER, follow_redirects=True)

    assert "Yard &amp; Co" in form.text
    assert ("&lt;img" in form.text) == asked
    assert "&lt;img" in done.text
    assert "<img" not in form.text + done.text
    assert http.get(url, headers=BROWSER).text == done.text
    assert "no longer works" in http.get(f"{url}x", headers=BROWSER).text


def test_a_functions_bytes_parameter_takes_an_upload(make, connect, http):
    server = make()

    @server.tool()
    def join(first: bytes, more: list[bytes] | None = None) -> str:
        return b"".join([first, *(more or ())]).decode()

    client = connect(server)
    made = client.call("create_upload").data
    given = {"upload": made["upload"]}
    assert client.call("join", first=given).problem["errors"][0]["pointer"] == "/first/upload"
    http.put(made["url"], content=b"ab")

    assert client.call("join", first=given, more=["Yw==", given]).data == "abcab"


@pytest.mark.parametrize("media_type", ["application/json", "multipart/form-data"])
def test_an_apis_own_object_with_a_files_fields_is_no_upload(connect, upstream, media_type):
    names = ("filename", "mediaType", "text", "base64")
    lookalike = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
    schema = {"type": "object", "properties": {"note": lookalike}}
    operation = {"operationId": "addNote", "requestBody": body(schema, media_type)}
    server = Server(settings={"files": {"links": True}, "server": {"store": ":memory:"}})
    server.add_openapi(document({"/notes": {"post": operation}}), upstream=upstream.url)
    client = connect(server)

    assert "upload" not in str(client.tools()["addNote"]["inputSchema"])
    assert not client.call("addNote", body={"note": {"upload": "up_1"}}).result.get("isError")
    assert b'{"upload":"up_1"}' in upstream.requests[0].body


def test_the_reference_shows_the_operations_that_take_uploads(make, connect):
    client = connect(make(docs={"api": True}))
    assert "putFile" in client.call("get_api_spec", api_group="file").data["spec"]
