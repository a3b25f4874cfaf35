import json

import pytest

from support.orders import shop_config
from transom.cli import main


@pytest.fixture
def report(store_url, tmp_path, capsys):
    """Runs `transom usage` on the store, and gives its JSON or, with `table`, its text."""
    config = tmp_path / "report.toml"
    config.write_text(shop_config(tmp_path, "http://127.0.0.1:1", store_url))

    def run(by, *more, table=False):
        capsys.readouterr()
        flags = ["--config", str(config), "--by", by, *more, *(() if table else ["--json"])]
        assert main(["usage", *flags]) == 0
        printed = capsys.readouterr()
        return printed.out + printed.err if table else json.loads(printed.out)

    return run
