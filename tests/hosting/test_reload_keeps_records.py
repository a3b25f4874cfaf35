"""No reload leaves the records of writes behind, so a retry after one is still replayed."""

import signal

import pytest

from support.notes import write_document
from support.running import wait_until

OLD, NEW = "o" * 32, "n" * 32
WRITE = {"body": {"text": "Hi"}, "idempotencyKey": "once"}


@pytest.fixture
def after_a_write(serve, upstream, tmp_path):
    """Serves and writes. It gives a function that reloads, retries, and gives the new log lines."""

    def start(config, workers=1):
        running = serve(write_document(tmp_path, upstream.url), "--workers", workers, config=config)
        running.client.call("createNote", WRITE)

        def reload(config):
            (tmp_path / "transom.toml").write_text(config)
            seen = len(running.log)
            running.process.send_signal(signal.SIGHUP)
            wait_until(lambda: "reloaded" in running.log[seen:].lower())
            assert running.client.call("createNote", WRITE).meta["idempotentReplay"]
            assert len(upstream.requests) == 1
            return running.log[seen:]

        return reload

    return start


@pytest.mark.parametrize("workers", [1, 2])
def test_one_that_moves_the_store_is_refused(after_a_write, tmp_path, workers):
    reload = after_a_write('server.store = "a.db"', workers)

    assert "The store would move" in reload('server.store = "b.db"')
    assert list(tmp_path.glob("b.db*")) == []
    assert "Reloaded" in reload(f'server.store = "../{tmp_path.name}/a.db"')


def test_a_link_that_now_leads_to_another_folder_moves_the_store(after_a_write, tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    (link := tmp_path / "current").symlink_to("first")
    config = f'server = {{store = "current/a.db", secret = "{OLD}"}}'
    reload = after_a_write(config)
    link.unlink()
    link.symlink_to("second")

    assert "The store would move" in reload(config)


def test_a_first_settings_file_does_not_move_the_store_unasked(after_a_write):
    assert "restart to move" in after_a_write(None)("")


def test_a_store_s_url_may_change_where_it_leads_to_the_same_tables(after_a_write, store_url):
    def config(url):
        return f'server = {{store = "{url}", secret = "{OLD}"}}'

    reload = after_a_write(config(store_url))
    mark = "&" if "?" in store_url else "?"
    assert "would move" in reload(config(f"{store_url}{mark}dbname=other"))
    log = reload(config(f"{store_url}{mark}password=sesame" if "://" in store_url else store_url))
    assert "Reloaded" in log


@pytest.mark.parametrize("workers", [1, 2])
def test_one_that_drops_the_secret_in_use_is_refused(after_a_write, workers):
    reload = after_a_write(f'server.secret = "{OLD}"', workers)

    for config in (f'server.secret = "{NEW}"', ""):
        log = reload(config)
        assert "The secret in use would be dropped" in log
        assert OLD not in log
    assert "Reloaded" in reload(f'server.secret = ["{NEW}", "{OLD}"]')


def test_the_secret_in_the_store_s_file_counts_too(after_a_write, tmp_path):
    reload, file = after_a_write(""), tmp_path / ".transom/store.db.secret"
    secret = file.read_text().strip()

    assert f"It was in {file}" in reload(f'server.secret = "{NEW}"')
    file.unlink()
    assert "would be dropped" in reload("")
    assert "Reloaded" in reload(f'server.secret = ["{NEW}", "{secret}"]')
    assert "would be dropped" in reload(f'server.secret = "{secret}"')
