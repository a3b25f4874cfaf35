"""Real services on loopback: Gitea, Kinto, Jupyter Server, Prefect, Meilisearch and Directus.

Each starts at first use, and tests share it, so each test names its own data.
"""

import os
import re
import subprocess
from base64 import b64encode
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx
import pytest

from support.needs import need_shared, need_tool
from support.running import free_port, wait_until

# Without the AUTHORIZED_KEYS line, Gitea writes to ~/.ssh even with SSH disabled.
GITEA_SETTINGS = """\
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
SSH_CREATE_AUTHORIZED_KEYS_FILE = false
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""

KINTO_SETTINGS = """\
[server:main]
use = egg:waitress#main
listen = 127.0.0.1:{port}
[app:main]
use = egg:kinto
kinto.includes = kinto.plugins.accounts
kinto.userid_hmac_secret = test
kinto.experimental_permissions_endpoint = true
kinto.account_create_principals = system.Everyone
multiauth.policies = account
multiauth.policy.account.use = kinto.plugins.accounts.AccountsPolicy
"""


@dataclass
class Service:
    url: str
    api: str
    spec_url: str
    scheme: str
    tokens: dict
    http: httpx.Client

    def authorization(self, user="alice"):
        return f"{self.scheme} {self.tokens[user]}"

    def request(self, method, path, user="alice", **options):
        """Asks the service itself, with no transom between. `path` is below `api`."""
        headers = {"Authorization": self.authorization(user)}
        return self.http.request(method, self.api + path, headers=headers, **options)

    def serve_arguments(self, user="alice"):
        """The arguments that make `transom serve` stand in front of it."""
        header = f"Authorization: {self.authorization(user)}"
        return self.spec_url, "--upstream", self.api, "--header", header


@contextmanager
def started(command, home, ready_url, env=None):
    """Runs `command` until the block ends. Yields an HTTP client once `ready_url` answers."""
    log = home / "service.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=home, env=_environment(home, env), stdout=output, stderr=output
        )
    http = httpx.Client(trust_env=False, timeout=60)
    http.cookies.jar.set_cookie = lambda cookie: None

    def answers():
        assert process.poll() is None, log.read_text()
        try:
            return http.get(ready_url).is_success
        except httpx.TransportError:
            return False

    try:
        wait_until(answers, ready_url, seconds=120)
        yield http
    finally:
        http.close()
        process.kill()
        process.wait()


def _environment(home, extra=None):
    return os.environ | {"HOME": str(home)} | (extra or {})


@contextmanager
def run_gitea(home, more_settings=""):
    port = free_port()
    (home / "app.ini").write_text(GITEA_SETTINGS.format(port=port) + more_settings)
    gitea = [need_tool("gitea/bin/gitea"), "-w", home, "-c", home / "app.ini"]

    def run(*arguments):
        return subprocess.check_output([*gitea, *arguments], env=_environment(home), text=True)

    run("migrate")
    tokens = {}
    for user, login in {"alice": "alice", "bob": "bob", "admin": "root"}.items():
        account = f"--username {login} --password pw-{login}-123 --email {login}@example.com"
        flags = f"--must-change-password=false --admin={user == 'admin'}"
        run("admin", "user", "create", *account.split(), *flags.split())
        printed = run(
            "admin", "user", "generate-access-token", "-u", login, "--scopes=all", "--raw"
        )
        # Gitea logs to the same stream, so a warning may come before or after the token.
        tokens[user] = re.search(r"(?m)^[0-9a-f]{40}$", printed)[0]
    url = f"http://127.0.0.1:{port}"
    with started([*gitea, "web"], home, f"{url}/api/healthz") as http:
        yield Service(url, f"{url}/api/v1", f"{url}/swagger.v1.json", "token", tokens, http)


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    """Has the users `alice` and `bob`, and an `admin` whose login is `root`."""
    with run_gitea(tmp_path_factory.mktemp("gitea")) as service:
        yield service


@pytest.fixture(scope="session")
def kinto(tmp_path_factory):
    """Has the accounts `alice` and `bob`."""
    home, port = tmp_path_factory.mktemp("kinto"), free_port()
    (home / "kinto.ini").write_text(KINTO_SETTINGS.format(port=port))
    url = f"http://127.0.0.1:{port}"
    with started([need_tool("venv/bin/pserve"), "kinto.ini"], home, f"{url}/v1/") as http:
        tokens = {}
        for user in ("alice", "bob"):
            account = {"data": {"password": "pw"}}
            http.put(f"{url}/v1/accounts/{user}", json=account).raise_for_status()
            tokens[user] = b64encode(f"{user}:pw".encode()).decode()
        yield Service(url, f"{url}/v1", f"{url}/v1/__api__", "Basic", tokens, http)


@pytest.fixture(scope="session")
def jupyter(tmp_path_factory):
    """Has one token, under the name `alice`."""
    home, port = tmp_path_factory.mktemp("jupyter"), free_port()
    (home / "root").mkdir()
    url, token = f"http://127.0.0.1:{port}", "jupyter-test-token"
    command = [
        need_tool("venv/bin/jupyter-server"),
        *("--allow-root", "--ip=127.0.0.1", f"--port={port}", "--port-retries=0"),
        *(f"--ServerApp.root_dir={home / 'root'}", "--ServerApp.terminals_enabled=False"),
    ]
    with started(command, home, f"{url}/api", {"JUPYTER_TOKEN": token}) as http:
        yield Service(url, url, f"{url}/api/spec.yaml", "token", {"alice": token}, http)


@contextmanager
def run_prefect(home):
    from support.stores import Postgres  # pytest must be the first to import a plugin.

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [
        need_tool("prefect/bin/prefect"),
        *("server", "start", "--host=127.0.0.1", f"--port={port}"),
    ]
    env = {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"{url}/api",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_UI_ENABLED": "false",
        "DO_NOT_TRACK": "1",
    }
    # No test needs these, and they would poll the database for as long as the tests run.
    unused = ("CANCELLATION_CLEANUP", "FOREMAN", "LATE_RUNS", "SCHEDULER", "TRIGGERS")
    env |= {f"PREFECT_SERVER_SERVICES_{name}_ENABLED": "false" for name in unused}
    # On SQLite, a write that meets one of Prefect's own gets a 503.
    with Postgres() as postgres:
        env["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = postgres.url.replace("://", "+asyncpg://")
        api = f"{url}/api"
        with started(command, home, f"{api}/health", env) as http:
            yield Service(url, api, f"{api}/openapi.json", "Bearer", {"alice": "-"}, http)


@pytest.fixture(scope="session")
def prefect(tmp_path_factory):
    """Takes any credential."""
    with run_prefect(tmp_path_factory.mktemp("prefect")) as service:
        yield service


@pytest.fixture(scope="session")
def meilisearch(tmp_path_factory):
    """Has one key, under the name `alice`. It serves no document, so `spec_url` is a file."""
    home, port = tmp_path_factory.mktemp("meilisearch"), free_port()
    url, key = f"http://127.0.0.1:{port}", "test-master-key-0123456789"
    document = need_shared("corpus/meilisearch/open-api.yaml")
    command = [
        need_tool("meilisearch/bin/meilisearch"),
        *(f"--http-addr=127.0.0.1:{port}", "--no-analytics", f"--master-key={key}"),
    ]
    with started(command, home, f"{url}/health") as http:
        yield Service(url, url, str(document), "Bearer", {"alice": key}, http)


@contextmanager
def run_directus(home, more_settings=None):
    from support.stores import Postgres  # pytest must be the first to import a plugin.

    port, token = free_port(), "directus-test-token"
    url = f"http://127.0.0.1:{port}"
    # The `directus` command itself would check for updates.
    directus = [
        need_tool("node22/bin/node"),
        need_tool("directus/node_modules/@directus/api/dist/cli/run.js"),
    ]
    for folder in ("uploads", "extensions"):
        (home / folder).mkdir()
    (home / "package.json").write_text("{}")  # Directus looks in it for extensions.
    # It has a PostgreSQL of its own, since other tests stop the shared one.
    with Postgres() as postgres:
        database = urlsplit(postgres.new_database())
        env = {
            "HOST": "127.0.0.1",
            "PORT": str(port),
            "PUBLIC_URL": url,
            "SECRET": "0123456789abcdef" * 2,
            "ADMIN_EMAIL": "admin@example.com",
            "ADMIN_PASSWORD": "pw-admin-123",
            "ADMIN_TOKEN": token,
            "DB_CLIENT": "pg",
            "DB_HOST": database.hostname,
            "DB_PORT": str(database.port),
            "DB_DATABASE": database.path[1:],
            "DB_USER": database.username,
            "DB_PASSWORD": "unused",
            "MARKETPLACE_REGISTRY": "http://127.0.0.1:1",
            "TELEMETRY": "false",
        }
        unused = ("PROJECT_OWNER", "AI", "MCP", "PRESSURE_LIMITER")
        env |= {f"{name}_ENABLED": "false" for name in unused} | (more_settings or {})
        done = subprocess.run(
            [*directus, "bootstrap"],
            cwd=home,
            env=_environment(home, env),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        with started([*directus, "start"], home, f"{url}/server/ping", env) as http:
            yield Service(url, url, f"{url}/server/specs/oas", "Bearer", {"alice": token}, http)


@pytest.fixture(scope="session")
def directus(tmp_path_factory):
    """Has the administrator's token, under the name `alice`. Its document depends on who asks."""
    with run_directus(tmp_path_factory.mktemp("directus")) as service:
        yield service
