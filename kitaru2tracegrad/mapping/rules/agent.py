"""Whose session it is: the agent under study, its calls, and its answer in each run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from kitaru2tracegrad.mapping.model import Run, Unmappable
from kitaru2tracegrad.mapping.options import PromptRule
from kitaru2tracegrad.mapping.payloads import sketch
from kitaru2tracegrad.mapping.rules.answer import Answer, answer_of
from kitaru2tracegrad.mapping.rules.prompts import Prompt
from kitaru2tracegrad.mapping.rules.steps import Step
from kitaru2tracegrad.reasons import Drop, SourceReason


@dataclass(frozen=True)
class Agent:
    """`steps` are all the session's, up to the one that gave `answer`. `own` are the agent's."""

    prompt: Prompt
    answer: Answer
    steps: Sequence[Step]
    own: Sequence[Step]
    answers: Mapping[Run, Answer]
    other_prompts: int


def agent_of(runs: Sequence[Sequence[Step]], rule: PromptRule) -> Agent:
    steps = [step for run in runs for step in run]
    agents = {step.agent: step.prompt for step in steps}
    if rule == "drop" or len(agents) == 1:
        _require_one_prompt(steps, agents)
    answer = answer_of(runs[-1])
    prompt = answer.step.prompt
    if isinstance(prompt, Drop):
        raise Unmappable.of(prompt)
    _require_one_conversation(runs)
    answers = {answer.step.run: answer}
    for run in runs[:-1]:
        with suppress(Unmappable):
            answers[run[0].run] = answer_of(run)
    steps = steps[: steps.index(answer.step) + 1]
    own = [step for step in steps if step.agent == prompt.text]
    _require_turn_by_turn(own)
    first = own[0].prompt
    return Agent(
        first if isinstance(first, Prompt) else prompt, answer, steps, own, answers, len(agents) - 1
    )


def _require_one_prompt(steps: Sequence[Step], agents: Mapping[str | None, object]) -> None:
    if unread := [step.prompt for step in steps if isinstance(step.prompt, Drop)]:
        raise Unmappable.of(min(unread, key=lambda each: list(SourceReason).index(each.reason)))
    if len(agents) > 1:
        nodes = {step.agent: step.call.node.id for step in reversed(steps)}
        problem = f"the root calls have {len(agents)} different prompts"
        prompts = [{"node": nodes[text], "starts": sketch(text)} for text in list(agents)[:5]]
        raise Unmappable(SourceReason.MULTIPLE_PROMPTS, problem, prompts=prompts)


def _require_one_conversation(runs: Sequence[Sequence[Step]]) -> None:
    """A closing trace whose prompts took no part in the chat may only write its title."""
    in_the_chat = {step.agent for step in runs[0]}
    for run in runs[1:]:
        agents = {step.agent for step in run}
        if not agents.isdisjoint(in_the_chat):
            in_the_chat |= agents
        elif run is runs[-1]:
            problem = "the last trace has prompts of its own, so it may be a side call"
            raise Unmappable(SourceReason.MULTIPLE_PROMPTS, problem, node=run[0].call.node.id)


def _require_turn_by_turn(own: Sequence[Step]) -> None:
    if len(own) < 2:
        return
    previous, last = own[-2:]
    if (
        last.overlaps(previous)
        and previous.question
        and last.question not in ("", previous.question)
    ):
        problem = "the last two calls ran at once, on different inputs"
        raise Unmappable(SourceReason.OUTPUT_UNAVAILABLE, problem, node=last.call.node.id)
