"""Callers who bring their own keys have ids that the server's secret protects."""

import asyncio
from pathlib import Path

import pytest

from support.sign_in import bearer
from support.stores import SECRET
from support.vendor import ALICE, DOCUMENT, PASSTHROUGH
from transom import Server, SetupError
from transom.cli import main

AUTH = {"passthrough": PASSTHROUGH}
NEW = "another secret, which is long enough too"


def note(client):
    return client.call("addNote", idempotencyKey="k")


def writes(upstream):
    return sum(got.method == "POST" for got in upstream.requests)


def test_a_lost_secret_file_stops_the_start_until_it_is_forgotten(
    connect, upstream, vendor, store, capsys
):
    def server():
        made = Server(settings={"auth": AUTH, "server": {"store": store}})
        made.add_openapi(DOCUMENT, upstream=upstream.url)
        return made

    note(connect(server(), bearer(ALICE)))
    assert main(["secret", "forget", "--store", store]) == 0
    assert "Nothing was changed" in capsys.readouterr().err
    assert note(connect(server(), bearer(ALICE))).meta["idempotentReplay"]

    Path(f"{store}.secret").unlink()
    with pytest.raises(SetupError, match=r"sent twice.*transom secret forget"):
        asyncio.run(server().start())
    assert writes(upstream) == 1
    assert main(["secret", "forget", "--store", store]) == 0
    assert "it is sent again" in capsys.readouterr().err
    assert note(connect(server(), bearer(ALICE))).data == {"id": "alice"}


def test_a_running_server_with_another_secret_sends_nothing(store_url, deploy, upstream):
    right, wrong = deploy(AUTH), deploy(AUTH, server={"secret": NEW})
    note(right.client(ALICE))
    assert wrong.status(ALICE) == 503
    both = deploy(AUTH, server={"secret": [NEW, SECRET]})
    assert note(both.client(ALICE)).meta["idempotentReplay"]
    assert writes(upstream) == 1
