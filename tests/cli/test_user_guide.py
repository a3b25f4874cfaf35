"""Follows docs/guide as a reader would, and holds the commands page to the real flags."""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.client import Client
from support.needs import ROOT
from support.running import environment, free_port
from support.sign_in import OAuthApp, bearer
from transom.cli import COMMANDS, parser_for
from transom.demo import DOCUMENT, KEYS, running_api


class Reader:
    """Has an empty folder, a shell, and the sample API on a free port."""

    def __init__(self, folder, api):
        self.folder, self.port = folder, free_port()
        self.hosts = {":8001": re.search(r":\d+", api)[0], ":8000": f":{self.port}"}
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.env = {"PATH": path, "ACME_KEY": KEYS[0]}

    def blocks(self, page, language):
        text = (ROOT / f"docs/guide/{page}.md").read_text()
        text = re.sub(":800[01]", lambda port: self.hosts[port[0]], text)
        return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)

    def save(self, *tables):
        (self.folder / "transom.toml").write_text("\n".join(tables))

    def run(self, script):
        env = environment(self.folder, self.env)
        return subprocess.check_output(["sh", "-ec", script], cwd=self.folder, env=env, text=True)


@pytest.fixture
def reader(tmp_path):
    with running_api() as api:
        yield Reader(tmp_path, api)


def test_start(reader):
    _, _, tools, export, read, probe, write, *_ = reader.blocks("start", "sh")
    assert "createPayment" in reader.run(tools)
    reader.save(*reader.blocks("start", "toml"))
    answer = json.loads(reader.run(export + read))
    answer["pagination"]["nextCursor"] = "…"
    answer["meta"] = dict.fromkeys(answer["meta"], "…")
    assert answer == json.loads(*reader.blocks("start", "json"))
    assert "0 wrong" in reader.run(probe)
    assert reader.run(write).count("idempotentReplay") == 1


def test_shape(reader):
    reader.save(*reader.blocks("start", "toml"), *reader.blocks("shape", "toml"))
    (reader.folder / "acme.py").write_text(*reader.blocks("shape", "python"))
    search, total = reader.blocks("shape", "sh")
    assert json.loads(reader.run(search))["data"][0]["name"] == "createPayment"
    assert json.loads(reader.run(total))["data"] == 72000


def test_curate(reader):
    reader.save(*reader.blocks("start", "toml"), *reader.blocks("curate", "toml"))
    (reader.folder / "acme.py").write_text(*reader.blocks("curate", "python"))
    unpaid, toolset = reader.blocks("curate", "sh")
    assert sum(each["amount_due"] for each in json.loads(reader.run(unpaid))["data"]) == 72000
    listed = [line.split()[0] for line in reader.run(toolset).splitlines()]
    assert listed == ["NAME", "unpaid_invoices", "record_transfer"]
    owed = reader.run("""transom call amount_owed '{"customer": "cus_10002"}' --spec acme:server""")
    assert json.loads(owed)["data"] == 72000


def test_files(reader, serve):
    reader.save(*reader.blocks("start", "toml"), *reader.blocks("files", "toml"))
    assert "inv_10001" in json.loads(reader.run(*reader.blocks("files", "sh")))["data"]
    link, attach = map(json.loads, reader.blocks("files", "json"))
    client = serve(env=reader.env).client
    given = client.call("getExport", id="exp_10001", returnLink=True).data
    assert given | {"url": link["url"], "expires": "…"} == link

    created = client.call("create_upload").data
    client.http.put(created["url"], content=b"%PDF")
    attach["body"]["file"]["upload"] = created["upload"]
    assert client.call("attachFile", attach).data["size"] == 4


def test_jobs(reader):
    reader.save(*reader.blocks("start", "toml"))
    invoices = json.loads(reader.run("""transom call listInvoices '{"limit": 100}'"""))["data"]
    read, preview, make = reader.blocks("jobs", "sh")
    answer = json.loads(reader.run(read))
    assert answer["data"]["result"] == sum(invoice["amount_due"] for invoice in invoices) > 0

    (reader.folder / "remind.py").write_text(*reader.blocks("jobs", "python"))
    plan = json.loads(reader.run(preview))["data"]
    shown = json.loads(*reader.blocks("jobs", "json"))
    assert {name: plan[name] for name in shown} | {
        "plan": "…",
        "changes": plan["changes"][:1],
    } == shown
    make, customers = make.replace("PLAN", plan["plan"]), "transom call listCustomers"

    reader.save(*reader.blocks("start", "toml"), *reader.blocks("jobs", "toml"))
    assert json.loads(reader.run(f"{make.strip()} || test $? = 1"))["status"] == 428
    assert "weekly" not in reader.run(customers)
    reader.save(*reader.blocks("start", "toml"))
    assert len(json.loads(reader.run(make))["data"]["writes"]) == 6
    assert reader.run(customers).count("weekly") == 6


def test_sign_in_and_deploy(reader, serve):
    passthrough, keys, header, oauth = reader.blocks("sign-in", "toml")
    first = re.sub("headers = .*\n", header, *reader.blocks("start", "toml"))
    tables = [first, *reader.blocks("shape", "toml"), passthrough, keys]
    reader.save(*tables, oauth)
    issued = reader.run(*reader.blocks("sign-in", "sh")).strip()
    running = serve("--port", reader.port, env=reader.env)
    token = OAuthApp(running.origin).sign_in(KEYS[1])["access_token"]

    assert running.client.post("tools/list").status_code == 401
    for credential in (KEYS[1], issued, token):
        client = Client(running.url, bearer(credential))
        assert len(client.call("listInvoices").data) == 6
        assert ("createPayment" in client.tools()) == (credential != issued)
    assert "0 faults" in reader.run(reader.blocks("deploy", "sh")[1])

    reader.save(*tables, *reader.blocks("deploy", "toml"), oauth[oauth.index("[auth") :])
    env = {"TRANSOM_STORE": "store.db", "TRANSOM_SECRET": "s" * 64, "METRICS_TOKEN": "t" * 32}
    assert len(Client(serve(env=env).url, bearer(KEYS[1])).call("listInvoices").data) == 6


def test_get_listed(reader, serve):
    first, start, checks, listing = reader.blocks("get-listed", "sh")
    reader.save(*reader.blocks("start", "toml"))
    running = serve("--port", reader.port, env=reader.env)
    report = reader.run(f"{first.strip()} || test $? = 1")
    assert re.findall(r"^Fault +(\w+)", report, re.M) == ["privacy_link", "support_link"]
    running.stop()

    reader.save(*reader.blocks("start", "toml"), *reader.blocks("get-listed", "toml"))
    name, value = re.fullmatch(r"(\w+)=(\S+) transom serve\n", start).groups()
    serve("--port", reader.port, env=reader.env | {name: value})
    reviews = re.findall(r"(\w+)'s rules: \d+ passed, 0 broken, 1 not checked", reader.run(checks))
    assert reviews == ["Anthropic", "OpenAI", "Microsoft"]

    reader.run(listing)
    entry = json.loads((reader.folder / "listing/server.json").read_text())
    assert entry == json.loads(*reader.blocks("get-listed", "json"))
    page = (reader.folder / "listing/tools.md").read_text()
    assert reader.blocks("get-listed", "markdown")[0] in page
    assert "createPayment" not in page


def test_operate(reader):
    released = DOCUMENT.read_text()
    (reader.folder / "released.yaml").write_text(released)
    (reader.folder / "openapi.yaml").write_text(released.replace("sendInvoice", "emailInvoice"))
    reader.save(*reader.blocks("start", "toml"))
    diff = reader.blocks("operate", "sh")[0].splitlines()[1]
    assert reader.blocks("operate", "text")[-1] in reader.run(f"{diff} || test $? = 1")


def flags_of(parser):
    for action in parser._actions:
        yield from (flag for flag in action.option_strings if flag.startswith("--"))
        if isinstance(action, argparse._SubParsersAction):
            for inner in action.choices.values():
                yield from flags_of(inner)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_and_flag_is_in_the_reference(command):
    page = (ROOT / "docs/reference/commands.md").read_text()
    names = [f"transom {command}", *flags_of(parser_for(command))]
    assert [name for name in names if not re.search(f"`{name}[` ]", page)] == []
