"""The guard's functions, called with text. Nothing here resolves a name or connects."""

import pytest

from transom.auth import client_address
from transom.auth.issuer.fetching import FetchError, check_addresses, check_target, is_document_url
from transom.urls import limit_key

PUBLIC = ["93.184.215.14", "100.128.0.1", "172.32.0.1", "2606:2800:21f:cb07::1"]
NOT_PUBLIC = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 169.254.169.254 172.16.0.1 192.0.0.9 192.0.0.192
    192.0.2.1 192.88.99.1 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 ::127.0.0.1 ::ffff:100.64.0.1 ::ffff:93.184.215.14 64:ff9b::a00:1 2001::1 2001:db8::1
    2002:a00:1::1 3fff::1 4000::1 fc00::1 fe80::1%1 fec0::1 ff0e::1
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_one_address_that_is_not_public_refuses_the_host(address):
    check_addresses(PUBLIC)
    with pytest.raises(FetchError):
        check_addresses([*PUBLIC, address])


@pytest.mark.parametrize(
    "host",
    [
        *("93.184.215.14", "127.1", "2130706433", "0x7f000001", "0x7f.0.0.1", "017700000001"),
        *("127.0.0.1.", "[::1]", "[::ffff:10.0.0.1]", "%31%30.0.0.1", "①②⑦.0.0.1"),
        *("app.example:8443", "app.example:80", "a@app.example", "app.example\\@b.example"),
    ],
)
def test_only_a_name_on_port_443_is_fetched(host):
    with pytest.raises(FetchError):
        check_target(f"https://{host}/client.json", ["intranet.example:8443"])


def test_an_allowed_host_is_exempt_on_its_own_port_alone():
    allowed = ["intranet.example:8443"]
    assert check_target("https://Intranet.example:8443/c", allowed) is True
    assert check_target("https://intranet.example/c", allowed) is False
    with pytest.raises(FetchError):
        check_target("http://intranet.example:8443/c", allowed)


def test_a_client_id_is_a_document_only_as_a_plain_https_url_with_a_path():
    assert is_document_url("https://app.example/oauth/client.json?v=2")
    ends = ["", "/", "/c#x", "/a/../c", "/a/%2E%2e/c", "/./c", "/c d", "/c\n", "/" + "c" * 1000]
    others = ["http://app.example/c", "https://me@app.example/c"]
    assert not any(map(is_document_url, others + [f"https://app.example{end}" for end in ends]))


@pytest.mark.parametrize(
    ("peer", "forwarded", "address"),
    [
        ("192.0.2.9", "198.51.100.1", "192.0.2.9"),
        ("10.0.0.1", "198.51.100.1, 192.0.2.9", "192.0.2.9"),
        ("10.0.0.1", "192.0.2.9:5050, 10.0.0.2", "192.0.2.9"),
        ("::ffff:10.0.0.1", "[2001:db8::1]:443", "2001:db8::1"),
        ("10.0.0.1", "192.0.2.9, nonsense", "10.0.0.1"),
    ],
)
def test_the_caller_is_the_nearest_hop_that_is_no_trusted_proxy(peer, forwarded, address):
    assert client_address(peer, {"x-forwarded-for": forwarded}, ["10.0.0.0/8"]) == address


def test_an_ipv6_network_counts_as_one_address():
    assert limit_key("2001:db8::1") == limit_key("2001:db8::f:2") != limit_key("2001:db8:0:1::1")
