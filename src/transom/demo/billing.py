"""The sample API's data: its records, the rules of billing, and two accounts. All in memory."""

from collections.abc import Mapping
from datetime import date, timedelta
from itertools import cycle, islice
from typing import Annotated, Generic, Literal, TypeVar

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Email = Annotated[str, Meta(pattern=r"^[^@\s]+@[^@\s]+$", max_length=200)]
Country = Annotated[str, Meta(pattern=r"^[A-Z]{2}$")]
Cents = Annotated[int, Meta(ge=1, le=100_000_000)]
Status = Literal["draft", "open", "paid"]
Method = Literal["card", "bank_transfer"]
Reminders = Literal["never", "monthly", "weekly"]
R = TypeVar("R", bound="Entity")

MAX_RECORDS = 10_000
KEYS = ("acme_demo_north", "acme_demo_south")
REGION_KEYS = {region: f"acme_demo_{region}" for region in ("eu", "uk", "au")}
"""The key of the one account in each region other than the default, which `KEYS` are for."""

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


class InputModel(Struct, forbid_unknown_fields=True):
    """A request body."""


class LineItem(InputModel):
    description: Name
    unit_amount: Cents
    quantity: Annotated[int, Meta(ge=1, le=10_000)] = 1


LineItems = Annotated[list[LineItem], Meta(min_length=1, max_length=50)]


class NewCustomer(InputModel):
    name: Name
    email: Email
    country: Country | None = None
    reminders: Reminders = "monthly"


class CustomerChange(InputModel):
    name: Name | UnsetType = UNSET
    email: Email | UnsetType = UNSET
    country: Country | UnsetType | None = UNSET
    reminders: Reminders | UnsetType = UNSET


class NewInvoice(InputModel):
    customer_id: str
    lines: LineItems
    due_on: date | None = None


class InvoiceChange(InputModel):
    lines: LineItems | UnsetType = UNSET
    due_on: date | UnsetType | None = UNSET


class NewPayment(InputModel):
    invoice_id: str
    amount: Cents
    method: Method = "card"


class Entity(Struct):
    id: str


class Customer(Entity):
    name: str
    email: str
    country: str | None
    reminders: Reminders


class Invoice(Entity):
    customer_id: str
    lines: list[LineItem]
    due_on: date | None
    status: Status = "draft"
    currency: str = "EUR"
    total: int = 0
    amount_due: int = 0


class Payment(Entity):
    invoice_id: str
    amount: int
    method: Method


class Export(Entity):
    ready_at: float


class Attachment(Struct):
    media_type: str | None
    content: bytes


class ApiError(Exception):
    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = headers


class EntityTable(Generic[R]):
    """The records of one kind, oldest first. Their ids sort in that order too."""

    def __init__(self, kind: type[R], prefix: str, first_number: int) -> None:
        self.rows: dict[str, R] = {}
        self._kind = kind
        self._noun = kind.__name__.lower()
        self._prefix = prefix
        self._numbers = iter(range(first_number, first_number + MAX_RECORDS))

    def add(self, body: InputModel) -> R:
        if (number := next(self._numbers, None)) is None:
            message = f"A sample account holds {MAX_RECORDS} {self._noun}s. Restart the demo."
            raise ApiError(409, "account_full", message)
        record = self._kind(f"{self._prefix}_{number}", **asdict(body))
        self.rows[record.id] = record
        return record

    def find(self, record_id: str) -> R:
        if record_id not in self.rows:
            raise ApiError(404, "not_found", f"This account has no {self._noun} {record_id}.")
        return self.rows[record_id]


class BillingAccount:
    def __init__(self, account_id: str, name: str, first_number: int) -> None:
        self.profile = {"id": account_id, "name": name}
        self.customers = EntityTable(Customer, "cus", first_number)
        self.invoices = EntityTable(Invoice, "inv", first_number)
        self.payments = EntityTable(Payment, "pay", first_number)
        self.exports = EntityTable(Export, "exp", first_number)
        self.attachments: dict[str, Attachment] = {}

    def add_customer(self, new: NewCustomer) -> Customer:
        return self.customers.add(new)

    def change_customer(self, customer: Customer, change: CustomerChange) -> None:
        _apply(change, customer)

    def remove_customer(self, customer: Customer) -> None:
        if any(invoice.customer_id == customer.id for invoice in self.invoices.rows.values()):
            message = f"{customer.id} has invoices. Only a customer with none can be deleted."
            raise ApiError(409, "customer_has_invoices", message)
        del self.customers.rows[customer.id]

    def add_invoice(self, new: NewInvoice) -> Invoice:
        self.customers.find(new.customer_id)
        invoice = self.invoices.add(new)
        _update_total(invoice)
        return invoice

    def change_invoice(self, invoice: Invoice, change: InvoiceChange) -> None:
        _require_draft(invoice, "changed")
        _apply(change, invoice)
        _update_total(invoice)

    def send_invoice(self, invoice: Invoice) -> None:
        _require_draft(invoice, "sent")
        invoice.status = "open"

    def remove_invoice(self, invoice: Invoice) -> None:
        _require_draft(invoice, "deleted")
        del self.invoices.rows[invoice.id]

    def add_payment(self, new: NewPayment) -> Payment:
        """Records a payment.

        It is not idempotent: a retry looks the same as a second instalment.
        """
        invoice = self.invoices.find(new.invoice_id)
        if invoice.status != "open":
            message = f"{invoice.id} is {invoice.status}. Only an open invoice can be paid."
            raise ApiError(409, "invoice_not_open", message)
        if new.amount > invoice.amount_due:
            message = f"Only {invoice.amount_due} cents are due on {invoice.id}. Lower the amount."
            raise ApiError(422, "amount_too_large", message)
        payment = self.payments.add(new)
        invoice.amount_due -= payment.amount
        if not invoice.amount_due:
            invoice.status = "paid"
        return payment


def _apply(change: InputModel, record: Entity) -> None:
    for name, value in asdict(change).items():
        if value is not UNSET:
            setattr(record, name, value)


def _update_total(draft: Invoice) -> None:
    draft.total = draft.amount_due = sum(line.unit_amount * line.quantity for line in draft.lines)


def _require_draft(invoice: Invoice, action: str) -> None:
    if invoice.status != "draft":
        message = f"{invoice.id} is {invoice.status}. Only a draft can be {action}."
        raise ApiError(409, "invoice_not_draft", message)


def sample_accounts() -> dict[str, BillingAccount]:
    """Returns new accounts with sample data, by API key."""
    north = BillingAccount("acct_north", "Acme North", first_number=10001)
    south = BillingAccount("acct_south", "Acme South", first_number=50001)
    _fill(north, _NORTH_CUSTOMERS, invoices=24)
    _fill(south, _SOUTH_CUSTOMERS, invoices=6)
    return dict(zip(KEYS, (north, south), strict=True))


def region_accounts(region: str) -> dict[str, BillingAccount]:
    """As `sample_accounts`, for one of the other regions."""
    account = BillingAccount(f"acct_{region}", f"Acme {region.upper()}", first_number=70001)
    _fill(account, _SOUTH_CUSTOMERS, invoices=6)
    return {REGION_KEYS[region]: account}


def _fill(account: BillingAccount, countries: dict[str, str], invoices: int) -> None:
    for name, country in countries.items():
        email = f"billing@{name.lower().replace(' ', '-')}.example"
        account.add_customer(NewCustomer(name, email, country))
    orders = zip(cycle(account.customers.rows), cycle(_PRICES.items()))
    for number, (customer_id, (item, price)) in enumerate(islice(orders, invoices)):
        due_on = date.today() + timedelta(days=3 * number - 20)
        lines = [LineItem(item, price, quantity=number % 5 + 1)]
        invoice = account.add_invoice(NewInvoice(customer_id, lines, due_on))
        # Of every four, two are open, one is paid and one is a draft.
        if number % 4 != 3:
            account.send_invoice(invoice)
        if number % 4 == 2:
            account.add_payment(NewPayment(invoice.id, invoice.total, "bank_transfer"))
