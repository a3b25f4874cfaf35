"""transom as users get it: in a new environment outside the checkout.

The wheel is installed with no extras, and the git URL with two.
"""

import re
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.helpdesk import preview, run_plan
from support.needs import ROOT, need_program
from support.running import Running

pytestmark = pytest.mark.timeout(600)


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(source, folder):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT, cwd=folder)
        (requirement,) = folder.glob("*.whl")
    else:
        requirement = f"transom[scripts,postgres] @ git+file://localhost{ROOT.as_posix()}"
    venv.create(folder / "env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "env/bin/python"]
    # The lock only chooses versions: what gets installed is what the package asks for.
    run(
        *pip,
        "install",
        "--no-compile",
        "-c",
        ROOT / "requirements-dev.txt",
        requirement,
        cwd=folder,
    )
    return folder / "env"


@pytest.fixture(scope="module")
def environments(tmp_path_factory):
    need_program("git")
    with ThreadPoolExecutor() as pool:
        return {
            source: pool.submit(install, source, tmp_path_factory.mktemp(source))
            for source in ("wheel", "git")
        }


@pytest.fixture(params=["wheel", "git"])
def installed(request, environments, tmp_path, monkeypatch):
    """Starts a command of the installed transom."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    env = environments[request.param].result()
    place = run(env / "bin/python", "-c", "import transom; print(transom.__file__)", cwd=tmp_path)
    assert place.startswith(str(env))
    return lambda *arguments: Running(*arguments, cwd=tmp_path, program=[env / "bin/transom"])


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_has_every_static_file_and_template(environments, source):
    def files_of(package):
        paths = (*package.rglob("static/**/*.*"), *package.rglob("templates/**/*.*"))
        return {path.relative_to(package).as_posix() for path in paths}

    (package,) = environments[source].result().glob("lib/*/site-packages/transom")
    assert files_of(package) == files_of(ROOT / "src/transom") > {"web/static/theme.css"}


def test_it_runs_the_demo(installed):
    with installed("demo") as demo:
        client = demo.client
        assert client.call("listInvoices").pagination["total"] == 24
        assert client.call("createPayment", body={"invoice_id": "inv_10001", "amount": 1}).data[
            "id"
        ]
        assert client.call("search_docs", query="instalments").data[0]["slug"] == "billing/payments"
        assert "createPayment" in client.call("get_api_spec", api_group="payments").data["spec"]
        assert demo.stop() == 0


@pytest.mark.parametrize("installed", ["git"], indirect=True)
def test_with_the_extra_it_runs_the_script_of_the_readme(installed):
    code = re.search("```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    with installed("demo", "--scripts") as demo:
        plan = preview(demo.client, code)
        assert len(run_plan(demo.client, plan).data["writes"]) == plan["count"] > 0


def test_it_serves_gitea_and_the_console(installed, gitea):
    with installed("serve", *gitea.serve_arguments()) as served:
        client = served.client
        hits = client.call("search_operations", query="get the authenticated user").data
        user = client.call("call_read", operation="userGetCurrent").data
        page = client.http.get(served.origin + "/")
        names = re.findall(r'(?:src|href)="([^":#]+\.(?:js|css))', page.text)
        assets = [client.http.get(page.url.join(name)) for name in names]

    assert "userGetCurrent" in [hit["name"] for hit in hits]
    assert user["login"] == "alice"
    assert page.headers["content-type"].startswith("text/html")
    assert len(assets) >= 2
    assert all(asset.is_success and asset.content for asset in assets)
