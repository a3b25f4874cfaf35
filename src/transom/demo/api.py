"""The routes of the sample API, as `openapi.yaml` describes them, and ways to run it."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from transom.demo.billing import (
    REGION_KEYS,
    ApiError,
    BillingAccount,
    CustomerChange,
    InvoiceChange,
    NewCustomer,
    NewInvoice,
    NewPayment,
    region_accounts,
    sample_accounts,
)
from transom.demo.conventions import (
    Handler,
    RequestWindow,
    authenticated,
    check_if_match,
    created,
    error_response,
    json_response,
    page,
    read_body,
    with_etag,
)
from transom.demo.files import attach_file, get_attachment, get_export, start_export

DOCUMENT = Path(__file__).with_name("openapi.yaml")
GUIDES = Path(__file__).with_name("guides")
SKILLS = Path(__file__).with_name("skills")


async def get_account(request: Request, account: BillingAccount) -> Response:
    return json_response(account.profile)


async def list_customers(request: Request, account: BillingAccount) -> Response:
    return page(request, account.customers.rows.values(), "country")


async def create_customer(request: Request, account: BillingAccount) -> Response:
    return created(request, account.add_customer(await read_body(request, NewCustomer)))


async def get_customer(request: Request, account: BillingAccount) -> Response:
    return with_etag(account.customers.find(request.path_params["id"]))


async def update_customer(request: Request, account: BillingAccount) -> Response:
    change = await read_body(request, CustomerChange)
    customer = account.customers.find(request.path_params["id"])
    check_if_match(request, customer)
    account.change_customer(customer, change)
    return with_etag(customer)


async def delete_customer(request: Request, account: BillingAccount) -> Response:
    customer = account.customers.find(request.path_params["id"])
    check_if_match(request, customer)
    account.remove_customer(customer)
    return Response(status_code=204)


async def list_invoices(request: Request, account: BillingAccount) -> Response:
    return page(request, account.invoices.rows.values(), "status", "customer_id")


async def create_invoice(request: Request, account: BillingAccount) -> Response:
    return created(request, account.add_invoice(await read_body(request, NewInvoice)))


async def get_invoice(request: Request, account: BillingAccount) -> Response:
    return with_etag(account.invoices.find(request.path_params["id"]))


async def update_invoice(request: Request, account: BillingAccount) -> Response:
    change = await read_body(request, InvoiceChange)
    invoice = account.invoices.find(request.path_params["id"])
    check_if_match(request, invoice)
    account.change_invoice(invoice, change)
    return with_etag(invoice)


async def send_invoice(request: Request, account: BillingAccount) -> Response:
    invoice = account.invoices.find(request.path_params["id"])
    check_if_match(request, invoice)
    account.send_invoice(invoice)
    return with_etag(invoice)


async def delete_invoice(request: Request, account: BillingAccount) -> Response:
    invoice = account.invoices.find(request.path_params["id"])
    check_if_match(request, invoice)
    account.remove_invoice(invoice)
    return Response(status_code=204)


async def list_payments(request: Request, account: BillingAccount) -> Response:
    return page(request, account.payments.rows.values(), "invoice_id")


async def create_payment(request: Request, account: BillingAccount) -> Response:
    return created(request, account.add_payment(await read_body(request, NewPayment)))


async def get_payment(request: Request, account: BillingAccount) -> Response:
    return with_etag(account.payments.find(request.path_params["id"]))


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
    ("POST", "/exports", start_export),
    ("GET", "/exports/{id}", get_export),
    ("PUT", "/invoices/{id}/attachment", attach_file),
    ("GET", "/invoices/{id}/attachment", get_attachment),
)


async def _document(request: Request) -> Response:
    return FileResponse(DOCUMENT, media_type="application/yaml")


async def _no_route(request: Request, error: Exception) -> Response:
    message = f"There is no {request.method} {request.url.path}. /openapi.yaml lists the routes."
    return error_response(ApiError(404, "not_found", message))


def _routes_at(base: str, accounts: dict[str, BillingAccount]) -> list[Route]:
    windows = {key: RequestWindow() for key in accounts}
    return [
        Route(base + path, authenticated(handler, accounts, windows), methods=[method])
        for method, path, handler in _ROUTES
    ]


def create_app() -> Starlette:
    """The API as an ASGI app, with sample data of its own. No region knows another's keys."""
    routes = _routes_at("/v1", sample_accounts())
    for region in REGION_KEYS:
        routes += _routes_at(f"/{region}/v1", region_accounts(region))
    return Starlette(
        routes=[Route("/openapi.yaml", _document), *routes],
        exception_handlers={404: _no_route, 405: _no_route},
    )


@contextmanager
def running_api() -> Iterator[str]:
    """Serves the API from a thread on a free loopback port, and yields its base URL.

    It has a socket, so that all workers see the same data.
    """
    config = uvicorn.Config(create_app(), lifespan="off", log_config=None, access_log=False)
    server = uvicorn.Server(config)
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    thread = threading.Thread(target=server.run, args=([listener],), name="acme", daemon=True)
    thread.start()
    # Wait for start-up: a worker that is forked during that thread's imports could hang.
    while thread.is_alive() and not server.started:
        time.sleep(0.005)
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()
