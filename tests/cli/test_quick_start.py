"""The quick start's commands and settings, against a real Gitea."""

import os
import re
import subprocess
import sys
from pathlib import Path

from support.client import Client
from support.needs import ROOT
from support.running import environment

PAGE = (ROOT / "docs/quick-start.md").read_text()


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_quick_start(gitea, serve, tmp_path):
    env = {"GITEA": gitea.url, "GITEA_TOKEN": gitea.tokens["alice"]}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(script):
        options = {"cwd": tmp_path, "env": environment(tmp_path, env), "text": True}
        return subprocess.check_output(["sh", "-ec", script], **options)

    _, _, tools, reads, writes, _ = blocks("sh")
    settings, sign_in = blocks("toml")
    assert "issueCreateIssue" in run(tools)
    (tmp_path / "transom.toml").write_text(settings)
    read = run(reads)
    assert '"login": "alice"' in read
    assert "createCurrentUserRepo" in read
    assert run(writes).count("idempotentReplay") == 1
    assert gitea.request("DELETE", "/repos/alice/first").status_code == 204
    assert len(serve(env=env).client.tools()) == 5

    running = serve(config=re.sub("headers = .*", "", settings) + sign_in, env=env)
    bob = Client(running.url, {"Authorization": f"Bearer {gitea.tokens['bob']}"})
    assert bob.call("userGetCurrent").data["login"] == "bob"
