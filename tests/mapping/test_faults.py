"""Text that no model wrote for the user is no answer, and a framework's text is no question."""

import pytest

from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.reasons import Drop
from tests.harness.mapping import mapped, stored_in
from tests.mapping import test_adapters as adapters
from tests.mapping.cases import (
    A2,
    ASKED,
    A,
    P,
    Q,
    bot,
    call,
    compact,
    during,
    imported,
    run,
    system,
    table,
    text,
    tool,
    user,
)

FAULTS = stored_in("faults")
DUE = {"days": 3}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gives_its_label(name):
    expected, found = FAULTS[name]["expected"], mapped(FAULTS[name], "last-turn")
    if isinstance(found, Drop):
        assert "disputed" in expected or found.reason in expected["drop"]
    else:
        assert [found.prompt, found.input, found.output] == [
            expected[key] for key in ("system_prompt", "input", "output")
        ]


ANALYSIS = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"


@pytest.mark.parametrize(
    "reply",
    [
        f"They seem cross.\n</think>\n\n{A}",
        f"Be calm.</think>{A}",
        f"</think>\n{A}",
        f"They want a date</think>{A}",
        f'I will say "Friday."</think>\n{A}',
        f"Hm.[/THINK]{A}",
        f"<think>Hm.</think><think>Well.</think>{A}",
        f"◁think▷Hm.◁/think▷{A}",
        f"[THINK]Hm.[/THINK]{A}",
        f"<reasoning>Hm.</reasoning>{A}",
        f"{ANALYSIS}<|channel|>final<|message|>{A}<|return|>",
        f"Hm.<|end|><|start|>assistant<|channel|>final<|message|>{A}",
        f"analysisThey seem cross.assistantfinal{A}",
    ],
)
def test_reasoning_is_left_out_by_its_markers(reply):
    assert mapped(imported(call(outputs=bot(reply)))).output == A


def test_channels_without_a_final_one_hold_no_answer():
    assert mapped(imported(call(outputs=bot(ANALYSIS)))).reason == "output-unavailable"


@pytest.mark.parametrize(
    "reply",
    [
        "The reasoning ends at </think> and the answer follows.",
        "Strip `</think>` first.",
        'The last tag is "</think>".',
        "There is one tag.\n</think> closes the block.",
        "Like this:\n```\n</think>\n```\nThat is all.",
        "Like this:\n<think>\nHm.\n</think>\nThat is all.",
        "The marker is <|channel|>final<|message|>, as in the guide.",
    ],
)
def test_a_marker_that_an_answer_speaks_of_stays(reply):
    assert mapped(imported(call(outputs=bot(reply)))).output == reply
    assert mapped(imported(*run(reply, call(outputs=bot(reply))))).output == reply


def test_the_result_shows_that_a_tag_among_words_ended_the_reasoning():
    assert mapped(imported(*run(A, call(outputs=bot(f"Be calm </think> {A}"))))).output == A


@pytest.mark.parametrize(
    "words",
    [
        "For context, here is the conversation I had with your colleague: it is overdue.",
        "For context: I borrowed it in May.",
    ],
)
def test_a_user_may_give_context(words):
    assert mapped(imported(call([system(), user(words)]))).input == words


@table(
    "content",
    {
        "in parts": [text("For context:"), text(f"[desk] said: {A2}")],
        "joined": "For context:\n[desk] called tool `transfer_to_agent` with parameters: {}",
    },
)
def test_adks_context_is_neither_question_nor_answer(content):
    found = mapped(imported(call([*ASKED, user(content)])), "last-turn")
    assert (found.input, found.output, found.turns) == (Q, A, 1)


def test_the_agents_sdks_summary_stands_for_earlier_turns():
    opening = (
        "For context, here is the conversation so far between the user and the previous agent:"
    )
    summary = bot(f"{opening}\n<CONVERSATION HISTORY>\n1. user: Hi.\n</CONVERSATION HISTORY>")
    found = mapped(imported(call([system(), summary, user()])))
    assert (found.input, found.output, list(found.losses)) == (Q, A, ["multi-turn"])


@table("arguments", {"decoded": {}, "as text": "{}"})
def test_an_output_tool_may_have_no_arguments(arguments):
    def returning(result):
        return mapped(adapters.pydantic_ai([adapters.ASKS], adapters.reports(arguments), result))

    assert returning({}).output == returning({"note": None}).output == "{}"
    assert returning({"status": "sent"}).reason == "output-unavailable"


def test_a_graphs_side_call_has_the_structure_that_its_parser_returned():
    router = adapters.graph_call(reply=adapters.ai("", "m0"), name="router", prompt="Route it.")
    parser = run(DUE, name="PydanticToolsParser")
    record = adapters.chatting(*run(DUE, router, *parser, name="chain"), adapters.graph_call())
    assert (mapped(record).prompt, mapped(record).output) == (P, A)
    found = mapped(record, multi_prompt="chosen", template=Template.parse("Route it."))
    assert compact(DUE) in found.output


def test_a_slow_tools_result_in_a_user_message_is_no_question():
    first = call(outputs="Action: loans", name="first", **during(1, 2))
    last = call([*ASKED, bot("Action: loans"), user("Observation: 3 May")], **during(9, 10))
    found = mapped(imported(*run(A, first, tool(**during(3, 8)), last, given=Q)), "last-turn")
    assert (found.input, found.output) == (Q, A)


def test_a_workers_note_that_closes_the_state_is_the_result():
    notes = [user(A2) | {"name": "researcher"}, user(A) | {"name": "coder"}]
    calls = call([system("You research."), user()], A2, "first"), call()
    found = mapped(imported(*run({"messages": [user(), *notes]}, *calls)), multi_prompt="answering")
    assert (found.prompt, found.output) == (P, A)
