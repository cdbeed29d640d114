"""Compares what a run returned with a reply: it confirms it, rules it out, or says nothing.

The result is only evidence, and never becomes text of a trace.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from kitaru2tracegrad.mapping.formats.stand_ins import is_stand_in
from kitaru2tracegrad.mapping.model import Returned
from kitaru2tracegrad.mapping.payloads import decoded, text_at, within
from kitaru2tracegrad.mapping.values import (
    ANSWER_KEY,
    DISTINCTIVE_CHARACTERS,
    Comparable,
    Match,
    comparable,
    is_number,
    is_prose,
    is_same,
    match_text,
    structure_in,
)

# Where an object has prose under one of these, the rest is context.
TEXT_KEY = re.compile(
    r"(final_?)?output|response|result|text|content|generation|completion", re.IGNORECASE
)
# A label that says nothing of the answer. Any other rules the reply out.
STATUSES = frozenset({"ok", "done", "sent", "success", "completed", "true"})
CHUNK_KEYS = ("delta", "token", "text", "content")
# How many texts of a structure are set against those of a result.
TEXTS_COMPARED = 100


class RunResult:
    """What a run returned. Of `{"answer": "Sorry.", "verdict": "off-topic"}`, only the answer."""

    def __init__(self, returned: Returned | None, question: str, prompt: str) -> None:
        value = returned.value if returned else None
        given = within(returned.inputs) if returned else []
        self._repeated = {item for item in given if isinstance(item, str)} | {question}
        self._whole = decoded(value, otherwise=value)
        self._core = _core(self._whole if isinstance(self._whole, dict | list) else value)
        self._texts = dict.fromkeys(text for text in _texts(self._core) if text.strip())
        self._returned, self._sent = returned, f"{prompt}\n{question}"

    @cached_property
    def _own(self) -> list[Comparable]:
        """Its texts, less those that repeat the run's input or stand for an object."""
        texts = (text for text in self._texts if text.strip() not in self._repeated)
        return [comparable(text) for text in texts if not is_stand_in(text)]

    @cached_property
    def _has_prose(self) -> bool:
        return any(text.is_prose for text in self._own)

    def match(self, reply: Any) -> Match:
        """How closely it matches a call's text, or the arguments of its output tool."""
        structure = structure_in(reply) if isinstance(reply, str) else reply
        if structure is not None:
            return self._match_structure(structure, reply)
        if _has_empty_answer(self._core):
            return Match.NONE
        is_exact = reply in self._texts or is_same(reply, self._core)
        best = Match.EXACT if is_exact else self._match_text(reply)
        # A label among prose is a verdict that was stored beside the answer.
        is_beside = best is Match.EXACT and not is_prose(reply) and self._has_prose
        return Match.NONE if is_beside and not isinstance(self._core, str) else best

    @property
    def names_the_answer(self) -> bool:
        """False for an object whose keys don't say which value is the answer."""
        return not isinstance(self._whole, dict) or bool(_answers_in(self._whole))

    def has_rival(self, reply: str) -> bool:
        """Whether an object that names no answer has other prose, which may be what was shown.

        Lists, times, short labels and what the last call was sent are no rivals.
        """
        fields = self._core.values() if isinstance(self._core, dict) else ()
        texts = {field.strip() for field in fields if isinstance(field, str)}
        others = (text for text in self._own if text.is_prose and text.text in texts)
        long = (t for t in others if len(t.bare) >= DISTINCTIVE_CHARACTERS and t.scalar == t.text)
        rivals = (text for text in long if text.text not in self._sent)
        return any(match_text(comparable(reply), text) is Match.NONE for text in rivals)

    def _match_text(self, reply: str) -> Match:
        wrote = comparable(reply)
        return max((match_text(wrote, text) for text in self._own), default=Match.NONE)

    def is_other_than(self, reply: Any) -> bool:
        """Whether it rules out a reply that it doesn't match. A status or an id does not."""
        if self._returned and any(map(self._returned.is_truncated, within(self._core))):
            return False
        if (is_number(reply) and is_number(self._core)) or _has_empty_answer(self._whole):
            return True
        structure = structure_in(reply) if isinstance(reply, str) else reply
        is_a_label = isinstance(reply, str) and reply.strip().replace("-", "_").isidentifier()
        if isinstance(self._core, str) or is_a_label:
            labels = (text.text.lower() for text in self._own if text.text.isalpha())
            return self._has_prose or not STATUSES.issuperset(labels)
        # An object with one key is a status or an id.
        is_alike = type(structure) is type(self._core) and (
            isinstance(structure, list) or (isinstance(structure, dict) and len(self._core) > 1)
        )
        return self._has_prose or is_alike or bool(self._shaped_like(structure))

    def _match_structure(self, structure: Any, reply: Any) -> Match:
        inner = [*within(self._core), *map(structure_in, self._texts)]
        containers = [self._whole, *(item for item in inner if isinstance(item, dict | list))]
        if any(is_result_of(structure, item) for item in containers):
            return Match.EXACT
        if shaped := self._shaped_like(structure):
            # Merged into a larger state, unless that state's answer is another text.
            is_kept = any(is_same(structure, {k: each[k] for k in structure}) for each in shaped)
            is_answer = isinstance(self._core, dict) or self._is_field(structure)
            return Match.WITH_MORE if is_kept and is_answer else Match.NONE
        if isinstance(reply, str) and (best := self._match_text(reply)) > Match.PART:
            return best
        return Match.PART if self._is_field(structure) else Match.NONE

    def _is_field(self, structure: Any) -> bool:
        """Whether the result's text is one of the structure's own."""
        fields = map(comparable, islice(_texts(structure), TEXTS_COMPARED))
        texts = [text for text in self._own if text.is_prose == self._has_prose][:TEXTS_COMPARED]
        return any(match_text(field, text) > Match.PART for field in fields for text in texts)

    def _shaped_like(self, structure: Any) -> list[dict[str, Any]]:
        if not isinstance(structure, dict) or not structure:
            return []
        objects = (item for item in within(self._whole) if isinstance(item, dict))
        return [item for item in objects if item.keys() >= structure.keys()]


def is_result_of(arguments: Any, result: Any) -> bool:
    """Whether arguments became a result. pydantic-ai wraps a bare value under `response`."""
    if isinstance(arguments, dict) and arguments.keys() == {"response"}:
        return is_same(arguments, result) or is_same(arguments["response"], result)
    return is_same(arguments, result)


def _core(value: Any) -> Any:
    """What is left of a result once the objects that name their answer are taken off."""
    while isinstance(value, dict) and (answers := _answers_in(value)):
        value = answers[0] if len(answers) == 1 else answers
    return value


def _answers_in(fields: dict[str, Any]) -> list[Any]:
    return [v for key, v in fields.items() if ANSWER_KEY.fullmatch(key) and any(_texts(v))] or [
        v for key, v in fields.items() if TEXT_KEY.fullmatch(key) and any(map(is_prose, _texts(v)))
    ]


def _has_empty_answer(value: Any) -> bool:
    """Whether an object says that there is no answer, as `{"answer": null}` does."""
    fields = value.items() if isinstance(value, dict) else ()
    return any(ANSWER_KEY.fullmatch(key) and item in (None, "") for key, item in fields)


def _texts(value: Any) -> Iterator[str]:
    """A value's strings, and each list of a stream's chunks as one more."""
    for item in within(value):
        if isinstance(item, str):
            yield item
        elif isinstance(item, list) and len(item) > 1:
            chunks = [text_at(each, *CHUNK_KEYS) if type(each) is dict else each for each in item]
            if len(texts := [chunk for chunk in chunks if isinstance(chunk, str)]) > 1:
                yield "".join(texts)
