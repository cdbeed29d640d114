"""Every rendering of `--template` is one prompt, and its values go in the input."""

from kitaru2tracegrad.prompts.template import Template
from tests.harness.mapping import mapped
from tests.mapping.cases import (
    A2,
    CHAT,
    Q2,
    A,
    P,
    Q,
    Trace,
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


def test_a_value_is_cut_before_words():
    prompt = TEXT.format(reader="Ann", notes="n" * 1500)
    found = outcome(imported(asks(prompt, "q" * 1500)), template=TEMPLATE)
    assert (found.input.endswith("q" * 1500), found.losses) == (True, "shortened")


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
