"""Translates a payload into messages, with the formats that its producer may have written.

A format is a few functions, each of which reads objects of one shape. The first that fits is
used, and what none fits becomes an unknown part, on which the rules drop the session.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from kitaru2tracegrad.mapping.formats.blocks import is_block, read_block
from kitaru2tracegrad.mapping.formats.stand_ins import is_envelope, is_masked
from kitaru2tracegrad.mapping.model import (
    NO_MODEL,
    Ending,
    Kind,
    Message,
    Part,
    Parts,
    Role,
    text_of,
)
from kitaru2tracegrad.mapping.reading import Origin

ROLES = {
    "system": Role.SYSTEM,
    "developer": Role.SYSTEM,
    "user": Role.USER,
    "human": Role.USER,
    "assistant": Role.ASSISTANT,
    "ai": Role.ASSISTANT,
    "model": Role.ASSISTANT,
    "chatbot": Role.ASSISTANT,
    "tool-call": Role.ASSISTANT,
    "tool": Role.TOOL,
    "function": Role.TOOL,
    "tool-response": Role.TOOL,
}
# Google ADK gives an agent the steps of other agents as user messages.
ADK_CONTEXT = re.compile(r"For context:.{0,999}?\[[\w-]+\] (said:|thought:|called tool `|`)", re.S)
# The OpenAI Agents SDK sums up the conversation at a handoff, under `nest_handoff_history`.
NESTED_HISTORY = re.compile(r"For context, here is the conversation.*\n<CONVERSATION HISTORY>")

Fields = dict[str, Any]
# The messages in an object of one shape, or None for an object of another.
Shape = Callable[[Fields, Origin, "Translator"], list[Message] | None]


@dataclass(frozen=True)
class Format:
    """The shapes of one message, and of the objects that hold a call's request and its reply."""

    messages: Sequence[Shape] = ()
    requests: Sequence[Shape] = ()
    replies: Sequence[Shape] = ()


class Translator:
    """Reads one session's payloads. `is_cut` knows its recorder's own marker of truncation."""

    def __init__(self, *formats: Format, is_cut: Callable[[Any], bool] = is_masked) -> None:
        self._is_cut = is_cut
        self._sent: tuple[list[Any], list[Message]] = ([], [])
        self._replied: tuple[Any, list[Message]] = ({}, [])
        self._messages = [shape for each in formats for shape in each.messages]
        self._requests = [shape for each in formats for shape in each.requests] + self._messages
        self._replies = [shape for each in formats for shape in each.replies] + self._messages

    def is_truncated(self, value: Any) -> bool:
        return is_masked(value) if isinstance(value, str) else self._is_cut(value)

    def request(self, payload: Any, at: Origin) -> list[Message]:
        if isinstance(payload, dict):
            return self._by_shape(self._requests, payload, at)
        return self.history(payload, at)

    def history(self, payload: Any, at: Origin) -> list[Message]:
        """A request's messages. Those that the previous request began with are not read again."""
        match payload:
            case [list(batch_of_one)]:
                payload, at = batch_of_one, at.at(0)
        if not isinstance(payload, list):
            return self.messages(payload, at)
        items, known = self._sent if payload[: len(self._sent[0])] == self._sent[0] else ([], [])
        if known and payload[len(items) :][:1] == [self._replied[0]]:
            items, known = payload[: len(items) + 1], known + self._replied[1]
        new = enumerate(payload[len(items) :], start=len(items))
        self._sent = payload, known + [m for n, item in new for m in self.message(item, at.at(n))]
        return self._sent[1].copy()

    def reply(self, payload: Any, at: Origin) -> list[Message]:
        if isinstance(payload, dict):
            self._replied = payload, self._by_shape(self._replies, payload, at)
            return self._replied[1].copy()
        if isinstance(payload, list) and all(map(is_block, payload)):
            return [Message(Role.ASSISTANT, self.content(payload, at))]
        return self.messages(payload, at)

    def messages(self, payload: Any, at: Origin) -> list[Message]:
        match payload:
            case None:
                return []
            case [list(batch_of_one)]:
                payload, at = batch_of_one, at.at(0)
        if not isinstance(payload, list):
            return self.message(payload, at)
        return [m for index, item in enumerate(payload) for m in self.message(item, at.at(index))]

    def message(self, payload: Any, at: Origin) -> list[Message]:
        return self._by_shape(self._messages, payload, at)

    def user_text_or_messages(self, payload: Any, at: Origin) -> list[Message]:
        if isinstance(payload, str):
            return [Message(Role.USER, [self.text(payload, at)])]
        return self.history(payload, at)

    def system(self, content: Any, at: Origin) -> list[Message]:
        """A prompt that a request holds beside its messages: text, blocks or system messages."""
        match content:
            case None:
                return []
            case {"parts": parts}:
                return self.system(parts, at.at("parts"))
            case {"role": _} | [{"role": _}, *_]:
                return self.messages(content, at)
        return [Message(Role.SYSTEM, self.content(content, at))]

    def content(self, content: Any, at: Origin) -> list[Part]:
        """The parts of a string, of one block or a list of them, or of text stored decoded."""
        if isinstance(content, list):
            return [p for index, item in enumerate(content) for p in self._item(item, at.at(index))]
        if content is None:
            return []
        return self._item(content, at) if is_block(content) else [self.text(content, at)]

    def text(self, value: Any, at: Origin) -> Part:
        if self.is_truncated(value):
            return Part(Kind.TRUNCATED, at)
        if isinstance(value, str) and value != "[object Object]":
            return Part(Kind.TEXT, at, value)
        is_data = isinstance(value, dict) and not is_envelope(value)
        return Part(Kind.JSON if is_data else Kind.UNKNOWN, at, value)

    def _item(self, item: Any, at: Origin) -> list[Part]:
        if isinstance(item, str) or self.is_truncated(item):
            return [self.text(item, at)]
        return read_block(item, at, self.text)

    def _by_shape(self, shapes: Sequence[Shape], payload: Any, at: Origin) -> list[Message]:
        if self.is_truncated(payload):
            return [Message(Role.UNKNOWN, [Part(Kind.TRUNCATED, at)])]
        if isinstance(payload, dict):
            for shape in shapes:
                if (messages := shape(payload, at, self)) is not None:
                    return messages
        return unknown(payload, at)


def unknown(payload: Any, at: Origin) -> list[Message]:
    return [Message(Role.UNKNOWN, [Part(Kind.UNKNOWN, at, payload)])]


def said_by(
    role: str, parts: Parts, at: Origin, ending: Ending = Ending.WHOLE, author: str | None = None
) -> list[Message]:
    """The message of a role, unless its text shows that a framework wrote it."""
    known = ROLES.get(role.lower())
    if parts and parts[0].kind is Kind.TEXT and parts[0].value.startswith("For context"):
        if known is Role.ASSISTANT and NESTED_HISTORY.match(parts[0].value):
            return [Message(Role.HELD)]
        if known is Role.USER and ADK_CONTEXT.match(text_of(parts)):
            return [Message(Role.ASSISTANT, parts[1:] or parts, author=NO_MODEL)]
    return [Message(known, parts, ending, author)] if known else unknown(role, at)


def ended(messages: Sequence[Message], ending: Ending) -> list[Message]:
    """The messages, and how the reply that holds them ended."""
    return [*messages, Message(Role.ASSISTANT, (), ending)]
