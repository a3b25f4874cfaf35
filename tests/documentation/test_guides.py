import json
import os

import pytest

from support.documentation import answers_of, write_files
from support.running import run_transom
from transom import Caller, Problem, Server
from transom.testing import RpcError

GUIDE = """\
---
title: Café keys
description: How to get one.
---

Ask for a key.

## Rotate it

Make a second key first.
"""


def listed(client):
    return {row.pop("slug"): row for row in client.call("list_guides").data}


def content_of(client, slug):
    return client.call("get_guide", slug=slug).data["content"]


def test_guides_need_no_document_and_no_upstream(docs):
    client = docs(guides={"auth/keys.md": GUIDE})

    assert list(client.tools()) == ["list_guides", "get_guide", "search_docs"]
    assert all(tool["annotations"]["readOnlyHint"] for tool in client.tools().values())
    assert client.call("get_guide", slug="auth/keys").data == {
        "slug": "auth/keys",
        "title": "Café keys",
        "content": "Ask for a key.\n\n## Rotate it\n\nMake a second key first.\n",
    }


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + GUIDE.encode(),
        GUIDE.replace("\n", "\r\n").encode("utf-16"),
        GUIDE.encode("utf-16-le"),
        GUIDE.replace("\n", "\r\n"),
        GUIDE.replace("\n", "\r"),
        "\n\n" + GUIDE + "\n\n",
        GUIDE.rstrip(),
        GUIDE.replace("---", "--- ").replace("title", "Title"),
        '+++\ntitle = "Café keys"\ndescription = "How to get one."\n+++' + GUIDE.split("---")[2],
    ],
    ids=[
        *("bom", "utf-16", "utf-16 with no bom", "crlf", "cr"),
        *("blank lines", "no last newline", "spaces and case", "toml"),
    ],
)
def test_a_guide_reads_the_same_however_it_was_saved(docs, saved):
    client = docs(guides={"clean.md": GUIDE, "saved.MD": saved})

    assert listed(client)["saved"] == {"title": "Café keys", "description": "How to get one."}
    assert content_of(client, "saved") == content_of(client, "clean")


@pytest.mark.parametrize(
    ("name", "text", "title", "description"),
    [
        ("a.md", "# The `id` {#id}\nIt is [stable](x.md).\n\nMore.", "The id", "It is stable."),
        ("a.md", "Paging\n======\n\n![](a.png)\n\nUse a cursor.", "Paging", "Use a cursor."),
        (
            "rate_limits.md",
            "```sh\n# comment\n\ncode\n```\nSlow down.",
            "Rate limits",
            "Slow down.",
        ),
        ("web-hooks/_index.md", "Events.\n\n## Retries", "Web hooks", "Events."),
        ("a.md", "---\ntitle: 404\n---\nGone.", "404", "Gone."),
        ("a.md", "---\n---\n# Empty matter", "Empty matter", ""),
        ("rules.md", "---\n\nBetween two rules.\n\n---\n", "Rules", "Between two rules."),
        ("a.md", "#\xa0Pasted\nFrom a page.", "Pasted", "From a page."),
        ("empty.md", "", "Empty", ""),
        (
            "README.md",
            '<h1 align="center">Acme</h1>\n\n[![CI](a)](b)\n\n[Docs](a)\n\n**Acme** sends mail.',
            "Acme",
            "Acme sends mail.",
        ),
        ("a.md", "# CLI\n\n!!! note\n\n    Beta.\n\n`acme` runs it.", "CLI", "acme runs it."),
        ("a.md", "import Tabs from '@theme/Tabs';\n\n# Install\nRun it.", "Install", "Run it."),
    ],
)
def test_title_and_description_are_found_with_no_front_matter(docs, name, text, title, description):
    client = docs(guides={name: text})

    assert list(listed(client).values()) == [{"title": title, "description": description}]


def test_a_slug_is_the_path_and_a_guide_also_answers_to_how_others_link_to_it(docs):
    names = ["b/z.markdown", "b/_index.md", "c/index.mdx", "a.md", "a.mdx", "e\u0301te\u0301.md"]
    client = docs(guides={name: name for name in names})

    assert list(listed(client)) == ["a", "a.mdx", "été", "b/_index", "b/z", "c/index"]
    for asked, name in {"b": "b/_index.md", "/c/": "c/index.mdx", "B/Z.md": "b/z.markdown"}.items():
        assert content_of(client, asked).strip() == name


def test_what_a_site_would_not_publish_is_not_served(docs):
    hidden = {
        "draft.md": "---\ndraft: true\n---\nSoon.",
        "old.md": "---\npublished: no\n---\nGone.",
        "beta.md": "---\nhidden: true\n---\nFor those with the link.",
        ".git/notes.md": "x",
        "node_modules/left-pad/README.md": "x",
        "logo.png": b"\x89PNG",
    }
    client = docs(guides={"a.md": "Shown.<!-- ask legal\n\n# first -->", **hidden})

    assert list(listed(client)) == ["a"]
    assert content_of(client, "a") == "Shown.\n"
    assert client.server.warnings == []


def test_a_slip_in_front_matter_loses_no_title_and_publishes_no_draft(docs):
    matter = "---\ntitle: Keys: a primer\ndraft: {} # for now\n---\n"
    client = docs(guides={"a.md": matter.format("false"), "b.md": matter.format("true")})

    assert listed(client) == {"a": {"title": "Keys: a primer", "description": ""}}


@pytest.mark.parametrize(
    ("name", "source", "shown"),
    [
        ("a.md", "{{< note >}}Mind it.{{< /note >}}", "**Note:** Mind it."),
        ("a.md", '{{% alert title="Careful" %}}Hot.{{% /alert %}}', "**Careful:** Hot."),
        ("a.md", '[keys]({{< relref "auth/keys.md" >}})', "[keys](auth/keys.md)"),
        ("a.md", "{{< highlight go >}}\nx := 1\n{{< /highlight >}}", "```go\nx := 1\n```"),
        (
            "a.md",
            "{% highlight html %}\n<!-- x -->\n{% endhighlight %}",
            "```html\n<!-- x -->\n```",
        ),
        (
            "a.md",
            "{% raw %}{% if a %}{% endraw %} `{% raw %}{{ a }}{% endraw %}`",
            "{% if a %} `{{ a }}`",
        ),
        ("a.md", "import Tab from 'x'\n\n<Tab label='Go'>go get</Tab>", "**Go** go get"),
        ("a.md", "```js\nimport a from 'a'\n```\n<Key>", "```js\nimport a from 'a'\n```\n<Key>"),
        ("a.mdx", "export const A = () => (\n  <p>\n\n  </p>\n);\n\nHi.", "Hi."),
        ("a.mdx", '<Card title="Keys" icon={<Key size={{ x: 1 }} />}>Go</Card>', "**Keys** Go"),
        ("a.md", "{{< youtube w7Ft2ymGmfc >}}", "[youtube w7Ft2ymGmfc]"),
        ("a.md", '{% hint style="warning" %}Hot.{% endhint %}', "**Warning:** Hot."),
        ("a.md", "Send <YourKey> and {{ name }}.", "Send <YourKey> and {{ name }}."),
        ("a.md", "`{{< x >}}`\n```\n<!-- y -->\n```", "`{{< x >}}`\n```\n<!-- y -->\n```"),
        ("a.mdx", "import {\n  Tab,\n} from 'x';\nimport A from 'a'\n\nHi{/* no */}.", "Hi."),
        ("a.mdx", '<Tabs><Tab label="Go > 1">go get</Tab></Tabs>', "**Go > 1** go get"),
        ("a.mdx", '<Card\n  title="Keys"\n  href="/keys"\n/>', "[Keys](/keys)"),
        (
            "a.mdx",
            "```js\nimport a from 'a'\n<App />\n```",
            "```js\nimport a from 'a'\n<App />\n```",
        ),
    ],
)
def test_shortcodes_become_markdown_and_code_is_left_alone(docs, name, source, shown):
    assert content_of(docs(guides={name: source}), "a") == shown + "\n"


@pytest.mark.parametrize(
    "source",
    [
        "Write:\n\n    {% if vip %}Welcome{% endif %}\n    <!-- x -->\n\n\t{{< note >}}",
        "1. Write:\n\n       {% include a.md %}",
        "> ~~~\n> {% if vip %}\n> ~~~",
        "Write `{% if\nvip %}` or ```{% else %}```.",
        "!!! note\n    ```\n    a\n\n    {% if vip %}\n    ```",
        "````\n```\n<!-- x -->\n```\n````",
    ],
)
def test_code_of_every_kind_stays_as_it_was_written(docs, source):
    assert content_of(docs(guides={"a.md": source}), "a") == source + "\n"


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.md", "!!! note\n\n    Shown.\n\n    <!-- private -->"),
        ("a.md", '=== "Go"\n\n    Shown.<!-- private -->'),
        ("a.md", "| a | b |\n|---|---|\n| ` | Shown.<!-- private --> |\n| `c` | d |"),
        ("a.md", "1. Shown.\n\n    <!-- private -->"),
        ("a.md", "<!--\n```\nprivate\n-->\nShown.<!-- private -->"),
        ("a.md", "Shown.<!-- private\n\n    private -->"),
        ("a.mdx", "<Tabs>\n\n    Shown.{/* private */}\n\n</Tabs>"),
    ],
)
def test_a_comment_is_left_out_of_text_that_only_looks_like_code(docs, name, source):
    content = content_of(docs(guides={name: source}), "a")

    assert "Shown." in content
    assert "private" not in content


@pytest.mark.parametrize(
    "opening",
    [
        *("{{<", "{%", "<!--", "<A ", '<A "', "<A {", "[", "![a](", "`", "\n```", "{/*", "# "),
        *("{% raw %}", "{{< highlight go >}}", "\nimport a ", "<A {{}"),
        *("`<!--` ", "> ", "\n!!! a"),
    ],
)
def test_a_guide_full_of_unclosed_markup_is_read(docs, opening):
    client = docs(guides={"a.mdx": "# Needle\n" + opening * 50_000})

    assert client.call("search_docs", query="needle").data[0]["slug"] == "a"


def test_an_unreadable_guide_is_a_warning_and_the_rest_are_served(docs, tmp_path):
    folder = write_files(
        tmp_path / "site",
        {
            "good.md": GUIDE,
            "latin.md": GUIDE.encode("cp1252"),
            "wide.md": "Łab".encode("utf-16-le"),
            "huge.md": b"a" * (4 * 2**20 + 1),
            "deep.md": "---\ntitle: " + "[" * 100_000 + "\n---\n",
            "colon.md": "---\ntitle: Keys: a primer\n---\n# Keys\n",
        },
    )
    (folder / "broken.md").symlink_to("gone.md")
    (folder / "loop.md").symlink_to("loop.md")
    os.mkfifo(folder / "pipe.md")
    client = docs(guides=folder)

    assert list(listed(client)) == ["colon", "deep", "good"]
    causes = [
        "No such file",
        "front matter, line 2",
        "nested",
        "4 MiB",
        "UTF-8",
        "links",
        "regular",
        "UTF-8",
    ]
    names = ["broken", "colon", "deep", "huge", "latin", "loop", "pipe", "wide"]
    for warning, name, cause in zip(client.server.warnings, names, causes, strict=True):
        assert f"{name}.md" in warning
        assert cause in warning


def test_no_slug_or_link_reaches_a_file_outside_the_folder(docs, tmp_path):
    write_files(tmp_path, {"site/a.md": "Inside.", "site-private/plan.md": "The merger."})
    folder, private = tmp_path / "site", tmp_path / "site-private"
    (folder / "file.md").symlink_to(private / "plan.md")
    (folder / "folder").symlink_to(private)
    (folder / "again").symlink_to(folder)
    (folder / "alias.md").symlink_to("a.md")
    client = docs(guides=folder)

    assert list(listed(client)) == ["a", "alias"]
    assert ["leads out" in warning for warning in client.server.warnings] == [True, True]
    assert client.call("search_docs", query="merger").data == []
    outside = ["../site-private/plan", "..%2Fsite-private%2Fplan", str(private / "plan.md")]
    for slug in ["file", "folder/plan", "a\0", *outside]:
        with pytest.raises(Problem, match="There is no guide"):
            client.call("get_guide", slug=slug)
        with pytest.raises(RpcError, match="There is no guide"):
            client.request("resources/read", uri=f"acme://guides/{slug}")


@pytest.mark.parametrize("asked", ["admin/storage/qoutas", "quota", "projects/quotas"])
def test_an_unknown_slug_gets_the_nearest(docs, asked):
    client = docs(guides={"admin/storage/quotas.md": "", "admin/users.md": "", "intro.md": ""})

    with pytest.raises(Problem, match="Did you mean admin/storage/quotas") as refusal:
        client.call("get_guide", slug=asked)
    assert refusal.value.code == "not_found"


@pytest.mark.parametrize(("name", "fault"), [("gone", "does not exist"), ("a.md", "not a folder")])
def test_a_wrong_guides_folder_is_one_message(tmp_path, name, fault):
    (tmp_path / "a.md").touch()
    done = run_transom("serve", "--guides", name, "--port", "0", cwd=tmp_path)

    assert done.returncode == 2
    assert fault in done.stderr
    assert "Traceback" not in done.stderr


def test_a_folder_with_no_guides_is_a_warning(docs):
    assert "has no guides" in docs(guides={"notes.rst": "x"}).server.warnings[0]


def test_a_long_guide_comes_in_pages_that_start_at_headings(docs):
    section = "## Step {}\n\n```sh\n# not a heading\n```\n\n" + 'Say "héllo".\n' * 30 + "\n"
    text = "".join(map(section.format, range(20))).rstrip() + "\n"
    client = docs(guides={"long.md": text}, budget=2048)

    pages = [answer.data["content"] for answer in answers_of(client, "get_guide", slug="long")]

    assert len(pages) == 7
    assert all(page.startswith("## Step") for page in pages)
    assert "".join(pages) == text
    assert client.request("resources/read", uri="acme://guides/long")["contents"][0]["text"] == text


@pytest.mark.parametrize("text", ["A paragraph.\n\n" * 500, "漢字" * 3000, '"\\\x01' * 2000])
def test_a_section_over_the_budget_is_split_and_nothing_is_lost(docs, text):
    client = docs(guides={"long.md": text}, budget=1024)

    answers = answers_of(client, "get_guide", slug="long")

    assert "".join(answer.data["content"] for answer in answers) == text.rstrip() + "\n"
    for answer in answers:
        envelope = {"data": answer.data, "pagination": answer.pagination, "meta": answer.meta}
        assert len(json.dumps(envelope, ensure_ascii=False, separators=",:").encode()) <= 1024
        assert "truncated" not in answer.meta


def test_a_cursor_is_stale_once_its_guide_has_changed(tmp_path, connect):
    def serving(text):
        settings = {"limits": {"result_bytes": 1024}, "server": {"store": tmp_path / "store.db"}}
        server = Server(settings=settings)
        server.add_guides(write_files(tmp_path / "guides", {"a.md": text}))
        return connect(server)

    cursor = serving("old " * 999).call("get_guide", slug="a").pagination["nextCursor"]

    assert serving("old " * 999).call("get_guide", slug="a", pageCursor=cursor).data["content"]
    changed = serving("new " * 999).call("get_guide", slug="a", pageCursor=cursor)
    assert changed.problem["code"] == "cursor_stale"


def test_guides_are_resources_with_a_template_that_completes(docs):
    client = docs(guides={"auth/api keys.md": GUIDE, "keys.md": "", "other.md": ""})
    template = "acme://guides/{slug}"

    resources = {one["uri"]: one for one in client.request("resources/list")["resources"]}
    assert resources["acme://guides/auth/api%20keys"]["title"] == "Café keys"
    assert (
        client.request("resources/templates/list")["resourceTemplates"][0]["uriTemplate"]
        == template
    )
    for place in ("auth/api%20keys", "auth%2Fapi%20keys"):
        (contents,) = client.request("resources/read", uri=f"acme://guides/{place}")["contents"]
        assert (contents["mimeType"], contents["text"][:14]) == ("text/markdown", "Ask for a key.")
    asked = {
        "ref": {"type": "ref/resource", "uri": template},
        "argument": {"name": "slug", "value": "KE"},
    }
    completion = client.request("completion/complete", **asked)["completion"]
    assert completion["values"] == ["keys", "auth/api keys"]


def test_the_documentation_needs_the_scope_read(docs):
    client = docs(guides={"a.md": GUIDE})
    narrow = client.signed_in(Caller("narrow", scopes=frozenset({"invoices:read"})))

    assert client.signed_in(Caller("reader", scopes=frozenset({"read"}))).call("list_guides").data
    assert narrow.tools() == {}
    assert narrow.request("resources/list")["resources"] == []
    with pytest.raises(Problem, match="needs the scope read"):
        narrow.call("get_guide", slug="a")
