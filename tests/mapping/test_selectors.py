"""The rules that hold for every producer, shown on sessions that have only selectors."""

import pytest

from tests.harness.mapping import mapped
from tests.harness.sessions import PROMPT, chat, llm, node, session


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


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ([], "root-llm-unavailable"),
        ([node("t", "tool_call"), llm(parent="t")], "root-llm-unavailable"),
        ([llm(prompt=None)], "system-prompt-unavailable"),
        ([llm(prompt=" \n")], "system-prompt-unavailable"),
        ([llm("a"), llm("b", prompt={"cut": True})], "system-prompt-unavailable"),
        ([llm("a"), llm("b", "Write a title.", prompt=None)], "system-prompt-unavailable"),
        ([llm("a"), llm("b", prompt=PROMPT + " ")], "multiple-system-prompts"),
        ([llm("a", question=None), llm("b")], "input-unavailable"),
        ([llm("a"), llm("b", answer=None)], "output-unavailable"),
        ([llm("a"), llm("b", status="failed")], "output-unavailable"),
        ([llm(status="in_progress")], "output-unavailable"),
        ([llm(question=None, answer=None, prompt=None)], "system-prompt-unavailable"),
        ([llm("a"), llm("a")], "session-unreadable"),
        ([llm(parent="gone")], "session-unreadable"),
        ([llm(links=link("gone"))], "session-unreadable"),
        ([node("a", parent="b"), node("b", parent="a"), llm(parent="a")], "session-unreadable"),
        ([llm(answer="half a pair \ud83d")], "session-unreadable"),
    ],
)
def test_drops(nodes, reason):
    assert mapped(session(*nodes)).reason == reason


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
    ("value", "found"), [(None, None), ("", ""), (7, "a number"), ({"a": "A"}, {"keys": ["a"]})]
)
def test_a_selector_that_reaches_no_text_says_what_it_found(value, found):
    drop = mapped(session(llm(outputs={"text": value})))
    assert (drop.reason, drop.detail["found"]) == ("output-unavailable", found)


def test_turn_rules():
    record = session(llm("a", "Q1", "A1"), llm("b", "Q2", "Checking."), llm("c", "Q2", "A2"))
    for rule, question in (("collapse", "Q1"), ("last-turn", "Q2")):
        reading = mapped(record, rule)
        assert (reading.input, reading.output) == (question, "A2")
        assert reading.losses == {"multi-turn": {"turns": 2, "rule": rule}}
    assert mapped(record, "drop").reason == "multi-turn"
    assert mapped(chat(answer="A"), "drop").output == "A"


def test_a_selector_on_a_tool_result_is_no_turn():
    tool = node("t", "tool_call", "a", outputs="42 in stock")
    reading = mapped(session(llm("a", "Q"), tool, llm("b", "42 in stock", "A")), "last-turn")
    assert (reading.input, list(reading.losses)) == ("Q", ["tools-left-out"])


def test_an_unknown_importer_gets_selectors_whatever_its_framework():
    assert mapped(chat(answer="A", imported_from="in-house", framework="langgraph")).output == "A"
