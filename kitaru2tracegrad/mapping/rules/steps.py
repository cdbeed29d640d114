"""Each call of a session as the other rules see it: its history, its reply and its prompt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from kitaru2tracegrad.mapping.model import (
    Call,
    Ending,
    Kind,
    Parts,
    Run,
    Unmappable,
    has_content,
    unrecorded,
)
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.mapping.rules.history import History, Round, history_of
from kitaru2tracegrad.mapping.rules.prompts import Prompt, Prompts, prompt_parts
from kitaru2tracegrad.reasons import Drop


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """`rounds` are the reply. `prompt` is what stands in the way where none can be read."""

    run: Run
    call: Call
    history: History
    prompt: Prompt | Drop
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

    @property
    def agent(self) -> str | None:
        """Calls with one prompt are one agent's."""
        return self.prompt.text if isinstance(self.prompt, Prompt) else None

    def overlaps(self, earlier: "Step") -> bool:
        started, ended = self.call.node.started_at, earlier.call.node.ended_at
        return bool(started and ended and started < ended)


def steps_of(runs: Sequence[Run], prompts: Prompts) -> list[list[Step]]:
    """A list a run. A failed call is skipped if another follows, and twins count once."""
    steps: list[Step] = []
    for run in runs:
        for call in run.calls:
            if call.node.status == "failed" and call is not runs[-1].calls[-1]:
                continue
            step = _step(run, call, steps[-1] if steps else None, prompts)
            if steps and _are_twins(twin := steps[-1], step):
                kept = twin if twin.agent else replace(step, run=twin.run)
                steps[-1] = replace(
                    kept, call=replace(kept.call, tools=call.tools or twin.call.tools)
                )
            else:
                steps.append(step)
    return [list(run) for _, run in groupby(steps, lambda step: step.run)]


def _are_twins(one: Step, other: Step) -> bool:
    """A framework's instrumentation and its provider's may each record one call."""
    if not other.overlaps(one) or one.question != other.question:
        return False
    replies = [[(r.text, [c.tool for c in r.tool_calls]) for r in s.rounds] for s in (one, other)]
    return replies[0] == replies[1] and (
        one.agent == other.agent or not (one.agent and other.agent)
    )


def _step(run: Run, call: Call, previous: Step | None, prompts: Prompts) -> Step:
    if previous and previous.call.request is call.request:
        history, prompt = previous.history, previous.prompt
    else:
        history = history_of(call.request)
        prompt = _prompt(call, history, previous, prompts)
    rounds = history_of(call.reply).last_rounds  # Some recorders put the whole conversation there.
    return Step(run, call, history, prompt, rounds, _ending(call, rounds))


def _ending(call: Call, rounds: Sequence[Round]) -> Ending:
    if call.node.status != "completed":
        return Ending.FAILED
    least = Ending.WANTS_TOOL if rounds and rounds[-1].uses_tools else Ending.WHOLE
    return max([least, *(message.ending for message in call.reply)])


def _prompt(call: Call, history: History, previous: Step | None, prompts: Prompts) -> Prompt | Drop:
    try:
        parts = prompt_parts(call.request)
        if has_content(parts):
            return prompts.of(parts)
        # With neither a prompt nor a question, a call only carries a tool's result onward.
        if previous and previous.goes_on and not has_content(history.question):
            return previous.prompt
        return prompts.of(_no_prompt(call))
    except Unmappable as unmappable:
        return unmappable.drop


def _no_prompt(call: Call) -> Parts:
    has_request = any(part.kind is not Kind.UNKNOWN for m in call.request for part in m.parts)
    problem = "no system message" if has_request else "no request in any place that is read"
    return [unrecorded(Origin(call.node.id, "/inputs"), f"the call records {problem}")]
