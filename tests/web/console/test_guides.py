"""Reading guides in the console."""

import pytest
from playwright.sync_api import expect

from support.documentation import write_files
from transom import Server

FILLER = "A line.\n\n" * 80
LINKS = {
    "#limits": "Limits",
    "#limits-1": "Limits",
    "#own": "Named",
    "#old-name": "Renamed",
    "../../other-guide/": "Other",
    "../other-guide.md#whats-new-in-v2": "What's new in v2?",
    "/docs/other-guide": "Other",
    "../sibling/": "Sibling",
    "sibling.html": "Sibling",
    "./": "Setup",
}


@pytest.fixture
def guides(tmp_path):
    links = " ".join(f"[link {number}]({href})" for number, href in enumerate(LINKS))
    sections = ("## Limits", "## Limits", "## Named {#own}", '## <a name="old-name"></a>Renamed')
    files = {
        "setup/install.md": FILLER.join(
            f"{part}\n" for part in (f"# Install\n{links}", *sections, "[Onward](sibling.md)", "")
        ),
        "setup/index.md": "# Setup",
        "setup/sibling.md": "# Sibling",
        "other-guide.md": f"# Other\n{FILLER}## What's new in `v2`?\n{FILLER}",
    }
    server = Server("acme", settings={"server": {"store": ":memory:"}})
    server.add_guides(write_files(tmp_path / "guides", files))
    return server


def test_a_link_leads_to_its_guide_and_section(page, visit, guides):
    visit(guides, "guides/setup/install")
    for number, (href, heading) in enumerate(LINKS.items()):
        page.get_by_role("link", name=f"link {number}").click()
        target = (
            page.locator(".detail")
            .get_by_role("heading", name=heading)
            .nth(int(href.endswith("-1")))
        )
        expect(target).to_be_in_viewport()
        page.go_back()
        expect(page.get_by_role("heading", name="Install")).to_be_in_viewport()


@pytest.mark.parametrize("width", [1280, 360])
def test_back_and_reload_return_to_where_the_reader_was(page, visit, guides, width):
    page.set_viewport_size({"width": width, "height": 700})
    visit(guides, "guides/setup/install")
    onward = page.get_by_role("link", name="Onward")
    onward.click()
    expect(page.get_by_role("heading", name="Sibling")).to_be_visible()
    page.go_back()
    expect(onward).to_be_in_viewport()
    page.reload()
    expect(onward).to_be_in_viewport()


def test_after_a_reload_the_keyboard_is_in_the_guide(page, visit, guides):
    visit(guides, "guides/setup/install")
    page.reload()
    expect(page.get_by_role("heading", name="Install")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="link 0")).to_be_focused()
