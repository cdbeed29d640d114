"""One imported span's request, reply and result: in its payloads, or else in its attributes."""

from collections.abc import Sequence
from typing import Any

from kitaru2tracegrad.mapping.formats import flattened
from kitaru2tracegrad.mapping.formats.endings import REASON_KEYS, ending_for
from kitaru2tracegrad.mapping.formats.responses import held_by_provider
from kitaru2tracegrad.mapping.formats.stand_ins import is_envelope, is_stand_in
from kitaru2tracegrad.mapping.formats.translator import Translator, ended, unknown
from kitaru2tracegrad.mapping.model import Ending, Kind, Message, Messages, Part, Role, text_of
from kitaru2tracegrad.mapping.payloads import Payload, decoded, member, payload
from kitaru2tracegrad.mapping.producers.nodes import Exchange
from kitaru2tracegrad.mapping.producers.results import NOWHERE
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.records import Node

REQUEST_ATTRIBUTES = (
    "gen_ai.input.messages",
    "gcp.vertex.agent.llm_request",
    "request_data",
    "ai.prompt.messages",
    "ai.prompt",
    "input.value",
)
REPLY_ATTRIBUTES = (
    "gen_ai.output.messages",
    "gcp.vertex.agent.llm_response",
    "response_data",
    "response",
    "output.value",
)
TEXT_ATTRIBUTES = ("ai.response.text", "ai.response.object", "gen_ai.output")
RESULT_ATTRIBUTES = ("return", *TEXT_ATTRIBUTES)
ENDING_ATTRIBUTES = (
    "gen_ai.response.finish_reasons",
    "ai.response.finishReason",
    "llm.finish_reason",
)
REQUEST_LISTS = ("llm.input_messages.", "gen_ai.prompt.")
REPLY_LISTS = ("llm.output_messages.", "gen_ai.completion.")
# OpenTelemetry's default. A span drops further attributes without a sign.
MAX_ATTRIBUTES = 128
NO_ATTRIBUTE = Payload(None, NOWHERE)


class Span:
    """Reads one span. `attributes` is the importer's key for OpenTelemetry's, if it keeps them."""

    def __init__(
        self, node: Node, translator: Translator, attributes: str, *, wraps_outputs: bool
    ) -> None:
        self._node = node
        self._translator = translator
        self._attributes = payload(node, "attributes", attributes)
        fields = self._attributes.value
        self._fields: dict[str, Any] = fields if isinstance(fields, dict) else {}
        self._decoded: dict[str, Payload] = {}
        self._inputs, self._outputs = payload(node, "inputs"), payload(node, "outputs")
        # LangSmith stores a return value that is not a dictionary under `output`.
        if wraps_outputs and isinstance(node.outputs, dict) and node.outputs.keys() == {"output"}:
            self._outputs = self._outputs.at("output")

    def result(self) -> Any:
        return self._first(self._outputs, RESULT_ATTRIBUTES).value

    def exchange(self) -> Exchange:
        request, reply = self._events() or (self._request(), self._reply())
        settings = [
            payload(self._node, "model_params"),
            payload(self._node, "metadata"),
            self._first(self._inputs, REQUEST_ATTRIBUTES),
            self._first(self._outputs, REPLY_ATTRIBUTES),
            *map(self._attribute, ("llm.invocation_parameters", "input.value", "output.value")),
        ]
        held = [message for each in settings for message in held_by_provider(*each)]
        node = self._node
        reasons = [self._attribute(name).value for name in ENDING_ATTRIBUTES]
        reasons += [member(node.attributes, "finishReason")]
        reasons += [member(node.metadata, key) for key in REASON_KEYS]
        endings = [ending_for(reason) for reason in reasons if reason]
        # The listed reply often lacks the finish reason that the raw one has.
        if isinstance((raw := self._attribute("output.value")).value, dict):
            endings += [message.ending for message in self._translator.reply(*raw)]
        ending = max(endings, default=Ending.WHOLE)
        echoed = [message for message in reply if message.role is Role.SYSTEM]
        apart = self._translator.system(*self._attribute("gen_ai.system_instructions"))
        request = [*held, *_not_in(request, echoed), *request]
        return _with_prompt(request, _not_in(request, apart)), ended(reply, ending)

    def _attribute(self, name: str) -> Payload:
        if name not in self._fields:
            return NO_ATTRIBUTE
        if name not in self._decoded:
            self._decoded[name] = self._attributes.at(name).as_json()
        return self._decoded[name]

    def _first(self, stored: Payload, names: Sequence[str]) -> Payload:
        if stored.value is not None or not self._fields:
            return stored
        return next((a for a in map(self._attribute, names) if a.value is not None), stored)

    def _events(self) -> Exchange | None:
        events = self._attribute("events")
        match events.value:
            case [*sent, {"event.name": "gen_ai.choice"} as choice] if self._inputs.value is None:
                reply = self._translator.reply(choice, events.origin.at(len(sent)))
                return self._translator.request(sent, events.origin), reply
        return None

    def _listed(self, prefixes: Sequence[str]) -> dict[int, flattened.Flat]:
        """Messages listed in attributes. They are exact, where an importer decodes JSON text."""
        flat = flattened.Flat(self._fields, "", self._attributes.origin)
        return next(filter(None, map(flat.numbered, prefixes)), {}) if self._fields else {}

    def _request(self) -> Messages:
        listed = self._listed(REQUEST_LISTS)
        if not listed:
            return self._translator.request(*self._first(self._inputs, REQUEST_ATTRIBUTES))
        messages = [
            m for flat in listed.values() for m in flattened.message(flat, self._translator)
        ]
        is_whole = list(listed) == list(range(len(listed))) and len(listed[max(listed)].fields) > 1
        is_whole &= len(self._fields) != MAX_ATTRIBUTES
        raw = self._translator.request(*self._attribute("input.value"))
        if _questions(raw) and all(message.role is not Role.UNKNOWN for message in raw):
            # Instrumentations list only the first messages, or only the last.
            return messages if is_whole and _questions(raw) <= _questions(messages) else raw
        cut = Message(Role.UNKNOWN, [Part(Kind.TRUNCATED, self._attributes.origin)])
        return messages if is_whole else [*messages, cut]

    def _reply(self) -> Messages:
        translator = self._translator
        if listed := self._listed(REPLY_LISTS).values():
            return [m for flat in listed for m in flattened.message(flat, translator, "assistant")]
        value, at = self._first(self._outputs, REPLY_ATTRIBUTES)
        if value is None:
            calls = translator.reply(*self._attribute("ai.response.toolCalls"))
            texts = (self._attributes.at(name) for name in TEXT_ATTRIBUTES)
            value, at = next((text for text in texts if text.value), (None, at))
            is_encoded = isinstance(decoded(value), list) and is_envelope(decoded(value))
            said = translator.reply(decoded(value), at) if is_encoded else self._bare(value, at)
            return [*said, *calls]
        if self._hides_thoughts(value):
            return unknown(value, at)
        return self._bare(value, at)

    def _bare(self, value: Any, at: Origin) -> Messages:
        """Reads a reply that may be text alone, a list of one text, or the object asked for."""
        match value:
            case [str(text)]:
                return self._bare(text, at.at(0))
            case str() if not is_stand_in(value):
                return [Message(Role.ASSISTANT, [self._translator.text(value, at)])]
            case dict() if not value and "stream" in self._node.name.lower():
                pass  # JavaScript encodes a stream as an empty object.
            case dict() if not is_envelope(value) and self._asked_for_json():
                return [Message(Role.ASSISTANT, [Part(Kind.JSON, at, value)])]
        return self._translator.reply(value, at)

    def _asked_for_json(self) -> bool:
        node = self._node
        formats = (member(given, "response_format") for given in (node.model_params, node.inputs))
        return node.name.removeprefix("ai.").startswith(("generateObject", "streamObject")) or any(
            each and member(each, "type") != "text" for each in formats
        )

    def _hides_thoughts(self, reply: Any) -> bool:
        """Whether a block may be reasoning, as LangSmith's Gemini wrapper drops that flag."""
        match self._inputs.value, reply:
            case {"messages": _, "config": {"system_instruction": _}}, {"content": [_, _, *_]}:
                return sum(member(block, "type") == "text" for block in reply["content"]) > 1
        return False


def _questions(messages: Messages) -> int:
    return sum(message.role is Role.USER and bool(text_of(message.parts)) for message in messages)


def _not_in(request: Messages, prompts: Messages) -> list[Message]:
    """The parts of a prompt that is recorded apart, less those that the request has too."""
    if not prompts:
        return []
    sent = {str(part.value) for m in request if m.role is Role.SYSTEM for part in m.parts}
    parts = [part for message in prompts for part in message.parts if str(part.value) not in sent]
    return [Message(Role.SYSTEM, parts)] if parts else []


def _with_prompt(request: Messages, prompt: Messages) -> Messages:
    """Puts a prompt after the request's own system messages, and before its conversation."""
    start = next((i for i, m in enumerate(request) if m.role is Role.USER), len(request))
    return [*request[:start], *prompt, *request[start:]] if prompt else request
