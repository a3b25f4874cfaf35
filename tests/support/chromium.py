"""Chromium's headless shell, which is lighter than the browser. A `conftest.py` imports this."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from support.needs import need_program

# The browser knows one name, which leads to loopback, so that it can reach nothing else.
_HOSTS = "MAP mcp.acme.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """For a module, since no other event loop can run on this thread while Playwright's does."""
    with launched(need_program("chromium-headless-shell")) as chromium:
        yield chromium


@contextmanager
def launched(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program,
            args=["--disable-gpu", "--no-proxy-server", f"--host-resolver-rules={_HOSTS}"],
        )


def click_as_the_page_arrives(button):
    """The second click of a double click, whose first one loaded this page."""
    # This stops the page's clock half a second after it was drawn, however slow the machine is.
    restart = """button => {
        button.style.display = "none"; button.offsetTop; button.style.display = "";
        button.getAnimations().forEach(each => { each.pause(); each.currentTime = 500; });
        const box = button.getBoundingClientRect();
        return [box.x + box.width / 2, box.y + box.height / 2];
    }"""
    button.page.mouse.click(*button.evaluate(restart))
