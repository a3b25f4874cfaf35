"""A guide holds the text that it takes from other files in its folder."""

import pytest

FILES = {
    "part/_steps.mdx": "---\ntitle: Steps\n---\nTurn the {props.colour} dial.\n",
    "_includes/note.md": "Mind the {{ include.thing }}.\n",
    "snippets/tip.mdx": "A tip.\n",
    "code/a.py": "one\n# --8<-- [start:mid]\ntwo\n# --8<-- [end:mid]\nthree\n",
    "code/b.rs": "1\n2\n3\n",
}
ALL_OF_B = "```rs\n1\n2\n3\n```"


def content_of(client, slug="part/page"):
    return client.call("get_guide", slug=slug).data["content"].strip()


@pytest.mark.parametrize(
    ("source", "content"),
    [
        ("import S from './_steps.mdx';\n\n<S colour=\"red\" />", "Turn the red dial."),
        ('import T from "@site/guides/snippets/tip.mdx"\n\n<T/> <T></T>', "A tip. A tip."),
        ("import B from '!!raw-loader!../code/b.rs';\n\n<CodeBlock>{B}</CodeBlock>", ALL_OF_B),
        ('<Snippet file="tip.mdx" />', "A tip."),
        ('```py\n--8<-- "guides/code/a.py"\n```', "```py\none\ntwo\nthree\n```"),
        ('- Item\n\n    --8<-- "code/b.rs:2"', "- Item\n\n    2\n    3"),
        ('--8<-- "code/a.py:mid"', "two"),
        ("--8<--\nsnippets/tip.mdx\n; code/a.py\ncode/b.rs::1\n--8<--", "A tip.\n1"),
        ('{% include note.md thing="gap" %}', "Mind the gap."),
        ("{% include_relative ../snippets/tip.mdx %}", "A tip."),
        ('{%\n  include-markdown "../snippets/tip.mdx"\n%}', "A tip."),
        ('{% partial file="/snippets/tip.mdx" /%}', "A tip."),
        ('{% code-snippet file="../code/b.rs" /%}', ALL_OF_B),
        ('{{% readfile file="/snippets/tip.mdx" %}}', "A tip."),
        ("{!snippets/tip.mdx!}", "A tip."),
        ("```\n{{#include ../code/b.rs:2}}\n```", "```\n2\n```"),
        ("<!--@include: ../code/b.rs{2,3}-->", "2\n3"),
        ("<<< @/code/b.rs{2}", ALL_OF_B),
        ("[!INCLUDE [tip](../snippets/tip.mdx)]", "A tip."),
        ("```{literalinclude} ../code/b.rs\n:language: rust\n```", ALL_OF_B),
        ('`--8<-- "code/b.rs"`', None),
        (';--8<-- "code/b.rs"', None),
        ("```\n{% include note.md %}\n```", None),
    ],
)
def test_the_directives_of_site_generators_bring_in_their_text(docs, source, content):
    client = docs(guides=FILES | {"part/page.md": source.replace("\n", "\r\n")})

    assert content_of(client) == (content or source)
    assert client.server.warnings == []


def test_a_partial_is_found_through_its_guide_and_is_no_guide_itself(docs):
    files = {"a.mdx": "import B from './_b.md'\n\n<B />", "_b.md": "{!_c.md!}", "_c.md": "Amber."}
    client = docs(guides=files | {"_alone.md": "Kept."})

    assert [row["slug"] for row in client.call("list_guides").data] == ["_alone", "a"]
    assert [hit["slug"] for hit in client.call("search_docs", query="amber").data] == ["a"]


@pytest.mark.parametrize("name", ["../private.txt", "private.txt", "link.txt", ".env", "absolute"])
def test_nothing_comes_from_outside_the_folder_or_from_a_hidden_file(docs, tmp_path, name):
    (private := tmp_path / "private.txt").write_text("not for agents")
    (tmp_path / "guides").mkdir()
    (tmp_path / "guides/link.txt").symlink_to(private)
    name = str(private) if name == "absolute" else name

    client = docs(guides={"a.md": f'--8<-- "{name}"', ".env": "not for agents"})

    assert content_of(client, "a") == f"[Not included: {name}]"
    assert f"a.md lacks the text of {name}" in client.server.warnings[0]


def test_includes_that_loop_or_multiply_end_with_a_warning(docs):
    files = {f"{level}.txt.md": f"{{!{level + 1}.txt.md!}}" * 30 for level in range(8)}
    client = docs(guides=files | {"8.txt.md": "", "loop.md": "Once. {!loop.md!}"})

    assert content_of(client, "loop") == "Once. [Not included: loop.md]"
    assert "would grow too large" in client.server.warnings[0]
