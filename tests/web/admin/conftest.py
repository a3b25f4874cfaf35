from contextlib import ExitStack
from functools import partial

import pytest

from support.admin import Operator, admin_site


@pytest.fixture
def host(upstream, tmp_path):
    """Starts a site. Those of one test share a store, as workers do."""
    start = partial(admin_site, upstream.url, tmp_path / "store.db")
    with ExitStack() as stack:
        yield lambda *arguments, **tables: stack.enter_context(start(*arguments, **tables))


@pytest.fixture
def operate(browser):
    """Opens an admin page and signs in."""
    with browser.new_context() as context:
        yield lambda site, path="": Operator(context.new_page(), site).open(path).sign_in()
