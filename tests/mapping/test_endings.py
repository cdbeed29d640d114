"""How a reply ended: the SDKs' own finish reasons, in each place where one is recorded."""

import pytest

from tests.harness.sessions import llm, session
from tests.mapping.cases import (
    A2,
    ASKED,
    CUT_OFF,
    EMPTY_REPLY,
    FAILED,
    PLAIN,
    WANTS_TOOL,
    A,
    P,
    Q,
    bot,
    call,
    imported,
    numbered,
    outcome,
    run,
    table,
    uses,
    with_attributes,
)

REASONS = {
    PLAIN: "stop end_turn stop_sequence STOP completed COMPLETE eos 1 FINISH_REASON_UNSPECIFIED",
    CUT_OFF: """length max_tokens maxTokens MAX_TOKENS FinishReason.MAX_TOKENS content_filter
        content-filter content_filtered refusal SAFETY RECITATION BLOCKLIST
        SPII PROHIBITED_CONTENT model_context_window_exceeded types.FinishReason.SAFETY
        network_error USER_CANCEL abort other unknown 2""",
    WANTS_TOOL: "tool_calls tool-calls tool_use toolUse function_call function_calls pause_turn",
    FAILED: """error cancelled aborted tripwire server_timeout MALFORMED_FUNCTION_CALL
        UNEXPECTED_TOOL_CALL malformed_tool_use malformed_model_output schema_enforcement_failed
        guardrail_intervened MODEL_ARMOR""",
}
CONTENT = {"role": "model", "parts": [{"text": A}]}
AI = {"type": "ai", "content": A}


def replied(outputs, **fields):
    return imported(call(outputs=outputs, **fields))


def attribute(name, value):
    return with_attributes({name: value}, inputs=ASKED, outputs=A)


PLACES = {
    "chat": lambda r: replied({"choices": [{"message": bot(), "finish_reason": r}]}),
    "anthropic": lambda r: replied(bot(stop_reason=r)),
    "converse": lambda r: replied({"output": {"message": bot()}, "stopReason": r}),
    "ollama": lambda r: replied({"message": bot(), "done_reason": r}),
    "responses": lambda r: replied({"output": [bot(status="completed")], "status": r}),
    "a responses message": lambda r: replied([bot(status=r)]),
    "gemini": lambda r: replied({"candidates": [{"content": CONTENT, "finishReason": r}]}),
    "adk": lambda r: replied({"content": CONTENT, "error_code": r}),
    "langchain": lambda r: replied(AI | {"response_metadata": {"stop_reason": r}}),
    "a generation": lambda r: replied([{"message": AI, "generation_info": {"finish_reason": r}}]),
    "in javascript": lambda r: replied([{"message": AI, "generationInfo": {"finish_reason": r}}]),
    "llamaindex": lambda r: replied({"message": bot(), "raw": {"choices": [{"finish_reason": r}]}}),
    "llamaindex anthropic": lambda r: replied({"message": bot(), "raw": {"stop_reason": r}}),
    "autogen": lambda r: replied({"content": A, "finish_reason": r}),
    "vercel": lambda r: replied({"text": A, "finishReason": {"unified": r, "raw": "x"}}),
    "mastra": lambda r: replied(A, attributes={"finishReason": r}),
    "metadata": lambda r: replied(A, metadata={"finish_reason": r}),
    "metadata bedrock": lambda r: replied(A, metadata={"stopReason": r}),
    "metadata anthropic": lambda r: replied(A, metadata={"stop_reason": r}),
    "opentelemetry": lambda r: attribute("gen_ai.response.finish_reasons", [r]),
    "vercel attribute": lambda r: attribute("ai.response.finishReason", r),
    "openinference": lambda r: attribute("llm.finish_reason", r),
    "the raw reply": lambda r: attribute("output.value", bot(stop_reason=r)),
    "the raw completion": lambda r: attribute(
        "output.value", {"choices": [{"message": bot(), "finish_reason": r}]}
    ),
    "the raw candidate": lambda r: attribute("output.value", {"candidates": [{"finishReason": r}]}),
    "openllmetry": lambda r: with_attributes(
        numbered("gen_ai.completion", {"content": A, "finish_reason": r}), inputs=ASKED
    ),
    "around a selector": lambda r: session(
        llm(
            "call",
            Q,
            A,
            P,
            outputs={"choices": [{"message": bot(), "finish_reason": r}]},
            output_text_selector="/choices/0/message/content",
        )
    ),
    "beside a selector": lambda r: session(
        llm("call", Q, A, P, outputs={"text": A, "stop_reason": r})
    ),
}


@pytest.mark.parametrize(
    ("reason", "expected"),
    [(r, each) for each, reasons in REASONS.items() for r in reasons.split()],
)
def test_a_finish_reason(reason, expected):
    assert outcome(PLACES["chat"](reason)) == expected


@table("place", PLACES)
def test_a_place_for_one(place):
    assert [outcome(place(r)) for r in ("stop", "length", "error")] == [PLAIN, CUT_OFF, FAILED]


@table(
    "record, expected",
    {
        "an empty reason": (replied(bot(finish_reason="")), PLAIN),
        "a reason that is no word": (replied(bot(finish_reason={"code": 7})), CUT_OFF),
        "an order's status beside a selector": (
            session(llm("call", Q, A, P, outputs={"text": A, "status": "cancelled"})),
            PLAIN,
        ),
        "a guardrail on InvokeModel": (
            replied(bot(stop_reason="end_turn") | {"amazon-bedrock-guardrailAction": "INTERVENED"}),
            FAILED,
        ),
        "a guardrail that let it pass": (
            replied(bot() | {"amazon-bedrock-guardrailAction": "NONE"}),
            PLAIN,
        ),
        "a guardrail under Vercel's name for it": (
            PLACES["chat"]({"unified": "content-filter", "raw": "guardrail_intervened"}),
            FAILED,
        ),
        "incomplete": (replied({"output": [bot()], "status": "incomplete"}), CUT_OFF),
        "incomplete and failed": (
            replied({"output": [bot(status="incomplete")], "status": "failed"}),
            FAILED,
        ),
        "still running": (replied({"output": [bot()], "status": "in_progress"}), FAILED),
        "an error": (replied({"output": [bot()], "error": {"code": "server_error"}}), FAILED),
        "interrupted": (replied({"content": CONTENT, "interrupted": True}), FAILED),
        "an invalid tool call": (replied(AI | {"invalid_tool_calls": [{"args": "{"}]}), FAILED),
        "a failed node": (replied(A, status="failed"), FAILED),
        "cut off in a tool call": (
            replied(uses(remark=A) | {"finish_reason": "length"}),
            WANTS_TOOL,
        ),
        "cut off before a word": (replied(bot("", finish_reason="length")), EMPTY_REPLY),
        "failed, and returned all the same": (
            imported(*run(A, call(outputs=bot(finish_reason="error")))),
            FAILED,
        ),
        "cut off, and returned": (
            imported(*run(A, call(outputs=bot(finish_reason="length")), call(ASKED, A2, "next"))),
            CUT_OFF,
        ),
        "cut off, then tried again": (
            imported(call(outputs=bot("It is", finish_reason="length")), call(name="again")),
            PLAIN,
        ),
    },
)
def test_an_ending(record, expected):
    assert outcome(record) == expected
