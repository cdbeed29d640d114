"""The default turn rule: the output holds what this session's calls wrote, and no history."""

import json

import pytest

from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.reasons import Drop
from tests.harness.labels import pieces_of
from tests.harness.mapping import (
    APPLICATIONS,
    DEPLOYMENTS,
    FIXTURES,
    mapped,
    options_for,
    options_from,
)
from tests.harness.programs import ROOT
from tests.mapping.cases import (
    A2,
    ASKED,
    CHAT,
    EMPTY_REPLY,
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
    gave,
    imported,
    lines,
    outcome,
    run,
    system,
    table,
    tool,
    transcript,
    user,
    uses,
)
from tests.mapping.test_adapters import ai, chatting, graph_call, human

SECOND = [*ASKED, bot(), user(Q2)]
AS_CONTEXT = transcript((Q, Earlier(A)), (Q2, A2))
SORRY, REPORT = "Sorry, that went wrong.", "The clerk finds that it is due on 3 May."
CLERK = call([system(OTHER), user()], REPORT, "clerk")


def test_it_is_the_default():
    assert TextOptions().multi_turn == "own"


@table(
    "nodes, expected",
    {
        "history is context": ([call(SECOND, A2)], AS_CONTEXT),
        "a call a turn": ([call(name="first"), call(SECOND, A2)], CHAT),
        "a reply between two calls": (
            [call(name="first"), call([*SECOND, bot(SORRY), user("Why?")], A2)],
            transcript((Q, A), (Q2, Earlier(SORRY)), ("Why?", A2)),
        ),
        "a text in place of a failed call's": (
            [
                *run(SORRY, call(outputs=None, name="first", status="failed"), name="one"),
                *run(A2, call([*ASKED, bot(SORRY), user(Q2)], A2)),
            ],
            transcript((Q, Earlier(SORRY)), (Q2, A2)),
        ),
        "a text in place of an unused reply": (
            [
                *run(SORRY, call(name="first"), name="one"),
                *run(A2, call([*ASKED, bot(SORRY), user(Q2)], A2)),
            ],
            transcript((Q, Earlier(SORRY)), (Q2, A2)),
        ),
        "turns between two calls, though a reply repeats": (
            [call(name="first"), call([*SECOND, bot(SORRY), user("Why?"), bot(), user("Oh.")], A2)],
            transcript((Q, A), (Q2, Earlier(SORRY)), ("Why?", Earlier(A)), ("Oh.", A2)),
        ),
        "a reply that repeats the request": ([call(SECOND, [*SECOND, bot(A2)])], AS_CONTEXT),
        "a reply that is only the request": ([call(SECOND, SECOND[:-1])], EMPTY_REPLY),
        "an answer that starts like the message before it": (
            run(f"{SORRY} {A}", call([*ASKED, bot(SORRY)], f"{SORRY} {A}")),
            transcript((Q, Earlier(SORRY), f"{SORRY} {A}")),
        ),
        "a live list, in a run with another argument": (
            run(A, call(SECOND), given={"question": Q, "language": "en"}),
            PLAIN,
        ),
        "a tool's result as a user's message": (
            [
                call(outputs="Action: loans", name="first"),
                tool(),
                call([*ASKED, bot("Action: loans"), user("Result: due 3 May")]),
            ],
            Trace(losses="tools-left-out"),
        ),
        "a retrieved text with the next question": (
            [call(name="first"), tool(), call([*ASKED, bot(), user(f"Notes: due 3 May {Q2}")], A2)],
            transcript((Q, A), (f"Notes: due 3 May {Q2}", A2)),
        ),
        "a greeting leaves one turn plain": ([call([system(), bot("Hello!"), user()])], PLAIN),
        "a greeting before a chat": (
            [call([system(), bot("Hello!"), *SECOND[1:]], A2)],
            AS_CONTEXT._replace(input=f"[turn 0 earlier reply] Hello!\n{AS_CONTEXT.input}"),
        ),
        "a shared memory ends with a reply": (
            run(A, call([*ASKED, bot(REPORT)])),
            transcript((Q, Earlier(REPORT), A)),
        ),
        "a live list ends with its own reply": (run(A, call([*ASKED, bot()])), PLAIN),
        "a live list ends with the next question": (run(A, call(SECOND), given=Q), PLAIN),
        "a reply that was really given twice": (
            run(A, call(SECOND), given=Q2),
            transcript((Q, Earlier(A)), (Q2, A)),
        ),
        "one given twice, by a run that was given the history too": (
            run(A, call([*ASKED, bot(), user(f"Asked: {Q2}")]), given=[Q, A, Q2]),
            transcript((Q, Earlier(A)), (f"Asked: {Q2}", A)),
        ),
        "a question that was recorded twice": ([call([*ASKED, user()])], PLAIN),
        "a remark in the history": (
            [call([*ASKED, uses(remark="Let me look."), gave()])],
            transcript((Q, Earlier("Let me look."), A), losses="tools-left-out"),
        ),
    },
)
def test_a_chat(nodes, expected):
    assert outcome(imported(*nodes), "own") == expected


def test_tool_calls_from_history_are_context():
    again = uses(call_id="c2")
    history = [*ASKED, uses(), gave(), bot(), user(Q2)]
    nodes = call(history, again, "first"), call([*history, again, gave("once", "c2")], A2)
    assert outcome(imported(*nodes), "own", with_tools=True) == Trace(
        lines(
            f"[turn 1] {Q}",
            '[turn 1 earlier call loans] {"card":7}',
            "[turn 1 loans returned] due 3 May",
            f"[turn 1 earlier reply] {A}",
            f"[turn 2] {Q2}",
            "[turn 2 loans returned] once",
        ),
        lines('[turn 2 calls loans] {"card":7}', f"[turn 2] {A2}"),
    )


REPORTED = transcript((Q, Earlier(REPORT), A), losses="handoff")


@pytest.mark.parametrize("rule", ["own", "transcript"])
@table(
    "nodes, expected",
    {
        "as a message": ([CLERK, call([*ASKED, bot(REPORT)])], REPORTED),
        "beside a handoff": ([CLERK, call([*ASKED, bot(REPORT), uses("back"), gave()])], REPORTED),
        "a critic's note, after the draft that it speaks of": (
            [
                call(outputs="Soon, I should think.", name="draft", **during(1, 2)),
                CLERK | during(2, 3),
                call(
                    [*ASKED, bot("Soon, I should think."), user(f"Note: {REPORT}")], **during(3, 4)
                ),
            ],
            transcript(
                (Q, Earlier("Soon, I should think."), Earlier(f"Note: {REPORT}"), A),
                losses="handoff",
            ),
        ),
        "one that it was not sent": ([CLERK, call()], Trace(losses="handoff")),
    },
)
def test_another_agents_reply_is_context(nodes, expected, rule):
    record = imported(*run(A, *nodes, given=Q))
    assert outcome(record, rule, multi_prompt="answering") == expected


def test_a_graphs_worker_may_report_in_a_user_message():
    note = human(REPORT) | {"name": "clerk"}
    clerk = CLERK | {
        "inputs": [[system(OTHER), human()]],
        "outputs": graph_call(reply=ai(REPORT, "w"))["outputs"],
    }
    record = chatting(clerk, graph_call(human(), note), state=[human(), note, ai()])
    assert outcome(record, "own", multi_prompt="answering") == REPORTED


@table(
    "messages, rationale, expected",
    {
        "an earlier reply": (SECOND, 'It said "It is due on Friday", which is wrong.', True),
        "its own reply": (SECOND, 'It said "Yes, for two more weeks".', False),
        "words that both have": ([*ASKED, bot(A2), user(Q2)], f'It said "{A2}".', False),
        "there is none": (ASKED, 'It said "It is due on Friday".', None),
    },
)
def test_what_a_rationale_quotes(messages, rationale, expected):
    found = mapped(imported(call(messages, A2)), "own", rationale=rationale)
    assert found.quotes_earlier_reply is expected


@pytest.mark.parametrize(
    "messages", [[*ASKED[:1], user(Q2)], SECOND, [*SECOND[:3], user("[turn 2] Hi"), user(Q2)]]
)
def test_where_the_newest_question_starts(messages):
    found = mapped(imported(call(messages, A2)), "own")
    assert found.input[found.question_at :] == Q2


@pytest.mark.parametrize("rule", ["own", "transcript", "collapse", "last-turn", "drop"])
def test_a_plain_trace_over_a_cap_is_cut_only_by_the_rules_that_show_every_turn(rule):
    question = " ".join(f"This is sentence {n}." for n in range(300))
    found = mapped(imported(call([system(), user(question)])), rule)
    assert list(found.losses) == ["shortened"]
    assert len(found.input) <= 2000 if rule in ("own", "transcript") else found.input == question


@table(
    "record, evidence",
    {
        "a greeting": (imported(call([system(), bot(REPORT), user()])), REPORT),
        "text around a graph's question": (chatting(graph_call(human(f"{REPORT}\n{Q}"))), REPORT),
    },
)
def test_the_background_of_a_lone_question_shows_if_the_judge_quotes_it(record, evidence):
    plain = mapped(record, "own", rationale=f"It answers well when asked: {Q}")
    assert (plain.input, plain.quotes_earlier_reply) == (Q, False)
    assert evidence in mapped(record, "own", rationale=f'It ignores "{evidence}"').input


def test_text_around_a_graphs_question_shows_if_it_holds_a_workers_report():
    clerk = graph_call(reply=ai(REPORT, "w"), name="clerk", prompt=OTHER)
    record = chatting(clerk, graph_call(human(f"{REPORT}\n{Q}")))
    assert mapped(record, "own").input == f"{REPORT}\n{Q}"


def test_the_runs_own_question_survives_a_long_wrapper():
    question = "Tell me the deadline for my parcel"
    passages = [f"Is shelf {n} open on day {n}?" for n in range(300)]
    wrapper = lines(*passages[:150], question, *passages[150:])
    record = imported(*run(A, call([system(), user(wrapper)]), given={"frage": question}))
    assert question in mapped(record, "own").input


def as_json(text):
    return json.loads(text) if text.startswith("{") else text


def words(text, label):
    """The texts under a label, or the whole of a plain field."""
    return [each for name, each in pieces_of(text) or [("turn 1", text)] if name == label]


@pytest.mark.parametrize("name", APPLICATIONS)
def test_an_application_has_its_own_reply_alone_in_the_output(name):
    application = APPLICATIONS[name]
    for each in application["sessions"]:
        truth, found = each["truth"], mapped(each, "own", **options_from(application))
        if not truth["belongs"]:
            continue
        assert not isinstance(found, Drop) and found.prompt == application["prompt"], found
        *earlier, last = turns = truth["turns"]
        now = f"turn {len(turns)}"
        assert list(map(as_json, words(found.output, now))) == [as_json(last["assistant"])]
        assert all(label.startswith(now) for label, _ in pieces_of(found.output))
        assert not any(token in found.output for token in truth["never"])
        for number, turn in enumerate(turns, start=1):
            assert words(found.input, f"turn {number}") == [turn["user"]]
        for number, turn in enumerate(earlier, start=1):
            replies = words(found.input, f"turn {number} earlier reply")
            assert turn["assistant"] is None or replies[-1] == turn["assistant"]
        for used in last["tools"] if "--with-tools" in application["flags"] else ():
            assert used["marker"] in found.input and f"calls {used['name']}]" in found.output
        for key, value in truth.get("values", {}).items():
            assert value in words(found.input, f"prompt value {key}")


def test_a_supervisor_has_its_workers_report_without_the_tools():
    session = APPLICATIONS["lg-supervisor"]["sessions"][0]
    found = mapped(session, "own", multi_prompt="answering")
    assert "[turn 1 earlier reply] Report WK11: 36 oak boards." in found.input


def test_a_transcript_has_each_reply_of_the_agent_and_no_others():
    session = APPLICATIONS["oa-customer-service"]["sessions"][-1]
    found = mapped(session, "transcript")
    assert [label for label, _ in pieces_of(found.output)] == [f"turn {n}" for n in (1, 2, 3, 5, 6)]
    assert words(found.input, "turn 4 earlier reply") == [
        "Wireless is free on decks five to seven."
    ]


@pytest.mark.parametrize("name", DEPLOYMENTS)
def test_a_deployment_has_each_reply_on_one_side(name):
    for each in DEPLOYMENTS[name]["sessions"]:
        found = mapped(each, "own", **options_for(name))
        for number, turn in enumerate(each["truth"]["turns"] * each["truth"]["belongs"], start=1):
            said = words(found.output, f"turn {number}")
            earlier = words(found.input, f"turn {number} earlier reply")
            assert (said + earlier).count(turn["assistant"]) == 1


def test_a_reply_is_in_one_traces_output_only():
    cohort = json.loads((ROOT / "fixtures/teams/judged-per-turn.json").read_text())
    for each in cohort["sessions"]:
        found, turns = mapped(each, "own"), each["truth"]["turns"]
        assert found.output.removeprefix(f"[turn {len(turns)}] ") == turns[-1]["assistant"]


@pytest.mark.parametrize("rule", ["own", "transcript"])
@pytest.mark.parametrize("name", FIXTURES)
def test_a_session_has_its_turns_and_no_text_that_its_label_forbids(name, rule):
    found, expected = mapped(FIXTURES[name], rule), FIXTURES[name]["expected"]
    assert isinstance(found, Drop) == isinstance(mapped(FIXTURES[name], "last-turn"), Drop)
    if not isinstance(found, Drop):
        assert found.turns == expected.get("turns", found.turns)
        assert not any(text in found.output for text in expected.get("not_in_output", ()))
