"""A person at a plan's page, played over plain HTTP."""

import re
from html import unescape

from support.sign_in import browser, followed

ASKS = {"ask": "page"}
"""`[tools]` for a server on which every delete and every plan waits for the page."""


def text_of(markup):
    """The words of a page or of a part of one, on one line."""
    markup = re.sub(r"(?s)<style>.*?</style>|</?(bdi|i|strong)\b[^>]*>", "", markup)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def status_of(page):
    return re.search(r"<h2>(.*?)</h2>", page.text)[1]


def alert_of(page):
    found = re.search(r'role="alert"[^>]*>(.*?)</p>', page.text)
    return found and unescape(found[1])


def buttons_of(page):
    return re.findall(r'<button name="action" value="(approve|decline|ask-again)"', page.text)


def rows_of(page):
    """The text of each change, by its number, in the order of the page."""
    found = re.findall(r'(?s)<tbody id="change-(\d+)"[^>]*>(.*?)</tbody>', page.text)
    return {int(number): text_of(row) for number, row in found}


def form_of(page):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text))


def ask_to_delete(client, ticket=3):
    """The URL at which the delete waits."""
    problem = client.call("deleteTicket", id=ticket).problem
    assert problem["code"] == "approval_required", problem
    return problem["url"]


class Visitor:
    """One browser, with its cookies."""

    def __init__(self, url, http=None):
        self.url, self.http = url, http or browser()

    def open(self, **query):
        return self.http.get(self.url, params=query)

    def send(self, form, headers=None):
        return followed(self.http, self.http.post(self.url, data=form, headers=headers))

    def press(self, action, on=None):
        """Presses a button of the page `on`, which may be stale, or else of a fresh one."""
        return self.send(form_of(on or self.open()) | {"action": action})

    def sign_in(self, key="", **fields):
        return self.send(form_of(self.open()) | {"key": key} | fields)
