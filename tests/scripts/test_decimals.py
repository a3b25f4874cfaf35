"""A script keeps every digit of a number."""

from support.operations import problem_of
from support.recorder import Reply
from support.shop import document, json_body

LONG = "1234.123456789012345678"
WALLET = f'{{"balance": {LONG}, "fee": 19.99, "tiny": 1e-400}}'.encode()
AMOUNT = {"name": "amount", "in": "query", "schema": {"type": "number"}}
PAYMENT = json_body({"type": "object", "properties": {"text": {"type": "string"}}})
SPEC = document(
    {
        "GET /wallet": {"operationId": "getWallet"},
        "POST /pay": {"operationId": "pay", "parameters": [AMOUNT], **PAYMENT},
    }
)
COPY = """
wallet = await call("getWallet")
amount = wallet["balance"]
await call("pay", {"amount": amount, "body": {"n": amount, "text": amount, "fee": wallet["fee"]}})
amount, [type(value).__name__.rpartition(".")[2] for value in wallet.values()]
"""


def wallet(request):
    return Reply(WALLET, headers={"content-type": "application/json"})


def test_a_long_number_goes_out_with_every_digit_also_after_a_pause(api, upstream):
    replies = iter([wallet, lambda _: Reply({}, 429, {"RateLimit-Reset": "70"}), wallet])
    upstream.reply = lambda request: next(replies)(request)
    client = api(SPEC, tools={"scripts": True})
    job = {"code": COPY, "operations": ["pay"], "idempotencyKey": "job"}
    assert problem_of(client, "run_write_script", **job).code == "job_paused"
    result = client.call("run_write_script", **job).data["result"]
    assert result == [LONG, ["Decimal", "float", "Decimal"]]
    sent = (f"amount={LONG}", f'{{"n":{LONG},"text":"{LONG}","fee":19.99}}')
    assert [(each.raw_query, each.body.decode()) for each in upstream.requests[1:]] == [sent] * 2


def test_mixing_the_two_kinds_of_number_says_what_to_write(api, upstream):
    upstream.reply = wallet
    code = 'wallet = await call("getWallet")\nwallet["balance"] - wallet["fee"]'
    problem = problem_of(api(SPEC, tools={"scripts": True}), "run_script", code=code)
    assert "Use Decimal(str(x))" in problem.detail


def test_a_decimal_that_is_no_json_number_is_not_sent(api, upstream):
    client = api(SPEC, tools={"scripts": True})
    for text in ("NaN", "sNaN", "Infinity", "1e-999999"):
        code = f'from decimal import Decimal\nawait call("pay", {{"amount": Decimal("{text}")}})'
        problem = problem_of(client, "run_write_script", code=code, operations=["pay"])
        assert "is not a JSON number" in problem.detail
    assert upstream.requests == []
