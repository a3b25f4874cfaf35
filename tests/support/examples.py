"""The examples under `examples/`, each in front of a sample API of its own."""

from contextlib import contextmanager
from dataclasses import dataclass
from secrets import token_hex

from support.needs import ROOT
from support.running import free_port, hosted, run_transom
from transom import Server
from transom.demo import KEYS, running_api

EXAMPLES = ("tools-only", "product-api", "docs-server")


@dataclass
class Example:
    origin: str
    url: str
    api: str
    """The sample API behind it."""
    headers: dict
    """Sign a caller in to the account north."""


def settings_of(name):
    return ROOT / "examples" / name / "transom.toml"


def create_key(folder, account, *scopes):
    """A key for the `product-api` that runs in `folder`."""
    flags = [f"--scope={scope}" for scope in scopes]
    place = ["--config", settings_of("product-api"), "--store", folder / "store.db"]
    name = f"{account}-{token_hex(4)}"
    made = run_transom("keys", "create", name, "--account", account, *flags, *place, cwd=folder)
    assert made.returncode == 0, made.stderr
    return made.stdout.strip()


def _moved_to(api, settings):
    """The settings that name the sample API's usual address, with `api` in its place."""
    if not (region := settings.auth.attributes.get("region")):
        return {"upstream": {"url": api}}
    usual, origin = "http://127.0.0.1:8001", api.removesuffix("/v1")
    choices = {name: url.replace(usual, origin) for name, url in region.values.items()}
    return {"auth": {"attributes": {"region": {"choices": choices}}}}


@contextmanager
def run_example(name, folder):
    """Its settings file as it is, but for free ports, and a store in `folder`."""
    port = free_port()
    own = {"store": folder / "store.db"}
    settings = Server.from_config(settings_of(name)).settings
    if settings.server.public_url:
        own["public_url"] = f"http://127.0.0.1:{port}"
    key = create_key(folder, "north", "read", "write") if name == "product-api" else KEYS[0]
    headers = {"X-API-KEY": key} if name == "docs-server" else {"Authorization": f"Bearer {key}"}
    with running_api() as api:
        server = Server.from_config(settings_of(name), {"server": own} | _moved_to(api, settings))
        with hosted(server.app, port) as origin:
            yield Example(origin, origin + server.settings.server.path, api, headers)
