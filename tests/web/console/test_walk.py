"""A seeded walk through the console: no payment is made twice unless a dialog said it may be."""

import random
from collections import Counter

import pytest
from playwright.sync_api import expect

from support.console import answer, field, press, sign_in
from support.payments import lossy_relay, paid, paying, payments_server
from support.recorder import DROP, Reply

STEPS = 40
OFFERS = "Try again|Continue|Repeat the earlier|Send it again|Send as a new|Go back to|End this run"


class Walk:
    """A careless person, who pays a few amounts by form and by script, and presses any button."""

    def __init__(self, seed, page, relay, upstream, revoked):
        self.random = random.Random(seed)
        self.relay, self.upstream, self.revoked = relay, upstream, revoked
        self.context, self.page, self.tabs = page.context, page, [page]
        self.key_number = 0
        self.amount = 1
        self.allowed = Counter()
        """For each amount, how often the person has agreed that it may be paid once more."""
        self.asked = {}
        """For each tab and tool, the amounts of its last call."""
        self.seen = Counter()
        self.reload()

    def step(self):
        self.relay.drops = self.random.choice([0, 0, 1000])
        self.upstream.reply = self.random.choice([Reply(), Reply(), Reply({}, 500), DROP])
        weights = {self.pay: 5, self.run_script: 3, self.press_an_offer: 7, self.next_amount: 1}
        weights |= {self.reload: 1, self.change_tab: 2, self.change_key: 2}
        [act] = self.random.choices(list(weights), list(weights.values()))
        self.seen[act.__name__] += 1
        act()
        self.seen["lost"] += self.page.get_by_text("The call may have run").count()
        for amount, times in Counter(paid(self.upstream)).items():
            assert times <= 1 + self.allowed[amount], f"{amount} was paid again by {act.__name__}"

    def has_met_everything(self):
        events = ("lost", "warned", "reload", "change_tab", "change_key")
        return all(self.seen[event] for event in events) and len(set(paid(self.upstream))) > 1

    def pay(self):
        self.open("pay")
        field(self.page, "amount").fill(self.random.choice(["{}", "{}.0"]).format(self.amount))
        self.asked[self.page, "pay"] = [self.amount]
        press(self.page, "Review and run")
        self.settle()

    def run_script(self):
        self.open("preview_script")
        amounts = self.random.sample([self.amount, self.amount + 1], k=self.random.choice([1, 2]))
        field(self.page, "code").fill(paying(*amounts))
        self.asked[self.page, "preview_script"] = amounts
        press(self.page, "Preview")
        self.settle()
        if (make := self.page.get_by_role("button", name="Make th")).count():
            make.click()
            self.settle()

    def press_an_offer(self):
        offers = answer(self.page).locator(f"button:text-matches('{OFFERS}')").all()
        if offers:
            self.random.choice(offers).click()
            self.settle()

    def next_amount(self):
        self.amount += 2

    def reload(self):
        self.page.goto("about:blank")
        self.page.goto(f"{self.relay.origin}/#/tools/pay")
        self.open("pay")

    def change_tab(self):
        if len(self.tabs) < 3:
            self.page = self.context.new_page()
            self.tabs.append(self.page)
            self.reload()
        else:
            self.page = self.random.choice(self.tabs)

    def change_key(self):
        self.revoked.add(f"ann-{self.key_number}")
        self.key_number += 1

    def open(self, tool):
        page = self.page
        page.goto(f"{self.relay.origin}/#/tools/{tool}")
        heading = page.get_by_role("heading", name=tool, exact=True)
        key_button = page.locator(":is(.detail:not([inert]), .page) button:text-is('Sign in')")
        expect(heading.or_(key_button)).to_be_visible()
        if key_button.count():
            key_button.click()
            self.enter_key()
        expect(heading).to_be_visible()

    def enter_key(self):
        sign_in(self.page, f"ann-{self.key_number}")
        expect(self.page.get_by_label("API key")).to_have_count(0)

    def settle(self):
        """Answers each dialog, until the call has ended."""
        page = self.page
        dialog, ready = page.locator("dialog[open]"), ".submit button:not([aria-disabled])"
        while True:
            expect(dialog.or_(page.locator(ready)).first).to_be_visible()
            if not dialog.count():
                return
            if page.get_by_label("API key").count():
                self.enter_key()
                continue
            if "may be done twice" in dialog.inner_text():
                self.seen["warned"] += 1
                if self.random.random() < 0.4:
                    press(page, "Cancel")
                    continue
                self.allowed.update(self.asked[page, page.url.rpartition("/")[2]])
            dialog.locator("button.primary").click()


@pytest.mark.parametrize("seed", [1, 2])
def test_no_payment_is_made_twice_without_a_warning(page, connect, upstream, seed):
    revoked = set()
    with lossy_relay(connect(payments_server(upstream.url, revoked=revoked)).url) as relay:
        walk = Walk(seed, page, relay, upstream, revoked)
        for steps in range(5 * STEPS):
            walk.step()
            if steps >= STEPS and walk.has_met_everything():
                break
    assert walk.has_met_everything()
