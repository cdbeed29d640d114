"""Messages as turns and rounds, whether they are a call's request or its reply."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kitaru2tracegrad.mapping.formats.pydantic_ai import ANSWER_TAKEN
from kitaru2tracegrad.mapping.formats.reasoning import without_reasoning
from kitaru2tracegrad.mapping.model import Kind, Messages, Part, Parts, Role, has_content, text_of

# What pydantic-ai and LangChain answer a tool call with, where its arguments were the answer.
ANSWER_RECEIPTS = (ANSWER_TAKEN, "Returning structured response:")


@dataclass(slots=True, eq=False)
class Round:
    """What a model wrote at one go, and what its tools returned.

    `said` has a list of parts for each message. `instructions` are those that it was written
    under, where the history shows them. A trace has a round in its output if it `is_own`, and
    else in its input. One that `is_reply` is shown even without `--with-tools`.
    """

    said: list[list[Part]] = field(default_factory=list)
    tool_calls: list[Part] = field(default_factory=list)
    results: list[Part] = field(default_factory=list)
    instructions: Parts | None = None
    author: str | None = None
    is_own: bool = False
    is_reply: bool = False
    is_cut_off: bool = False

    @property
    def uses_tools(self) -> bool:
        return bool(self.tool_calls or self.results)

    @property
    def parts(self) -> list[Part]:
        return [part for message in self.said for part in message]

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def answer(self) -> list[list[Part]]:
        """Its text if it calls no tool, or else the arguments of a tool that takes the answer."""
        for result in self.results:
            if isinstance(result.value, str) and result.value.startswith(ANSWER_RECEIPTS):
                calls = (call for call in self.tool_calls if call.call_id == result.call_id)
                return [[as_answer(call)] for call in calls][:1]
        return [] if self.uses_tools else self.said


@dataclass(slots=True)
class Turn:
    """One user input, and the rounds that follow it."""

    question: list[Part]
    rounds: list[Round] = field(default_factory=list)

    @property
    def texts(self) -> tuple[str, ...]:
        """The question and the answer, by either of which a later request's copy is known."""
        answer = self.rounds[-1].answer if self.rounds else []
        return tuple(filter(None, map(text_of, [self.question, *answer])))


class History(NamedTuple):
    """A list of messages as turns.

    `opening` has the rounds before any user input: a greeting, or all of a reply. A history
    `is_partial` where the provider holds earlier turns, or a summary replaced them.
    `instructions` are the latest in `messages`.
    """

    opening: list[Round]
    turns: list[Turn]
    is_partial: bool
    question_text: str
    messages: Messages
    instructions: Parts | None

    @property
    def size(self) -> tuple[int, int]:
        return len(self.turns), len(self.last_rounds)

    @property
    def last_rounds(self) -> list[Round]:
        return self.turns[-1].rounds if self.turns else self.opening

    @property
    def question(self) -> Parts:
        return self.turns[-1].question if self.turns else ()


NO_HISTORY = History([], [], False, "", [], None)


def history_of(messages: Messages, earlier: History = NO_HISTORY) -> History:
    """Group messages into turns. If they only add to `earlier`, its rounds are not read again."""
    known = len(earlier.messages)
    if not (known and _goes_on_from(earlier, messages)):
        earlier, known = NO_HISTORY, 0
    opening, turns = earlier.opening.copy(), earlier.turns[:-1]
    turns += (Turn(turn.question.copy(), turn.rounds.copy()) for turn in earlier.turns[-1:])
    rounds = turns[-1].rounds if turns else opening
    instructions, is_partial = earlier.instructions, earlier.is_partial
    for role, parts, _, author in messages[known:]:
        if role is Role.USER:
            asked = [part for part in parts if part.kind is not Kind.TOOL_RESULT]
            if len(asked) < len(parts):
                _add(rounds, [p for p in parts if p.kind is Kind.TOOL_RESULT], instructions)
            words = [part.value for part in asked if part.kind is not Kind.MEDIA]
            # An attachment, or the same words again with no reply between, is no new question.
            if (
                turns
                and not rounds
                and asked
                and words in ([], [p.value for p in turns[-1].question])
            ):
                turns[-1].question += (part for part in asked if part.kind is Kind.MEDIA)
            elif has_content(asked) or not (rounds and rounds[-1].uses_tools):
                turns.append(Turn(asked))
                rounds = turns[-1].rounds
        elif role is Role.INSTRUCTIONS:
            instructions = parts
        elif role is Role.HELD:
            is_partial = True
        elif role is not Role.SYSTEM:
            _add(rounds, parts, instructions, author)
    question = text_of(turns[-1].question) if turns else ""
    return History(opening, turns, is_partial, question, messages, instructions)


def _goes_on_from(earlier: History, messages: Messages) -> bool:
    """Whether the messages are the earlier ones, and then the start of a new round."""
    known, rounds = len(earlier.messages), earlier.last_rounds
    is_new_round = len(messages) > known and messages[known].role is Role.ASSISTANT
    is_over = not rounds or bool(rounds[-1].results)
    return is_new_round and is_over and messages[:known] == earlier.messages


def as_answer(tool_call: Part) -> Part:
    return tool_call._replace(kind=Kind.TEXT if isinstance(tool_call.value, str) else Kind.JSON)


def _add(
    rounds: list[Round], parts: Parts, instructions: Parts | None, author: str | None = None
) -> None:
    """Add one message's parts to the latest round, or to a new one if that is over."""
    message: list[Part] = []
    for part in parts:
        if part.kind is Kind.TEXT and not part.value:
            continue
        if not rounds or (part.kind is not Kind.TOOL_RESULT and _is_over(rounds[-1], author)):
            rounds.append(Round(instructions=instructions, author=author))
            message = []
        if part.kind is Kind.TOOL_RESULT:
            rounds[-1].results.append(part)
        elif part.kind in (Kind.TOOL_CALL, Kind.HOSTED_CALL):
            rounds[-1].tool_calls.append(part)
        else:
            if not message:
                rounds[-1].said.append(message)
            value = without_reasoning(part.value) if part.kind is Kind.TEXT else part.value
            message.append(part if value is part.value else part._replace(value=value))


def _is_over(latest: Round, author: str | None) -> bool:
    """A round ends with a change of author, or once the agent or the provider has run its tools."""
    if latest.author != author and not latest.tool_calls:
        return True
    calls = latest.tool_calls
    return bool(latest.results or (calls and calls[0].kind is Kind.HOSTED_CALL is calls[-1].kind))
