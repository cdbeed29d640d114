"""`--multi-prompt chosen`: one prompt's calls, wherever they ran in the session."""

import pytest

from kitaru2tracegrad.prompts.labels import text_label
from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.tracegrad.contract import text_hash
from tests.harness.mapping import APPLICATIONS, mapped
from tests.mapping.cases import (
    A2,
    ASKED,
    CHAT,
    EMPTY_REPLY,
    OTHER,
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
from tests.mapping.test_adapters import agents_call, openai_agents

SHARED = "shared-score"
FINAL = "Bring it back by Friday, please."
ANSWERS = call([system(OTHER), user()], FINAL, "answers")


def chosen(record, prompt=P, **options):
    return outcome(
        record, "own", multi_prompt="chosen", chosen_prompt=text_label(prompt), **options
    )


def looks(question, call_id, start):
    """A worker's two calls, a tool's result between them."""
    asked, used = [system(), user(question)], uses(call_id=call_id)
    first = call(asked, used, f"{call_id} first", **during(start, start + 3))
    history = [*asked, used, gave(call_id=call_id)]
    return first, call(history, f"Done: {question}", call_id, **during(start + 5, start + 8))


@table(
    "nodes, expected",
    {
        "a router's label": ([call(outputs="loans"), ANSWERS], Trace(Q, "loans", SHARED)),
        "a router's handoff": (
            [call(outputs=uses("to_loans", "{}")), ANSWERS],
            Trace(f"[turn 1] {Q}", "[turn 1 calls to_loans] {}", SHARED),
        ),
        "a plan that the application runs": ([call(), tool(), ANSWERS], Trace(losses=SHARED)),
        "a closing critic": (
            [ANSWERS, call([*ASKED, bot(FINAL)], "Too curt.")],
            transcript((Q, Earlier(FINAL), "Too curt."), losses=SHARED),
        ),
        "a critic in a loop": (
            [
                call([*ASKED, bot(A)], "Too curt.", "first"),
                ANSWERS,
                call([*ASKED, bot(A), bot("Too curt."), bot(FINAL)], "Good."),
            ],
            transcript((Q, Earlier(A), "Too curt.", Earlier(FINAL), "Good."), losses=SHARED),
        ),
        "a worker with two tasks": (
            [call(name="first"), call([system(), user(Q2)], A2), ANSWERS],
            CHAT._replace(losses=SHARED),
        ),
        "workers at once": (
            [*looks(Q, "a", 1), *looks(Q2, "b", 2), ANSWERS | during(20, 21)],
            transcript((Q, f"Done: {Q}"), (Q2, f"Done: {Q2}"), losses=f"tools-left-out {SHARED}"),
        ),
        "beside a call with no prompt": (
            [call(), call([user()], FINAL, "b")],
            Trace(losses=SHARED),
        ),
        "two choices": (
            [call(outputs={"choices": [{"message": bot(A)}, {"message": bot(A2)}]}), ANSWERS],
            transcript((Q, A, A2), losses=SHARED),
        ),
        "a later call failed": (
            [call(), ANSWERS, call([system(), user(Q2)], None, "later", status="failed")],
            Trace(losses=SHARED),
        ),
        "its only call failed": ([call(status="failed")], EMPTY_REPLY),
        "beneath a tool, so another prompt's session": (
            [tool(), call(parent="loans"), ANSWERS],
            Trace(Q, FINAL, SHARED, OTHER),
        ),
    },
)
def test_a_step(nodes, expected):
    assert chosen(imported(*run(FINAL, *nodes, given=Q))) == expected


def test_a_call_that_was_sent_only_a_summary_has_the_runs_input():
    summary = bot("For context, here is the conversation so far:\n<CONVERSATION HISTORY>")
    triage = agents_call([user()], {"type": "function_call"}, "triage", OTHER)
    record = openai_agents(triage, agents_call([summary]))
    record["nodes"][0]["inputs"] = Q
    assert chosen(record) == Trace(losses=SHARED)


def test_a_hash_or_a_template_chooses_too():
    record = imported(*run(FINAL, call(), ANSWERS))
    assert mapped(record, multi_prompt="chosen", chosen_prompt=text_hash(P)[:15]).output == A
    template = Template.parse("You run the {place} desk.")
    assert outcome(record, multi_prompt="chosen", template=template) == Trace(
        lines("[prompt value place] library", f"[turn 1] {Q}"),
        f"[turn 1] {A}",
        SHARED,
        template.text,
    )


def test_a_trace_names_the_prompts_that_ran_and_did_not_answer():
    padded = call([system(f"{P}\n"), user()])
    found = mapped(imported(*run(FINAL, padded, ANSWERS)), multi_prompt="answering")
    assert found.other_prompts == (text_hash(f"{P}\n"), text_hash(P))


@pytest.mark.parametrize(
    ("name", "prompt", "session", "asked", "said"),
    [
        ("lg-supervisor", 0, 0, "Any oak boards?", "Report WK11: 36 oak boards."),
        (
            "oa-customer-service",
            0,
            0,
            "a different cabin",
            "[turn 1 calls transfer_to_cabin_agent]",
        ),
        ("oa-judge-loop", 0, 1, "earlier reply] Things that go up", '"accepted": false}'),
        ("oa-agents-as-tools", 0, 1, "earlier reply] I suggest barley", "MENU CARD."),
    ],
)
def test_an_applications_other_prompt(name, prompt, session, asked, said):
    application = APPLICATIONS[name]
    text = application["other_prompts"][prompt]
    found = chosen(application["sessions"][session], text)
    assert (found.prompt, asked in found.input, said in found.output) == (text, True, True)
