"""Which producer reads a session, and when only selectors can."""

import pytest

from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.producers import ADAPTERS, IMPORTERS, producer_of, reads_tool_calls
from tests.harness.mapping import FIXTURES, mapped, session_of
from tests.harness.sessions import agent_run, chat, llm, session
from tests.mapping.cases import PLAIN, UNREAD_PROMPT, A, P, Q, no_prompt, outcome, table


def marked(*keys):
    return {"metadata": dict.fromkeys(keys)}


@table(
    "fields, name",
    {
        "an adapter": ({"framework": "langgraph"}, "langgraph"),
        "its own metadata": ({"framework": "langgraph"} | marked("mastra"), "langgraph"),
        "its replay": ({"framework": "langgraph", "origin": "replay"}, "langgraph"),
        "carried between servers": (
            {"framework": "openai-agents", "imported_from": "kitaru-jsonl"},
            "openai-agents",
        ),
        "an importer by name": ({"imported_from": "mlflow", "framework": "langgraph"}, "mlflow"),
        "renamed": ({"imported_from": "prod"} | marked("phoenix.trace_id"), "phoenix"),
        "misnamed": ({"imported_from": "langfuse"} | marked("logfire.trace_ids"), "logfire"),
        "unnamed": (
            {"origin": "imported", "framework": "pydantic_ai"} | marked("langsmith.trace_ids"),
            "langsmith",
        ),
        "named among two marks": (
            {"imported_from": "mastra"} | marked("braintrust.trace_ids", "mastra"),
            "mastra",
        ),
        "someone's importer": ({"imported_from": "in-house"}, None),
        "someone's framework": ({"framework": "in-house"}, None),
        "nothing": ({}, None),
    },
)
def test_the_producer(fields, name):
    assert producer_of(session_of({"session": fields})) == {**ADAPTERS, **IMPORTERS}.get(name)


def test_every_producer_has_fixtures():
    found = {producer_of(session_of(record)) for record in FIXTURES.values()}
    assert found == {*ADAPTERS.values(), *IMPORTERS.values()}


@pytest.mark.parametrize("how", [{"imported_from": "in-house"}, {"origin": "imported"}])
@pytest.mark.parametrize("framework", ["pydantic_ai", "langgraph"])
def test_an_import_with_other_payloads_than_its_frameworks_gets_selectors(how, framework):
    record = chat(Q, A, P, framework=framework, **how)
    assert (outcome(record), mapped(record).by_selectors) == (PLAIN, True)
    assert reads_tool_calls(session_of(record), TextOptions())


def test_an_import_with_its_frameworks_payloads_does_not():
    record = agent_run(Q, A, P)
    record["session"]["imported_from"] = "kitaru-jsonl"
    assert (outcome(record), mapped(record).by_selectors) == (PLAIN, False)


def test_a_known_producer_never_falls_back_on_selectors():
    assert outcome(chat(Q, A, P, framework="pydantic_ai")) == UNREAD_PROMPT
    assert outcome(chat(Q, A, P, imported_from="langfuse")) == UNREAD_PROMPT


@pytest.mark.parametrize(
    ("framework", "with_tools", "expected"),
    [
        ("pydantic_ai", False, False),
        ("openai-agents", False, False),
        ("pydantic_ai", True, True),
        ("langgraph", False, True),
    ],
)
def test_who_needs_the_tools_nodes(framework, with_tools, expected):
    fields = session_of({"session": {"framework": framework}})
    assert reads_tool_calls(fields, TextOptions(with_tools=with_tools)) is expected


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"framework": "vercel-ai-sdk"}, "Kitaru's TypeScript adapters record no prompt"),
        ({"framework": "mastra"}, "Kitaru's TypeScript adapters record no prompt"),
        ({"framework": "mastra", "imported_from": "x"}, "system_prompt_selector is not set"),
        ({}, "system_prompt_selector is not set"),
    ],
)
def test_why_there_is_no_prompt(fields, problem):
    assert outcome(session(llm(prompt=None), **fields)) == no_prompt(problem)
