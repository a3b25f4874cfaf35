"""One account's customers, invoices and payments, and the rules of billing. All in memory."""

from collections.abc import Mapping
from typing import Generic, TypeVar

from msgspec import UNSET
from msgspec.structs import asdict

from transom.demo.records import (
    Body,
    Customer,
    CustomerChange,
    Invoice,
    InvoiceChange,
    NewCustomer,
    NewInvoice,
    NewPayment,
    Payment,
    Record,
)

R = TypeVar("R", bound=Record)

MOST_RECORDS = 10_000


class ApiError(Exception):
    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = headers


class Table(Generic[R]):
    """Records of one kind, oldest first. Their ids sort in that order too."""

    def __init__(self, kind: type[R], prefix: str, first_number: int) -> None:
        self.rows: dict[str, R] = {}
        self._kind = kind
        self._noun = kind.__name__.lower()
        self._prefix = prefix
        self._numbers = iter(range(first_number, first_number + MOST_RECORDS))

    def add(self, body: Body) -> R:
        if (number := next(self._numbers, None)) is None:
            message = f"A sample account holds {MOST_RECORDS} {self._noun}s. Restart the demo."
            raise ApiError(409, "account_full", message)
        record = self._kind(f"{self._prefix}_{number}", **asdict(body))
        self.rows[record.id] = record
        return record

    def find(self, record_id: str) -> R:
        if record_id not in self.rows:
            raise ApiError(404, "not_found", f"This account has no {self._noun} {record_id}.")
        return self.rows[record_id]


class Books:
    def __init__(self, account_id: str, name: str, first_number: int) -> None:
        self.account = {"id": account_id, "name": name}
        self.customers = Table(Customer, "cus", first_number)
        self.invoices = Table(Invoice, "inv", first_number)
        self.payments = Table(Payment, "pay", first_number)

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
        _add_up(invoice)
        return invoice

    def change_invoice(self, invoice: Invoice, change: InvoiceChange) -> None:
        _need_draft(invoice, "changed")
        _apply(change, invoice)
        _add_up(invoice)

    def send_invoice(self, invoice: Invoice) -> None:
        _need_draft(invoice, "sent")
        invoice.status = "open"

    def remove_invoice(self, invoice: Invoice) -> None:
        _need_draft(invoice, "deleted")
        del self.invoices.rows[invoice.id]

    def add_payment(self, new: NewPayment) -> Payment:
        """Charges on every call: nothing here can tell a retry from a second instalment."""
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


def _apply(change: Body, record: Record) -> None:
    for name, value in asdict(change).items():
        if value is not UNSET:
            setattr(record, name, value)


def _add_up(draft: Invoice) -> None:
    draft.total = draft.amount_due = sum(line.unit_amount * line.quantity for line in draft.lines)


def _need_draft(invoice: Invoice, action: str) -> None:
    if invoice.status != "draft":
        message = f"{invoice.id} is {invoice.status}. Only a draft can be {action}."
        raise ApiError(409, "invoice_not_draft", message)
