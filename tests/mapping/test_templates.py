"""Every rendering of `--template` is one prompt, and its values go in the input."""

from kitaru2tracegrad.prompts.template import Template
from tests.harness.mapping import mapped
from tests.mapping.cases import (
    A2,
    CHAT,
    NO_SYSTEM,
    Q2,
    A,
    P,
    Q,
    Trace,
    bot,
    call,
    imported,
    lines,
    many_prompts,
    outcome,
    system,
    table,
    user,
    uses,
)

TEXT = "You run the library desk for {reader}.\nNotes: {notes}"
TEMPLATE = Template.parse(TEXT)
WITH_A_RULE = Template.parse(f"{TEXT}\nNever waive a fine.")
ANN, BOB = (TEXT.format(reader=name, notes="none") for name in ("Ann", "Bob"))
FOR_ANN, FOR_BOB, NOTES = (
    f"[prompt value {v}" for v in ("reader] Ann", "reader] Bob", "notes] none")
)
ASKED_1, SAID_1 = f"[turn 1] {Q}", f"[turn 1] {A}"


def asks(prompt, question=Q, reply=A, name="call"):
    return call([system(prompt), user(question)], reply, name)


TWO_TURNS = [asks(ANN, name="first"), asks(BOB, Q2, A2)]


@table(
    "nodes, rule, expected",
    {
        "a rendering": (
            [asks(ANN)],
            "transcript",
            Trace(lines(FOR_ANN, NOTES, ASKED_1), SAID_1, "", TEXT),
        ),
        "another prompt": ([asks(P)], "transcript", Trace(ASKED_1, SAID_1)),
        "two in one run": (
            [asks(ANN, reply=uses(), name="first"), asks(BOB)],
            "last-turn",
            Trace(lines(FOR_ANN, NOTES, FOR_BOB, ASKED_1), SAID_1, "tools-left-out", TEXT),
        ),
        "one a turn": (
            TWO_TURNS,
            "transcript",
            Trace(lines(FOR_ANN, NOTES, FOR_BOB, CHAT.input), CHAT.output, "", TEXT),
        ),
        "the last turn's alone": (
            TWO_TURNS,
            "last-turn",
            Trace(lines(FOR_BOB, NOTES, f"[turn 1] {Q2}"), f"[turn 1] {A2}", "multi-turn", TEXT),
        ),
        "a rendering and another prompt": (
            [asks(ANN, reply=uses(), name="first"), asks(P)],
            "transcript",
            many_prompts("the root calls have 2 different prompts"),
        ),
    },
)
def test_a_template(nodes, rule, expected):
    assert outcome(imported(*nodes), rule, template=TEMPLATE) == expected


def test_a_value_comes_from_the_prompt():
    assert mapped(imported(asks(ANN)), template=TEMPLATE).origins == {
        "prompt": (("call", "/inputs/0/content"),),
        "input [prompt value reader]": (("call", "/inputs/0/content"),),
        "input [prompt value notes]": (("call", "/inputs/0/content"),),
        "input [turn 1]": (("call", "/inputs/1/content"),),
        "output [turn 1]": (("call", "/outputs"),),
    }


AS_A_MESSAGE = Template.parse("Answer from the notes alone.\nAsked: {question}\nNotes: {notes}")


def rendered(question=Q):
    return user(AS_A_MESSAGE.text.format(question=question, notes="none"))


def values(question=Q):
    return lines(f"[prompt value question] {question}", NOTES)


@table(
    "nodes, asked, said",
    {
        "alone": ([call([rendered()])], values(), SAID_1),
        "one a turn": (
            [call([rendered()], A, "first"), call([rendered(), bot(), rendered(Q2)], A2)],
            lines(values(), values(Q2)),
            CHAT.output,
        ),
        "after plain history": (
            [call([user(), bot(), rendered(Q2)], A2)],
            lines(ASKED_1, f"[turn 1 earlier reply] {A}", values(Q2)),
            f"[turn 2] {A2}",
        ),
        "between examples and a nudge": (
            [call([user(Q2), bot(A2), rendered(), user("Be brief.")])],
            lines(f"[turn 1] {Q2}", f"[turn 1 earlier reply] {A2}", values(), "[turn 3] Be brief."),
            f"[turn 3] {A}",
        ),
        "before a plain question": (
            [call([rendered()], A, "first"), call([rendered(), bot(), user(Q2)], A2)],
            lines(values(), f"[turn 2] {Q2}"),
            CHAT.output,
        ),
    },
)
def test_a_template_as_the_user_message(nodes, asked, said):
    found = outcome(imported(*nodes), "own", template=AS_A_MESSAGE)
    assert found == Trace(asked, said, prompt=AS_A_MESSAGE.text)


def test_a_user_message_is_the_prompt_only_where_there_is_no_other():
    assert mapped(imported(call([system(), rendered()])), template=AS_A_MESSAGE).prompt == P
    edited = user(rendered()["content"].replace("Asked", "Question"))
    found = mapped(imported(call([edited])), template=AS_A_MESSAGE)
    assert found.detail["problem"].endswith("leaves the template on line 2")
    assert outcome(imported(call([rendered()]))) == NO_SYSTEM


def test_a_user_message_that_is_all_template_leaves_no_input():
    found = mapped(imported(call([user(P)])), template=Template.parse(P))
    assert found.reason == "input-unavailable"


RULED = f"{ANN}\nNever waive a fine."


@table(
    "prompt, earlier, expected",
    {
        "with none, a value swallows the deleted rule": (RULED, (), TEXT),
        "one with more fixed text fits": (RULED, (WITH_A_RULE,), RULED),
        "it does not fit": (ANN, (WITH_A_RULE,), TEXT),
        "one with less fits": (ANN, (Template.parse("You run the library {rest}"),), TEXT),
        "one with as much fits": (ANN, (Template.parse(TEXT.replace("reader", "name")),), TEXT),
    },
)
def test_an_earlier_template(prompt, earlier, expected):
    found = outcome(imported(asks(prompt)), template=TEMPLATE, earlier_templates=earlier)
    assert found.prompt == expected
