"""A tool that a skill names must exist, and nothing else is taken for a tool."""

import re

import pytest

from skills.samples import names_at, skill
from transom import SetupError
from transom.demo import DOCUMENT, GUIDES

RENAMED = {"override": {"listInvoices": {"name": "findBills"}}}
WAYS_TO_NAME = [
    skill(front="allowed-tools: Read Bash(git add:*) listInvoices\n"),
    skill(front="allowed-tools: Read, listInvoices\n"),
    skill(front="allowed-tools: [mcp__acme__listInvoices]\n"),
    skill("Use `listInvoices`."),
    skill('Use `listInvoices(status="open")`.'),
    skill("Use `mcp__acme__listInvoices`."),
    skill("| Job | Tool |\n|---|---|\n| Find | `listInvoices` |"),
    skill("<example>\nUse `listInvoices`.\n</example>"),
    skill('```python\nrows = await items(\n    "listInvoices", {})\n```'),
    skill("```\nawait asyncio.gather(call('getAccount'), call('listInvoices'))\n```"),
    skill('```json\n{"operation": "listInvoices", "arguments": {}}\n```'),
    skill() | {"refunds/references/more.md": "Use `listInvoices`."},
    skill() | {"refunds/scripts/due.py": 'await call("listInvoices")'},
    skill() | {"refunds/scripts/due.py": 'await call("listInvoices")'.encode("utf-16")},
]


@pytest.mark.parametrize("files", WAYS_TO_NAME)
def test_a_renamed_tool_is_caught_however_it_is_named(server_with, refusal, files):
    assert server_with(files).warnings == []
    assert refusal(files, tools=RENAMED).endswith(
        ": the tool listInvoices is served under another name. Did you mean findBills?"
    )


@pytest.mark.parametrize("files", WAYS_TO_NAME[:-1])
@pytest.mark.parametrize(
    "typo", ["listInvoces", "lsitInvoices", "list_invoices", "ListInvoices", "listinvoices"]
)
def test_a_misspelt_tool_is_caught_however_it_is_named(refusal, files, typo):
    message = refusal({name: text.replace("listInvoices", typo) for name, text in files.items()})

    assert f": there is no tool {typo}. Did you mean listInvoices?" in message


@pytest.mark.parametrize(
    ("name", "tools", "cause"),
    [
        ("createPayment", {"exclude": ["tag:payments"]}, "is left out by"),
        ("createPayment", {"read_only": True}, "is left out by"),
        ("createPayment", {"mode": "docs"}, "is left out by"),
        ("createPayment", {"internal": ["createPayment"]}, "is internal"),
        ("run_script", {}, "is not served: it needs [tools] scripts = true"),
        ("call_read", {}, 'is not served: it needs [tools] mode = "search"'),
    ],
)
def test_a_tool_that_no_address_serves_is_refused_with_the_cause(refusal, name, tools, cause):
    message = refusal(skill(f"# Steps\n\nFirst look.\nThen use `{name}`."), tools=tools)

    assert message.startswith(f"refunds/SKILL.md, line 8: the tool {name} {cause}")


def test_each_built_in_tool_is_known_when_it_is_off(server_with, refusal, folder):
    everything = server_with(
        skill(),
        tools={"mode": "search", "scripts": True},
        docs={"guides": GUIDES},
        files={"links": True},
        usage={"feedback": True},
    )
    names = {name for name, tool in everything.catalog.tools.items() if tool.kind == "builtin"}

    files = skill(" ".join(f"`{name}`" for name in names))
    message = refusal(files, tools={"include": ["getAccount"]})

    assert set(re.findall(r"the tool (\w+) is not served: it needs", message)) == names


def test_a_rule_in_allowed_tools_may_name_a_tool_of_the_server(refusal):
    files = skill(front="allowed-tools: listInvoices(status:*)\n")

    assert "Did you mean findBills?" in refusal(files, tools=RENAMED)


def test_a_function_is_a_tool_too_and_its_arguments_are_not(server_with):
    def server(body, **tools):
        made = server_with(skill(body), tools=tools)

        @made.tool(effect="read")
        def late_fee(late_fees: bool) -> int: ...

        return made

    assert server("Use `late_fee` with `late_fees`.").warnings == []
    with pytest.raises(SetupError, match=r"late_fee is served under .* Did you mean fine_for\?"):
        server("Use `late_fee`.", override={"late_fee": {"name": "fine_for"}}).prepare()


def test_a_tool_that_the_document_never_had_is_refused_where_a_tool_must_stand(refusal):
    assert "no tool voidBill." in refusal(skill(front="allowed-tools: voidBill\n"))
    assert "no tool GETACCOUNT." in refusal(skill(front="allowed-tools: GETACCOUNT\n"))
    assert "line 7: there is no tool x." in refusal(skill('```\nn = 1\nawait call("x")\n```'))


@pytest.mark.parametrize("body", ["Call `voidBill`.", "The `voidBill` tool.", "Use `listRefunds`."])
def test_a_span_that_only_reads_like_a_tool_is_a_warning(server_with, body):
    (warning,) = server_with(skill(body)).warnings

    assert re.search(r"SKILL.md, line 5: \w+ reads like a tool", warning)


@pytest.mark.parametrize(
    "files",
    [
        skill("`customer_id` `amount_due` `bank_transfer` `open` `NewInvoice` `inv_10001` `EUR`"),
        skill("`pageCursor` `nextCursor` `idempotencyKey` `selectFields` `hasMore` `not_found`"),
        skill("`GET /v1/invoices` `X-API-KEY` `LIST_INVOICES` `createdInvoice` `invoice.created`"),
        skill("`on_attachment` `my_attachment` `attachFileId`"),
        skill("Use the `Bash` tool, call `WebFetch`, or call `read_file`."),
        skill("Call `mcp__slack__post_message`. Allow `mcp__acme__list*`."),
        skill("Never use deleteCustomer."),
        skill(front="allowed-tools: Bash(jq:*) Read NewClientTool run_shell_command own(*)\n"),
        skill(front="allowed-tools: mcp__acme mcp__acme__* mcp__slack__post_message\n"),
        skill('```python\nsubprocess.call("ls")\nawait sdk.deleteCustomer()\n```'),
        skill('```json\n{"operation": "add", "path": "/deleteCustomer"}\n```'),
        skill("Run `list_invoices`.") | {"refunds/a.py": 'def list_invoices():\n    call("ls")'},
        skill() | {"refunds/a.py": "from acme import deleteCustomer"},
    ],
)
def test_other_code_raises_no_alarm(server_with, files):
    assert server_with(files, tools={"exclude": ["deleteCustomer"]}).warnings == []


def test_a_tool_with_a_plain_word_for_a_name_counts_only_where_it_is_called(server_with, connect):
    files = skill("Call `pay`.") | skill("Set the kind to `pay`.", name="kinds")
    client = connect(server_with(files, tools={"override": {"createPayment": {"name": "pay"}}}))

    assert names_at(client, "/read-only") == ["kinds"]


def test_a_skill_that_no_one_address_could_offer_is_refused(refusal):
    toolsets = {
        name: {"include": [f"tag:{name}"], "mode": "direct"} for name in ("invoices", "payments")
    }

    files = skill("`listInvoices` `listPayments`")
    message = refusal(files, tools={"mode": "docs"}, toolsets=toolsets)

    assert message.startswith("refunds: no one address serves all the tools of this skill.")


def test_diff_says_that_a_new_document_breaks_a_skill(server_with, transom, write):
    server_with(skill("Use `listInvoices`.", front="allowed-tools: listInvoices\n"))
    write("transom.toml", 'docs.skills = "skills"')
    new = write("new.yaml", DOCUMENT.read_text().replace("listInvoices", "searchBills"))

    status, printed = transom("diff", DOCUMENT, new)

    assert status == 1
    assert re.search(r"would not start.*there is no tool listInvoices", " ".join(printed.split()))
