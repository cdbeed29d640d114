"""The answer check: a reply is the answer unless the record shows that it was not."""

import pytest

from kitaru2tracegrad.mapping.values import is_same
from tests.harness.sessions import node
from tests.mapping.cases import (
    A2,
    AFTER_TOOLS,
    ASKED,
    FAILED,
    NOT_RETURNED,
    PLAIN,
    Q2,
    WANTS_TOOL,
    A,
    Q,
    Trace,
    bot,
    call,
    compact,
    during,
    gave,
    imported,
    no_answer,
    outcome,
    run,
    system,
    table,
    tool,
    user,
    uses,
)

SORRY = "Sorry, I can only help with loans."
DUE = {"title": "Emma", "days": 3}
NOTE = {"note": "Bring it back by Friday.", "days": 3}
PREFILLED = no_answer("the reply continues a prefilled message, so it is half an answer")
RACED = no_answer("two calls ran at once, and the record doesn't show which one answered")
SEVERAL = no_answer("the run returned several replies")

SILENT = {
    "no result": (A, None),
    "a blank result": (A, " "),
    "a status": (A, " Done\n"),
    "an id": (A, "loan-4711"),
    "a number": (A, 200),
    "no error": (A, {"error": None}),
    "a status in an object": (A, {"status": "queued", "count": 1}),
    "a status and an id for a label": ("overdue", {"status": "OK", "id": "loan-1"}),
    "a printed object": (A, "<Response [200]>"),
    "the question again": (A, {"asked": f" {Q}"}),
    "the run's input again": (A, {"reader": "Ann Lee"}),
    "a cut result": (A, {"answer": "<truncated due to size exceeding limit>"}),
    "JSON, a status": (compact(DUE), {"status": "ok"}),
    "a JSON list, and an id": ("[1, 2]", {"id": 7}),
}
MATCHING = {
    "the same": (A, A),
    "a reply that repeats the question": (Q, Q),
    "wrapped": (A, {"data": {"body": [A]}, "by": "The desk.", "at": "2026-03-01 18:00:00"}),
    "wrapped as JSON text": ('Say "hi".', compact({"answer": 'Say "hi".', "by": "The desk."})),
    "under an answer's key": (A, {"answer": A, "source": "The loans table."}),
    "under one of two": (A, {"answer": SORRY, "reply": A}),
    "beside a status called result": (A, {"result": "ok", "body": A}),
    "as its only text, a draft": (A, {"draft": A, "status": "sent"}),
    "a footer": (A, f"{A}\n\nThe library"),
    "a header": (A, f"Dear Ann, {A}"),
    "just long enough to be found": ("due on Friday, 3 May", "Emma: due on Friday, 3 May. Bye."),
    "a footer on a short reply": ("Friday.", "Friday. Anything else?"),
    "a short reply on its own line": ("Friday", "Dear Ann,\nFriday\nThe library"),
    "rendered": ("It is due on **Friday**.", "<p>It is due on <b>Friday</b>.</p>"),
    "a stream's chunks": ("On Friday.", ["On Fri", "day."]),
    **{
        f"a stream's chunks under {key}": ("On Friday.", [{key: "On Fri"}, {key: "day."}])
        for key in ("delta", "token", "text", "content")
    },
    "a preview": (f"{A} {A2}", f"{A} Yes..."),
    "a preview with an ellipsis": (f"{A} {A2}", f"{A}…"),
    "a part just long enough": ("Emma: due on Friday, 3 May. Bye.", "due on Friday, 3 May"),
    "without its scaffolding": ("Thought: easy.\nFinal Answer: Friday", "Friday"),
    "a label in another case": ("Overdue", "overdue"),
    "a label under an answer's key": ("overdue", {"answer": "overdue", "why": "Three days late."}),
    "a number as a number": ("3.50", 3.5),
    "a number in an object": ("3.50", {"fine": "3.5"}),
    "only layout": ("***", {"body": " *** "}),
    "the last message": (A, {"messages": [user(), bot(SORRY), bot()]}),
    "the last of a list of messages": (A, [user(), bot()]),
    "the last of plain messages": (A, {"messages": [SORRY, A]}),
    "beside messages that end with the user's": (A, {"messages": [user(SORRY)], "body": A}),
    "beside no messages": (A, {"messages": [], "body": A}),
    "beside a structured response": (A, {"messages": [bot()], "structured_response": NOTE}),
    "JSON, parsed": (compact(DUE), DUE),
    "JSON, fenced": (f"```json\n{compact(DUE)}\n```\n", {"loan": DUE, "by": "The desk."}),
    "JSON, with defaults": (compact(DUE), DUE | {"note": None, "tags": [], "kind": "loan"}),
    "JSON, encoded in a field": (compact(DUE), {"body": '{"days": 3, "title": "Emma"}'}),
    "JSON, merged into a state": (compact(DUE), DUE | {"shelf": "On the second floor."}),
    "JSON, with a footer": (compact(DUE), f"{compact(DUE)}\nThe library"),
    "JSON, its text field": (compact(NOTE), NOTE["note"]),
    "JSON, its label": (compact(DUE), "Emma"),
    "JSON, its answer field": (
        compact({"answer": A, "days": 3}),
        {"answer": A, "days": 3, "by": SORRY},
    ),
    "a JSON list": ("[1, 2]", [1, 2]),
}
CONTRARY = {
    "a fixed refusal": (A, SORRY),
    "a refusal in an object": (A, {"body": [SORRY]}),
    "another label": ("overdue", "returned"),
    "a label for prose": (A, "blocked"),
    "another label in an object": ("on-loan", {"state": "returned"}),
    "another truth value": ("true", False),
    "another number": ("41", 42),
    "another number as text": ("41", {"answer": "42"}),
    "a short reply within other words": ("No", "Not today, sorry."),
    "a short reply in the middle": ("Friday.", "Not Friday. Monday."),
    "a short part": (A, "on Friday"),
    "only layout, and other words": ("***", SORRY),
    "the reply, with a value masked": ("Your card is 4711, Ann.", "Your card is [hidden], Ann."),
    "a verdict beside the answer": ("off-topic", {"message": SORRY, "topic": "off-topic"}),
    "beside an empty answer": (A, {"answer": "", "draft": A}),
    "context beside the answer": (A, {"final_answer": SORRY, "first_try": A}),
    "context beside the output": (A, {"output": {"text": SORRY}, "first_try": A}),
    "context beside a final reply": (A, {"finalReply": SORRY, "check": A}),
    "an earlier message": (A, {"messages": [bot(), bot(SORRY)]}),
    "an earlier message in a list": (A, [bot(), bot(SORRY)]),
    "an earlier plain message": (A, {"messages": [A, SORRY]}),
    "a tool's message": (A, {"messages": [bot(), gave(SORRY)]}),
    "a tool's structure": (A, {"messages": [gave(A)], "structured_response": NOTE}),
    "an earlier message, beside a state": (A, {"messages": [bot(), user()], "body": SORRY}),
    "JSON, a value changed": (compact(DUE), DUE | {"days": 0}),
    "JSON, changed in a state": (compact(DUE), {"loan": DUE | {"days": 0, "id": 1}}),
    "JSON, a verdict in a state": ('{"safe": false}', {"safe": False, "answer": SORRY}),
    "JSON, a label beside prose": ('{"topic": "fines"}', {"route": "fines", "body": SORRY}),
    "JSON, a part of its text": (compact({"note": f"{A} {A2}"}), A2),
    "JSON, and an object of other values": (compact(DUE), {"fine": 0, "paid": False}),
    "a JSON list, changed": ("[1, 2]", [1]),
}


def returning(result, *calls):
    return imported(*run(result, *calls, given={"reader": "Ann Lee"}))


@table("reply, result", MATCHING)
def test_a_result_picks_its_reply_over_a_later_one(reply, result):
    calls = call(outputs=bot(reply)), call(outputs="I have no idea.", name="later")
    assert outcome(returning(result, *calls)) == Trace(output=reply)


@table("reply, result", SILENT)
def test_a_result_that_says_nothing_leaves_the_reply(reply, result):
    assert outcome(returning(result, call(outputs=bot(reply)))) == Trace(output=reply)


@table("reply, result", CONTRARY)
def test_a_reply_that_the_result_rules_out(reply, result):
    assert outcome(returning(result, call(outputs=bot(reply)))) == NOT_RETURNED


def asks(question, reply, name, **fields):
    return call([system(), user(question)], reply, name, **fields)


FIRST, SECOND = asks(Q, A, "first", **during(1, 5)), asks(Q, A2, "second", **during(2, 6))
PREFILL = [*ASKED, bot("It is due ")]
TOOL_AFTER = [call(), tool()]


@table(
    "record, expected",
    {
        "a race, the first returned": (returning({"best": A}, FIRST, SECOND), PLAIN),
        "a race, the second returned": (returning(A2, FIRST, SECOND), Trace(output=A2)),
        "a race, neither returned": (returning(SORRY, FIRST, SECOND), NOT_RETURNED),
        "a race, both returned": (returning({"all": [A, A2], "best": 0}, FIRST, SECOND), SEVERAL),
        "a race, no result": (imported(FIRST, SECOND), RACED),
        "a race with one that was cut off": (
            imported(FIRST | {"outputs": bot(finish_reason="length")}, SECOND),
            RACED,
        ),
        "a race with one that said nothing": (
            imported(FIRST | {"outputs": None}, SECOND),
            Trace(output=A2),
        ),
        "a second try": (imported(asks(Q, A2, "first"), call()), PLAIN),
        "the same reply twice": (returning(A, asks(Q, f"{A} ", "first"), call()), PLAIN),
        "a draft within the answer": (
            returning(f"{A} {A2}", asks(Q, f"{A} {A2}", "first"), call()),
            Trace(output=f"{A} {A2}"),
        ),
        "a first try at a structure": (
            returning(DUE, asks(Q, '{"days":3}', "first"), call(outputs=compact(DUE))),
            Trace(output=compact(DUE)),
        ),
        "at once on different inputs": (
            imported(FIRST, SECOND | {"inputs": [system(), user(Q2)]}),
            no_answer("the last two calls ran at once, on different inputs"),
        ),
        "an earlier turn's reply": (
            returning(A, call(), asks(Q2, A2, "later")),
            no_answer("the run returned an earlier call's reply"),
        ),
        "the replies to two inputs that share no history": (
            returning({"first": A, "second": A2}, call(), asks(Q2, A2, "later")),
            SEVERAL,
        ),
        "a failure after the reply that was returned": (
            returning(A, call(), call(outputs=None, name="later", status="failed")),
            PLAIN,
        ),
        "one of two choices": (
            returning(A, call(outputs=[{"message": bot()}, {"message": bot(A2)}])),
            PLAIN,
        ),
        "two messages as one": (
            returning(A + A2, call(outputs=[bot(), bot(A2)])),
            Trace(output=A + A2),
        ),
        "a prefill": (imported(call(PREFILL, "on Friday.")), PREFILLED),
        "a prefill and its rest": (returning(A, call(PREFILL, "on Friday.")), PLAIN),
        "a prefill, and a footer": (returning(f"{A} Bye.", call(PREFILL, "on Friday.")), PREFILLED),
        "a prefill after a tool": (
            imported(call([*ASKED, uses(), gave(), bot("It is")], " due.")),
            PREFILLED,
        ),
        "an empty prefill": (imported(call([*ASKED, bot("")])), PLAIN),
        "a tool after the reply": (
            imported(*TOOL_AFTER),
            no_answer("a tool ran after the last call"),
        ),
        "a tool after the reply, which was returned": (returning(A, *TOOL_AFTER), PLAIN),
        "a tool after the reply, and a part returned": (
            returning(A, call(outputs=f"send({A})"), tool()),
            no_answer("a tool ran after the last call"),
        ),
        "a hosted tool's node": (
            imported(call(outputs=[{"type": "web_search_call"}, bot()]), tool()),
            AFTER_TOOLS,
        ),
        "arguments that were returned": (
            returning(DUE, call(outputs=uses("report", compact(DUE), remark="Here."))),
            Trace(output=compact(DUE)),
        ),
        "arguments as a structured response": (
            returning({"structured_response": DUE}, call(outputs=uses("report", DUE))),
            Trace(output=compact(DUE)),
        ),
        "arguments that only the last call's span returned": (
            returning(
                None,
                call(ASKED, A2, "first"),
                *run(DUE, call(outputs=uses("report", DUE)), name="inner"),
            ),
            Trace(output=compact(DUE)),
        ),
        "arguments that were changed": (
            returning(DUE | {"days": 0}, call(outputs=uses("report", DUE))),
            WANTS_TOOL,
        ),
        "no arguments": (returning({}, call(outputs=uses("report", "{}"))), WANTS_TOOL),
        "arguments of a failed reply": (
            returning(DUE, call(outputs=uses("report", DUE), status="failed")),
            FAILED,
        ),
        "the outermost result counts": (
            returning(SORRY, *run(A, call(), name="inner")),
            NOT_RETURNED,
        ),
        "an inner result, where there is no other": (
            returning(None, *run(SORRY, call(), name="inner")),
            NOT_RETURNED,
        ),
        "not a result around the last call alone": (
            returning(None, asks(Q, A2, "first"), *run(A2, call(), name="inner")),
            PLAIN,
        ),
        "a result in an attribute": (
            imported(
                node("run", attributes={"logfire.attributes": {"return": SORRY}}),
                call(parent="run"),
                by="logfire",
            ),
            NOT_RETURNED,
        ),
    },
)
def test_which_reply_answers(record, expected):
    assert outcome(record) == expected


@table(
    "closing, reply",
    {"whole JSON": (bot(A2), compact(DUE)), "after a named agent": (bot(A2, name="worker"), A)},
)
def test_a_reply_that_continues_nothing(closing, reply):
    assert outcome(imported(call([*ASKED, closing], reply)), "last-turn").output == reply


@pytest.mark.parametrize(
    ("given", "result", "expected"),
    [
        ("5", 5.0, True),
        ("-.5", -0.5, True),
        ("true", True, True),
        ("RED", "red", True),
        ("2026-03-01T18:00", "2026-03-01T18:00:00", True),
        ("2026-03-01T18:00Z", "2026-03-01T18:00:00+00:00", True),
        ("18:00", "18:00:00", True),
        ("https://example.org", "https://example.org/", True),
        (" Two words ", "Two words", True),
        ([{"n": "1"}], [{"n": 1, "note": None}], True),
        ("5", 6, False),
        ("Two words", "two words", False),
        (None, "none", False),
        ("none", None, False),
        ("[]", [], False),
        ([1], [1, 2], False),
        ([1, 2], [2, 1], False),
        (["a"], "a", False),
        ({"n": None}, {}, False),
        ({"n": 1}, [1], False),
        ({"n": 1}, {"n": 1, "note": "Over the limit."}, False),
        ({"n": 1}, {"n": 1, "rows": [1]}, False),
    ],
)
def test_the_known_conversions(given, result, expected):
    assert is_same(given, result) is expected


@pytest.mark.parametrize(
    "result",
    [{"draft": A, "body": SORRY}, {"entwurf": A, "antwort": SORRY}, {"said": SORRY, "x": {"y": A}}],
)
def test_a_result_with_two_texts_and_no_named_answer_confirms_neither(result):
    unnamed = no_answer("the result has other text too, and names no answer")
    assert outcome(returning(result, call())) == unnamed


def test_what_the_call_was_sent_is_no_second_text():
    asked = f"{SORRY}\n{Q}"
    result = {"passage": SORRY, "body": A}
    assert outcome(returning(result, call([system(), user(asked)]))) == Trace(input=asked)


def test_a_critics_remark_under_a_key_of_its_own_is_no_answer():
    critic = call([system("You check replies."), user(A)], "Polite and correct.", "critic")
    record = returning({"status": "sent", "qa": "Polite and correct."}, call(), critic)
    assert outcome(record, multi_prompt="answering")[0] == "multiple-system-prompts"


def test_a_turn_that_no_model_answered_is_a_loss():
    [canned] = run(SORRY, name="canned", given="And the fine?")
    record = imported(*run(A, call(), given=Q), canned | {"name": "run"})
    assert outcome(record) == Trace(losses="multi-turn")
