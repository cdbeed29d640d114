"""Applications that add messages of their own, share a history, or return more than the reply."""

import gc

from kitaru2tracegrad.prompts.template import Template
from tests.harness.mapping import mapped
from tests.harness.sessions import node
from tests.mapping import test_adapters as adapters
from tests.mapping.cases import (
    A2,
    ASKED,
    CHAT,
    NOT_RETURNED,
    OTHER,
    PLAIN,
    Q2,
    A,
    Earlier,
    Q,
    Trace,
    bot,
    call,
    during,
    imported,
    many_prompts,
    no_answer,
    no_input,
    outcome,
    run,
    system,
    table,
    tool,
    transcript,
    user,
)
from tests.mapping.test_adapters import ai, chatting, graph_call, human, langgraph

SORRY, AGAIN = "Sorry, I can't say.", "That was no date. Try again."
ONLY_THE_LAST = transcript((Q, Earlier(A)), (Q2, A2))


def retried(given, result=A, second=AGAIN, starts=1):
    first = call(outputs="Soon, I think, or later.", **during(0, 1))
    history = [*ASKED, bot("Soon, I think, or later."), user(second)]
    return imported(
        *run(result, first, call(history, A, "again", **during(starts, 9)), given=given)
    )


def as_turns(second=AGAIN):
    return transcript((Q, "Soon, I think, or later."), (second, A))


@table(
    "record, expected",
    {
        "a retry": (retried({"args": [Q]}), PLAIN),
        "beside other data": (retried({"question": Q, "about": "A reader since May"}), PLAIN),
        "with time to type": (
            retried(Q, starts=2),
            no_input(
                "the run was not given its last user message, which may be a library's retry text"
            ),
        ),
        "given every turn": (retried([Q, AGAIN]), as_turns()),
        "given a turn of one word": (retried([Q, "Thanks"], second="Thanks"), as_turns("Thanks")),
        "given a turn that is then wrapped": (
            retried([Q, Q2], second=f"Question: {Q2}"),
            as_turns(f"Question: {Q2}"),
        ),
        "given the last turn": (retried(AGAIN), as_turns()),
        "given an id": (retried("due"), as_turns()),
        "a reply in two halves": (
            retried(Q, f"Soon, I think, or later. {A}"),
            no_answer("the run returned several replies"),
        ),
    },
)
def test_whose_the_later_user_messages_are(record, expected):
    assert outcome(record) == expected


@table(
    "result, expected",
    {
        "an empty answer": ({"answer": None, "blocked": True}, NOT_RETURNED),
        "an empty answer beside the draft": ({"answer": "", "draft": A}, NOT_RETURNED),
        "an empty answer beside the reply": ({"answer": None, "story": A}, NOT_RETURNED),
        "a bot's message": ({"bot_message": SORRY, "model": A}, NOT_RETURNED),
        "events": ([{"type": "token", "content": f"{word} "} for word in A.split()], PLAIN),
        "deltas": ([{"delta": "It is due on "}, {"delta": "Friday."}, {"done": True}], PLAIN),
        "other deltas": ([{"delta": "It is due on "}, {"delta": "Monday."}], NOT_RETURNED),
        "an answer beside messages": ({"messages": [bot()], "final_response": SORRY}, NOT_RETURNED),
        "a critic's note after it": ({"messages": [user(), bot(), user("Looks fine.")]}, PLAIN),
    },
)
def test_what_the_run_returned(result, expected):
    assert outcome(imported(*run(result, call()))) == expected


def test_a_list_as_html_is_a_known_conversion():
    listed = "Due:\n- on Friday\n- by noon"
    html = "<p>Due:</p><ul><li>on Friday</li><li>by noon</li></ul>"
    assert outcome(imported(*run(html, call(outputs=listed)))) == Trace(output=listed)


@table(
    "reply, expected",
    {
        "closed": (f"<think>They seem cross.\nBe calm.</think>\n{A}", A),
        "by another name": (f" <thinking>Hm.</thinking>{A}", A),
        "spoken of": (f"{A} <think> is a tag.", f"{A} <think> is a tag."),
    },
)
def test_reasoning_in_the_text_is_left_out(reply, expected):
    assert mapped(imported(call(outputs=reply))).output == expected


def test_reasoning_that_never_ends_is_no_answer():
    assert mapped(imported(call(outputs="<think>They seem"))).reason == "output-unavailable"


@table(
    "result, expected",
    {
        "as the answer": (
            {"answer": "Polite and correct."},
            Trace(A, "Polite and correct.", "handoff", OTHER),
        ),
        "not at all": (
            None,
            many_prompts(
                "several agents answered, and the record doesn't show whose reply was returned"
            ),
        ),
    },
)
def test_a_closing_call_whose_reply_is_returned(result, expected):
    closing = call([system(OTHER), user(A)], "Polite and correct.", "closing")
    record = imported(*run(result, call(), tool("send"), closing))
    assert outcome(record, multi_prompt="answering") == expected


def second_turn(*first_turn):
    return imported(call([system(), user(), *first_turn, user(Q2)], A2))


@table(
    "record, expected",
    {
        "one name": (second_turn(bot(name="desk")), CHAT),
        "two names": (
            second_turn(bot(SORRY, name="fines"), bot(name="desk")),
            transcript((Q, Earlier(SORRY), Earlier(A)), (Q2, A2)),
        ),
        "examples": (
            imported(
                call(
                    [
                        system(),
                        user(Q2) | {"example": True},
                        bot(A2, name="example_assistant"),
                        user(),
                    ]
                )
            ),
            PLAIN,
        ),
        "a trace of another function": (
            imported(*run(A, call(), given=Q), node("feedback", inputs=Q2, outputs=SORRY)),
            PLAIN,
        ),
    },
)
def test_an_imported_history(record, expected):
    assert outcome(record) == expected


def after(*earlier, name=None, later=()):
    """A graph's second turn, whose first a checkpointer kept."""
    reply = ai(A2, "lc_run--2", name=name)
    state = [human(), *earlier, human(Q2), *later, reply]
    return chatting(graph_call(human(Q2), reply=ai(A2, "lc_run--2")), given=Q2, state=state)


SIGNED, NOTE = ai(A, "lc_run--1"), human("Found 3 May.") | {"name": "researcher"}
EXAMPLES = graph_call(human(Q2), ai(A2), human(f"Question: {Q}"))


@table(
    "record, expected",
    {
        "its own name": (after(SIGNED | {"name": "desk"}, name="desk"), CHAT),
        "another name": (after(SIGNED | {"name": "fines"}, name="desk"), ONLY_THE_LAST),
        "a fixed text": (after(ai(SORRY, "u1")), transcript((Q, Earlier(SORRY)), (Q2, A2))),
        "a provider's id": (after(ai(A, "msg_1", response_metadata={"model": "m"})), CHAT),
        "a worker's notes": (
            after(NOTE, SIGNED, later=[NOTE]),
            transcript((Q, Earlier("Found 3 May."), A), (Q2, A2)),
        ),
        "turns that a later step removed": (
            chatting(
                node("model", inputs={"messages": [human(), SIGNED, human(Q2)]}),
                graph_call(human(), SIGNED, human(Q2), reply=ai(A2)),
                given=Q2,
                state=[human(Q2), ai(A2)],
            ),
            CHAT,
        ),
        "examples before the question": (
            langgraph({"question": Q}, {"answer": A}, EXAMPLES),
            PLAIN,
        ),
        "history under a key of its own": (
            langgraph({"question": Q, "chat": [Q2, A2]}, {"answer": A}, EXAMPLES),
            transcript((Q2, A2), (Q, A)),
        ),
        "the answer beside messages": (
            langgraph({"messages": [human()]}, {"messages": [human()], "answer": A}),
            PLAIN,
        ),
    },
)
def test_a_graphs_history(record, expected):
    assert outcome(record) == expected


def test_a_prompt_beside_a_deferred_tools_result_is_a_turn():
    part, request, response = adapters.part, adapters.request, adapters.response
    history = [
        request(part("user-prompt", "Hello.")) | {"run_id": "1"},
        response(part("tool-call", tool_name="loans", args={}), run_id="1"),
        request(part("tool-return", "3 May"), part("user-prompt", Q)) | {"run_id": "2"},
        response(part("text", A), run_id="2"),
        request(part("user-prompt", Q2)) | {"run_id": "3"},
    ]
    record = adapters.pydantic_ai(history, response(part("text", A2)), A2, Q2)
    turns = ("Hello.", None), (Q, A), (Q2, A2)
    assert outcome(record) == transcript(*turns, losses="multi-turn tools-left-out")


def test_the_agents_sdks_input_fills_in_what_a_filter_trimmed_but_not_what_it_redacted():
    def given(*messages):
        record = adapters.openai_agents(adapters.agents_call([user(Q2)], [bot(A2)]), result=A2)
        record["nodes"][0]["inputs"] = list(messages)
        return outcome(record)

    assert given(user(), bot(), user(Q2)) == CHAT
    assert given(user(), bot(), user("I am ann@example.org")) == Trace(Q2, A2)


def test_a_template_that_gains_a_placeholder_keeps_its_sessions():
    record = imported(call([system("You serve Ann, who has the Gold card."), user()]))
    earlier = (Template.parse("You serve {name}, who has the Gold card."),)
    corrected = Template.parse("You serve {name}, who has the {card} card.")
    assert mapped(record, template=corrected, earlier_templates=earlier).prompt == corrected.text


def test_a_dropped_session_is_freed_without_the_collector():
    record = imported(call([user()]))
    mapped(record)
    gc.collect()
    gc.disable()
    try:
        assert mapped(record).reason == "system-prompt-unavailable"
        assert gc.collect() == 0
    finally:
        gc.enable()
