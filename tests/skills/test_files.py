"""Folders and front matter as people save them, and the one message for what is wrong."""

import os

import pytest

from skills.samples import MAIN, skill, verified_files
from support.documentation import write_files
from support.running import run_transom
from transom import SetupError
from transom.demo import DOCUMENT

(CLEAN,) = skill("Gr\xfc\xdfe. Use `listInvoices`.").values()


def front(text):
    return {"refunds/SKILL.md": f"---\n{text}\n---\nBody.\n"}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        "\n\n" + CLEAN,
        CLEAN.replace("---\n", "--- \n"),
    ],
)
def test_a_file_is_served_the_same_however_it_was_saved(client_of, saved):
    assert verified_files(client_of({"refunds/SKILL.md": saved})) == {MAIN: CLEAN.encode()}


def test_hidden_and_stray_files_are_never_served(client_of):
    strays = (".env", ".DS_Store", ".git/config", "a/._x.md", "Thumbs.db", "SKILL.md~", "~$a.docx")
    files = {f"refunds/{name}": b"\xff" for name in (*strays, "__pycache__/a.pyc")}
    others = {"README.md": "Ours.", "__MACOSX/refunds/a": "", "gone/.DS_Store": ""}

    client = client_of(skill() | files | others)

    assert list(verified_files(client)) == [MAIN]
    assert [each["uri"] for each in client.request("resources/list")["resources"]] == [MAIN]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"refunds/SKILL.md": "# Refunds"}, "there is no YAML front matter. Begin with"),
        ({"refunds/SKILL.md": ""}, "there is no YAML front matter"),
        ({"refunds/SKILL.md": "---\nname: refunds\n"}, "there is no YAML front matter"),
        ({"refunds/SKILL.md": '+++\nname = "refunds"\n+++\n'}, "there is no YAML front matter"),
        ({"refunds/SKILL.md": "\u200b" + CLEAN}, "Line 1 has a zero width space"),
        ({"refunds/SKILL.md": CLEAN.encode("cp1252")}, "line 5: this is not UTF-8 text"),
        (front("name: refunds"), "has no description. Add one."),
        (front("Name: refunds\ndescription: a"), "has no name. Check how it is spelt"),
        (front("name: refunds\ndescription:"), "the description is empty"),
        (front("name: refunds\ndescription: [a]"), "the description must be text"),
        (front(f"name: refunds\ndescription: {'a' * 1025}"), "has 1,025 characters"),
        (front("name: Re--funds\ndescription: a"), "may have only a-z, 0-9 and single hyphens"),
        (front("name: refund\ndescription: a"), "the name is refund, but the folder is refunds"),
        (front("name: refunds\ndescription: Use when: asked"), "line 3, column 22: not valid"),
        (front("name: refunds\ndescription: Use when: asked"), "description has a colon"),
        (front('name: refunds\ndescription: "a\nb"'), "line 4, column 1: not valid YAML"),
        (skill(front="name: refunds\n"), "duplicate mapping key: 'name'"),
        (skill(front="metadata: x\n"), "metadata must be a mapping"),
        (skill(front="allowed-tools: 5\n"), "allowed-tools must be names"),
        (skill(front="limit: .inf\n"), "JSON cannot hold this front matter"),
        (skill(front="metadata:\n  version: 1.10\n"), "version would be served as the number 1.1"),
        (skill(front="id: 12345678901234567890\n"), "id would be served as the number"),
    ],
)
def test_bad_front_matter_is_one_line_that_names_the_file_and_the_cause(refusal, files, expected):
    message = refusal(files)

    assert message.startswith("refunds/SKILL.md")
    assert expected in message
    assert "\n" not in message


def test_a_date_is_served_as_it_is_written_with_a_warning_unless_it_is_quoted(
    server_with, client_of
):
    for written, warnings in (("2026-03-01", 1), ('"2026-03-01"', 0)):
        files = skill(front=f"metadata:\n  updated: {written}\n  version: 1.5 # Ours.\n")
        entry = client_of(files).request("skills/get", uri=MAIN)["skill"]

        assert entry["frontmatter"]["metadata"] == {"updated": "2026-03-01", "version": 1.5}
        assert len(server_with(files).warnings) == warnings


@pytest.mark.parametrize(
    "link",
    [
        "[a](../x)",
        "![a](assets/../../x.png)",
        "[a][b]\n\n[b]: ../other/SKILL.md",
        "[a](%2E%2E/x)",
        "[a](..\\x.md)",
        "[a](/docs/x.md)",
        "[a](file:///docs/x.md)",
        "[a](C:/docs/x.md)",
        '<img src="../x.png">',
    ],
)
def test_a_markdown_link_out_of_the_folder_is_refused(refusal, link):
    message = refusal(skill(f"See\n{link}"))

    assert message.startswith("refunds/SKILL.md, line 6: the link ")
    assert "leads out of the skill's folder" in message


def test_links_that_stay_inside_or_are_urls_or_are_code_pass(server_with):
    body = "[a](docs/a.md#top) [b](docs/) [c](#top) [d](https://acme.example/../x) `[e](../x)`"
    inner = "[a](../SKILL.md) [b](docs/a.md) [c](mailto:help@acme.example)"

    assert server_with(skill(body) | {"refunds/docs/a.md": inner}).warnings == []


def test_a_link_to_no_file_is_a_warning(server_with):
    (warning,) = server_with(skill("[a](Rules.md)") | {"refunds/rules.md": ""}).warnings

    assert warning.endswith("Rules.md names no file that is served. Did you mean rules.md?")


@pytest.mark.parametrize(
    ("link", "target", "expected"),
    [
        ("refunds/a.md", "../../outside/a.md", "leads out of the skill's folder"),
        ("refunds/a.md", "../README.md", "leads out of the skill's folder"),
        ("refunds/docs", "../../outside", "leads out of the skill's folder"),
        ("refunds/a.md", ".env", "leads to a hidden file"),
        ("refunds/a.md", "a.md", "leads to nothing"),
        ("refunds/again", ".", "neither a file nor a link to a file"),
        ("other", "../outside", "leads to nothing inside [docs] skills"),
    ],
)
def test_a_symbolic_link_that_cannot_be_served_is_refused(refusal, folder, link, target, expected):
    write_files(folder, skill() | {"refunds/.env": "", "README.md": "", "../outside/a.md": ""})
    (folder / link).symlink_to(target)

    message = refusal({})

    assert message.startswith(f"{link}: ")
    assert expected in message


def test_symbolic_links_that_stay_inside_are_followed(client_of, folder):
    write_files(folder / "..data", skill())
    (folder / "refunds").symlink_to("..data/refunds")
    (folder / "refunds/copy.md").symlink_to("SKILL.md")

    files = verified_files(client_of({}))

    assert files["skill://refunds/copy.md"] == files[MAIN]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"refunds/skill.md": CLEAN}, "refunds: there is no SKILL.md. Rename skill.md"),
        ({"refunds/SKILL.md.txt": CLEAN}, "Rename SKILL.md.txt"),
        ({"billing/refunds/SKILL.md": CLEAN}, "Move billing/refunds up"),
        ({"SKILL.md": CLEAN}, "this is one skill"),
        (skill() | {os.fsdecode(b"refunds/caf\xe9.md"): ""}, "this name is not UTF-8"),
        (skill() | {"refunds/\xe9": "", "refunds/e\u0301": ""}, "name looks the same"),
        (skill() | {f"refunds/{n}": "" for n in range(512)}, "at most 512 files"),
    ],
)
def test_a_folder_of_the_wrong_shape_is_refused_with_the_fix(refusal, files, expected):
    assert expected in refusal(files)


def test_a_missing_folder_is_refused_and_an_empty_one_is_a_warning(server_with, refusal, folder):
    assert "this does not exist" in refusal({}, docs={"skills": folder / "none"})
    assert "there is no skill here" in server_with({}).warnings[0]


def test_a_pipe_is_refused_without_waiting_on_it(refusal, folder):
    os.mkfifo(write_files(folder, skill()) / "refunds/pipe")

    assert "neither a file" in refusal({})


@pytest.mark.parametrize(
    ("skills", "size", "expected"),
    [(1, 2**40, "at most 16 MiB. Its largest file is big."), (5, 15 * 2**20, "64 MiB in all")],
)
def test_too_many_bytes_are_refused_unread(refusal, folder, skills, size, expected):
    for number in range(skills):
        write_files(folder, skill(name=f"s{number}") | {f"s{number}/big": ""})
        os.truncate(folder / f"s{number}/big", size)

    assert expected in refusal({})


def test_more_than_claude_code_takes_is_served_with_warnings(server_with):
    files = {f"s0/{n}.txt": "a" * (100_000 + (n == 0)) for n in range(4)}
    for number in range(101):
        files |= skill(name=f"s{number}")

    server = server_with(files)

    assert len(server.definitions.skills) == 101
    for warning, limit in zip(server.warnings, ("100 KB", "400 KB", "only 100"), strict=True):
        assert limit in warning


def test_a_file_with_the_credential_is_refused_without_showing_it(refusal):
    key = "sk_live_0123456789abcdef"

    message = refusal(skill(f"Send {key}."), upstream={"headers": {"X-API-KEY": key}})

    assert message == "refunds/SKILL.md: this holds an API's credential. Take it out."


def test_a_function_cannot_serve_a_file_of_a_skill(server_with):
    server = server_with(skill())
    server.resource(MAIN, name="other")(lambda: "Other words.")

    with pytest.raises(SetupError, match="a function also serves skill://refunds/SKILL"):
        server.prepare()


def test_a_name_beyond_ascii_is_found_in_an_ascii_locale(tmp_path, folder, write):
    write_files(folder, skill("[Menu](caf\xe9.md)") | {"refunds/caf\xe9.md": "Tea."})
    write("transom.toml", 'docs.skills = "skills"')
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    done = run_transom("tools", DOCUMENT, cwd=tmp_path, env=locale)

    assert done.returncode == 0, done.stderr
    assert "names no file" not in done.stdout + done.stderr


def test_start_up_lists_all_faults_in_one_message(tmp_path, folder, write):
    write_files(folder, skill("[a](../x)\n`getCustomr`") | {"tone/SKILL.md": "Be brief."})
    write("transom.toml", 'docs.skills = "skills"')

    done = run_transom("serve", DOCUMENT, "--port", "0", cwd=tmp_path)

    heading, *faults = done.stderr.splitlines()
    assert (done.returncode, heading) == (2, "transom: [docs] skills has 3 faults:")
    assert [fault.partition("skills/")[2].partition(": ")[0] for fault in faults] == [
        "refunds/SKILL.md, line 5",
        "refunds/SKILL.md, line 6",
        "tone/SKILL.md",
    ]
