"""`transom tools` and `transom init`."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from support.documents import document, query, taking
from transom import Server
from transom.cli import main
from transom.testing import Client

PATHS = {
    "/pets": {"get": {"operationId": "listPets", "parameters": [query("n", {"type": "intger"})]}},
    "/pets/search": {"post": {"operationId": "searchPets"}},
    "/pets/\x1b[2J": {"delete": {"operationId": "dropPets"}},
}


@pytest.fixture
def transom(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        assert main(words) == status
        return capfd.readouterr()

    return run


def test_tools_shows_effect_size_and_warnings(transom, write):
    write("api.json", document(PATHS))
    out, err = transom("tools", "api.json")
    sizes = [
        len(json.dumps(tool, separators=(",", ":")))
        for tool in json.loads(transom("tools", "api.json", "--json").out)["tools"]
    ]
    assert [re.sub(r" {2,}", "|", line) for line in out.splitlines()] == [
        "NAME|EFFECT|BYTES|ROUTE",
        f"listPets|read|{sizes[0]}|GET /pets",
        '|warning: A schema is loosened: "intger" is not a JSON Schema type.',
        f"searchPets|write|{sizes[1]}|POST /pets/search",
        '|warning: This POST looks like a read. If it is, set effect = "read" under '
        "[tools.override.searchPets].",
        f"dropPets|delete, confirm|{sizes[2]}|DELETE /pets/\\x1b[2J",
    ]
    assert "Mode direct: tools/list has 3 tools" in err


def test_tools_json_is_what_a_client_is_sent(transom, write):
    spec = write("api.json", document(PATHS))
    printed = json.loads(transom("tools", "api.json", "--json", "--mode", "search").out)
    server = Server(settings={"tools": {"mode": "search"}})
    server.add_openapi(spec, upstream="http://127.0.0.1:9")
    with Client(server) as client:
        assert printed == {"tools": list(client.tools().values())}


@pytest.mark.parametrize(
    ("scheme", "sent"),
    [
        ({"type": "http", "scheme": "bearer"}, "Authorization: Bearer s3"),
        ({"type": "basic"}, "Authorization: Basic s3"),
        ({"type": "apiKey", "in": "header", "name": "X.Key", "description": "a\nb"}, "X.Key: s3"),
        ({"type": "apiKey", "in": "cookie", "name": "sid"}, "Cookie: sid=s3"),
        ({"type": "apiKey", "in": "query", "name": "key"}, "key=s3"),
        ({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/t"}}}, "Bearer fresh"),
    ],
)
def test_doing_what_init_says_sends_the_credential(
    transom, write, upstream, monkeypatch, scheme, sent
):
    upstream.reply.body = {"access_token": "fresh", "token_type": "Bearer"}
    components = {"securitySchemes": {"main": scheme}}
    write(
        "my api/api.json", document(PATHS, servers=[{"url": upstream.url}], components=components)
    )
    advice = transom("init", "my api/api.json").out
    assert "searchPets" in advice
    transom("tools")
    for variable in re.findall(r"YARD_\w+", advice):
        monkeypatch.setenv(variable, "s3")
    settings = Path("transom.toml")
    assert 'mode = "direct"' in settings.read_text()
    settings.write_text(re.sub(r"# (?=headers|query|oauth|override)", "", settings.read_text()))
    with Client(Server.from_config()) as client:
        assert client.tools()["searchPets"]["annotations"]["readOnlyHint"]
        client.call("listPets")
    request = upstream.requests[-1]
    assert sent.lower() in f"{request.headers}{request.raw_query}".lower()


def test_init_keeps_flags_but_writes_no_secret_and_replaces_no_file(transom, write, monkeypatch):
    write("api.json", document(PATHS))
    write("deploy/notes.txt", "")
    config = ("--config", "deploy/mcp.toml")
    flags = ("--header", "X-Key: hunter2", "--upstream", "https://a.example", "--read-only")
    assert "Set YARD_X_KEY" in transom("init", "api.json", *config, *flags).out
    assert "hunter2" not in Path("deploy/mcp.toml").read_text()
    assert "--force" in transom("init", "api.json", *config, status=2).err
    monkeypatch.setenv("YARD_X_KEY", "k")
    assert len(json.loads(transom("tools", *config, "--json").out)["tools"]) == 1


def test_init_finds_credentials_that_are_described_as_parameters(transom, write):
    parameters = [{"name": "Authorization", "in": "header"}, query("api_key")]
    write("api.json", document({"/a": {"get": {"parameters": parameters}}}))
    assert "Set YARD_AUTHORIZATION" in transom("init", "api.json").out
    assert '# hide = ["api_key"]' in Path("transom.toml").read_text()


def test_a_document_cannot_make_init_name_a_variable(transom, write, monkeypatch):
    flows = {"clientCredentials": {"tokenUrl": "https://a.example/${HOME}"}}
    components = {"securitySchemes": {"main": {"type": "oauth2", "flows": flows}}}
    write("api.json", document(PATHS, components=components))
    transom("init", "api.json")
    assert "${HOME}" not in Path("transom.toml").read_text()


@pytest.mark.parametrize(
    ("description", "prefix"),
    [
        ("Token <key>", "Token "),
        ('Token-based authentication with required prefix "Token"', "Token "),
        ('API tokens must be prepended with "token" followed by a space.', "token "),
        ('Try curl -H "Authorization: Acme-Key [your-token]"', "Acme-Key "),
        ("Enter 'Bearer' [space] and then your token.", "Bearer "),
        ("Use the form `SSWS {key}`.", "SSWS "),
        ("Write Bearer YOUR_API_KEY here.", "Bearer "),
        ('Keys have the prefix "sk_".', ""),
        ("Get your key [here](https://acme.example) and paste <key> in.", ""),
    ],
)
def test_init_keeps_the_word_that_the_document_puts_before_a_key(
    transom, write, description, prefix
):
    key = {"type": "apiKey", "in": "header", "name": "Authorization", "description": description}
    write("api.json", document(PATHS, components={"securitySchemes": {"key": key}}))
    transom("init", "api.json")
    assert f'headers.Authorization = "{prefix}${{YARD_KEY}}"' in Path("transom.toml").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [('mode\xa0= "direct"', "no-break space"), ("```", "fence"), ("mode = “direct”", "curly")],
)
def test_what_was_pasted_into_the_settings_is_named(transom, write, line, cause):
    write("transom.toml", f"[tools]\n{line}\n")
    assert re.search(f"line 2.*{cause}", transom("tools", status=2).err)


def test_call_sends_a_number_with_all_of_its_digits(transom, write, upstream):
    write("api.json", taking({"type": "object"}))
    source = ("--spec", "api.json", "--upstream", upstream.url, "--store", ":memory:")
    transom("call", "add", '{"body": {"sum": 1234567890123456.78}}', *source)
    assert upstream.requests[0].body == b'{"sum":1234567890123456.78}'


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_settings_mean_the_same_however_they_were_saved(transom, write, encoding):
    write("café.json", document(PATHS))
    Path("transom.toml").write_bytes('[api]\r\nspec = "café.json"\r\n'.encode(encoding))
    assert "listPets" in transom("tools").out


def test_settings_in_a_legacy_encoding_are_refused_with_the_line(transom):
    Path("transom.toml").write_bytes('[api]\nspec = "café.json"'.encode("cp1252"))
    assert "transom.toml, line 2: this is not UTF-8" in transom("tools", status=2).err


def test_init_writes_every_flag_into_the_settings(transom, write):
    write("api.json", document(PATHS))
    write("guides/a.md", "# A")
    flags = (
        "--scripts --read-only --mode search --include listPets --exclude dropPets --guides guides "
        "--store a.db --upstream http://127.0.0.1:9 --header X-Key:k --config other.toml"
    )
    transom("init", "api.json", *flags.split())

    written = tomllib.loads(Path("other.toml").read_text())
    assert written["tools"] == {
        "mode": "search",
        "include": ["listPets"],
        "exclude": ["dropPets"],
        "read_only": True,
        "scripts": True,
    }
    assert (written["docs"]["guides"], written["server"]["store"]) == ("guides", "a.db")
    assert written["upstream"]["url"] == "http://127.0.0.1:9"
    assert list(written["upstream"]["headers"]) == ["X-Key"]
