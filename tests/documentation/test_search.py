from pathlib import Path

import pytest

from support.needs import need_shared
from support.sdks import official_client
from transom import Server
from transom.documentation import guide_search

QUESTIONS = Path(__file__).parents[2] / "bench/questions"
FILLER = "Nothing of note is said in this sentence. " * 20
GUIDES = {
    "keys.md": f"# API keys\nGet one.\n## Rotation\n{FILLER}Rotate keys *monthly*. {FILLER}",
    "hooks.md": "# Webhooks\nVerify the signature.\n## Retries\nSet `maxAttempts` or retry_after.",
    "de.md": "# Rechnungen\nSo stornieren Sie eine Überweisung.",
    "ru.md": "# Платежи\nКак оформить возврат платежа.",
    "ja.md": "# 請求書\n請求書を顧客に送信するには、ボタンを押します。",
    "ko.md": "# 안내\n비밀번호를 변경하세요.",
    "hi.md": "# भुगतान\nधनवापसी कैसे करें।",
    "th.md": "# คู่มือ\nวิธีเปลี่ยนรหัสผ่านของคุณ",
}


def harbor():
    corpus = need_shared("corpus")
    server = Server("harbor", settings={"tools": {"mode": "docs"}})
    server.add_openapi(corpus / "harbor/swagger.yaml")
    server.add_guides(corpus / "guides")
    return server


def test_a_hit_names_its_section_and_quotes_the_place(docs):
    (hit,) = docs(guides=GUIDES).call("search_docs", query="rotating monthly", limit=1).data

    assert hit.pop("excerpt").startswith("Rotate keys *monthly*. Nothing")
    assert hit == {"slug": "keys", "title": "API keys", "heading": "Rotation"}


@pytest.mark.parametrize(
    ("query", "slug"),
    [
        ("How do I verify signatures?", "hooks"),
        ("max attempts", "hooks"),
        ("retry_after", "hooks"),
        ("webhoks", "hooks"),
        ("callback", "hooks"),
        ("access token", "keys"),
        ("UBERWEISUNG", "de"),
        ("U\u0308berweisungen", "de"),
        ("возврата", "ru"),
        ("顧客へ送信", "ja"),
        ("비밀번호", "ko"),
        ("धनवापसी", "hi"),
        ("รหัสผ่าน", "th"),
    ],
)
def test_a_guide_is_found_in_its_own_language(docs, query, slug):
    assert docs(guides=GUIDES).call("search_docs", query=query).data[0]["slug"] == slug


def test_search_syntax_is_only_text(docs):
    client = docs(guides=GUIDES)
    noise = [
        '"',
        "'; --",
        "NEAR(",
        "NOT",
        "*",
        "^",
        "body:",
        "{x}:",
        "-",
        "\0",
        "\\",
        "\u0301",
        "%",
    ]

    for text in noise:
        assert (
            client.call("search_docs", query=f"{text} signature {text}").data[0]["slug"] == "hooks"
        )
    for text in ["", " ", '""', "*", "\u0301", "zzzzqqq", "x" * 100_000, "q " * 100_000]:
        assert client.call("search_docs", query=text).data == []


def test_nothing_is_indexed_before_the_first_search(docs, monkeypatch):
    built, index = [], guide_search.GuideIndex
    monkeypatch.setattr(
        guide_search, "GuideIndex", lambda guides: built.append(guides) or index(guides)
    )
    client = docs(guides=GUIDES)

    client.tools()
    client.call("get_guide", slug="keys")
    assert not built
    client.call("search_docs", query="key")
    client.call("search_docs", query="hook")
    assert len(built) == 1


@pytest.mark.parametrize(("name", "found"), [("tuning.tsv", 52), ("kept-aside.tsv", 27)])
def test_the_right_harbor_guide_is_in_the_first_three_as_often_as_the_docs_say(docs, name, found):
    client, missed = docs(guides=need_shared("corpus/guides")), []
    rows = [line.split("\t") for line in (QUESTIONS / name).read_text().splitlines()[2:]]

    for _, question, right in rows:
        hits = client.call("search_docs", query=question, limit=3).data
        if {hit["slug"].removesuffix("/_index") for hit in hits}.isdisjoint(right.split()):
            missed.append(question)

    assert len(rows) - len(missed) >= found, missed


@pytest.mark.parametrize("sdk", ["python-2.3.0", "typescript-1.32.1"])
def test_official_clients_read_both_kinds_of_resource(connect, sdk):
    with official_client(sdk, connect(harbor()).url) as client:
        uris = [resource["uri"] for resource in client.request("resources/list")["resources"]]
        templates = client.request("resources/templates/list")["resourceTemplates"]
        texts = {
            uri: client.request("resources/read", {"uri": uri})["contents"][0]["text"]
            for uri in uris
        }
        hits = client.call("search_docs", query="quota").data

    assert [one["uriTemplate"] for one in templates] == [
        "harbor://api/{group}",
        "harbor://guides/{slug}",
    ]
    assert "operationId: createProject" in texts["harbor://api/project"]
    assert len(texts["harbor://guides/administration/robot-accounts/_index"]) > 100_000
    assert not [uri for uri, text in texts.items() if "{{<" in text]
    assert hits[0]["slug"] == "administration/configure-project-quotas/_index"


@pytest.mark.parametrize("query", ["quartermaster", "ask quartermaster"])
@pytest.mark.parametrize("body", ["", "# Keys\n## Get\nAsk.\n## Rotate\nMake another."])
def test_a_word_that_only_the_description_has_finds_the_guide(docs, body, query):
    guides = GUIDES | {"a.md": f"---\ndescription: For the quartermaster.\n---\n{body}"}
    hits = docs(guides=guides).call("search_docs", query=query).data

    assert [hit["slug"] for hit in hits] == ["a"]
