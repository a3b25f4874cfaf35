"""A form sends exactly what was entered, whatever the shape, and shows each error at its field."""

import json
import random
import re
from decimal import Decimal

from playwright.sync_api import expect

from support.accessibility import assert_accessible
from support.console import answer, answered, field, notes, press, run_write, writing

TEXT, WHOLE, NUMBER = ({"type": kind} for kind in ("string", "integer", "number"))
BLANK = {"type": "string", "enum": [""]}
BODY = "#/paths/~1note/post/requestBody/content/application~1json/schema"


def record(required=(), **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def list_of(items):
    return {"type": "array", "items": items}


def map_of(values):
    return {"type": "object", "additionalProperties": values}


ADDRESS = {"anyOf": [record(["city"], city=TEXT, zip=TEXT | {"pattern": r"^\d+$"}), BLANK]}
LINES = list_of(record(["sku"], sku=TEXT, quantity=WHOLE | {"minimum": 1}))
CARD = record(["type", "number"], type={"const": "card"}, number=TEXT)
BANK = record(["type", "iban"], type={"const": "bank"}, iban=TEXT)
TREE = record(name=TEXT, children=list_of({"$ref": f"{BODY}/properties/tree"}))


def toggle(page, name):
    page.locator("summary", has_text=re.compile(f"^{re.escape(name)} ")).last.click()


def sent(page, upstream):
    """Runs the form, and returns the body that the API got, with every digit."""
    known = len(upstream.requests)
    run_write(page)
    expect(page.locator("form [aria-disabled]")).to_have_count(0)
    answered(page)
    (request,) = upstream.requests[known:]
    return json.loads(request.body, parse_float=Decimal)


def expect_error(page, locator, text):
    expect(locator).to_have_attribute("aria-invalid", "true")
    expect(locator).to_have_accessible_description(re.compile(re.escape(text), re.IGNORECASE))
    expect(page.locator(".error:visible").first).to_be_in_viewport()


def test_an_object_or_the_empty_string_is_fields_or_a_choice(page, visit, upstream):
    visit(writing(upstream, address=ADDRESS), "tools/note")
    toggle(page, "address")
    field(page, "zip").fill("N1")
    toggle(page, "address")
    expect(page.locator(".preview:visible")).to_have_text('{"zip":"N1"}')
    run_write(page)
    expect_error(page, field(page, "city"), "it is required")
    expect_error(page, field(page, "zip"), "does not match")

    field(page, "city").fill("Porto")
    field(page, "zip").fill("04000")
    page.get_by_label("Type of address").select_option('empty ("")')
    assert sent(page, upstream) == {"address": ""}
    page.get_by_label("Type of address").select_option("object")
    assert sent(page, upstream) == {"address": {"city": "Porto", "zip": "04000"}}
    expect(page.locator(".error:visible")).to_have_count(0)

    press(page, "Edit as JSON")
    raw = page.get_by_label("Arguments as JSON")
    raw.fill('{"body": {"address": "1 Main Street"}}')
    run_write(page)
    expect_error(page, raw, 'At /body/address: expected object or "", not this string.')


def test_scalars_are_exact_and_an_empty_field_is_left_out(page, visit, upstream):
    fields = {"id": WHOLE, "price": NUMBER, "zero": WHOLE, "code": TEXT, "any": {}}
    fields |= {"paid": {"type": "boolean", "default": True}, "limit": WHOLE | {"default": 10}}
    fields |= {"memo": TEXT, "title": TEXT, "due": {"type": ["string", "null"], "format": "date"}}
    fields |= {"tags": list_of(TEXT), "size": {"enum": [1, 2]}, "big": {"enum": [2**63 - 1]}}
    visit(writing(upstream, **fields), "tools/note")
    expect(field(page, "limit")).to_have_attribute("placeholder", "Default: 10")
    for name, text in [("id", "1,200"), ("id", "007"), ("any", "1,5"), ("any", '{"a":1,"a":2}')]:
        field(page, name).fill(text)
        press(page, "Review and run")
        expect(field(page, name)).to_have_attribute("aria-invalid", "true")
        expect(field(page, name)).to_be_focused()
        field(page, name).clear()

    typed = {"id": "9007199254740993", "price": "0.12345678901234567890", "zero": "0"}
    for name, text in (typed | {"code": " 007 ", "any": "word", "big": str(2**63 - 1)}).items():
        field(page, name).fill(text)
    field(page, "paid").select_option("false")
    field(page, "size").select_option("2")
    field(page, "title").fill("typed, and then erased")
    field(page, "title").clear()
    page.get_by_role("button", name="Add item to tags").focus()
    press(page, "Send [] as tags")
    for name, blank in [("memo", '""'), ("due", "null")]:
        field(page, name).focus()
        press(page, f"Send {blank} as {name}")
    numbers = {"id": 2**53 + 1, "price": Decimal(typed["price"]), "zero": 0, "big": 2**63 - 1}
    others = {"code": " 007 ", "any": "word", "paid": False, "size": 2}
    assert sent(page, upstream) == numbers | others | {"memo": "", "due": None, "tags": []}

    field(page, "memo").fill("typed over")
    page.get_by_role("button", name="Clear").last.click()
    body = sent(page, upstream)
    assert (body["memo"], body["due"], "tags" in body) == ("typed over", None, False)


def test_an_error_finds_its_row_after_another_is_removed(page, visit, upstream):
    visit(writing(upstream, lines=LINES, sizes=list_of(WHOLE)), "tools/note")
    for sku, quantity in [("a", "1"), ("b", "2"), ("c", "0")]:
        press(page, "Add item to lines")
        page.keyboard.type(sku)
        field(page, "quantity").last.fill(quantity)
    press(page, "Remove item 1 of lines")
    toggle(page, "lines[1]")
    for size in ("", "2"):
        press(page, "Add item to sizes")
        page.keyboard.type(size)
    press(page, "Review and run")
    expect_error(page, field(page, "sizes[0]"), "Fill this item in, or remove it.")

    press(page, "Remove item 0 of sizes")
    run_write(page)
    expect_error(page, field(page, "quantity").last, "the minimum of 1")
    assert_accessible(page)
    field(page, "quantity").last.fill("3")
    lines = [{"sku": "a", "quantity": 1}, {"sku": "c", "quantity": 3}]
    assert sent(page, upstream) == {"lines": lines, "sizes": [2]}


def test_a_map_takes_any_key_but_only_once(page, visit, upstream):
    visit(writing(upstream, stock=map_of(WHOLE | {"minimum": 0})), "tools/note")
    for key, value in [("__proto__", "1"), ("a/b~c", "-1"), ("__proto__", "3")]:
        press(page, "Add entry to stock")
        page.keyboard.type(key)
        field(page, "value").last.fill(value)
    press(page, "Edit as JSON")
    expect_error(page, field(page, "key").last, "This key is given twice.")
    field(page, "key").last.clear()
    press(page, "Review and run")
    expect_error(page, field(page, "key").last, "Give a key")

    press(page, "Remove entry 2 of stock")
    run_write(page)
    expect_error(page, field(page, "value").last, "the minimum of 0")
    field(page, "value").last.fill("2")
    assert sent(page, upstream) == {"stock": {"__proto__": 1, "a/b~c": 2}}

    press(page, "Edit as JSON")
    raw = page.get_by_label("Arguments as JSON")
    raw.fill(r'{"body": {"stock": {"a": 1, "\u0061": 2}}}')
    press(page, "Review and run")
    expect_error(page, raw, "is given twice")


def test_only_the_chosen_variant_is_sent_and_a_tree_goes_to_any_depth(page, visit, upstream):
    visit(writing(upstream, method={"oneOf": [CARD, BANK]}, tree=TREE), "tools/note")
    toggle(page, "method")
    page.get_by_label("Type of method").select_option('type: "card"')
    field(page, "number").fill("4242")
    page.get_by_label("Type of method").select_option('type: "bank"')
    toggle(page, "tree")
    for _ in range(5):
        page.get_by_role("button", name="Add item to children").first.click()
    field(page, "name").last.fill("leaf")
    run_write(page)
    expect_error(page, field(page, "iban"), "it is required")

    field(page, "iban").fill("PT50")
    tree = {"name": "leaf"}
    for _ in range(5):
        tree = {"children": [tree]}
    assert sent(page, upstream) == {"method": {"type": "bank", "iban": "PT50"}, "tree": tree}


def test_a_file_can_be_taken_back_and_an_empty_one_is_sent(page, visit, upstream):
    encoded = {"type": "string", "contentEncoding": "base64"}
    visit(writing(upstream, empty=encoded, logo=encoded, removed=encoded), "tools/note")
    for name, content in {"empty": b"", "logo": b"\xff\0", "removed": b"x"}.items():
        file = {"name": name, "mimeType": "image/png", "buffer": content}
        field(page, name).set_input_files(file)
    page.get_by_role("button", name="Remove", exact=True).nth(2).click()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    assert sent(page, upstream) == {"empty": "", "logo": "/wA="}


def test_a_required_body_with_nothing_in_it_is_sent_as_an_empty_object(page, visit, upstream):
    body = {"required": True, "content": {"application/json": {"schema": record(name=TEXT)}}}
    visit(notes(upstream, {"requestBody": body}, "post"), "tools/note")
    assert sent(page, upstream) == {}


def test_the_form_has_the_fields_that_an_agents_schema_is_cut_to_leave_out(page, visit, upstream):
    groups = {f"group{n}": record(**{f"field{n}_{m}": TEXT for m in range(60)}) for n in range(40)}
    client = visit(writing(upstream, **groups), "tools/note")
    assert "is shortened" in client.tools()["note"]["description"]
    toggle(page, "group39")
    field(page, "field39_59").fill("last")
    expect(page.locator(".prose", has_text="is shortened")).to_have_count(0)
    assert sent(page, upstream) == {"group39": {"field39_59": "last"}}
    expect(answer(page)).to_contain_text("success")


# Writes JSON into the fields, unfolds them all, and returns the JSON that they then give.
THROUGH_THE_FIELDS = """async (texts) => {
  const form = document.querySelector("form.card");
  const raw = form.querySelector(".field[data-editor] textarea");
  const switchView = async () => {
    form.querySelector("button").click();
    while (form.querySelector("[aria-disabled]")) await null;
  };
  const results = [];
  for (const text of texts) {
    raw.value = text;
    await switchView();
    for (let group; (group = form.querySelector(".group:not([open])")); ) {
      group.open = true;
      group.dispatchEvent(new Event("toggle"));
    }
    raw.value = "";
    await switchView();
    results.push(raw.value);
  }
  return results;
}"""
SCALARS = [None, True, False, 0, -1.5, 2**64 + 1, "", " ", "7", "null", "card", "a\r\nb", '"\\é😀']
NAMES = ["city", "zip", "sku", "type", "number", "name", "children", "", "constructor"]


def any_json(rng, depth=3):
    kind = rng.choice([list, dict, dict, None]) if depth else None
    if kind is list:
        return [any_json(rng, depth - 1) for _ in range(rng.randrange(3))]
    if kind is dict:
        return {name: any_json(rng, depth - 1) for name in rng.sample(NAMES, rng.randrange(4))}
    return rng.choice(SCALARS)


def test_any_json_comes_back_the_same_from_any_field(page, visit, upstream):
    fields = {"address": ADDRESS, "lines": LINES, "method": {"oneOf": [CARD, BANK]}, "tree": TREE}
    fields |= {"map": map_of(list_of(NUMBER)), "free": {"type": "object"}, "any": {}, "text": TEXT}
    fields |= {"either": {"type": ["string", "integer", "boolean", "null"]}, "whole": WHOLE}
    rng = random.Random(1)
    given = [{"body": {name: any_json(rng, n % 4) for name in fields}} for n in range(40)]
    given.append({"body": {"lines": [{"sku": str(n)} for n in range(300)]}, "unlisted": None})
    visit(writing(upstream, **fields), "tools/note")
    press(page, "Edit as JSON")
    results = page.evaluate(THROUGH_THE_FIELDS, [json.dumps(each) for each in given])

    def in_order(value):  # As text, since Python holds that False == 0.
        return json.dumps(value, sort_keys=True)

    assert [in_order(json.loads(text)) for text in results] == [*map(in_order, given)]
