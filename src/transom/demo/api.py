"""The routes of the API, as `openapi.yaml` describes them."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from transom.demo.books import ApiError, Books
from transom.demo.conventions import (
    Door,
    Handler,
    check_if_match,
    created,
    failure,
    json_response,
    one,
    page,
    read_body,
)
from transom.demo.records import CustomerChange, InvoiceChange, NewCustomer, NewInvoice, NewPayment
from transom.demo.sample import sample_accounts

DOCUMENT = Path(__file__).with_name("openapi.yaml")
GUIDES = Path(__file__).with_name("guides")


async def get_account(request: Request, books: Books) -> Response:
    return json_response(books.account)


async def list_customers(request: Request, books: Books) -> Response:
    return page(request, books.customers.rows.values(), "country")


async def create_customer(request: Request, books: Books) -> Response:
    return created(request, books.add_customer(await read_body(request, NewCustomer)))


async def get_customer(request: Request, books: Books) -> Response:
    return one(books.customers.find(request.path_params["id"]))


async def update_customer(request: Request, books: Books) -> Response:
    change = await read_body(request, CustomerChange)
    customer = books.customers.find(request.path_params["id"])
    check_if_match(request, customer)
    books.change_customer(customer, change)
    return one(customer)


async def delete_customer(request: Request, books: Books) -> Response:
    customer = books.customers.find(request.path_params["id"])
    check_if_match(request, customer)
    books.remove_customer(customer)
    return Response(status_code=204)


async def list_invoices(request: Request, books: Books) -> Response:
    return page(request, books.invoices.rows.values(), "status", "customer_id")


async def create_invoice(request: Request, books: Books) -> Response:
    return created(request, books.add_invoice(await read_body(request, NewInvoice)))


async def get_invoice(request: Request, books: Books) -> Response:
    return one(books.invoices.find(request.path_params["id"]))


async def update_invoice(request: Request, books: Books) -> Response:
    change = await read_body(request, InvoiceChange)
    invoice = books.invoices.find(request.path_params["id"])
    check_if_match(request, invoice)
    books.change_invoice(invoice, change)
    return one(invoice)


async def send_invoice(request: Request, books: Books) -> Response:
    invoice = books.invoices.find(request.path_params["id"])
    check_if_match(request, invoice)
    books.send_invoice(invoice)
    return one(invoice)


async def delete_invoice(request: Request, books: Books) -> Response:
    invoice = books.invoices.find(request.path_params["id"])
    check_if_match(request, invoice)
    books.remove_invoice(invoice)
    return Response(status_code=204)


async def list_payments(request: Request, books: Books) -> Response:
    return page(request, books.payments.rows.values(), "invoice_id")


async def create_payment(request: Request, books: Books) -> Response:
    return created(request, books.add_payment(await read_body(request, NewPayment)))


async def get_payment(request: Request, books: Books) -> Response:
    return one(books.payments.find(request.path_params["id"]))


_ROUTES: tuple[tuple[str, str, Handler], ...] = (
    ("GET", "/me", get_account),
    ("GET", "/customers", list_customers),
    ("POST", "/customers", create_customer),
    ("GET", "/customers/{id}", get_customer),
    ("PATCH", "/customers/{id}", update_customer),
    ("DELETE", "/customers/{id}", delete_customer),
    ("GET", "/invoices", list_invoices),
    ("POST", "/invoices", create_invoice),
    ("GET", "/invoices/{id}", get_invoice),
    ("PATCH", "/invoices/{id}", update_invoice),
    ("DELETE", "/invoices/{id}", delete_invoice),
    ("POST", "/invoices/{id}/send", send_invoice),
    ("GET", "/payments", list_payments),
    ("POST", "/payments", create_payment),
    ("GET", "/payments/{id}", get_payment),
)


async def _document(request: Request) -> Response:
    return FileResponse(DOCUMENT, media_type="application/yaml")


async def _no_route(request: Request, error: Exception) -> Response:
    message = f"There is no {request.method} {request.url.path}. /openapi.yaml lists the routes."
    return failure(ApiError(404, "not_found", message))


def create_app() -> Starlette:
    """The API as an ASGI app, with sample data of its own."""
    door = Door(sample_accounts())
    routes = [
        Route(f"/v1{path}", door.guard(handler), methods=[method])
        for method, path, handler in _ROUTES
    ]
    return Starlette(
        routes=[Route("/openapi.yaml", _document), *routes],
        exception_handlers={404: _no_route, 405: _no_route},
    )
