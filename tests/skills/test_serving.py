"""The extension's methods, and skills as plain resources."""

import re
import subprocess
import sys
from urllib.parse import quote

import pytest

from skills.samples import MAIN, names_at, post, skill, verified_files
from support.agents.inspector import verify_skills
from support.agents.isolation import isolated
from support.documentation import write_files
from support.running import Running, wait_until
from support.sdks import conformance_command, official_client
from transom.demo import DOCUMENT, SKILLS
from transom.testing import RpcError

PNG = b"\x89PNG\r\n\x1a\n\x00\xff"
FILES = skill(front="license: MIT\nmetadata:\n  Team: billing\n") | {
    "refunds/assets/logo.png": PNG,
    "refunds/assets/eu/rates.csv": b"\xef\xbb\xbfland;rate\r\nDE;19\r\n",
    "refunds/assets/latin.txt": b"caf\xe9",
    "refunds/empty.txt": b"",
}


def test_every_file_is_served_as_saved_and_matches_its_digest(client_of):
    client = client_of(FILES)

    (entry,) = client.request("skills/list")["skills"]

    assert entry == client.request("skills/get", uri=MAIN)["skill"]
    assert entry["frontmatter"] == {
        "name": "refunds",
        "description": "Pay back.",
        "license": "MIT",
        "metadata": {"Team": "billing"},
    }
    assert verified_files(client) == {
        f"skill://{path}": data if isinstance(data, bytes) else data.encode()
        for path, data in FILES.items()
    }


def test_a_directory_gives_its_direct_children(client_of):
    client = client_of(FILES)

    def children(uri):
        listed = client.request("resources/directory/read", uri=uri)["resources"]
        assert [each["uri"] for each in listed] == [f"{uri}/{each['name']}" for each in listed]
        return {each["name"]: each["mimeType"] for each in listed}

    assert children("skill://refunds") == {
        "SKILL.md": "text/markdown",
        "assets": "inode/directory",
        "empty.txt": "text/plain",
    }
    assert children("skill://refunds/assets/eu") == {"rates.csv": "text/csv"}


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("skills/get", {"uri": "skill://other/SKILL.md"}),
        ("skills/get", {"uri": "skill://refunds/empty.txt"}),
        ("skills/get", {"uri": 7}),
        ("skills/list", {"cursor": "x"}),
        ("resources/directory/read", {"uri": MAIN}),
        ("resources/directory/read", {"uri": "skill://refunds/"}),
        ("resources/directory/read", {}),
        ("resources/read", {"uri": "skill://refunds/assets"}),
        ("resources/read", {"uri": "skill://refunds/../README.md"}),
    ],
)
def test_what_names_nothing_is_invalid_params(client_of, method, params):
    with pytest.raises(RpcError) as raised:
        client_of(FILES | {"README.md": "Ours."}).request(method, **params)

    assert raised.value.code == -32602


def test_a_list_may_be_cached_and_a_refresh_may_not(client_of):
    client = client_of(FILES)

    assert client.request("skills/list")["ttlMs"] == 60_000
    assert client.request("resources/directory/read", uri="skill://refunds")["ttlMs"] == 60_000
    assert client.request("skills/get", uri=MAIN)["ttlMs"] == 0


def test_a_name_beyond_ascii_is_read_however_it_is_spelt(server_with, client_of):
    files = skill("[Menu](<caf\xe9 {1}.md>)") | {"refunds/cafe\u0301 {1}.md": "Tea."}
    client, listed = client_of(files), "skill://refunds/caf%C3%A9%20%7B1%7D.md"

    assert verified_files(client)[listed] == b"Tea."
    assert server_with(files).warnings == []
    for name in ("caf\xe9 {1}.md", "cafe\u0301 {1}.md", quote("cafe\u0301 {1}.md")):
        read = client.request("resources/read", uri=f"skill://refunds/{name}")
        assert read["contents"] == [{"uri": listed, "mimeType": "text/markdown", "text": "Tea."}]


@pytest.mark.parametrize("sdk", ["python-1.27.1", "typescript-1.26.0"])
def test_a_client_of_an_older_revision_reads_a_skill_as_resources(server_with, connect, sdk):
    plain = connect(server_with(skill() | {"refunds/caf\xe9 (1).md": "Tea."}))

    with official_client(sdk, plain.url) as client:
        listed = client.request("resources/list")["resources"]
        read = [client.request("resources/read", {"uri": each["uri"]}) for each in listed]

    assert (listed[0]["name"], listed[0]["description"]) == ("refunds", "Pay back.")
    assert [each["contents"][0]["text"] for each in read] == [*skill().values(), "Tea."]
    assert plain.post("skills/list").json()["error"]["code"] == -32601


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Running("demo", "--scripts", cwd=tmp_path_factory.mktemp("demo")) as running:
        yield running


@pytest.mark.parametrize(
    ("scenario", "checks"), [("enumeration", 31), ("manifest", 5), ("directory", 6)]
)
def test_the_demo_passes_a_conformance_scenario(demo, scenario, checks):
    arguments = ["--scenario", f"sep-2640-skills-{scenario}", "--spec-version", "2026-07-28"]
    arguments += ["--force"]  # The suite ties no extension to a revision.
    options = conformance_command("server", "--url", demo.url, *arguments)

    done = subprocess.run(**options, capture_output=True, text=True, timeout=200)

    passed = re.search(r"Passed: (\d+)/\1, 0 failed, 0 warnings", done.stdout)
    assert passed and int(passed[1]) >= checks, done.stdout + done.stderr
    assert "SKIPPED" not in done.stdout


def test_the_inspector_verifies_the_sample_skill():
    done = isolated(verify_skills)

    assert done.returncode == 0, done.stderr
    assert "Verified 1 skill and 2 files" in done.stdout + done.stderr


def test_the_sample_skill_is_offered_with_and_without_scripts(demo, tmp_path):
    expected = [path.parent.name for path in SKILLS.glob("*/SKILL.md")]

    with Running("demo", cwd=tmp_path) as plain:
        assert names_at(plain.client) == names_at(plain.client, "/read-only") == expected != []
    assert names_at(demo.client) == expected
    assert "Warning" not in demo.log + plain.log


def test_a_server_with_no_skills_announces_and_imports_nothing_of_them(upstream):
    code = """
import sys
from transom import Server
from transom.testing import Client
server = Server()
server.add_openapi(sys.argv[1], upstream=sys.argv[2])
with Client(server) as client:
    capabilities = client.request("server/discover")["capabilities"]
print("skills" in str(capabilities), "resources" in capabilities)
print([name for name in sys.modules if "skills" in name])
"""
    command = [sys.executable, "-c", code, DOCUMENT, upstream.url]

    done = subprocess.run(command, capture_output=True, text=True)

    assert done.stdout == "False False\n[]\n", done.stderr


def test_a_reload_takes_a_change_and_a_bad_edit_keeps_the_old_skills(serve, folder, upstream):
    def text():
        return post(client, "resources/read", uri=MAIN).json()["result"]["contents"][0]["text"]

    write_files(folder, skill("Old words."))
    config = (
        f'docs.skills = "skills"\nupstream.url = "{upstream.url}"\nlimits.rate = "99999/minute"'
    )
    running = serve(DOCUMENT, "--reload", config=config)
    client = running.client

    write_files(folder, skill("New words."))
    wait_until(lambda: "New words." in text())
    write_files(folder, skill(name="credits"))
    wait_until(lambda: names_at(client) == ["credits", "refunds"])
    write_files(folder, skill("Call `listInvoces`."))
    wait_until(lambda: "Did you mean listInvoices?" in running.log)
    assert "Not reloaded" in running.log
    assert "Traceback" not in running.log
    assert "New words." in text()
    (folder / "refunds/SKILL.md").unlink()
    wait_until(lambda: names_at(client) == ["credits"])


def test_the_command_serves_skills_alone(serve, write):
    write("skills/greet/SKILL.md", "---\nname: greet\ndescription: Greets.\n---\nSay hello.\n")
    running = serve(config='docs.skills = "skills"')

    listed = running.client.request("resources/list")["resources"]

    assert [resource["uri"] for resource in listed] == ["skill://greet/SKILL.md"]
    assert re.search(r"Skills +\S*skills", running.log)
