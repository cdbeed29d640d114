"""Sessions with several prompts: whose they are, and which words are that agent's."""

from tests.mapping.cases import (
    A2,
    ASKED,
    CHAT,
    NO_SYSTEM,
    OTHER,
    Q2,
    A,
    Earlier,
    Q,
    Trace,
    bot,
    call,
    cut,
    gave,
    imported,
    many_prompts,
    outcome,
    run,
    system,
    table,
    transcript,
    user,
    uses,
)

TRIAGE = [system(OTHER), user()]
HANDED = Trace(losses="handoff")
TWO_PROMPTS = many_prompts("the root calls have 2 different prompts")
UNCLEAR = many_prompts(
    "several agents answered, and the record doesn't show whose reply was returned"
)
BOTH = many_prompts("the run returned the replies of several agents")
TO_DESK, TO_FINES = uses("transfer_to_desk"), uses("transfer_to_fines")
AT_DESK = [TO_DESK, gave('{"assistant": "desk"}')]
AT_FINES = [TO_FINES, gave('{"assistant": "fines"}')]
HANDS_OVER = call(TRIAGE, TO_DESK, "triage")
TITLE = call([system("Write a title."), user()], "A due date", "title")
FINE = "You owe two pounds."
Q3, A3 = "Thanks.", "You're welcome!"


def fines(messages, reply, name="fines", **fields):
    return call([system(OTHER), *messages], reply, name, **fields)


SESSIONS = {
    "a handoff": ([HANDS_OVER, call([*ASKED, TO_DESK, gave()])], HANDED),
    "asked in other words": (
        [HANDS_OVER, call([system(), user("Due date of card 7?")])],
        Trace("Due date of card 7?", losses="handoff"),
    ),
    "the first agent's tools are not its own": (
        [HANDS_OVER, call([*ASKED, uses(), gave()])],
        HANDED,
    ),
    "there and back": (
        [call(ASKED, TO_FINES, "first"), fines([user()], TO_DESK), call()],
        Trace(losses="tools-left-out handoff"),
    ),
    "a closing side call": (run(A, call(), TITLE), HANDED),
    "a title beside the answer": (run({"title": "A due date", "answer": A}, call(), TITLE), HANDED),
    "a title beside the answer and its footer": (
        run({"heading": "A due date", "body": f"{A} Bye!"}, call(), TITLE),
        BOTH,
    ),
    "a title that only part of the result has": (
        run(
            {"body": A, "heading": "Heading: A due date for a novel"},
            call(),
            TITLE | {"outputs": "A due date for a novel"},
        ),
        BOTH,
    ),
    "two agents with one reply": (run(A, fines([user()], A), call()), BOTH),
    "a closing call with no prompt": (run(A, call(), call([user()], "Due", "title")), HANDED),
    "a closing side call and no result": ([call(), TITLE], UNCLEAR),
    "a closing side call and a status": (run("ok", call(), TITLE), UNCLEAR),
    "a closing trace": (
        [call(), TITLE | {"trace_id": "2"}],
        many_prompts("the last trace has prompts of its own, so it may be a side call"),
    ),
    "a side trace in the middle": (
        [call(), TITLE | {"trace_id": "2"}, call([system(), user(Q2)], A2, "next", trace_id="3")],
        CHAT._replace(losses="handoff"),
    ),
    "an agent that joined in the middle stays in the chat": (
        [
            fines([user()], FINE),
            HANDS_OVER | {"trace_id": "2"},
            call(trace_id="2"),
            call([system(), user(Q2)], A2, "next", trace_id="3"),
        ],
        CHAT._replace(losses="handoff"),
    ),
    "a guard first": (run(A, fines([user()], "safe"), call()), HANDED),
    "a rewrite with more": (
        run(f"{A} Bye!", fines([user()], A), call(ASKED, f"{A} Bye!")),
        HANDED._replace(output=f"{A} Bye!"),
    ),
    "both replies returned": (run({"one": FINE, "two": A}, fines([user()], FINE), call()), BOTH),
    "a structure beside a text": (
        run(
            {"check": {"safe": True}, "body": f"{A} Bye!"}, call(), fines([user()], '{"safe":true}')
        ),
        BOTH,
    ),
    "the answering call has no prompt": ([HANDS_OVER, call([user()])], NO_SYSTEM),
    "another's answer in the history": (
        [
            fines([user()], FINE),
            fines([user(), bot(FINE), user(Q2)], TO_DESK, "b", trace_id="2"),
            call([*ASKED, bot(FINE), user(Q2), TO_DESK, gave()], A2, trace_id="2"),
        ],
        transcript((Q, Earlier(FINE)), (Q2, A2), losses="handoff"),
    ),
    "a history that it was handed": (
        [
            fines([user(), bot(FINE), user(Q2)], TO_DESK),
            call([*ASKED, bot(FINE), user(Q2), *AT_DESK], A2),
        ],
        transcript((Q, Earlier(FINE)), (Q2, A2), losses="handoff"),
    ),
    "a turn that it had been handed before": (
        [
            fines([user(), *AT_DESK, bot(), user(Q2), *AT_FINES, bot(FINE), user(Q3)], TO_DESK),
            call([*ASKED, *AT_DESK, bot(), user(Q2), *AT_FINES, bot(FINE), user(Q3), *AT_DESK], A3),
        ],
        transcript((Q, A), (Q2, Earlier(FINE)), (Q3, A3), losses="tools-left-out handoff"),
    ),
    "it stays on after a handoff": (
        [
            HANDS_OVER,
            call([*ASKED, TO_DESK, gave()]),
            call([system(), user(Q2)], A2, "b", trace_id="2"),
        ],
        CHAT._replace(losses="handoff"),
    ),
    "an earlier draft that another agent replaced": (
        [
            *run(FINE, call(), fines([user()], FINE)),
            call([system(), user(Q2)], A2, "next", trace_id="2"),
        ],
        transcript((Q, None), (Q2, A2), losses="multi-turn handoff"),
    ),
    "an earlier second try before a side call": (
        [
            *run(A, call(), call(ASKED, "No idea.", "worse"), TITLE),
            call([system(), user(Q2)], A2, "next", trace_id="2"),
        ],
        CHAT._replace(losses="handoff"),
    ),
    "an earlier reply before a side call, with no result": (
        [call(), TITLE, call([system(), user(Q2)], A2, "next", trace_id="2")],
        CHAT._replace(losses="handoff"),
    ),
}


@table("nodes, expected", SESSIONS)
def test_a_session_is_the_answering_agents(nodes, expected):
    assert outcome(imported(*nodes), multi_prompt="answering") == expected


@table(
    "nodes, expected",
    {
        "a handoff": (SESSIONS["a handoff"][0], TWO_PROMPTS),
        "a side call": (run(A, call(), TITLE), TWO_PROMPTS),
        "a side call with no prompt": (
            run(A, call([user(Q2)], "loans", "sort"), call()),
            NO_SYSTEM,
        ),
        "the gravest of two faults": (
            [
                call([user()], name="first"),
                call([system("<truncated due to size exceeding limit>")]),
            ],
            cut("prompt"),
        ),
    },
)
def test_by_default_it_needs_one_prompt(nodes, expected):
    assert outcome(imported(*nodes)) == expected


ALL_ITS_OWN = transcript((Q, A), (Q2, A2), (Q3, A3), losses="tools-left-out")
OTHERS_FIRST = transcript((Q, Earlier(A)), (Q2, A2), (Q3, A3), losses="tools-left-out")


@table(
    "first, second, expected",
    {
        "before a handoff": ([], AT_DESK, OTHERS_FIRST),
        "handed to another": (AT_FINES, AT_DESK, OTHERS_FIRST),
        "by any tool's name": ([], [uses("escalate"), AT_DESK[1]], OTHERS_FIRST),
        "its own, after a handoff": (AT_DESK, [], ALL_ITS_OWN),
        "a tool's name is no handoff": ([], [uses("transfer_to_savings"), gave()], ALL_ITS_OWN),
    },
)
def test_who_wrote_the_history(first, second, expected):
    history = [*ASKED, *first, bot(), user(Q2), *second, bot(A2), user(Q3)]
    assert outcome(imported(call(history, A3))) == expected


def test_the_last_turn_alone_has_no_context():
    history = [*ASKED, *AT_DESK, bot(), user(Q2)]
    assert outcome(imported(call(history, A2)), "last-turn") == Trace(Q2, A2, "multi-turn")
