"""Checks that the page open in Chromium is accessible, and that a phone shows all of it."""

from functools import cache
from pathlib import Path

from support.needs import need_tool

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}

# Of axe-core's rules, only these can differ between light and dark.
_COLOUR_RULES = ["color-contrast", "link-in-text-block"]
_AXE = """async (only) => {
  const options = { resultTypes: ["violations"], preload: false, ...(only && { runOnly: only }) };
  const { violations } = await axe.run(options);
  return violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
}"""
_PHONE_CHECK = Path(__file__).with_name("phone_check.js").read_text()


def assert_accessible(page):
    """Wait first for what the page should show. Its size is kept, and it is left in light."""
    faults = accessibility_faults(page)
    assert not faults, "\n".join([page.url, *faults])


def accessibility_faults(page):
    """axe-core's serious faults in light and dark, and whatever a phone hides or cuts off."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_axe_source())  # Unlike a script element, this passes the page's policy.
    size = page.viewport_size
    page.set_viewport_size(DESKTOP)
    page.emulate_media(color_scheme="dark")
    faults = [f"dark, {fault}" for fault in page.evaluate(_AXE, _COLOUR_RULES)]
    page.emulate_media(color_scheme="light")
    faults += [f"light, {fault}" for fault in page.evaluate(_AXE)]
    check = page.evaluate_handle(_PHONE_CHECK)
    page.set_viewport_size(PHONE)
    faults += [f"phone, {fault}" for fault in check.evaluate("check => check()")]
    page.set_viewport_size(size)
    return faults


@cache
def _axe_source():
    return need_tool("js/node_modules/axe-core/axe.min.js").read_text() + ";undefined"
