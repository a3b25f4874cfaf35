import logging
import sqlite3
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from support.documentation import write_files
from support.shop import server_of, shop
from transom import Caller, Server, SetupError
from transom.testing import Client

MODEL = "Xenova/all-MiniLM-L6-v2"
NO_WORD_IN_COMMON = "where are the depots"


@pytest.fixture(scope="module")
def folder():
    hf_hub_download(MODEL, "onnx/model_quantized.onnx")
    return Path(hf_hub_download(MODEL, "tokenizer.json")).parent


@pytest.fixture(autouse=True)
def cache(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "transom" / "vectors.db"


def found(server, query=NO_WORD_IN_COMMON, caller=None):
    with Client(server) as client:
        client = client.signed_in(caller) if caller else client
        return [hit["name"] for hit in client.call("search_operations", query=query).data]


def semantic(spec=None, **tools):
    return server_of(spec or shop(), mode="search", semantic=True, **tools)


def test_the_model_finds_what_words_miss():
    assert found(server_of(shop(), mode="search")) == []
    assert found(semantic())[0] == "listWarehouses"


def test_the_model_finds_only_what_the_caller_may_call(folder):
    clerk = Caller("ann", scopes=frozenset({"customers:read"}))
    assert set(found(semantic(semantic_folder=folder), caller=clerk)) == {
        "listCustomers",
        "getCustomer",
    }


def test_the_model_finds_a_guide_that_words_miss(folder, tmp_path):
    guides = {"a.md": "# Invoices\nSend one.", "b.md": "# Warehouses\nIntro.\n## Sites\nLyon."}
    write_files(tmp_path / "guides", guides)

    def slugs(**tools):
        with Client(
            Server(settings={"docs": {"guides": tmp_path / "guides"}, "tools": tools})
        ) as c:
            return [hit["slug"] for hit in c.call("search_docs", query=NO_WORD_IN_COMMON).data]

    assert slugs() == []
    assert slugs(semantic=True, semantic_folder=folder)[0] == "b"


def test_only_new_text_is_embedded_at_the_next_start(folder, cache):
    def rows():
        with sqlite3.connect(cache) as database:
            return set(database.execute("SELECT rowid, key FROM vectors"))

    first = found(semantic(semantic_folder=folder))
    before = rows()
    assert (found(semantic(semantic_folder=folder)), rows()) == (first, before)
    changed = shop()
    changed["paths"]["/webhooks"]["post"]["summary"] = "Subscribe to events"
    found(semantic(changed, semantic_folder=folder))
    assert before < rows()
    assert len(rows() - before) == 1


def test_a_cache_that_cannot_be_used_is_a_warning(folder, cache, caplog):
    cache.parent.mkdir(parents=True)
    cache.write_text("not a database")
    assert found(semantic(semantic_folder=folder))[0] == "listWarehouses"
    assert "Vectors are not kept in" in caplog.text


def test_a_folder_is_relative_to_the_settings_and_must_hold_a_model(tmp_path):
    (tmp_path / "transom.toml").write_text(
        '[tools]\nmode = "search"\nsemantic = true\nsemantic_folder = "model"'
    )
    server = Server.from_config(tmp_path / "transom.toml")
    server.add_openapi(shop())
    with pytest.raises(SetupError, match=f"{tmp_path}/model has no tokenizer.json"):
        server.prepare()


def test_search_goes_on_by_words_when_the_model_is_broken(tmp_path, caplog):
    (tmp_path / "onnx").mkdir()
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        (tmp_path / name).write_text("cut short")
    with caplog.at_level(logging.ERROR):
        assert found(semantic(semantic_folder=tmp_path), "refund")[0] == "refundOrder"
    assert "Search goes by words alone" in caplog.text


def test_a_missing_extra_is_named_at_the_start(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(
        SetupError, match=r"needs onnxruntime. Install the extra transom\[semantic]"
    ):
        semantic().prepare()
