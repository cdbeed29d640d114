"""The rules that hold for every producer, shown on sessions that have only selectors."""

import pytest

from tests.harness.mapping import mapped
from tests.harness.sessions import PROMPT, llm, node, session
from tests.mapping.cases import (
    A2,
    AFTER_TOOLS,
    CHAT,
    FAILED,
    PLAIN,
    Q2,
    UNREAD_PROMPT,
    UNREAD_REPLY,
    A,
    P,
    Q,
    many_prompts,
    no_answer,
    no_input,
    no_prompt,
    outcome,
    table,
    tool,
    transcript,
)


def link(external_id, kind="parent"):
    return [{"external_id": external_id, "kind": kind}]


def test_a_session_becomes_text_with_its_origins():
    reading = mapped(session(llm("a", "Q", "Let me see."), llm("b", "Q", "A", model="large")))
    assert (reading.prompt, reading.input, reading.output) == (PROMPT, "Q", "A")
    assert reading.model == "large"
    assert reading.origins == {
        "prompt": (("a", "/inputs/system"),),
        "input": (("a", "/inputs/user"),),
        "output": (("b", "/outputs/text"),),
        "model": (("b", "/model"),),
    }
    assert reading.losses == {"mixed-models": {"models": ["large", "small"]}}


UNSET = no_prompt("system_prompt_selector is not set")
BROKEN = "session-unreadable", "a model call lies below a missing parent or a cycle"


@table(
    "nodes, expected",
    {
        "no node": ([], ("root-llm-unavailable", "the session has no llm_call node")),
        "only a tool's call": (
            [node("t", "tool_call"), llm(parent="t")],
            ("root-llm-unavailable", "every model call is a tool's, a subagent's or a side call"),
        ),
        "no prompt": ([llm(prompt=None)], UNSET),
        "a blank prompt": (
            [llm(prompt=" \n")],
            no_prompt("system_prompt_selector reaches no text"),
        ),
        "a prompt that is no text": ([llm("a"), llm("b", prompt={"cut": True})], UNREAD_PROMPT),
        "a closing side call": ([llm("a"), llm("b", "Write a title.", prompt=None)], UNSET),
        "a space more": (
            [llm("a"), llm("b", prompt=PROMPT + " ")],
            many_prompts("the root calls have 2 different prompts"),
        ),
        "no first question": (
            [llm("a", question=None), llm("b")],
            no_input("input_text_selector is not set"),
        ),
        "no answer": (
            [llm("a"), llm("b", answer=None)],
            no_answer("output_text_selector is not set"),
        ),
        "a printed answer": ([llm(answer="AIMessage(content='A')")], UNREAD_REPLY),
        "an encoded message": ([llm(answer='{"choices": [{"role": "assistant"}]}')], UNREAD_REPLY),
        "a failed call": ([llm("a"), llm("b", status="failed")], FAILED),
        "a running call": ([llm(status="in_progress")], FAILED),
        "no selector": ([llm(question=None, answer=None, prompt=None)], UNSET),
        "one id twice": ([llm("a"), llm("a")], ("session-unreadable", "two nodes have one id")),
        "a missing parent": ([llm(parent="gone")], BROKEN),
        "a missing link": ([llm(links=link("gone"))], BROKEN),
        "a cycle": ([node("a", parent="b"), node("b", parent="a"), llm(parent="a")], BROKEN),
        "half a character": (
            [llm(answer="half a pair \ud83d")],
            ("session-unreadable", "the text holds a lone surrogate, which UTF-8 cannot carry"),
        ),
    },
)
def test_drops(nodes, expected):
    assert outcome(session(*nodes)) == expected


@pytest.mark.parametrize(
    "others",
    [
        [node("s", "subagent_call"), node("x", parent="s"), llm("z", "q", "a", "p", parent="x")],
        [node("t", "tool_call"), llm("z", "q", "a", "p", parent="t")],
        [node("s", "subagent_call"), llm("z", "q", "a", "p", links=link("s"))],
        [node("t", "tool_call"), llm("z", "q", "a", "p", links=link("t", "source_parent"))],
        [node("orphan", parent="gone")],
    ],
)
def test_only_root_calls_count(others):
    reading = mapped(session(llm("main", "Q", "A"), *others))
    assert (reading.prompt, reading.input, reading.output, reading.losses) == (PROMPT, "Q", "A", {})


def test_a_link_of_another_kind_is_not_ancestry():
    record = session(node("t", "tool_call"), llm(answer="A", links=link("t", "follows_from")))
    assert mapped(record).output == "A"


def test_a_failed_call_is_skipped_if_another_follows():
    failed = llm("a", "other", None, "other", status="failed", model="large")
    reading = mapped(session(failed, llm("b", "Q", "A")))
    assert (reading.input, reading.output, reading.losses) == ("Q", "A", {})


def test_a_last_call_without_prompt_or_input_continues_the_first():
    assert mapped(session(llm("a"), llm("b", None, "A", None))).output == "A"


@pytest.mark.parametrize(
    ("outputs", "selector"),
    [
        ("A", ""),
        ({"": "A"}, "/"),
        ({"a/b": {"c~d": "A"}}, "/a~1b/c~0d"),
        ({"~1": "A"}, "/~01"),
        ([{"-": "A"}], "/0/-"),
    ],
)
def test_selectors_are_json_pointers(outputs, selector):
    assert mapped(session(llm(outputs=outputs, output_text_selector=selector))).output == "A"


@pytest.mark.parametrize(
    "selector", ["/none", "text", "/text/0", "/list/-", "/list/01", "/list/2", "/~"]
)
def test_a_selector_that_fails_has_no_found_value(selector):
    call = llm(outputs={"text": "A", "list": ["A", "B"]}, output_text_selector=selector)
    drop = mapped(session(call))
    assert drop.reason == "output-unavailable"
    assert drop.detail["selector"] == selector
    assert "found" not in drop.detail


@pytest.mark.parametrize(
    ("value", "found"),
    [
        (None, None),
        (" ", "text"),
        (True, "true or false"),
        (7, "a number"),
        (["A"], "a list"),
        ({"Ann Lee": "A"}, "an object"),
    ],
)
def test_a_selector_that_reaches_no_text_says_what_it_found(value, found):
    drop = mapped(session(llm(outputs={"text": value})))
    assert (drop.reason, drop.detail["found"]) == ("output-unavailable", found)


@pytest.mark.parametrize(
    "reply", ["{}", '{"choices": ["Emma"]}', '{"name": "Emma", "parameters": {}, "usage": {}}']
)
def test_json_at_a_selector_is_the_answer(reply):
    assert mapped(session(llm(answer=reply))).output == reply


def asks(name, question, answer, **fields):
    return llm(name, question, answer, **{"prompt": P} | fields)


FIRST, SECOND = asks("a", Q, A), asks("b", Q2, A2)
REMARK = asks("a", Q, "Let me look.")


@table(
    "nodes, expected",
    {
        "two turns": ([FIRST, asks("x", Q2, "Checking."), SECOND], CHAT),
        "the prompt on the first call alone": (
            [FIRST, asks("b", Q2, "Checking.", prompt=None), asks("c", Q2, A2, prompt=None)],
            CHAT,
        ),
        "a tool between two calls": (
            [REMARK, tool(), asks("b", "Tool said: 3 May", A)],
            AFTER_TOOLS,
        ),
        "a tool in an earlier trace": (
            [FIRST, tool(), SECOND | {"trace_id": "2"}],
            transcript((Q, None), (Q2, A2), losses="multi-turn tools-left-out"),
        ),
        "its result in the next trace": (
            [REMARK, tool(), asks("b", "due 3 May", A, trace_id="2")],
            AFTER_TOOLS,
        ),
        "its result by its own selector": (
            [
                REMARK,
                tool(outputs={"due": "3 May"}, output_text_selector="/due"),
                asks("b", "3 May", A, trace_id="2"),
            ],
            AFTER_TOOLS,
        ),
        "a reply with no text": (
            [asks("a", Q, None), tool(), asks("b", "3 May!", A, trace_id="2")],
            AFTER_TOOLS,
        ),
        "a tool opens each turn": ([tool("search"), FIRST, tool(), SECOND], CHAT),
        "unless the call ran it": (
            [tool("search"), REMARK, tool(parent="a"), asks("b", "Tool said: 3 May", A)],
            AFTER_TOOLS,
        ),
        "a tool after the last call": ([FIRST, tool()], PLAIN),
    },
)
def test_turns(nodes, expected):
    assert outcome(session(*nodes)) == expected
