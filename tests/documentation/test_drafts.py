"""Text that a site does not publish reaches no agent, by whichever way it could come."""

import pytest

CASCADE = "---\ncascade:\n  draft: true\n---\nAmber."


def marked(setting, text="Amber."):
    return f"---\n{setting}\n---\n{text}"


def slugs(client):
    return [row["slug"] for row in client.call("list_guides").data]


def content_of(client, slug="a"):
    return client.call("get_guide", slug=slug).data["content"].strip()


DRAFTS = [
    {"b/c.md": marked("draft: true")},
    {"b/c.md": marked("draft: on")},
    {"b/c.md": marked("Draft: 1")},
    {"b/c.md": "+++\ndraft = true\n+++\nAmber."},
    {"b/c.md": marked("private: true")},
    {"b/c.md": marked("internal: yes")},
    {"b/c.md": marked("published: false")},
    {"_drafts/b/c.md": "Amber."},
    {"b/c/d.md": "Amber.", "b/_index.md": CASCADE},
    {"b/c.md": "Amber.", "b/_index.md": "+++\n[[cascade]]\ndraft = true\n+++\nAmber."},
]


@pytest.mark.parametrize("files", DRAFTS)
def test_a_draft_is_no_guide(docs, files):
    client = docs(guides={"a.md": "Shown.", **files})

    assert (slugs(client), client.server.warnings) == (["a"], [])
    assert client.call("search_docs", query="amber").data == []


@pytest.mark.parametrize("directive", ['--8<-- "{}"', '--8<-- "{}:4:9"', "<<< {}"])
@pytest.mark.parametrize("files", DRAFTS)
def test_a_draft_is_not_included(docs, files, directive):
    client = docs(guides={"a.md": directive.format(next(iter(files))), **files})

    assert content_of(client).startswith("[Not included: ")
    assert ["it is a draft" in warning for warning in client.server.warnings] == [True]


def test_a_link_to_a_draft_is_a_draft(docs, tmp_path):
    folder = tmp_path / "site"
    (folder / "_drafts").mkdir(parents=True)
    (folder / "_drafts/plan.md").write_text("Amber.")
    (folder / "a.md").write_text("Shown.")
    (folder / "b.md").symlink_to("_drafts/plan.md")

    assert slugs(docs(guides=folder)) == ["a"]


def test_a_hidden_snippet_is_included_and_a_page_can_leave_its_cascade(docs):
    files = {
        "a.md": '--8<-- "tip.md"',
        "tip.md": marked("hidden: true", "A tip."),
        "b/_index.md": CASCADE,
        "b/out.md": marked("draft: false"),
        "drafts/invoices.md": marked("private: false\ninternal: billing"),
    }
    client = docs(guides=files)

    assert (slugs(client), content_of(client)) == (["a", "b/out", "drafts/invoices"], "A tip.")


def test_a_cascade_to_some_pages_withholds_all_and_says_so(docs):
    index = marked("cascade:\n- {draft: true, target: {path: /b/new/**}}")
    client = docs(guides={"a.md": "Shown.", "b/_index.md": index, "b/new/c.md": "Amber."})

    assert slugs(client) == ["a"]
    assert ["`draft: false`" in warning for warning in client.server.warnings] == [True]


@pytest.mark.parametrize(
    "comment",
    [
        "{% comment %}Amber.{% endcomment %}",
        "{%- comment -%}\n```\nAmber.\n```\n{% include gone.md %}\n{%- endcomment -%}",
        "{% # Amber. %}",
        "{{< comment >}}Amber.{{< /comment >}}",
        "[//]: # (Amber.)",
        "[comment]: <> (Amber.)",
    ],
)
def test_a_comment_is_dropped_except_in_code(docs, comment):
    as_code = f"~~~\n{comment}\n~~~"
    client = docs(guides={"a.md": f"One.\n{comment}\nTwo.", "b.md": as_code})

    assert content_of(client).split() == ["One.", "Two."]
    assert (content_of(client, "b"), client.server.warnings) == (as_code, [])
