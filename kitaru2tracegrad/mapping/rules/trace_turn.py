"""One turn as the trace shows it, filled in from each request and reply in that turn.

Each request repeats much of the one before. So a turn remembers the messages and tool calls
that it has seen, and takes only what is new. A tool's result first shows in the next request,
beside a repeat of the call. That repeat is the call's echo.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from kitaru2tracegrad.mapping.model import Ending, Part, Parts, text_of
from kitaru2tracegrad.mapping.payloads import decoded
from kitaru2tracegrad.mapping.rules.history import Round
from kitaru2tracegrad.mapping.rules.steps import Step


@dataclass(slots=True)
class TraceTurn:
    """A user input, and then the agent's own rounds and their context, in order.

    `steps` are the agent's calls for this input: none, if only history has it. `wrapped` is
    the message that they were sent, where the application put more text around the question.
    """

    question: Parts
    rounds: list[Round] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    wrapped: Parts = ()
    # How often each text and tool call has shown: in all, and in `_sent`, the latest request.
    _seen: dict[str, int] = field(default_factory=dict)
    _counts: dict[str, int] = field(default_factory=dict)
    _sent: list[Round] = field(default_factory=list)
    _awaits_echo: Round | None = None

    def take_request(self, rounds: list[Round]) -> None:
        """Add what is new among the rounds that a call was sent."""
        if rounds[: len(self._sent)] != self._sent:
            self._sent, self._counts = [], {}
        start, self._sent = len(self._sent), rounds
        for each in rounds[start:]:
            said = [message for message in each.said if self._is_new(text_of(message))]
            if each.uses_tools and self._is_new(_tools_key(each)):
                if self._complete(each):
                    continue
                if not each.answer:
                    self.rounds.append(replace(each, said=said))
                    continue
                said = each.answer if each.is_own else said + each.answer
            if said:
                self.rounds.append(Round(said, is_own=each.is_own, is_reply=True))

    def take_reply(self, step: Step, said: list[list[Part]], *, hides_draft: bool) -> None:
        """Add what a call wrote. `said` is its answer, if it gave one.

        Any other finished text is a draft. A later request brings that back as context, unless
        this `hides_draft`.
        """
        *hosted, last = step.rounds or [Round()]
        self.steps.append(step)
        self.rounds += [replace(each, is_own=True) for each in hosted]
        self._see([_tools_key(r) for r in (step.rounds if said else hosted) if r.uses_tools])
        if said or step.ending is Ending.WANTS_TOOL or hides_draft:
            self._see([text_of(message) for each in step.rounds for message in each.said])
        self._awaits_echo = None
        if said:
            # A request may end with the answer's own start, or with all of it in a live list.
            sent = self.rounds[-1] if self.rounds else Round()
            is_repeat = sent.text and (sent.parts[0] in said[0] or sent.text == text_of(said[0]))
            if is_repeat and not sent.is_own:
                self.rounds.pop()
            is_cut_off = step.ending is Ending.CUT_OFF
            self.rounds.append(Round(said, is_own=True, is_reply=True, is_cut_off=is_cut_off))
        elif step.goes_on or not step.has_answered:
            self._awaits_echo = _tool_round(step, last)
            self.rounds.append(self._awaits_echo)

    def hand_over(self, successor: Step) -> None:
        """Look for the echo in the next agent's request, which may alone name a handoff's tool."""
        turns, rounds = self.steps[-1].history.size
        if successor.history.size == (turns, rounds + 1):
            if self._complete(echo := successor.history.last_rounds[-1]):
                self._see([_tools_key(echo)])
        elif self._awaits_echo and not _tool_names(self._awaits_echo):
            self._awaits_echo = None  # Without a name, a later agent's call could pass for it.

    def _complete(self, echo: Round) -> bool:
        """Fill in the agent's last tool round, if this is its echo."""
        if not (own := self._awaits_echo) or not echo.uses_tools:
            return False
        if (names := _tool_names(own)) and names.isdisjoint(_tool_names(echo) or names):
            return False
        # The reply's own record is preferred, where it is complete.
        if echo.tool_calls and not (names and all(c.call_id and c.value for c in own.tool_calls)):
            own.tool_calls = echo.tool_calls
        if any(result.value is not None for result in echo.results):
            own.results = echo.results
        self._awaits_echo = None
        return True

    def _is_new(self, key: str) -> bool:
        """Count a message of the request. The same words may rightly stand in it several times."""
        count = self._counts[key] = self._counts.get(key, 0) + 1
        if is_new := count > self._seen.get(key, 0):
            self._seen[key] = count
        return is_new

    def _see(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._seen[key] = self._seen.get(key, 0) + 1


def _tool_round(step: Step, last: Round) -> Round:
    """A reply's tool calls, with their results from the tools' own nodes, in the calls' order."""
    named, names = [call for call in last.tool_calls if call.tool], _tool_names(last)
    ran = [use for use in step.call.tools if use.call.tool in names] or list(step.call.tools)
    if len(ran) > 1:
        places = {_signature(call): place for place, call in enumerate(named)}
        ran.sort(key=lambda use: places.get(_signature(use.call), len(named)))
    calls = named or [use.call for use in ran] or last.tool_calls
    return Round(last.said, calls, last.results or [use.result for use in ran], is_own=True)


def _tool_names(written: Round) -> set[str]:
    return {call.tool for call in written.tool_calls if call.tool}


def _tools_key(written: Round) -> str:
    """Equal wherever a request repeats the round's tool calls."""
    return repr([p.call_id or (p.tool, p.value) for p in written.tool_calls or written.results])


def _signature(call: Part) -> tuple[str | None, str]:
    arguments = decoded(call.value)
    return call.tool, repr(sorted(arguments.items()) if isinstance(arguments, dict) else arguments)
