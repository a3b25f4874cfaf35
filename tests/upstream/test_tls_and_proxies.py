import asyncio
import base64
import os
import socket
import ssl
import subprocess

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from support.needs import need_program
from support.recorder import Recorder
from support.running import free_port
from support.sockets import answer_ok, raw_server, raw_upstream, relay
from transom import Server, SetupError

pytestmark = pytest.mark.anyio

AUTHORITY = trustme.CA()
CLIENT = AUTHORITY.issue_cert("transom.test")
KEY, CERTIFICATE = CLIENT.private_key_pem.bytes(), CLIENT.cert_chain_pems[0].bytes()
# A reserved name, which goes only to a proxy or a resolver of the test's own.
BEHIND_PROXY = "http://shop.invalid"


@pytest.fixture(autouse=True)
def no_proxy_in_environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content)
        return str(tmp_path / name)

    return write


@pytest.fixture
def trust(save):
    return {"ca_file": save("ca.pem", AUTHORITY.cert_pem.bytes())}


def server_tls(name="127.0.0.1", *, wants_certificate=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert(name).configure_cert(context)
    if wants_certificate:
        AUTHORITY.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


async def test_a_private_authority_is_trusted_only_when_named(open_shop, trust):
    async with raw_upstream(answer_ok, server_tls()) as url:
        problem = (await (await open_shop(url)).order()).problem
        assert (await (await open_shop(url, upstream=trust)).call("listOrders")).data == {}
    assert problem["code"] == "upstream_unreachable"
    assert "[upstream] ca_file" in problem["detail"]


async def test_an_authority_made_by_plain_openssl_is_trusted(open_shop, tmp_path):
    certificate, key = tmp_path / "ca.pem", tmp_path / "ca.key"
    command = [need_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    command += ["-subj", "/CN=Acme", "-keyout", key, "-out", certificate]
    await asyncio.to_thread(subprocess.run, command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority = trustme.CA.from_pem(certificate.read_bytes(), key.read_bytes())
    authority.issue_cert("127.0.0.1").configure_cert(context)
    async with raw_upstream(answer_ok, context) as url:
        shop = await open_shop(url, upstream={"ca_file": str(certificate)})
        assert (await shop.call("listOrders")).data == {}


async def test_a_certificate_for_another_host_is_refused(open_shop, trust):
    async with raw_upstream(answer_ok, server_tls("other.test")) as url:
        problem = (await (await open_shop(url, upstream=trust)).call("listOrders")).problem
    assert "mismatch" in problem["detail"]


async def test_a_client_certificate_is_shown_from_one_file_or_two(open_shop, trust, save):
    one = {"client_cert": save("both.pem", KEY + CERTIFICATE)}
    two = {"client_cert": save("cert.pem", CERTIFICATE), "client_key": save("key.pem", KEY)}
    async with raw_upstream(answer_ok, server_tls(wants_certificate=True)) as url:
        shops = [await open_shop(url, upstream=trust | files) for files in (one, two, {})]
        answers = [await shop.call("listOrders") for shop in shops]
    assert (answers[0].data, answers[1].data) == ({}, {})
    assert answers[2].problem["code"] == "upstream_unreachable"


async def test_a_client_certificate_is_not_shown_to_a_host_of_the_document(trust, save):
    upstream = trust | {"client_cert": save("both.pem", KEY + CERTIFICATE)}
    async with raw_upstream(answer_ok, server_tls(wants_certificate=True)) as url:
        server = Server(settings={"api": {"spec": url, "headers": {"X-Docs": "1"}}})
        for api_url, error in (("https://api.invalid", "cannot be fetched"), (url, "OpenAPI")):
            copy = server.with_settings({"upstream": upstream | {"url": api_url}})
            with pytest.raises(SetupError, match=error):
                await asyncio.to_thread(copy.prepare)


async def test_certificates_saved_on_windows_work(open_shop, save):
    def as_saved(pem):
        return b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n") + "\r\n# Société\r\n".encode()

    files = {
        "ca_file": save("ca.pem", as_saved(AUTHORITY.cert_pem.bytes())),
        "client_cert": save("both.pem", as_saved(CERTIFICATE + KEY)),
    }
    async with raw_upstream(answer_ok, server_tls(wants_certificate=True)) as url:
        assert (await (await open_shop(url, upstream=files)).call("listOrders")).data == {}


LOCKED_KEY = serialization.load_pem_private_key(KEY, None).private_bytes(
    serialization.Encoding.PEM,
    serialization.PrivateFormat.PKCS8,
    serialization.BestAvailableEncryption(b"password"),
)
UNUSABLE = {
    "empty": ("ca_file", b""),
    "not-pem": ("ca_file", b"hello"),
    "no-key": ("client_cert", CERTIFICATE),
    "locked-key": ("client_cert", LOCKED_KEY + CERTIFICATE),
    "key-alone": ("client_key", KEY),
}


@pytest.mark.parametrize(("setting", "content"), UNUSABLE.values(), ids=UNUSABLE)
async def test_an_unusable_certificate_stops_start_up(open_shop, upstream, save, setting, content):
    with pytest.raises(SetupError, match=rf"\[upstream\] {setting}"):
        await open_shop(upstream.url, upstream={setting: save("file.pem", content)})


@pytest.mark.parametrize("setting", ["ca_file", "client_cert"])
async def test_a_missing_certificate_stops_start_up(open_shop, upstream, tmp_path, setting):
    with pytest.raises(SetupError, match=r"gone\.pem cannot be read"):
        await open_shop(upstream.url, upstream={setting: str(tmp_path / "gone.pem")})


async def test_a_configured_proxy_carries_the_call_and_gets_its_password(open_shop, upstream):
    with Recorder() as proxy:
        settings = {"proxy": proxy.url.replace("//", "//ann:p%40ss@")}
        assert (await (await open_shop(upstream.url, upstream=settings)).order()).data == {}
    [request] = proxy.requests
    assert (request.path, request.json) == (f"{upstream.url}/orders", {"sku": "A1"})
    assert base64.b64decode(request.headers["proxy-authorization"][6:]) == b"ann:p@ss"


async def test_tls_goes_through_a_proxys_tunnel_unread(open_shop, trust):
    asked = []
    async with raw_upstream(answer_ok, server_tls()) as url:

        async def tunnel(reader, writer):
            asked.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await relay(reader, writer, int(url.rpartition(":")[2]))

        async with raw_server(tunnel) as port:
            settings = {"proxy": f"http://127.0.0.1:{port}", "headers": {"X-Key": "sesame"}}
            shop = await open_shop(url, upstream=trust | settings)
            assert (await shop.call("listOrders")).data == {}
    assert asked[0].startswith(b"CONNECT 127.0.0.1:")
    assert b"sesame" not in asked[0]


async def test_a_proxy_that_is_down_is_named(open_shop, upstream):
    shop = await open_shop(upstream.url, upstream={"proxy": f"http://127.0.0.1:{free_port()}"})
    assert "the proxy cannot be reached" in (await shop.order()).problem["detail"]


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
async def test_the_usual_variables_name_the_proxy(open_shop, upstream, monkeypatch, variable):
    with Recorder() as proxy:
        monkeypatch.setenv(variable, proxy.url.removeprefix("http://"))
        await (await open_shop(BEHIND_PROXY)).call("listOrders")
        await (await open_shop(upstream.url)).call("listOrders")
    assert [request.path for request in proxy.requests] == [f"{BEHIND_PROXY}/orders"]
    assert len(upstream.requests) == 1  # Loopback is reached directly.


@pytest.mark.parametrize(("exempt", "settings"), [("a.test, .invalid", {}), ("", {"proxy": ""})])
async def test_no_proxy_or_an_empty_setting_goes_direct(
    open_shop, upstream, monkeypatch, exempt, settings
):
    found = socket.getaddrinfo("127.0.0.1", upstream.server_port, type=socket.SOCK_STREAM)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("NO_PROXY", exempt)
    await (await open_shop(BEHIND_PROXY, upstream=settings)).call("listOrders")
    assert [request.path for request in upstream.requests] == ["/orders"]
