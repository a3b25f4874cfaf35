"""What a model is shown through real agent programs. Each runs in a network namespace."""

import json
from functools import cache

import pytest

from support.agents import ledger
from support.agents.claude_code import ClaudeCode
from support.agents.codex import Codex
from support.agents.gemini_cli import GeminiCli
from support.agents.inspector import list_and_call
from support.agents.isolation import isolated, run_program
from support.agents.ledger import REFUSAL, ROWS, answer_in, play, row_ids

AGENTS = {"claude-code": ClaudeCode(), "codex": Codex(), "gemini-cli": GeminiCli()}
ALL_IDS = [row["id"] for row in ROWS]
TOTAL = sum(row["amount"] for row in ROWS)

each_agent = pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)
each_mode = pytest.mark.parametrize("mode", ["direct", "search"])


@cache
def with_no_settings(agent, mode):
    return isolated(play, agent, ledger.read_fail_and_write, mode)


def turns_of(transcript, operation):
    return [t for t in transcript.turns if operation in (t.tool, t.arguments.get("operation"))]


@each_agent
@each_mode
def test_every_row_of_a_long_list_reaches_the_model_once(agent, mode):
    transcript, _ = with_no_settings(agent, mode)
    pages = [answer_in(turn.shown) for turn in turns_of(transcript, "listEntries")]

    assert [row for page in pages for row in page["data"]] == ROWS
    assert len(pages) > 2


@each_agent
@each_mode
def test_the_model_is_offered_the_tools_and_the_instructions_to_their_end(agent, mode):
    transcript, _ = with_no_settings(agent, mode)

    assert {turn.tool for turn in transcript.turns} <= set(transcript.tools)
    assert ("listEntries" in transcript.tools) == (mode == "direct")
    assert "Wait `retryAfter` seconds if it has one." in transcript.first_request


@each_agent
@each_mode
def test_the_text_of_a_long_problem_reaches_the_model(agent, mode):
    transcript, _ = with_no_settings(agent, mode)
    (turn,) = turns_of(transcript, "getReport")

    assert "Correct it and call again." in turn.shown
    assert REFUSAL in turn.shown
    assert "Only the start of `upstream` fits here" in turn.shown


@each_agent
@each_mode
def test_a_write_that_is_retried_runs_once(agent, mode):
    transcript, writes = with_no_settings(agent, mode)
    first, again = (answer_in(turn.shown) for turn in turns_of(transcript, "createNote"))

    assert writes == [{"text": "Checked."}]
    assert first["data"] == again["data"] == {"id": "note_1", "text": "Checked."}
    assert again["meta"]["idempotentReplay"] is True


@each_agent
@each_mode
def test_a_script_runs(agent, mode):
    transcript, _ = isolated(play, agent, ledger.add_up, mode, "tools.scripts = true")

    assert answer_in(transcript.turns[0].shown)["data"]["result"] == TOTAL
    assert transcript.tools["run_script"]["description"].endswith("It calls the Ledger API.")


@each_agent
def test_rows_are_lost_under_a_budget_that_the_client_does_not_show(agent):
    transcript, _ = isolated(play, agent, ledger.read_list, "direct", "limits.result_bytes = 65536")

    assert 0 < len(row_ids(transcript)) < len(ROWS)


def test_every_row_reaches_a_model_of_codex_that_calls_tools_from_code():
    transcript, _ = isolated(play, Codex("gpt-6.3-astra"), ledger.read_list)

    assert transcript.turns[0].shown.startswith("Script completed")
    assert row_ids(transcript) == ALL_IDS


def test_every_row_reaches_the_model_over_stdio():
    transcript, _ = isolated(play, Codex(), ledger.read_list, "direct", "", True)

    assert row_ids(transcript) == ALL_IDS


@each_agent
def test_every_row_reaches_the_model_with_no_envelope(agent):
    transcript, _ = isolated(play, agent, ledger.read_list, "direct", "tools.envelope = false")

    assert row_ids(transcript) == ALL_IDS


@each_mode
def test_the_inspector_finds_no_fault_in_the_tools_and_calls_them(mode):
    def call(via, name, arguments):
        wrapped = {"operation": name, "arguments": arguments}
        return (name, arguments) if mode == "direct" else (via, wrapped)

    calls = [
        call("call_read", "listEntries", {}),
        call("call_read", "getReport", {}),
        call("call_write", "createNote", {"body": {"text": "Checked."}}),
        next(ledger.add_up(mode)),
    ]
    listing, runs, writes = isolated(list_and_call, mode, calls)
    page, problem, note, script = (json.loads(run.stdout) for run in runs)

    assert listing.returncode == 0, listing.stderr
    assert {name for name, _ in calls} <= {t["name"] for t in json.loads(listing.stdout)["tools"]}
    assert page["structuredContent"]["data"][:100] == ROWS[:100]
    assert problem["isError"] and REFUSAL in problem["content"][0]["text"]
    assert note["structuredContent"]["data"]["id"] == "note_1"
    assert writes == [{"text": "Checked."}]
    assert script["structuredContent"]["data"]["result"] == TOTAL


def test_no_program_is_started_outside_a_namespace(tmp_path):
    with pytest.raises(AssertionError, match="only inside isolated"):
        run_program(["true"], tmp_path)
