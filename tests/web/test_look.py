"""Every page has its colours and type from one stylesheet."""

import re
from pathlib import Path

import pytest

import transom
from support.helpdesk import desk_server

SOURCE = Path(transom.__file__).parent
THEME = SOURCE / "web/static/theme.css"
OTHERS = sorted(set(SOURCE.rglob("*.css")) - {THEME})

# Browsers learned these after 2021, and one that does not know them drops the whole rule or value.
TOO_NEW = r"light-dark\(|color-mix\(|okl(ch|ab)\(|:has\(|:is\(|@container|@layer|\d[dsl]v[hw]|&"
IS_COLOUR = """word => CSS.supports("color", word) &&
    !/^(transparent|currentcolor|inherit|initial|unset)$/i.test(word)"""


def css_of(path):
    return re.sub(r"(?s)/\*.*?\*/", "", path.read_text())


def declarations(path):
    return re.findall(r"([\w-]+)\s*:\s*([^;{}]+)(?=[;}])", css_of(path))


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


def test_no_other_stylesheet_has_a_colour_or_a_font_of_its_own(page):
    known = {name for name, _ in declarations(THEME) if name.startswith("--")}
    own = []
    for path in OTHERS:
        found = declarations(path)
        values = " ".join(value for _, value in found)
        words = re.findall(
            r"(?<![\w-])(?:#\w+|(?:rgb|hsl|hwb|lab|lch|ok)\w*\(.*?\)|[a-z]+)", values
        )
        colours = page.evaluate(f"words => words.filter({IS_COLOUR})", words)
        fonts = [
            value
            for name, value in found
            if name in ("font", "font-family")
            and not re.search(r"(^inherit|var\(--(sans|mono)\))\s*$", value)
        ]
        undefined = set(re.findall(r"var\((--[\w-]+)", values)) - known - dict(found).keys()
        own += [(path.name, each) for each in (*colours, *fonts, *undefined)]
    assert OTHERS and own == []


def test_the_pages_for_customers_need_no_recent_browser():
    for path in (THEME, *(each for each in OTHERS if "templates" in each.parts)):
        assert not re.search(TOO_NEW, css_of(path)), path


@pytest.mark.parametrize(("path", "status"), [("/mcp", 405), ("/mcp/", 405), ("/mcp/else", 404)])
def test_a_wrong_address_is_a_page_only_for_a_browser(connect, upstream, path, status):
    client = connect(desk_server(upstream.url, server={"console": False}))
    url = client.url.removesuffix("/mcp") + path
    shown, read = (client.http.get(url, headers={"Accept": each}) for each in ("text/html", "*/*"))
    assert shown.status_code == read.status_code == status
    assert shown.headers.get("allow") == read.headers.get("allow")
    assert "<h1>" in shown.text and "<a " not in shown.text
    assert read.json()


def test_the_console_and_a_rendered_page_look_alike_in_light_and_in_dark(page, connect, upstream):
    origin = connect(desk_server(upstream.url)).url.removesuffix("/mcp")
    read = """() => [document.body, document.querySelector(".card")].map(getComputedStyle)
        .map(style => [style.color, style.backgroundColor, style.fontFamily])"""
    looks = {}
    for path in ("/", "/plans/unknown"):
        page.goto(origin + path)
        page.locator(".card").first.wait_for()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            looks.setdefault(scheme, set()).add(str(page.evaluate(read)))
    assert len(looks["light"]) == len(looks["dark"]) == 1
    assert looks["light"] != looks["dark"]
