"""The two accounts that the API starts with."""

from datetime import date, timedelta
from itertools import cycle, islice

from transom.demo.books import Books
from transom.demo.records import Line, NewCustomer, NewInvoice, NewPayment

KEYS = ("acme_demo_north", "acme_demo_south")

_NORTH_CUSTOMERS = {
    "Alder Freight": "NL",
    "Basalt Roasters": "IE",
    "Cobalt Cycles": "DE",
    "Dune Ceramics": "PT",
    "Ember Bakery": "FR",
    "Fjord Analytics": "NO",
    "Granite Press": "GB",
    "Heron Optics": "AT",
    "Indigo Textiles": "IT",
    "Juniper Labs": "FI",
    "Kestrel Couriers": "BE",
    "Lantern Studios": "DK",
}
_SOUTH_CUSTOMERS = {"Mesa Solar": "ES", "Nimbus Ferries": "GR", "Olive Grove Foods": "CY"}
_PRICES = {"Team plan, one month": 4900, "Support, one hour": 12000, "Extra storage, 1 TB": 1500}


def sample_accounts() -> dict[str, Books]:
    """Fresh books for each key."""
    north = Books("acct_north", "Acme North", first_number=10001)
    south = Books("acct_south", "Acme South", first_number=50001)
    _fill(north, _NORTH_CUSTOMERS, invoices=24)
    _fill(south, _SOUTH_CUSTOMERS, invoices=6)
    return dict(zip(KEYS, (north, south), strict=True))


def _fill(books: Books, countries: dict[str, str], invoices: int) -> None:
    for name, country in countries.items():
        email = f"billing@{name.lower().replace(' ', '-')}.example"
        books.add_customer(NewCustomer(name, email, country))
    orders = zip(cycle(books.customers.rows), cycle(_PRICES.items()))
    for number, (customer_id, (item, price)) in enumerate(islice(orders, invoices)):
        due_on = date.today() + timedelta(days=3 * number - 20)
        lines = [Line(item, price, quantity=number % 5 + 1)]
        invoice = books.add_invoice(NewInvoice(customer_id, lines, due_on))
        # Of every four, two are open, one is paid and one is a draft.
        if number % 4 != 3:
            books.send_invoice(invoice)
        if number % 4 == 2:
            books.add_payment(NewPayment(invoice.id, invoice.total, "bank_transfer"))
