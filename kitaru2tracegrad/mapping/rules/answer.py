"""The one answer check: which reply of a run is its answer, if any is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from kitaru2tracegrad.mapping.model import Ending, Kind, Part, Parts, Unmappable, text_of
from kitaru2tracegrad.mapping.payloads import decoded, within
from kitaru2tracegrad.mapping.rules.history import as_answer
from kitaru2tracegrad.mapping.rules.result import Result, is_result_of
from kitaru2tracegrad.mapping.rules.steps import Step
from kitaru2tracegrad.mapping.values import Match, is_prose, match_text, structure_in, wording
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
    result = Result(run.returned, last.question)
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
        return answer
    answer = plain_answer(last)
    if ran := _tools_after(last):
        _withhold(last, "a tool ran after the last call", tools=ran[:5])
    if answer.value and result.is_other_than(answer.value):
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
    best = max(reversed(matched), key=lambda each: each.match)
    step = best.answer.step
    for rival in matched:
        if rival is best:
            continue
        is_as_good, is_apart = rival.match is best.match, _are_apart(rival.answer, best.answer)
        if rival.answer.step.agent != step.agent and (is_as_good or is_apart):
            problem = "the run returned the replies of several agents"
            raise Unmappable(SourceReason.MULTIPLE_PROMPTS, problem, node=step.call.node.id)
        # Two tries at a structure may both match, where the first only lacks a field.
        is_alternative = rival.answer.step.question == step.question and not _is_structure(
            best.answer
        )
        if is_as_good and is_apart and is_alternative:
            _withhold(step, "the run returned several replies to one input")
        is_another_turn = len(step.history.turns) > 1 and not step.run.one_input
        if (
            is_as_good
            and is_apart
            and rival.answer.step.question != step.question
            and not is_another_turn
        ):
            _withhold(step, "the run returned the replies to several inputs")
    for later in steps[steps.index(step) + 1 :]:
        if later.agent == step.agent and later.question != step.question:
            _withhold(later, "the run returned an earlier call's reply")
    return best.answer


def _require_no_earlier_answer(steps: Sequence[Step], step: Step) -> None:
    """`{"status": "sent", "qa": "Polite."}` has a closing side call's reply, and not the answer."""
    for earlier in steps[: steps.index(step)]:
        text = earlier.rounds[-1].text if earlier.has_answered else ""
        if earlier.agent != step.agent and is_prose(text) and structure_in(text) is None:
            problem = (
                "several agents answered, and the result doesn't say which reply is the answer"
            )
            raise Unmappable(SourceReason.MULTIPLE_PROMPTS, problem, node=step.call.node.id)


def _raced(earlier: Step, last: Step) -> bool:
    is_asked_alike = (earlier.question, earlier.history.size) == (last.question, last.history.size)
    return earlier.has_answered and is_asked_alike and last.overlaps(earlier)


def _are_apart(one: Answer, other: Answer) -> bool:
    """As against a draft and its edited form, where one holds the other."""
    return match_text(wording(text_of(one.parts)), wording(text_of(other.parts))) is Match.NONE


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
    for parts in said:
        if (answer := Answer(step, parts)).value:
            yield answer, Match.EXACT if is_in_doubt else Match.PART


def _structured(step: Step) -> Iterator[Answer]:
    """A tool call's arguments are an answer only where the record shows that they became one."""
    if step.ending is Ending.FAILED or not step.rounds:
        return
    returned = step.run.returned
    for tool_call in step.rounds[-1].tool_calls:
        arguments = decoded(tool_call.value)
        if arguments and any(is_result_of(arguments, each) for each in step.run.structures):
            is_truncated = returned and any(map(returned.is_truncated, within(arguments)))
            hidden = [Part(Kind.TRUNCATED, tool_call.origin)] if is_truncated else []
            yield Answer(step, [as_answer(tool_call), *hidden])


def _prefill(step: Step) -> list[Part]:
    """A model may go on from a request's closing assistant message."""
    rounds = step.history.last_rounds
    return rounds[-1].said[-1] if rounds and rounds[-1].said and not rounds[-1].uses_tools else []


def _tools_after(step: Step) -> list[str | None]:
    """The provider's own tools have nodes too, and the reply's text follows them."""
    if any(each.uses_tools for each in step.rounds):
        return []
    return [use.call.tool for use in step.call.tools]


def _withhold(step: Step, problem: str, **facts: Any) -> NoReturn:
    raise Unmappable(SourceReason.OUTPUT_UNAVAILABLE, problem, **facts, node=step.call.node.id)
