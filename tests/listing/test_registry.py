"""`server.json` keeps the registry's rules, and `transom listing` loses nothing of the user's."""

import json
import re

import pytest

from support.running import run_transom
from support.shop import shop

PUBLIC = '[server]\npublic_url = "https://mcp.acme.example/"\n'
KEYS = "[auth]\nkeys = true\n"


@pytest.fixture
def listing(transom, write, tmp_path):
    """Runs the command, and gives the entry or else the error."""

    def run(settings=PUBLIC, *flags, **info):
        spec = shop()
        spec["info"] |= info
        write("transom.toml", settings)
        status, text = transom("listing", write("shop.json", spec), "--out", "out/new", *flags)
        if status:
            assert status == 2
            return text
        entry = json.loads((tmp_path / "out/new/server.json").read_text("utf-8"))
        assert_keeps_the_registrys_rules(entry)
        return entry

    return run


def assert_keeps_the_registrys_rules(entry):
    """The limits of the registry's schema of 2025-12-11, on the fields that transom writes."""
    assert "/2025-12-11/" in entry["$schema"]
    assert re.fullmatch(r"[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+", entry["name"])
    for field, longest in {"name": 200, "title": 100, "description": 100, "version": 255}.items():
        assert isinstance(entry[field], str)
        assert 0 < len(entry[field]) <= longest
    [remote] = entry["remotes"]
    assert remote["type"] == "streamable-http"
    icons = [icon["src"] for icon in entry.get("icons", ())]
    assert all(icon.startswith("https://") and len(icon) <= 255 for icon in icons)
    for url in (remote["url"], *icons, *filter(None, [entry.get("websiteUrl")])):
        assert re.fullmatch(r"https?://[\w.~:/?#@!$&'()*+,;=%-]+", url, re.ASCII)
    assert all(isinstance(header["name"], str) for header in remote.get("headers", ()))


def test_an_entry_is_made_from_the_settings_and_the_document(listing):
    settings = (
        PUBLIC + 'website_url = "https://acme.example/é"\nicon = "https://acme.example/i.png"'
    )
    entry = listing(settings, description="Sells **things**. Also much else.")
    del entry["$schema"]
    assert entry == {
        "name": "example.acme.mcp/shop",
        "title": "Shop",
        "description": "Sells things.",
        "version": "1",
        "websiteUrl": "https://acme.example/%C3%A9",
        "icons": [{"src": "https://acme.example/i.png"}],
        "remotes": [{"type": "streamable-http", "url": "https://mcp.acme.example/mcp"}],
    }


def test_a_toolset_has_its_own_name_and_address(listing):
    settings = '[server]\npublic_url = "https://Acme.example:8443/ai"\npath = "/"\n[toolsets.a_b]'
    entry = listing(settings, "--toolset", "a_b/read-only")
    assert entry["name"] == "example.acme/shop-a_b-read-only"
    assert entry["remotes"][0]["url"] == "https://Acme.example:8443/ai/a_b/read-only"


def test_what_does_not_fit_is_cut_or_left_out_with_a_warning(write, tmp_path):
    spec = shop()
    spec["info"] |= {"title": "Long " * 30, "description": "word " * 50}
    write("icon.svg", '<svg xmlns="http://www.w3.org/2000/svg"/>')
    write("transom.toml", PUBLIC + 'icon = "icon.svg"')
    done = run_transom("listing", write("shop.json", spec), "--out", ".", cwd=tmp_path)

    assert done.stdout.startswith("example.acme.mcp/long-long")
    assert re.findall(r"warning: The (\w+)", done.stderr) == ["description", "title", "icon"]
    assert_keeps_the_registrys_rules(json.loads((tmp_path / "server.json").read_text("utf-8")))


@pytest.mark.parametrize("version", ["1.0.0-x", "2025-06-18", "v1.0", "Dev - phase 2", "1.0.xml"])
def test_a_version_that_is_no_range_is_kept(listing, version):
    assert listing(version=version)["version"] == version


def test_the_name_and_description_can_be_given(listing):
    entry = listing(PUBLIC, "--name", "io.github.acme/shop", "--description", "d" * 100)
    assert (entry["name"], entry["description"]) == ("io.github.acme/shop", "d" * 100)


@pytest.mark.parametrize(
    ("auth", "expected"),
    [
        ("", []),
        (KEYS, [("Authorization", "Bearer {key}")]),
        (KEYS + 'key_header = "X-Key"', [("X-Key", None)]),
        (KEYS + "[auth.oauth]", []),
    ],
)
def test_a_header_asks_for_a_key_and_no_secret_is_written(listing, tmp_path, auth, expected):
    secrets = f'secret = "{"hush" * 8}"\n[upstream]\nshared = true\nheaders = {{ X-A = "hush" }}\n'
    headers = listing(PUBLIC + secrets + auth)["remotes"][0].get("headers", [])

    assert [(header["name"], header.get("value")) for header in headers] == expected
    for header in headers:
        asked = header.get("variables", {"key": header})["key"]
        assert asked["isSecret"] is asked["isRequired"] is True
    assert not [path for path in tmp_path.glob("out/new/*") if "hush" in path.read_text("utf-8")]


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        ("", [], "Set [server] public_url"),
        *(
            (f'[server]\npublic_url = "{url}"', [], "public_url must be a public HTTPS address")
            for url in (
                "http://mcp.acme.example",
                "https://localhost",
                "https://127.0.0.1",
                "https://me:hush@acme.example",
                "https://acme.example/?key=hush",
            )
        ),
        *(
            (f'{PUBLIC}version = "{version}"', [], "Set [server] version")
            for version in ("latest", "^1.2", ">=1", "1.x", "1.2.*", "1 - 2", "1 || 2", "9" * 256)
        ),
        (PUBLIC, ["--name", "shop"], "Give one with --name"),
        (PUBLIC, ["--description", "d" * 101], "1 to 100 characters"),
        (PUBLIC, ["--toolset", "gone"], "choose from read-only"),
        (PUBLIC, ["--out", "shop.json"], "Choose another --out"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(listing, tmp_path, settings, flags, message):
    error = listing(settings, *flags)
    assert message in error
    assert "hush" not in error
    assert not (tmp_path / "out").exists()


def test_an_edited_file_is_replaced_only_with_force(listing, tmp_path):
    first, page = listing(), tmp_path / "out/new/tools.md"
    assert listing() == first
    page.write_text("My notes")
    (tmp_path / "out/new/server.json").unlink()

    assert "tools.md exists, and differs" in listing()
    assert [path.read_text() for path in page.parent.iterdir()] == ["My notes"]
    assert listing(PUBLIC, "--force") == first
    assert "listOrders" in page.read_text()


def test_the_address_is_shown_and_a_doubled_path_is_warned_of(write, tmp_path):
    write("transom.toml", '[server]\npublic_url = "https://acme.example/mcp"')
    done = run_transom("listing", write("shop.json", shop()), "--out", "out", cwd=tmp_path)
    assert "At https://acme.example/mcp/mcp" in done.stdout
    assert "has /mcp twice" in done.stderr


REGIONS = """
[upstream]
url = "{caller.region}/{caller.team}"
[auth.passthrough]
verify = "GET /me"
account = "/id"
[auth.attributes]
team.header = "X-Team"
plan = { from = "/plan", header = "X-Plan" }
region.header = "X-Region"
region.choices = { us = "https://us.hush.example", eu = "https://eu.hush.example" }
region.default = "us"
"""


def test_the_header_of_an_attribute_names_its_choices_and_no_address(listing, tmp_path):
    _, team, region = listing(PUBLIC + REGIONS)["remotes"][0]["headers"]

    assert (team["name"], team["isRequired"], "choices" in team) == ("X-Team", True, False)
    assert region == {
        "name": "X-Region",
        "description": "The region of your account: one of us, eu. The default is us.",
        "isRequired": False,
        "choices": ["us", "eu"],
        "default": "us",
    }
    assert not [path for path in tmp_path.glob("out/new/*") if "hush" in path.read_text("utf-8")]


def test_no_attribute_is_sent_unasked_where_a_key_may_carry_its_own(listing):
    _, *headers = listing(PUBLIC + KEYS + REGIONS)["remotes"][0]["headers"]
    assert [(each["isRequired"], "default" in each) for each in headers] == [(False, False)] * 2
