"""Cases that the recorded sessions lack. `tests/cli/test_fixtures.py` checks their labels."""

import json

import pytest
from jsonpointer import resolve_pointer

from kitaru2tracegrad.mapping.producers import ADAPTERS, IMPORTERS
from kitaru2tracegrad.reasons import Drop
from tests.harness.mapping import FIXTURES, mapped
from tests.harness.sessions import node, session


def said(role, content, **fields):
    return {"role": role, "content": content, **fields}


def call(inputs, outputs, name="call", **fields):
    return node(name, "llm_call", inputs=inputs, outputs=outputs, **fields)


def imported(*nodes, by="langfuse"):
    return mapped(session(*nodes, imported_from=by), "last-turn")


SYSTEM, USER, ANSWER = said("system", "P"), said("user", "Q"), said("assistant", "A")
ASKED = [SYSTEM, USER]
WANTS_JSON = {"messages": ASKED, "response_format": {"type": "json_object"}}


def test_every_producer_has_fixtures():
    named = {
        r["session"].get("imported_from") or r["session"]["framework"] for r in FIXTURES.values()
    }
    assert named == ADAPTERS.keys() | IMPORTERS.keys()


@pytest.mark.parametrize("name", FIXTURES)
def test_origins_lead_to_the_text(name):
    record = FIXTURES[name]
    reading = mapped(record, "last-turn")
    if isinstance(reading, Drop):
        assert reading.detail["problem"]
        return
    nodes = {each["external_id"]: each for each in record["nodes"]}
    for field, origins in reading.origins.items():
        pieces = []
        for origin in origins:
            value = nodes[origin.node]
            for token in origin.pointer.split("/")[1:]:
                # A pointer goes on into an attribute that holds JSON text.
                value = resolve_pointer(
                    json.loads(value) if isinstance(value, str) else value, f"/{token}"
                )
            compact = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
            pieces.append(value if isinstance(value, str) else compact)
        assert ("" if field == "output" else "\n\n").join(pieces) == getattr(reading, field)


@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [
        ([USER, SYSTEM], "A"),
        (ASKED, [said("assistant", "One moment.", phase="commentary"), ANSWER]),
        ({"system": "P", "prompt": "Q"}, [{"type": "text", "text": "A"}]),
        ({"instructions": "P", "input": "Q"}, {"instructions": "P", "output": [ANSWER]}),
        ([USER], {"instructions": "P", "output": [{"type": "web_search_call"}, ANSWER]}),
        (
            {"config": {"system_instruction": "P"}, "contents": [{"text": "Q"}]},
            {
                "content": {
                    "role": "model",
                    "parts": [{"text": "Hm.", "thought": True}, {"text": "A"}],
                }
            },
        ),
    ],
)
def test_formats(inputs, outputs):
    reading = imported(call(inputs, outputs))
    assert (reading.prompt, reading.input, reading.output) == ("P", "Q", "A")


@pytest.mark.parametrize(
    ("inputs", "outputs", "reason"),
    [
        ("system: P\nuser: Q", "A", "system-prompt-unavailable"),
        ([SYSTEM, said("narrator", "More."), USER], "A", "system-prompt-unavailable"),
        ([said("system", {"rule": 1}), USER], "A", "system-prompt-unavailable"),
        ([*ASKED, ANSWER, said("system", "More."), USER], "A", "multiple-system-prompts"),
        ([SYSTEM, said("user", [{"type": "hologram"}])], "A", "input-unavailable"),
        ([SYSTEM, said("user", [{"type": "image"}])], "A", "input-unavailable"),
        (ASKED, "AIMessage(content='A')", "output-unavailable"),
        (ASKED, {"answer": "A"}, "output-unavailable"),
        (ASKED, "<generator object stream at 0x7f00>", "output-unavailable"),
        (ASKED, '[{"role": "assistant", "parts": [{"ty', "output-unavailable"),
        (WANTS_JSON, {"choices": [{"message": said("assistant", None)}]}, "output-unavailable"),
        (WANTS_JSON | {"response_format": {"type": "text"}}, {"a": 1}, "output-unavailable"),
        (ASKED, [ANSWER, ANSWER], "output-unavailable"),
        (ASKED, {"choices": [{"message": ANSWER}, {"message": ANSWER}]}, "output-unavailable"),
        (ASKED, ANSWER | {"finish_reason": "tool_calls"}, "output-unavailable"),
        (ASKED, [{"type": "function_call"}, ANSWER], "output-unavailable"),
        (ASKED, "<truncated due to size exceeding limit>", "payload-truncated"),
        (ASKED, said("assistant", {"id": 1e30}), "session-unreadable"),
        (
            ASKED,
            said("assistant", json.loads('{"a":' * 300 + "1" + "}" * 300)),
            "session-too-large",
        ),
    ],
)
def test_what_is_not_recognised_drops(inputs, outputs, reason):
    assert imported(call(inputs, outputs)).reason == reason


def test_a_span_of_user_data_gives_no_prompt():
    span = node("handle", inputs={"system": "billing", "prompt": "Q"})
    assert imported(span, call([USER], "A", parent="handle")).reason == "system-prompt-unavailable"


def test_an_agent_span_gives_the_prompt_only_to_its_own_question():
    span = node("invoke_agent helper", inputs=ASKED)
    assert imported(span, call([USER], "A", parent=span["name"])).prompt == "P"
    titling = call([said("user", "Write a title.")], "T", parent=span["name"])
    assert imported(span, titling).reason == "system-prompt-unavailable"


def test_a_wrapper_answers_for_an_inner_call_without_payloads():
    wrapper = call({"system": "P", "messages": [USER]}, "A", "ai.streamText")
    first = call(ASKED, None, "first", parent="ai.streamText", model="m-2026", requested_model="m")
    reading = imported(wrapper, first, call(None, None, "last", parent="ai.streamText", model="m"))
    assert (reading.output, reading.model, reading.losses) == ("A", "m-2026", {})


def test_a_promptless_call_beside_the_answer_drops():
    aside = call([said("user", "Classify: Q")], "billing", "aside")
    assert imported(aside, call(ASKED, "A")).reason == "system-prompt-unavailable"
    assert (
        imported(call(ASKED, "A"), call([USER], "T", "aside")).reason == "system-prompt-unavailable"
    )


def test_text_before_a_tool_ran_is_no_answer():
    assert imported(call(ASKED, "run(x)"), node("tool", "tool_call")).reason == "output-unavailable"


def test_calls_at_once_on_different_inputs_have_no_one_answer():
    other = call([SYSTEM, said("user", "Q2")], "A2", "other", ended_at="2027-01-01T00:00:00Z")
    assert imported(other, call(ASKED, "A")).reason == "output-unavailable"


def test_an_earlier_user_message_is_a_reported_loss_but_an_attachment_is_not_a_turn():
    reading = imported(call([SYSTEM, said("user", "First."), USER], "A"))
    assert (reading.input, list(reading.losses)) == ("Q", ["multi-turn"])
    reading = imported(call([*ASKED, said("user", [{"type": "image"}])], "A"))
    assert (reading.input, list(reading.losses)) == ("Q", ["non-text-content"])


def test_a_bare_object_is_the_answer_where_json_was_asked_for():
    assert imported(call(WANTS_JSON, {"due": "18:00"})).output == '{"due":"18:00"}'


def test_a_prefilled_reply_is_half_an_answer():
    prefilled = call([*ASKED, said("assistant", "{")], '"due": 1}', model="claude-sonnet-4-5")
    assert imported(prefilled).reason == "output-unavailable"


def test_a_turn_that_the_provider_holds_is_a_loss():
    request = {"instructions": "P", "input": "Q", "previous_response_id": "resp_1"}
    assert list(imported(call(request, "A")).losses) == ["multi-turn"]


def test_only_an_embedding_model_is_left_out():
    embedding = call("Q", [0.1], "embed", model="text-embedding-3-small")
    assert imported(call(ASKED, "A", model="ft:embedded-support"), embedding).output == "A"


def test_phoenix_text_that_is_valid_json_keeps_its_quotes():
    def dotted(role, content):
        return {"message.role": role, "message.content": content}

    written = {"phoenix.attributes": {"llm.output_messages.0.message.content": '"Ride on"'}}
    inputs, outputs = [dotted("system", "P"), dotted("user", "Q")], [dotted("assistant", "Ride on")]
    assert imported(call(inputs, outputs, attributes=written), by="phoenix").output == '"Ride on"'
