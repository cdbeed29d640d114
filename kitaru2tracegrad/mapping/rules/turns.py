"""The session as one conversation, from the agent's calls and the history that they carry."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise, zip_longest

from kitaru2tracegrad.mapping.model import Ending, Part, Parts, Unmappable, text_of
from kitaru2tracegrad.mapping.payloads import decoded
from kitaru2tracegrad.mapping.rules.agent import Agent
from kitaru2tracegrad.mapping.rules.answer import plain_answer
from kitaru2tracegrad.mapping.rules.authors import Authors
from kitaru2tracegrad.mapping.rules.history import Asked, Round, history_of
from kitaru2tracegrad.mapping.rules.steps import Step


@dataclass(slots=True)
class Turn:
    """One user input with the agent's own tool rounds, and its answer as a list of messages."""

    question: Parts
    tool_rounds: list[Round] = field(default_factory=list)
    answer: Sequence[Parts] = ()
    lacks_answer: bool = False
    is_cut_off: bool = False


@dataclass(slots=True)
class Conversation:
    """`first_asked` is the turn that the first call answers. Earlier ones are its history."""

    turns: list[Turn] = field(default_factory=list)
    first_asked: int = 0
    has_unrecorded_turns: bool = False
    has_other_authors: bool = False


def conversation_of(agent: Agent, authors: Authors) -> Conversation:
    builder = _Builder(agent, authors)
    before = dict(zip(agent.steps[1:], agent.steps, strict=False))
    previous = None
    turns = _by_turn(agent.own)
    for steps, following in zip_longest(turns, turns[1:]):
        for step in steps:
            is_first = step is steps[0]
            if previous and before[step] is previous and step.history is not previous.history:
                builder.complete_round(previous, step, in_next_turn=is_first)
            if is_first:
                builder.open(
                    step,
                    follows_another=step in before
                    and before[step].run is step.run
                    and before[step] is not previous,
                )
            is_unchecked = step is steps[-1] and not _answers_for_the_run(step, following)
            builder.take_reply(step, is_unchecked=is_unchecked)
            previous = step
    return builder.conversation


def _answers_for_the_run(step: Step, next_turn: Sequence[Step] | None) -> bool:
    """Whether the answer check has ruled on a turn's last reply, which is else taken as it is."""
    run = step.run
    has_result = run.returned is not None and run.returned.value is not None
    is_last_turn = not next_turn or next_turn[0].run is not run
    return step.call.node is run.calls[-1].node or (is_last_turn and has_result)


def _by_turn(steps: Sequence[Step]) -> list[list[Step]]:
    turns = [[steps[0]]]
    asking = steps[0]
    for previous, step in pairwise(steps):
        if _opens_a_turn(asking, previous, step):
            turns.append([])
        turns[-1].append(step)
        asking = step if step.history.turns else asking
    return turns


def _opens_a_turn(asking: Step, previous: Step, step: Step) -> bool:
    """A user may say "yes" twice, and an agent may put one question to a model many times."""
    turns = step.history.turns
    is_one_run = previous.run is step.run
    if not turns or (is_one_run and step.run.one_input) or (previous.goes_on and turns[-1].rounds):
        return False
    if step.question != asking.question or not (is_one_run or previous.goes_on):
        return True
    earlier = asking.history.turns
    return turns is not earlier and _before_last(turns) != _before_last(earlier)


class _Builder:
    def __init__(self, agent: Agent, authors: Authors) -> None:
        self.conversation = Conversation()
        self._agent = agent
        self._authors = authors
        self._turns = self.conversation.turns
        self._said: set[str] = set()
        self._has_open_round = False

    def open(self, step: Step, *, follows_another: bool) -> None:
        """Add the turn that the call answers, after any that only its history has."""
        turns, is_partial = _turns_before(step, follows_another=follows_another)
        own = self._authors.own_rounds(step, turns)
        known = (i + 1 for i in reversed(range(len(turns) - 1)) if self._is_known(turns[i]))
        for asked in turns[next(known, 0) :]:
            is_last = asked is turns[-1]
            rounds = [r for r in asked.rounds if id(r) in own and not (is_last and follows_another)]
            self.conversation.has_other_authors |= len(rounds) < len(asked.rounds)
            turn = Turn(asked.question, [r for r in rounds if r.uses_tools and not r.answer])
            if asked.rounds and not is_last:
                turn.answer = asked.answer if id(asked.rounds[-1]) in own else ()
                turn.lacks_answer = not turn.answer
            self._turns.append(turn)
            self._said |= {text_of(turn.question), *map(text_of, turn.answer)} - {""}
        if step is self._agent.own[0]:
            self.conversation.first_asked = len(self._turns) - 1
            self.conversation.has_unrecorded_turns = is_partial

    def _is_known(self, asked: Asked) -> bool:
        """By its answer too: history often has the plain question where the call had a template."""
        return not self._said.isdisjoint(map(text_of, [asked.question, *asked.answer]))

    def complete_round(self, previous: Step, step: Step, *, in_next_turn: bool) -> None:
        """The next request has the previous call's tool calls in full, and their results."""
        turns = step.history.turns
        rounds = step.history.last_rounds
        if in_next_turn:
            is_carried = len(turns) > 1 and text_of(turns[-2].question) == previous.question
            rounds = turns[-2].rounds if is_carried and self._has_open_round else []
        if not rounds or not rounds[-1].results or rounds[-1].answer:
            return
        earlier = previous.history.last_rounds
        if len(rounds) == len(earlier) and _values(rounds[-1]) == _values(earlier[-1]):
            return
        recorded = self._turns[-1].tool_rounds
        own = recorded.pop() if self._has_open_round else Round()
        echo = rounds[-1]
        results = echo.results if any(r.value is not None for r in echo.results) else own.results
        recorded.append(
            Round(None, own.said or echo.said, echo.tool_calls or own.tool_calls, results)
        )

    def take_reply(self, step: Step, *, is_unchecked: bool) -> None:
        turn = self._turns[-1]
        answer = self._agent.answers.get(step.run)
        if answer is None or answer.step is not step:
            answer = None
            if is_unchecked:
                with suppress(Unmappable):
                    answer = plain_answer(step)
        turn.tool_rounds += step.rounds[:-1]
        self._has_open_round = step.goes_on and not answer
        if self._has_open_round:
            turn.tool_rounds.append(_open_round(step))
        if answer:
            turn.answer = [answer.parts]
            turn.is_cut_off = step.ending is Ending.CUT_OFF
            self._said |= {text_of(answer.parts)} - {""}
        turn.lacks_answer = not turn.answer


def _turns_before(step: Step, *, follows_another: bool) -> tuple[list[Asked], bool]:
    """The turns up to the one that a call answers, and whether earlier ones are unrecorded.

    The run's input has the user's words alone, where the call may have examples before them, a
    template around them or the framework's messages after them.
    """
    history, given = step.history, history_of(step.run.given)
    questions = [text_of(asked.question) for asked in history.turns]
    was_seen = not questions or any(given.question_text in question for question in questions)
    # After a handoff, the input is what this agent was asked.
    if not given.turns or (follows_another and not was_seen):
        return history.turns or [Asked([], history.opening)], history.is_partial or given.is_partial
    asked = replace(given.turns[-1], rounds=history.last_rounds)
    return [*given.turns[:-1], asked], given.is_partial


def _open_round(step: Step) -> Round:
    """The tools' own nodes have the results, and the calls where the reply doesn't name them."""
    last = step.rounds[-1] if step.rounds else Round()
    named = [call for call in last.tool_calls if call.tool]
    names = {call.tool for call in named}
    ran = [use for use in step.call.tools if use.call.tool in names] or list(step.call.tools)
    if len(ran) > 1:
        places = {_signature(call): place for place, call in enumerate(named)}
        ran.sort(key=lambda use: places.get(_signature(use.call), len(named)))
    results = last.results or [use.result for use in ran]
    return Round(None, last.said, named or [use.call for use in ran], results)


def _signature(call: Part) -> tuple[str | None, str]:
    arguments = decoded(call.value)
    return call.tool, repr(sorted(arguments.items()) if isinstance(arguments, dict) else arguments)


def _before_last(turns: Sequence[Asked]) -> object:
    earlier = turns[-2:-1]
    return len(turns), [[text_of(t.question), *map(text_of, t.answer)] for t in earlier]


def _values(written: Round) -> list[tuple[object, ...]]:
    parts: list[Part] = [*written.tool_calls, *written.results]
    return [(part.tool, part.call_id, part.value) for part in parts]
