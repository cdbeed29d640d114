"""What reading a session's nodes gives: the text of a trace, and where each piece came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from jsonpointer import escape

from kitaru2tracegrad.reasons import Detail, Loss


class Origin(NamedTuple):
    """A node's id, and an RFC 6901 pointer into that node."""

    node: str
    pointer: str

    def at(self, *keys: str | int) -> "Origin":
        pointer = self.pointer
        for key in keys:
            is_plain = isinstance(key, int) or key.isidentifier()
            pointer += f"/{key}" if is_plain else f"/{escape(str(key))}"
        return Origin(self.node, pointer)


@dataclass(frozen=True, slots=True)
class Reading:
    """The text of one session's trace.

    `origins` has the keys `prompt`, `input`, `output` and, where there is one, `model`. In the
    labelled form, each piece has a key in place of its field's: `input [turn 2]`.

    `quotes_earlier_reply` is None where there is no context that a rationale could quote.
    `question_at` is where the newest question starts in `input`. `other_prompts` has the hashes of
    the other prompts that ran, each as recorded and, if that differs, as a file would hold it.
    """

    prompt: str
    input: str
    output: str
    model: str | None
    origins: Mapping[str, tuple[Origin, ...]]
    losses: Mapping[Loss, Detail]
    turns: int = 1
    by_selectors: bool = False
    quotes_earlier_reply: bool | None = None
    question_at: int = 0
    other_prompts: tuple[str, ...] = ()
