"""The agent under study: its prompt, its calls, and those of its replies that are answers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from kitaru2tracegrad.mapping.model import Ending, Run, Unmappable
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.rules.answer import Answer, answer_of
from kitaru2tracegrad.mapping.rules.history import Round
from kitaru2tracegrad.mapping.rules.prompts import Prompt, Prompts
from kitaru2tracegrad.mapping.rules.steps import Step, prompt_hashes, step_of, steps_of
from kitaru2tracegrad.reasons import Drop, SourceReason


class Agent(NamedTuple):
    """The calls with one prompt, and what the record says of the others.

    `steps` are the whole session's, and `own` the agent's, up to its last answer. `answers` are
    the replies that runs returned. `others_replies` has what other agents wrote, by its text,
    and `other_prompts` the hashes of their prompts. Both cover side calls too.
    """

    prompt: Prompt
    steps: Sequence[Step]
    own: Sequence[Step]
    answers: Mapping[Step, Answer]
    others_replies: Mapping[str, Round]
    prompts: Prompts
    other_prompts: tuple[str, ...]


def agent_of(recorded: Sequence[Run], options: TextOptions) -> Agent:
    """The agent that the user chose, or else the one that answered."""
    prompts = Prompts(options)
    runs = steps_of(recorded, prompts)
    steps = [step for run in runs for step in run]
    if options.multi_prompt == "chosen":
        answers, last = {}, _last_chosen(steps, options)
    else:
        if options.multi_prompt == "drop" or len({step.agent for step in steps}) == 1:
            _require_one_prompt(steps)
        answers = {answer.step: answer for answer in _answers(runs)}
        last = next(iter(answers))
    own = [step for step in steps[: steps.index(last) + 1] if step.agent == last.agent]
    if isinstance(prompt := own[0].prompt if last.agent else last.prompt, Drop):
        raise Unmappable.of(prompt)
    if answers:
        _require_one_conversation(runs)
        _require_turn_by_turn(own)
    aside = [step_of(run, call, prompts) for run in recorded for call in run.side_calls]
    others = [step for step in (*steps, *aside) if step.agent != last.agent]
    replies = {each.text: each for step in others for each in step.rounds if each.text}
    return Agent(prompt, steps, own, answers, replies, prompts, prompt_hashes(others))


def _last_chosen(steps: Sequence[Step], options: TextOptions) -> Step:
    """The chosen prompt's last call that did not fail.

    If that prompt never ran, another is taken. Its trace is then left out as not selected.
    """
    failed_first = sorted(steps, key=lambda step: step.ending is not Ending.FAILED)
    last = {step.agent: step for step in failed_first if step.agent}
    chosen = [step for text, step in last.items() if options.chooses(text)]
    return (chosen or list(last.values()) or steps)[-1]


def _answers(runs: Sequence[Sequence[Step]]) -> list[Answer]:
    """The last run's answer, which must exist, and then those of the earlier runs."""
    answers = [answer_of(runs[-1])]
    for run in runs[:-1]:
        with suppress(Unmappable):
            answers.append(answer_of(run))
    return answers


def _require_one_prompt(steps: Sequence[Step]) -> None:
    if unread := [step.prompt for step in steps if isinstance(step.prompt, Drop)]:
        raise Unmappable.of(min(unread, key=lambda each: list(SourceReason).index(each.reason)))
    if (count := len({step.agent for step in steps})) > 1:
        problem = f"the root calls have {count} different prompts"
        raise Unmappable(SourceReason.MULTIPLE_PROMPTS, problem, other_prompts=prompt_hashes(steps))


def _require_one_conversation(runs: Sequence[Sequence[Step]]) -> None:
    """Refuse a last trace whose prompts took no part in the chat: it may only write a title."""
    in_the_chat = {step.agent for step in runs[0]}
    for run in runs[1:]:
        agents = {step.agent for step in run}
        if not agents.isdisjoint(in_the_chat):
            in_the_chat |= agents
        elif run is runs[-1]:
            problem = "the last trace has prompts of its own, so it may be a side call"
            raise Unmappable(SourceReason.MULTIPLE_PROMPTS, problem, node=run[0].call.node.id)


def _require_turn_by_turn(own: Sequence[Step]) -> None:
    """Refuse calls that ran at once on different inputs, as the last need not be the answer."""
    last, questions = own[-1], {step.question for step in own[-2:]} - {""}
    if len(questions) > 1 and last.overlaps(own[-2]):
        problem = "the last two calls ran at once, on different inputs"
        raise Unmappable(SourceReason.OUTPUT_UNAVAILABLE, problem, node=last.call.node.id)
