"""Each call of a session as the other rules see it: its history, its reply and its prompt."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from kitaru2tracegrad.mapping.model import (
    Call,
    Ending,
    Kind,
    Messages,
    Role,
    Run,
    has_content,
    text_of,
)
from kitaru2tracegrad.mapping.payloads import within
from kitaru2tracegrad.mapping.rules.history import NO_HISTORY, History, Round, Turn, history_of
from kitaru2tracegrad.mapping.rules.prompts import Prompt, Prompts
from kitaru2tracegrad.mapping.values import is_prose
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.tracegrad.contract import text_hash
from kitaru2tracegrad.user_files import plain

PROMPTS_LISTED = 20


@dataclass(slots=True, eq=False)
class Step:
    """One call, read. `rounds` are its reply. `prompt` is a drop where none can be read.

    `agent` is the prompt's text: calls with one prompt are one agent's.
    """

    run: Run
    call: Call
    history: History
    prompt: Prompt | Drop
    agent: str | None
    rounds: list[Round]
    ending: Ending

    @property
    def goes_on(self) -> bool:
        """Whether tools follow the call, so that the next call may only continue its work."""
        return self.ending is Ending.WANTS_TOOL or bool(self.call.tools)

    @property
    def has_answered(self) -> bool:
        """Whether its reply is finished text, whatever the application then did with it."""
        return self.ending <= Ending.CUT_OFF and bool(self.rounds and self.rounds[-1].text)

    @property
    def question(self) -> str:
        return self.history.question_text

    def overlaps(self, earlier: "Step") -> bool:
        started, ended = self.call.node.started_at, earlier.call.node.ended_at
        return bool(started and ended and started < ended)


def steps_of(runs: Sequence[Run], prompts: Prompts) -> list[list[Step]]:
    """Each run's steps. A failed call that was tried again is skipped, and twins count once."""
    steps: list[Step] = []
    for run in runs:
        for call in run.calls:
            is_final = call is run.calls[-1] and (run is runs[-1] or run.returned)
            if call.node.status == "failed" and not is_final:
                continue
            step = step_of(run, call, prompts, steps[-1] if steps else None)
            if steps and _are_twins(twin := steps[-1], step):
                kept = twin if twin.agent else replace(step, run=twin.run)
                tools = call.tools or twin.call.tools
                steps[-1] = replace(kept, call=replace(kept.call, tools=tools))
            else:
                steps.append(step)
    return [list(run) for _, run in groupby(steps, lambda step: step.run)]


def step_of(run: Run, call: Call, prompts: Prompts, previous: Step | None = None) -> Step:
    rounds = history_of(_written(call)).last_rounds
    if previous and previous.call.request is call.request:
        history, prompt = previous.history, previous.prompt
    else:
        earlier = previous.history if previous else NO_HISTORY
        history = _as_sent(history_of(call.request, earlier), run, rounds)
        prompt = _prompt(call, history, previous, prompts)
    least = Ending.WANTS_TOOL if rounds and rounds[-1].uses_tools else Ending.WHOLE
    ending = max([least, *(message.ending for message in call.reply)])
    ending = ending if call.node.status == "completed" else Ending.FAILED
    agent = prompt.text if isinstance(prompt, Prompt) else None
    return Step(run, call, history, prompt, agent, rounds, ending)


def prompt_hashes(steps: Iterable[Step]) -> tuple[str, ...]:
    """The hashes by which `--prompt` or `--template` can name the steps' prompts."""
    texts = list(dict.fromkeys(step.agent for step in steps if step.agent))[:PROMPTS_LISTED]
    return tuple(dict.fromkeys(text_hash(form) for text in texts for form in (text, plain(text))))


def _are_twins(one: Step, other: Step) -> bool:
    """Whether both record one call, as a framework's and its provider's instrumentation may."""
    if not other.overlaps(one) or one.question != other.question:
        return False
    replies = [[(r.text, [c.tool for c in r.tool_calls]) for r in s.rounds] for s in (one, other)]
    return replies[0] == replies[1] and len({one.agent, other.agent} - {None}) < 2


def _written(call: Call) -> Messages:
    """The reply without the request's messages, which some recorders put in front of it."""
    if all(message.role is not Role.USER for message in call.reply):
        return call.reply
    sent = Counter((message.role, text_of(message.parts)) for message in call.request)
    written = []
    for message in call.reply:
        sent[key := (message.role, text_of(message.parts))] -= 1
        written += [message] * (sent[key] < 0)
    return written


def _as_sent(history: History, run: Run, reply: Sequence[Round]) -> History:
    """Take off what the application added to its list of messages after the call.

    A recorder may keep that live list. Then the call's own reply follows the question that the run
    was given, and the list ends with a question that the run was not given.
    """
    wrote = reply[-1].text if reply and len(history.turns) > 1 else ""
    turns = enumerate(history.turns[:-1] if wrote else ())
    places = [n for n, turn in turns if turn.rounds and turn.rounds[-1].text == wrote]
    inputs = within(run.returned.inputs) if places and run.returned else ()
    given = {text.strip() for text in inputs if isinstance(text, str)} - {""}
    places = [n for n in places if text_of(history.turns[n].question) in given]
    last = history.question_text
    if not places or any(t in last and (is_prose(t) or t in last.split()) for t in given):
        return history
    question, rounds = (turn := history.turns[places[-1]]).question, turn.rounds[:-1]
    sent = [*history.turns[: places[-1]], Turn(question, rounds)]
    return history._replace(turns=sent, question_text=text_of(question), messages=[])


def _prompt(call: Call, history: History, previous: Step | None, prompts: Prompts) -> Prompt | Drop:
    """The system prompt. Without one, the template, if a user message renders it."""
    prompt = prompts.of(call.request)
    kinds = (part.kind for m in call.request if m.role is Role.SYSTEM for part in m.parts)
    if prompt is None or (isinstance(prompt, Drop) and set(kinds) == {Kind.UNRECORDED}):
        questions = (turn.question for turn in reversed(history.turns))
        prompt = next(filter(None, map(prompts.in_question, questions)), prompt)
    if prompt:
        return prompt
    # With neither a prompt nor a question, a call only carries a tool's result onward.
    if previous and previous.goes_on and not has_content(history.question):
        return previous.prompt
    has_request = any(part.kind is not Kind.UNKNOWN for m in call.request for part in m.parts)
    lacking = "system message" if has_request else "request in any place that is read"
    problem = f"the call records no {lacking}"
    if (
        prompts.template
        and history.turns
        and (miss := prompts.template.miss(history.question_text))
    ):
        problem += f", and its user message leaves the template on line {miss.template_line}"
    return Drop(SourceReason.PROMPT_UNAVAILABLE, {"problem": problem, "node": call.node.id})
