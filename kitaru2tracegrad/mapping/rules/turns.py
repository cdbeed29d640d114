"""The session as one conversation, from the agent's calls and the history that they carry."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from kitaru2tracegrad.mapping.model import Parts, Unmappable, has_content, text_of
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.rules.agent import Agent
from kitaru2tracegrad.mapping.rules.answer import plain_answer
from kitaru2tracegrad.mapping.rules.authors import credit
from kitaru2tracegrad.mapping.rules.exchange import Exchange
from kitaru2tracegrad.mapping.rules.history import History, Round, Turn, history_of
from kitaru2tracegrad.mapping.rules.steps import Step

# A shorter reply, such as a verdict of "no", may stand within a message by chance.
DISTINCTIVE_CHARACTERS = 20


class Conversation:
    """A session's `turns`, after a `greeting`. It `is_partial` where earlier turns are missing."""

    def __init__(self, agent: Agent, options: TextOptions) -> None:
        self.turns: list[Exchange] = []
        self._agent, self._credits_history = agent, options.multi_turn != "own"
        self._is_chosen = options.multi_prompt == "chosen"
        self._by_text: dict[str, Exchange] = {}
        self._last_in_run = {step.run: step for step in agent.own}
        successors = {a: b for a, b in pairwise(agent.steps) if a.agent != b.agent}
        handed_to = {b for a, b in successors.items() if a.run is b.run}
        for steps in _by_task(agent.own) if self._is_chosen else _by_turn(agent.own):
            turn = self._open(steps[0], was_handed=steps[0] in handed_to)
            for step in steps:
                if turn.steps and step.history is not turn.steps[-1].history:
                    turn.take_request(self._sent(step, turn.question))
                self._take_reply(turn, step, is_last=step is steps[-1])
                if step in successors:
                    turn.hand_over(successors[step])
                # A chosen prompt's reply may be a tool call, such as a router's handoff.
                if self._is_chosen and step.goes_on and (step in successors or step is steps[-1]):
                    turn.rounds[-1].is_reply = True

    def _open(self, step: Step, *, was_handed: bool) -> Exchange:
        """Add the turn that the call answers, after any that only its history has."""
        history = step.history
        if step.run.given and not (self._is_chosen and history.turns):
            history = _history_of(step, was_handed=was_handed)
        *earlier, last = history.turns or [Turn([])]
        if not self.turns:
            self.greeting = history.opening if history.turns else []
            self.is_partial = history.is_partial
        turns = [*earlier, Turn(last.question, self._sent(step, last.question))]
        # The latest turn that is known already may have gained messages since its last call.
        for index in reversed(range(len(earlier)) if self._by_text else ()):
            if known := next(filter(None, map(self._by_text.get, earlier[index].texts)), None):
                known.take_request(earlier[index].rounds)
                new = turns[index + 1 :]
                break
        else:
            new = turns
        if self._credits_history:
            credit([each for turn in turns for each in turn.rounds], step, self._agent)
            for each in turns[-1].rounds:
                each.is_own &= each.uses_tools and not was_handed
        for turn in new:
            self.turns.append(exchange := Exchange(turn.question))
            exchange.take_request(turn.rounds)
            self._by_text |= dict.fromkeys(turn.texts, exchange)
        return exchange

    def _sent(self, step: Step, question: Parts) -> list[Round]:
        """The request's rounds since the question, and others' replies within user messages."""
        turns, asked = step.history.turns, text_of(question)
        if asked == step.history.question_text or not turns:
            return step.history.last_rounds
        places = (i for i in reversed(range(len(turns))) if asked in text_of(turns[i].question))
        rounds: list[Round] = []
        for turn in turns[next(places, -1) :]:
            if (sent := text_of(turn.question)) != asked and not self._agent.prompt.is_user_message:
                for text, reply in self._agent.others_replies.items():
                    if text == sent or (len(text) >= DISTINCTIVE_CHARACTERS and text in sent):
                        rounds.append(Round(reply.said))
            rounds += turn.rounds
        return rounds

    def _take_reply(self, turn: Exchange, step: Step, *, is_last: bool) -> None:
        """A turn's answer is the reply that its run returned, or else its last call's.

        Under `--multi-prompt chosen`, every finished reply is an answer.
        """
        answer, run = self._agent.answers.get(step), step.run
        has_result = run.returned and run.returned.value is not None
        is_checked = step.call.node is run.calls[-1].node or (
            has_result and self._last_in_run[run] is step
        )
        if not answer and (self._is_chosen or (is_last and not is_checked)):
            with suppress(Unmappable):
                answer = plain_answer(step)
        said = [list(answer.parts)] if answer else []
        if self._is_chosen:
            said = step.rounds[-1].said if step.has_answered else list(filter(has_content, said))
        is_alone = not self._agent.others_replies
        if said and (text := text_of(said[0])):
            self._by_text[text] = turn
            # A request that ends with the answer's own start has a prefill, and no earlier reply.
            sent = turn.rounds[-1] if turn.rounds else Round()
            if (
                is_alone
                and sent.is_reply
                and not sent.is_own
                and text.startswith(sent.text or "\0")
            ):
                turn.rounds.pop()
        turn.take_reply(step, said, hides_draft=is_alone)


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
