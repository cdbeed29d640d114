"""Work grows no faster than the record. It is counted in lines run, and never timed."""

import json
import sys

import pytest

from kitaru2tracegrad.mapping.reading import Reading
from kitaru2tracegrad.prompts.template import Template
from tests.harness.mapping import mapped, nodes_of
from tests.harness.sessions import agent_run, llm, node, session
from tests.mapping.cases import (
    A2,
    ASKED,
    OTHER,
    Q2,
    A,
    P,
    Q,
    bot,
    call,
    compact,
    gave,
    imported,
    numbered,
    run,
    system,
    table,
    tool,
    user,
    uses,
    with_attributes,
)


def history(n):
    return [message for i in range(n) for message in (user(f"Is {i} in?"), bot(f"Yes, {i} is."))]


def loop(n, step, parent=None):
    """`step` makes a call from its name and whether it is the last."""
    rounds = [
        (step(f"step: {i}", False), tool(f"tool {i}", parent or f"step: {i}")) for i in range(n)
    ]
    return [*(each for pair in rounds for each in pair), step(f"step: {n}", True)]


def mastra(n, prompt=P):
    def step(name, is_last):
        return call([system(prompt), user("When…")], A if is_last else uses(), name, "llm")

    whole = call([system(), *history(n), user()], A, "llm")
    return imported(whole, *loop(n, step), by="mastra")


def claude(n):
    query = node("query", inputs=Q * n, outputs=A, attributes={"options": {"system_prompt": P * n}})
    steps = loop(n, lambda name, _: call(None, {"text": [A]}, name, "query"))
    return session(query, *steps, framework="claude-agent-sdk")


def openai_agents(n):
    def step(name, is_last):
        items = [*history(n), user()] if name == "step: 0" else [gave()]
        return call({"system_prompt": P, "items": items}, [bot() if is_last else uses()], name)

    return session(*run(A, *loop(n, step)), framework="openai-agents")


def langgraph(n):
    def step(name, is_last):
        reply = (bot() if is_last else uses(remark=f"At {name}.")) | {"id": name}
        return call([ASKED], {"generations": [[{"message": reply}]]}, name)

    steps = loop(n, step)
    replies = [each["outputs"]["generations"][0][0]["message"] for each in steps[::2]]
    state = {"messages": [*history(n), user(), *replies]}
    return session(*run(state, *steps, given={"messages": [user()]}), framework="langgraph")


def traces(n, by):
    def trace(i):
        asked = call([system(), user(f"Is {i} in?")], f"Yes, {i} is.", f"call {i}")
        return run(f"Yes, {i} is.", asked, name=f"run {i}")

    return imported(*(each for i in range(n) for each in trace(i)), by=by)


def wide(n, reply):
    rows = [{"title": f"Book number {i}.", "days": i} for i in range(10 * n)]
    return imported(*run({"rows": rows, "body": reply}, call(outputs=bot(reply + " "))))


def parallel_tools(n):
    calls = bot(None, tool_calls=[{"name": "loans", "args": {"n": i}} for i in range(n)])
    tools = [tool(f"tool {i}", inputs={"n": i}, tool_name="loans") for i in range(n)]
    return imported(call(ASKED, calls, "first"), *tools, call())


def deep(n):
    spans = [node(f"span {i}", parent=f"span {i - 1}" if i else None) for i in range(n)]
    calls = [call(name=f"call {i}", parent=f"span {n - 1}") for i in range(n)]
    return imported(*spans, *calls)


IMPORTERS = ("langfuse", "langsmith", "braintrust", "mlflow", "phoenix", "logfire")
SHAPES = {
    "pydantic-ai": lambda n: agent_run(Q, A, P, ["3 May"] * (n // 10), [(Q2, A2)] * n),
    "openai-agents": openai_agents,
    "langgraph": langgraph,
    "claude-agent-sdk": claude,
    "mastra": mastra,
    "mastra, with a step's own prompt": lambda n: mastra(n, OTHER),
    **{f"{by}, a trace a turn": lambda n, by=by: traces(n, by) for by in IMPORTERS},
    "selectors": lambda n: session(*(llm(f"call {i}", f"Is {i} in?") for i in range(n))),
    "attributes": lambda n: with_attributes(
        numbered("gen_ai.prompt", system(), *history(n), user()), outputs=A
    ),
    "a wide result": lambda n: wide(n, A * n),
    "a wide result of JSON": lambda n: wide(n, compact({"titles": [A] * n})),
    "parallel tools": parallel_tools,
    "deep spans": deep,
}


def lines_run(record):
    nodes, count, earlier = nodes_of(record), 0, sys.gettrace()

    def note(*_):
        nonlocal count
        count += 1
        return note

    sys.settrace(note)
    try:
        result = mapped(record, nodes=nodes, with_tools=True)
    finally:
        sys.settrace(earlier)
    assert isinstance(result, Reading), result
    return count


@table("shape", SHAPES)
def test_work_is_linear_in_the_record(shape):
    """At sizes where both are shortened, whose search adds a logarithm."""
    small, large = (lines_run(each) / len(json.dumps(each)) for each in (shape(30), shape(300)))
    assert large < 2 * small


HOSTILE = ["```a", "[", "(", "<", "<a", "a.", "a=", "a ", "{", '{"', "[turn", "[ ", "\n", "1", "_"]


@pytest.mark.parametrize("start", ["", "```", "a=", "{"])
def test_no_text_makes_a_pattern_backtrack(start):
    """One that did would run for minutes here."""
    template = Template.parse("You run the library desk.\nNotes: {notes}")
    for unit in HOSTILE:
        words = start + unit * 20_000 + "a" * 100_000 + "!"
        asked = [system(f"{P}\nNotes: {words}"), user(words), uses(words, words), gave(words)]
        record = imported(*run({"body": f"{words}?"}, call(asked, bot(words))))
        assert "shortened" in mapped(record, with_tools=True, template=template).losses
