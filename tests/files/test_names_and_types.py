"""A file's name, and the type that it implies."""

from urllib.parse import quote

import pytest

from support.documents import body, document
from support.recorder import Reply

FILE = {"type": "string", "format": "binary"}
BYTES, TEXT = {"base64": "AP8="}, {"text": "a"}
IMAGES = "image/png, image/jpeg"


@pytest.mark.parametrize(
    ("declared", "file", "sent_as"),
    [
        (None, TEXT | {"filename": "t.csv"}, "text/csv; charset=utf-8"),
        (None, BYTES | {"filename": "Scan.PDF"}, "application/pdf"),
        (None, BYTES | {"filename": "pdf"}, "application/octet-stream"),
        (None, TEXT | {"filename": "t.csv", "mediaType": "text/x-own"}, "text/x-own"),
        ("application/x-own", BYTES | {"filename": "a.png"}, "application/x-own"),
        (IMAGES, BYTES | {"filename": "me.jpg"}, "image/jpeg"),
        (IMAGES, BYTES | {"filename": "me.gif"}, "image/gif"),
        (IMAGES, BYTES, "image/png"),
        ("image/*", BYTES | {"filename": "me.webp"}, "image/webp"),
        ("text/plain, image/*", TEXT | {"filename": "t.csv"}, "text/plain; charset=utf-8"),
    ],
)
def test_a_file_has_the_type_of_its_name_within_what_is_declared(
    api, upstream, declared, file, sent_as
):
    encoding = {"file": {"contentType": declared}} if declared else {}
    form = body({"properties": {"file": FILE}}, "multipart/form-data", encoding=encoding)
    client = api(document({"/in": {"post": {"operationId": "op", "requestBody": form}}}))
    client.call("op", body={"file": file})
    assert upstream.requests[0].parts[0]["content-type"] == sent_as


def test_of_several_types_for_a_whole_body_the_files_own_is_sent(api, upstream):
    content = {"image/png": {"schema": FILE}, "image/jpeg": {"schema": FILE}}
    operation = {"operationId": "op", "requestBody": {"content": content}}
    api(document({"/in": {"post": operation}})).call("op", body=BYTES | {"filename": "me.jpg"})
    assert upstream.requests[0].headers["content-type"] == "image/jpeg"


def test_an_upload_with_no_type_has_that_of_its_name(make, connect, upstream, http):
    client = connect(make())
    created = client.call("create_upload", filename="me.png").data
    http.put(created["url"], content=b"\x89PNG")
    client.call("postForm", body={"files": [{"upload": created["upload"]}]})
    assert upstream.requests[0].parts[0]["content-type"] == "image/png"


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ("filename=_.pdf; filename*=UTF-8''%E8%AB%8B.pdf", "請.pdf"),
        ("FILENAME*=iso-8859-1'en'%A3.pdf; filename=_.pdf", "£.pdf"),
        ("filename=a.pdf; filename*=UTF-8''", "a.pdf"),
        ("filename=a.pdf; filename*=UTF-8''..%2F..%2Fb.pdf", "b.pdf"),
    ],
)
def test_the_encoded_name_of_a_download_wins(make, connect, upstream, http, parameters, name):
    headers = {"content-type": "application/pdf", "content-disposition": f"inline; {parameters}"}
    upstream.reply = Reply(b"%PDF\0\xff", headers=headers)
    link = http.get(connect(make()).call("getFile", returnLink=True).data["url"])
    assert quote(name) in link.headers["content-disposition"]
