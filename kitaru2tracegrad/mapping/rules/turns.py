"""The session as one conversation, from the agent's calls and the history that they carry."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from kitaru2tracegrad.mapping.model import Part, Unmappable, has_content, text_of
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.rules.agent import Agent
from kitaru2tracegrad.mapping.rules.answer import plain_answer
from kitaru2tracegrad.mapping.rules.authors import credit
from kitaru2tracegrad.mapping.rules.history import History, Round, Turn, history_of
from kitaru2tracegrad.mapping.rules.steps import Step
from kitaru2tracegrad.mapping.rules.trace_turn import TraceTurn


class Conversation(NamedTuple):
    """A session's `turns`, after a `greeting`. It `is_partial` where earlier turns are missing."""

    greeting: Sequence[Round]
    turns: Sequence[TraceTurn]
    is_partial: bool


def conversation_of(agent: Agent, options: TextOptions) -> Conversation:
    builder = _Builder(agent, options)
    groups = _by_task(agent.own) if builder.is_chosen else _by_turn(agent.own)
    first, *_ = [builder.add_turn(steps) for steps in groups]
    return Conversation(first.opening if first.turns else [], builder.turns, first.is_partial)


class _Builder:
    def __init__(self, agent: Agent, options: TextOptions) -> None:
        self.turns: list[TraceTurn] = []
        self.is_chosen = options.multi_prompt == "chosen"
        self._agent, self._rule = agent, options.multi_turn
        self._by_text: dict[str, TraceTurn] = {}
        self._last_in_run = {step.run: step for step in agent.own}
        self._successors = {a: b for a, b in pairwise(agent.steps) if a.agent != b.agent}
        self._handed_to = {b for a, b in self._successors.items() if a.run is b.run}

    def add_turn(self, steps: Sequence[Step]) -> History:
        """Add the turn that these calls answer. Returns the history that led up to it."""
        first, history = steps[0], steps[0].history
        if first.run.given and not (self.is_chosen and history.turns):
            history = _history_of(first, was_handed=first in self._handed_to)
        turn = self._open(first, history)
        for step in steps:
            if turn.steps and step.history is not turn.steps[-1].history:
                turn.take_request(self._sent(step, history))
            said = self._answer(step, is_last=step is steps[-1])
            self._by_text |= {text: turn for text in map(text_of, said) if text}
            # Text that the agent went on from is shown only if another may have commented on it.
            is_private = step.goes_on or not self._agent.others_replies
            turn.take_reply(step, said, hides_draft=is_private and step is not steps[-1])
            if successor := self._successors.get(step):
                turn.hand_over(successor)
            # A chosen prompt's reply may be a tool call, such as a router's handoff.
            if self.is_chosen and step.goes_on and (successor or step is steps[-1]):
                turn.rounds[-1].is_reply = True
        if first.run.given and not self._agent.prompt.is_user_message:
            asked = history.question_text
            for sent in _since_question(steps[-1], history)[:1]:
                if asked in (text := text_of(sent.question)) and text != asked:
                    turn.wrapped = sent.question
        return history

    def _open(self, step: Step, history: History) -> TraceTurn:
        """Add the turn that the call answers, after any that only its history has."""
        earlier, sent = history.turns[:-1], self._sent(step, history)
        turns = [*earlier, Turn(list(history.question), sent)]
        known = self._count_known(earlier)
        if self._rule != "own":
            credit([each for turn in turns for each in turn.rounds], step, self._agent)
            # Within the turn, only a tool loop that no other agent began can be the agent's.
            for each in sent:
                each.is_own &= each.uses_tools and step not in self._handed_to
        for turn in turns[known:]:
            self.turns.append(new := TraceTurn(turn.question))
            new.take_request(turn.rounds)
            self._by_text |= dict.fromkeys(turn.texts, new)
        return new

    def _count_known(self, earlier: Sequence[Turn]) -> int:
        """How many of a history's turns were added before. The last may have gained messages.

        The previous call's question is looked for in its old place. If the history was trimmed or
        reworded, the latest turn with a known question or answer is taken.
        """
        if not self.turns:
            return 0
        previous = self.turns[-1].steps[-1]
        count = len(previous.history.turns)
        if 0 < count <= len(earlier) and text_of(earlier[count - 1].question) == previous.question:
            self.turns[-1].take_request(earlier[count - 1].rounds)
            return count
        for count, turn in reversed(list(enumerate(earlier, start=1))):
            if known := next(filter(None, map(self._by_text.get, turn.texts)), None):
                known.take_request(turn.rounds)
                return count
        return 0

    def _sent(self, step: Step, asked: History) -> list[Round]:
        """The rounds sent since the question, and user messages that relay others' replies."""
        if step.history is asked or not step.history.turns:
            return step.history.last_rounds
        rounds: list[Round] = []
        for turn in _since_question(step, asked):
            text = text_of(turn.question)
            if asked.question_text not in text and not self._agent.prompt.is_user_message:
                rounds += [Round([turn.question])] * any(
                    r in text for r in self._agent.others_replies
                )
            rounds += turn.rounds
        return rounds

    def _answer(self, step: Step, *, is_last: bool) -> list[list[Part]]:
        """The call's messages, if they are the reply that its run returned, or else end a turn.

        Under `--multi-prompt chosen`, every finished reply is an answer.
        """
        if self.is_chosen and step.has_answered:
            return step.rounds[-1].said
        if answer := self._agent.answers.get(step):
            return [list(answer.parts)]
        # `answer_of` has looked at the end of each run, and did not take this reply.
        run = step.run
        has_result = run.returned is not None and run.returned.value is not None
        was_refused = step.call.node is run.calls[-1].node or (
            has_result and self._last_in_run[run] is step
        )
        if self.is_chosen or (is_last and not was_refused):
            with suppress(Unmappable):
                return list(filter(has_content, [list(plain_answer(step).parts)]))
        return []


def _since_question(step: Step, asked: History) -> list[Turn]:
    """The request's turns from the one that holds `asked`'s last question. Else its last turn."""
    turns, expected = step.history.turns, len(asked.turns) - 1
    places = [n for n, turn in enumerate(turns) if asked.question_text in text_of(turn.question)]
    return turns[next((n for n in places if n >= expected), places[-1] if places else -1) :]


def _by_task(steps: Sequence[Step]) -> list[list[Step]]:
    """A chosen prompt's calls, by what they were asked. Workers that run at once interleave."""
    tasks: dict[object, list[Step]] = {}
    task = None
    for step in steps:
        task = (step.run, step.question, _before_last(step)) if step.history.turns else task
        tasks.setdefault(task, []).append(step)
    return list(tasks.values())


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
    """Whether a call answers a new user input. `asking` is the last call that carried one.

    The words alone don't tell: a user may say "yes" twice, and an agent may put one question to a
    model many times.
    """
    turns = step.history.turns
    is_one_run = previous.run is step.run
    if not turns or (is_one_run and step.run.one_input):
        return False
    # A ReAct agent gets a tool's result as a user's message, with at most one word before it.
    results = {str(use.result.value).strip() for use in previous.call.tools}
    if results and not results.isdisjoint([step.question, *step.question.split(maxsplit=1)[1:]]):
        return False
    has_grown = step.question != asking.question and len(turns) > len(asking.history.turns)
    if previous.goes_on and turns[-1].rounds and not has_grown:
        return False
    if step.question != asking.question or not (is_one_run or previous.goes_on):
        return True
    return step.history is not asking.history and _before_last(step) != _before_last(asking)


def _before_last(step: Step) -> object:
    """Where in the conversation a call's question stands: its number, and the turn before it."""
    turns = step.history.turns
    return len(turns), *(turn.texts for turn in turns[-2:-1])


def _history_of(step: Step, *, was_handed: bool) -> History:
    """The conversation up to the input that a call answers.

    The run's input is preferred, as it has the user's words alone. The call may have examples
    before them, a template around them or the framework's messages after them.
    """
    history, given = step.history, history_of(step.run.given)
    questions = (text_of(turn.question) for turn in history.turns)
    was_seen = not history.turns or any(given.question_text in text for text in questions)
    # After a handoff, the input is what this agent was asked.
    if not given.turns or (was_handed and not was_seen):
        return history._replace(is_partial=True) if given.is_partial else history
    return given
