import json

import pytest

from transom.cli import main


@pytest.fixture
def probe(upstream, tmp_path, monkeypatch, capsys):
    """Runs the command. Gives its status, what it printed, and what it said on standard error."""
    monkeypatch.chdir(tmp_path)

    def run(spec, *flags, settings=""):
        (tmp_path / "api.json").write_text(json.dumps(spec))
        (tmp_path / "transom.toml").write_text(settings)
        status = main(["probe", "api.json", "--upstream", upstream.url, *flags])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in flags else out, err

    return run
