"""An agent deletes a ticket on a server that asks, and a person answers in Chromium."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from playwright.sync_api import expect

from support.agents.conversation import converse
from support.chromium import launched
from support.helpdesk import HelpDesk, desk_config
from support.recorder import Recorder
from support.running import TRANSOM, Running


def delete_and_answer(folder, agent, chromium, button, stdio):
    """Returns the transcript, the API's writes before each call and at the end, and the page."""
    desk, writes, pages = HelpDesk(), [], []

    def delete():
        writes.append(list(desk.writes))
        return "deleteTicket", {"id": 3}

    def script():
        yield delete()
        shown = yield delete()
        url = re.search(r"http://[\d.:]+/plans/\w+", shown)
        assert url, shown
        # Playwright needs a thread that has no part in the conversation.
        with ThreadPoolExecutor(1) as pool:
            pages.append(pool.submit(_answer, chromium, url[0], button).result())
        yield delete()
        yield delete()

    with Recorder(desk) as api, ExitStack() as stack:
        config = folder / "transom.toml"
        # On stdio, `codex exec` offers to ask the person, and then declines in their place.
        ask = '"page"' if stdio else "true"
        config.write_text(desk_config(folder, api.url, more=f"tools.ask = {ask}"))
        arguments = ["serve", "--config", str(config)]
        if stdio:
            server = [*TRANSOM, *arguments, "--stdio"]
        else:
            server = stack.enter_context(Running(*arguments, cwd=folder)).url
        transcript = converse(folder, agent, server, script())
    return transcript, [*writes, desk.writes], pages[0]


def _answer(chromium, url, button):
    with launched(chromium) as browser:
        page = browser.new_page()
        page.goto(url)
        shown = page.locator("main").inner_text()
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("heading", level=2)).to_have_text(f"{button}d")
        return shown
