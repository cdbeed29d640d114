"""Decides which reply of a run is its answer, if any is.

Each of the run's last replies is compared with what the run returned, and the closest match is the
answer. If none matches, the last reply is, unless the record gives a reason to doubt it: the run
returned other text, a tool ran afterwards, or another call could as well have answered.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from kitaru2tracegrad.mapping.model import Ending, Kind, Part, Parts, Unmappable, text_of
from kitaru2tracegrad.mapping.payloads import decoded, within
from kitaru2tracegrad.mapping.rules.history import as_answer
from kitaru2tracegrad.mapping.rules.result import RunResult, is_result_of
from kitaru2tracegrad.mapping.rules.steps import Step
from kitaru2tracegrad.mapping.values import Match, comparable, is_prose, match_text, structure_in
from kitaru2tracegrad.reasons import SourceReason

# How many of a run's last calls are set against its result.
CALLS_COMPARED = 32


@dataclass(frozen=True, slots=True)
class Answer:
    step: Step
    parts: Parts

    @property
    def value(self) -> Any:
        return next((p.value for p in self.parts if p.kind is Kind.JSON), text_of(self.parts))


class Matched(NamedTuple):
    match: Match
    answer: Answer


def answer_of(steps: Sequence[Step]) -> Answer:
    """The reply that the run returned. Where the record doesn't say, the last call's.

    A run that returned `"It is in Leeds."` is not answered by its last call's `"No idea."`.
    """
    last, run = steps[-1], steps[-1].run
    if run.is_paused:
        _withhold(last, "the run is paused at an interrupt")
    result = RunResult(run.returned, last.question, last.agent or "")
    matched = [
        Matched(match, answer)
        for step in steps[-CALLS_COMPARED:]
        for answer, least in _candidates(step)
        if (match := result.match(answer.value)) >= least
    ]
    if matched:
        answer = _returned(steps, matched)
        if not (result.names_the_answer or _is_structure(answer)):
            _require_no_earlier_answer(steps, answer.step)
            if result.has_rival(answer.value):
                _withhold(answer.step, "the result has other text too, and names no answer")
        return answer
    answer = plain_answer(last)
    if ran := _tools_after(last):
        _withhold(last, "a tool ran after the last call", tools=ran[:5])
    if answer.value != "" and result.is_other_than(answer.value):
        _withhold(last, "the run returned something else than the last call's reply")
    if any(step.agent != last.agent and (step.has_answered or not step.goes_on) for step in steps):
        problem = "several agents answered, and the record doesn't show whose reply was returned"
        raise Unmappable(SourceReason.MULTIPLE_PROMPTS, problem, node=last.call.node.id)
    if len(steps) > 1 and _raced(steps[-2], last):
        _withhold(last, "two calls ran at once, and the record doesn't show which one answered")
    return answer


def plain_answer(step: Step) -> Answer:
    """A call's reply as the answer, with no result to confirm it."""
    if structured := next(_structured(step), None):
        return structured
    if step.ending is Ending.FAILED:
        _withhold(step, "the last call failed or did not complete", status=step.call.node.status)
    if step.ending is Ending.WANTS_TOOL:
        names = [part.tool for each in step.rounds[-1:] for part in each.tool_calls]
        _withhold(step, "the last call ends in a tool call", tools=names[:5])
    if _prefill(step):
        _withhold(step, "the reply continues a prefilled message, so it is half an answer")
    said = step.rounds[-1].said if step.rounds else []
    if len(said) > 1:
        _withhold(step, "the reply has several messages, and none is shown to be the answer")
    return Answer(step, said[0] if said else ())


def _returned(steps: Sequence[Step], matched: Sequence[Matched]) -> Answer:
    """The best and latest match, unless the run returned another reply beside it."""
    match, best = max(reversed(matched), key=lambda each: each.match)
    step = best.step
    is_a_chat = len(step.history.turns) > 1 and not step.run.one_input
    for rival_match, rival in matched:
        is_as_good, is_apart = rival_match is match, _are_apart(rival, best)
        if rival.step.agent != step.agent and (is_as_good or is_apart):
            problem = "the run returned the replies of several agents"
            raise Unmappable(SourceReason.MULTIPLE_PROMPTS, problem, node=step.call.node.id)
        # A first try at a structure may match too, and so may an earlier turn of a chat.
        is_explained = _is_structure(best) if rival.step.question == step.question else is_a_chat
        if is_as_good and is_apart and not is_explained:
            _withhold(step, "the run returned several replies")
    for later in steps[steps.index(step) + 1 :]:
        if later.agent == step.agent and later.question != step.question:
            _withhold(later, "the run returned an earlier call's reply")
    return best


def _require_no_earlier_answer(steps: Sequence[Step], step: Step) -> None:
    """Refuse a reply that follows another agent's prose, as it may be a critic's remark on that."""
    for earlier in steps[: steps.index(step)]:
        text = earlier.rounds[-1].text if earlier.has_answered else ""
        if earlier.agent != step.agent and is_prose(text) and structure_in(text) is None:
            problem = "several agents answered, and the result doesn't say which reply counts"
            raise Unmappable(SourceReason.MULTIPLE_PROMPTS, problem, node=step.call.node.id)


def _raced(earlier: Step, last: Step) -> bool:
    """Whether two calls answered one request at the same time."""
    is_asked_alike = (earlier.question, earlier.history.size) == (last.question, last.history.size)
    return earlier.has_answered and is_asked_alike and last.overlaps(earlier)


def _are_apart(one: Answer, other: Answer) -> bool:
    """Whether neither reply holds the other, as a draft and its edited form would."""
    return (
        match_text(comparable(text_of(one.parts)), comparable(text_of(other.parts))) is Match.NONE
    )


def _is_structure(answer: Answer) -> bool:
    return not isinstance(answer.value, str) or structure_in(answer.value) is not None


def _candidates(step: Step) -> Iterator[tuple[Answer, Match]]:
    """Each reading of the reply, with the least match that confirms it."""
    for answer in _structured(step):
        yield answer, Match.PART
    if step.ending > Ending.CUT_OFF or not step.rounds:
        return
    said = step.rounds[-1].said
    if prefill := _prefill(step):
        said = [*said, prefill + [part for message in said for part in message]]
    elif len(said) > 1:
        said = [*said, [part for message in said for part in message]]
    is_in_doubt = len(said) > 1 or _tools_after(step)
    match said:
        case [[Part(Kind.TEXT, value=text) as part]] if "</think>" in text:
            # A tag among words is the answer's own, unless the application cut the text there.
            rest = part._replace(value=text.partition("</think>")[2].lstrip())
            yield Answer(step, [rest]), Match.EXACT
    for parts in said:
        if (answer := Answer(step, parts)).value != "":
            yield answer, Match.EXACT if is_in_doubt else Match.PART


def _structured(step: Step) -> Iterator[Answer]:
    """The tool calls whose arguments are an answer, since the run returned them."""
    if step.ending is Ending.FAILED or not step.rounds:
        return
    returned = step.run.returned
    for tool_call in step.rounds[-1].tool_calls:
        arguments = decoded(tool_call.value)
        # A call without arguments would match any result that holds only defaults, so it is
        # compared only with results whose values are all empty.
        results = (r for r in step.run.structures if arguments or not any(within(r)[1:]))
        if arguments is not None and any(is_result_of(arguments, each) for each in results):
            is_truncated = returned and any(map(returned.is_truncated, within(arguments)))
            hidden = [Part(Kind.TRUNCATED, tool_call.origin)] if is_truncated else []
            yield Answer(step, [as_answer(tool_call), *hidden])


def _prefill(step: Step) -> list[Part]:
    """The request's closing assistant message, if the reply may go on from it.

    A reply that is whole JSON goes on from nothing, and a message with a name is a finished one.
    """
    rounds = step.history.last_rounds
    if not (step.run.can_prefill and rounds and rounds[-1].said):
        return []
    is_whole = step.rounds and structure_in(step.rounds[-1].text) is not None
    return [] if is_whole or rounds[-1].uses_tools or rounds[-1].author else rounds[-1].said[-1]


def _tools_after(step: Step) -> list[str | None]:
    """The tools that ran after a reply that asked for none. A provider's own tools are none."""
    if any(each.uses_tools for each in step.rounds):
        return []
    return [use.call.tool for use in step.call.tools]


def _withhold(step: Step, problem: str, **facts: Any) -> NoReturn:
    """Drops the session as one without an answer."""
    raise Unmappable(SourceReason.OUTPUT_UNAVAILABLE, problem, **facts, node=step.call.node.id)
