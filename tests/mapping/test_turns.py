"""A session's turns, from its calls and from the history that they carry."""

import pytest

from tests.harness.mapping import mapped
from tests.harness.sessions import llm, session
from tests.mapping.cases import (
    A2,
    AFTER_TOOLS,
    ASKED,
    CHAT,
    PLAIN,
    Q2,
    A,
    Earlier,
    P,
    Q,
    Trace,
    bot,
    call,
    during,
    gave,
    imported,
    outcome,
    run,
    said,
    system,
    table,
    text,
    tool,
    transcript,
    user,
    uses,
)

Q3, A3 = "Thanks.", "You're welcome!"
THREE = transcript((Q, A), (Q2, A2), (Q3, A3))
ACTION, OBSERVATION = "Thought: look.\nAction: loans", "Observation: due 3 May"
SECOND = [*ASKED, bot(), user(Q2)]


def turn(number, messages, reply, **fields):
    """A call in a trace of its own."""
    return call([system(), *messages], reply, f"call {number}", trace_id=str(number), **fields)


def checked(number, result, *calls):
    return run(result, *calls, name=f"run {number}")


CHATS = {
    "carried as history": ([call(SECOND, A2)], CHAT),
    "a call a turn": ([call(name="first"), call(SECOND, A2)], CHAT),
    "a trace a turn": ([turn(1, [user()], A), turn(2, SECOND[1:], A2)], CHAT),
    "no history": ([turn(1, [user()], A), turn(2, [user(Q2)], A2)], CHAT),
    "a turn that only the history has": (
        [call(name="first"), call([*SECOND, bot(A2), user(Q3)], A3)],
        THREE,
    ),
    "a window that slides": (
        [call(SECOND, A2, "first"), call([system(), user(Q2), bot(A2), user(Q3)], A3)],
        THREE,
    ),
    "the whole history each time": (
        [call(name="a"), call(SECOND, A2, "b"), call([*SECOND, bot(A2), user(Q3)], A3)],
        THREE,
    ),
    "a template around the latest question": (
        [call([system(), user(f"Q: {Q}")], A, "first"), call(SECOND, A2)],
        transcript((f"Q: {Q}", A), (Q2, A2)),
    ),
    "an answer that the history rewords": (
        [call(name="first"), call([*ASKED, bot("Friday."), user(Q2)], A2)],
        transcript((Q, A, Earlier("Friday.")), (Q2, A2)),
    ),
    "the same words twice": (
        [call(name="first"), call([*ASKED, bot(), user()], A2)],
        transcript((Q, A), (Q, A2)),
    ),
    "the same words in a window": (
        [call([*ASKED, bot(), user()], A2, "first"), call([*ASKED, bot(A2), user()], A3)],
        transcript((Q, A), (Q, A2), (Q, A3)),
    ),
    "the same words in two traces": (
        [turn(1, [user()], A), turn(2, [user()], A2)],
        transcript((Q, A), (Q, A2)),
    ),
    "the same words below two spans": (
        [*checked(1, A, call()), *checked(2, A2, call(ASKED, A2, "again"))],
        transcript((Q, A), (Q, A2)),
    ),
    "one question put twice": ([call(SECOND, "Draft.", "first"), call(SECOND, A2)], CHAT),
    "two messages before a reply": (
        [call([*ASKED, user(Q2)], A2)],
        transcript((Q, None), (Q2, A2)),
    ),
    "an image as a turn": (
        [call([*ASKED, bot(), user([{"type": "image"}]), bot(A2), user(Q3)], A3)],
        transcript((Q, A), (None, A2), (Q3, A3), losses="non-text-content"),
    ),
    "two replies in a turn": (
        [call([*ASKED, bot("Hello."), bot(), user(Q2)], A2)],
        CHAT._replace(output=f"[turn 1] Hello.\n{CHAT.output}"),
    ),
    "a remark before a tool": (
        [call([*ASKED, uses(remark="Let me look."), gave(), bot(), user(Q2)], A2)],
        CHAT._replace(losses="tools-left-out"),
    ),
    "an output tool in the history": (
        [call([*ASKED, uses(), gave("Returning structured response: card=7"), user(Q2)], A2)],
        transcript((Q, '{"card":7}'), (Q2, A2)),
    ),
    "an earlier reply was cut off": (
        [call(ASKED, bot(finish_reason="length"), "first"), call(SECOND, A2)],
        CHAT._replace(losses="reply-cut-off"),
    ),
    "an earlier reply failed": (
        [call(ASKED, bot("It is", finish_reason="error"), "first"), call([system(), user(Q2)], A2)],
        transcript((Q, None), (Q2, A2), losses="multi-turn"),
    ),
    "an earlier run returned something else": (
        [*checked(1, "Sorry, no.", call()), *checked(2, A2, turn(2, [user(Q2)], A2))],
        transcript((Q, None), (Q2, A2), losses="multi-turn"),
    ),
    "an earlier run returned its first try": (
        [*checked(1, A, call(), call(ASKED, "No idea.", "worse")), turn(2, [user(Q2)], A2)],
        CHAT,
    ),
    "a run of two turns, and a later one": (
        [*checked(1, A2, call(), call(SECOND, A2, "second")), turn(3, [user(Q3)], A3)],
        THREE,
    ),
    "a tool round in a trace of its own": (
        [turn(1, [user()], uses()), turn(2, [user(), uses(), gave()], A)],
        AFTER_TOOLS,
    ),
    "a tool round that lacks the history": (
        [turn(1, [user()], uses()), turn(2, [user()], A)],
        AFTER_TOOLS,
    ),
    "a tool round with a reworded question": (
        [call(ASKED, uses(), "first"), call([system(), user("Due date?"), uses(), gave()])],
        AFTER_TOOLS,
    ),
    "a tool round with only the result": (
        [call(ASKED, uses(), "first"), call([gave()], A, "second"), call(ASKED, A)],
        AFTER_TOOLS,
    ),
    "a result that the application sends as a user's message": (
        run(
            A,
            call(ASKED, ACTION, "first", **during(1, 2)),
            tool(**during(2, 2)),
            call([*ASKED, bot(ACTION), user(OBSERVATION)], **during(2, 3)),
            given=Q,
        ),
        AFTER_TOOLS,
    ),
    "a user's own observation": (
        [call([*ASKED, bot(ACTION), user(OBSERVATION)], A2)],
        transcript((Q, ACTION), (OBSERVATION, A2)),
    ),
    "a new question while a tool is open": (
        [call(ASKED, uses(), "first"), call([system(), user(Q2)], A2)],
        transcript((Q, None), (Q2, A2), losses="multi-turn tools-left-out"),
    ),
}


@table("nodes, expected", CHATS)
def test_a_transcript(nodes, expected):
    assert outcome(imported(*nodes)) == expected


@table(
    "result",
    {
        "anthropic": user([{"type": "tool_result", "tool_use_id": "c1", "content": "3 May"}]),
        "bedrock": user([{"toolResult": {"content": [{"text": "3 May"}]}}]),
        "gemini": {"role": "user", "parts": [{"function_response": {"response": {}}}]},
        "opentelemetry": {"role": "user", "parts": [{"type": "tool_call_response"}]},
        "with an id": user("3 May") | {"tool_call_id": "c1"},
        "openinference": {"message.role": "user", "message.tool_call_id": "c1"},
        "openinference, with text": {
            "message.role": "user",
            "message.tool_call_id": "c1",
            "message.content": "3 May",
        },
        "with a blank text": user([{"type": "tool_result"}, text(" ")]),
        "a function": said("function", "3 May"),
        "smolagents": said("tool-response", "3 May"),
    },
)
def test_a_tools_result_is_no_question(result):
    assert outcome(imported(call([*ASKED, uses(), result]))) == AFTER_TOOLS


def test_the_turn_rules():
    record = imported(call(SECOND, A2, "first"), call([*SECOND, bot(A2), user(Q3)], A3))
    assert outcome(record, "collapse") == Trace(Q2, A3, "multi-turn")
    assert outcome(record, "last-turn") == Trace(Q3, A3, "multi-turn")
    assert mapped(record, "collapse").losses == {"multi-turn": {"turns": 3, "rule": "collapse"}}
    assert outcome(record, "drop") == ("multi-turn", "the session has several turns")
    assert (mapped(record).turns, mapped(record, "last-turn").turns) == (3, 1)


@pytest.mark.parametrize("rule", ["own", "transcript", "collapse", "last-turn", "drop"])
def test_one_turn_is_plain_under_every_rule(rule):
    assert outcome(imported(call()), rule) == PLAIN


def test_two_turns_are_several():
    assert outcome(imported(call(SECOND, A2)), "drop")[0] == "multi-turn"


def test_the_last_turn_needs_no_earlier_question():
    record = session(llm("a", None, A2, P), llm("b", Q, A, P))
    assert outcome(record, "last-turn") == Trace(losses="multi-turn")


def test_a_collapsed_chat_has_the_tools_of_all_its_calls():
    nodes = call(ASKED, uses(), "a"), call([*ASKED, uses(), gave()], A, "b"), call(SECOND, A2)
    assert outcome(imported(*nodes), "collapse").losses == "multi-turn tools-left-out"
    assert outcome(imported(*nodes), "last-turn").losses == "multi-turn"
