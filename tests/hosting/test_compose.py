"""What compose.yaml arranges, as plain processes: two servers, PostgreSQL and the sample API."""

import yaml

from support.client import Client
from support.needs import ROOT
from support.running import hosted
from support.stores import SECRET
from transom.demo import create_app


def test_two_servers_share_one_write(serve, postgres):
    with hosted(create_app()) as api:
        env = {
            "TRANSOM_SECRET": SECRET,
            "TRANSOM_STORE": postgres.new_database(),
            "API_ORIGIN": api,
        }
        services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
        assert (
            set(services["one"]["environment"]) == set(services["two"]["environment"]) == set(env)
        )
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
