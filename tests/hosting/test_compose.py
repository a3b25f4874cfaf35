"""What compose.yaml arranges, as plain processes: two servers, PostgreSQL and the sample API."""

import json
import os
import re
import subprocess
import sys

import yaml

from support.client import Client
from support.needs import ROOT, need_program
from support.notes import write_document
from support.recorder import Recorder, Reply
from support.running import TRANSOM, Running, hosted
from support.stores import SECRET
from transom.demo import create_app


def test_two_servers_share_one_write(serve, postgres):
    with hosted(create_app()) as api:
        env = {
            "TRANSOM_SECRET": SECRET,
            "TRANSOM_STORE": postgres.new_database(),
            "PGPASSWORD": "p/a@ss#",
            "API_ORIGIN": api,
        }
        services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
        assert (
            set(services["one"]["environment"]) == set(services["two"]["environment"]) == set(env)
        )
        assert "PASSWORD" not in services["one"]["environment"]["TRANSOM_STORE"]
        servers = [serve("--config", ROOT / "deploy/transom.toml", env=env) for _ in range(2)]
        assert servers[0].client.post("tools/list").status_code == 401
        key = {"Authorization": "Bearer acme_demo_north"}
        write = {
            "body": {"name": "Harbour Bakery", "email": "a@bakery.example"},
            "idempotencyKey": "k",
        }
        first, second = (Client(each.url, key).call("createCustomer", write) for each in servers)
    assert second.data == first.data
    assert second.meta["idempotentReplay"]


def test_a_settings_folder_of_another_user_leaves_the_store_to_the_data_folder(tmp_path, upstream):
    app = tmp_path / "app"
    app.mkdir()
    write_document(app, upstream.url)
    (app / "transom.toml").write_text('api.spec = "notes.json"')
    app.chmod(0o555)
    # Root may write anywhere, unless it gives that up.
    drop = [need_program("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    arguments = "serve", "--config", app / "transom.toml"
    with Running(*arguments, cwd=tmp_path, program=[*drop, *TRANSOM]) as running:
        assert running.client.call("createNote", body={"text": "Hi"}).data == {}
    assert list((tmp_path / "data/transom").glob("*.db"))


def test_the_health_check_of_the_image_goes_past_a_proxy(serve, upstream, tmp_path):
    command = re.search(r"HEALTHCHECK .*\n +CMD (.*)", (ROOT / "Dockerfile").read_text())[1]
    running = serve(write_document(tmp_path, upstream.url))
    code = json.loads(command)[-1].replace("http://127.0.0.1:8000", running.origin)
    with Recorder(Reply(b"")) as proxy:

        def check():
            env = {"HTTP_PROXY": proxy.url}
            return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True)

        assert check().returncode == 0
        running.stop()
        assert check().returncode == 1
    assert proxy.requests == []
