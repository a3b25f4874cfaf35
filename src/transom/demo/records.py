"""What the API stores, and the bodies that it takes."""

from datetime import date
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Email = Annotated[str, Meta(pattern=r"^[^@\s]+@[^@\s]+$", max_length=200)]
Country = Annotated[str, Meta(pattern=r"^[A-Z]{2}$")]
Cents = Annotated[int, Meta(ge=1, le=100_000_000)]
Status = Literal["draft", "open", "paid"]
Method = Literal["card", "bank_transfer"]


class Body(Struct, forbid_unknown_fields=True):
    pass


class Line(Body):
    description: Name
    unit_amount: Cents
    quantity: Annotated[int, Meta(ge=1, le=10_000)] = 1


Lines = Annotated[list[Line], Meta(min_length=1, max_length=50)]


class NewCustomer(Body):
    name: Name
    email: Email
    country: Country | None = None


class CustomerChange(Body):
    name: Name | UnsetType = UNSET
    email: Email | UnsetType = UNSET
    country: Country | UnsetType | None = UNSET


class NewInvoice(Body):
    customer_id: str
    lines: Lines
    due_on: date | None = None


class InvoiceChange(Body):
    lines: Lines | UnsetType = UNSET
    due_on: date | UnsetType | None = UNSET


class NewPayment(Body):
    invoice_id: str
    amount: Cents
    method: Method = "card"


class Record(Struct):
    id: str


class Customer(Record):
    name: str
    email: str
    country: str | None


class Invoice(Record):
    customer_id: str
    lines: list[Line]
    due_on: date | None
    status: Status = "draft"
    currency: str = "EUR"
    total: int = 0
    amount_due: int = 0


class Payment(Record):
    invoice_id: str
    amount: int
    method: Method
