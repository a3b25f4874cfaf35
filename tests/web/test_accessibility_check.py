"""The check that every page must pass can itself fail, for each fault that it is meant to find."""

from support.accessibility import accessibility_faults

FAULTY = """<!doctype html><html lang="en"><title>Faulty</title>
<style>
  @media (prefers-color-scheme: dark) { #pale { color: #ccc } }
  @media (max-width: 500px) { thead, .extra { display: none } #sliver { width: 2px; padding: 0 } }
  #sliver { border: 0; overflow: hidden }
</style>
<main>
  <p id="pale">Pale in the dark</p>
  <input id="nameless">
  <table>
    <thead><tr><th>Name<th>Calls<th>Key</thead>
    <tr><td>Ada<td id="bare">3<td id="column" class="extra">k1
  </table>
  <button id="sliver">Revoke</button>
  <p style="width: 600px; text-align: right"><a id="far" href="/">Far</a></p>
  <p style="overflow: hidden; width: 20px"><button id="cut">Cut off</button></p>
  <button id="sound">Sound</button>
</main>"""
EXPECTED = [
    ("dark, color-contrast", "pale"),
    ("light, label", "nameless"),
    ("phone, hidden", "column"),
    ("phone, hidden", "sliver"),
    ("phone, off the screen", "far"),
    ("phone, clipped", "cut"),
    ("phone, without its heading", "bare"),
    ("phone, scrolls sideways", "608 px"),
]


def test_the_check_finds_each_kind_of_fault(browser):
    page = browser.new_page()
    page.set_content(FAULTY)
    faults = accessibility_faults(page)
    for kind, where in EXPECTED:
        assert any(fault.startswith(kind) and where in fault for fault in faults), (kind, faults)
    assert not any("sound" in fault for fault in faults)
