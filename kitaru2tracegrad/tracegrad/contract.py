"""The consumer's contract: its trace, its manifest, its hash and its batch rules."""

import hashlib
import re
from collections.abc import Mapping
from typing import Annotated, Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field

MIN_RATIONALE_CHARACTERS = 24
# Of a longer text, its model sees only the start and the end.
INPUT_CHARACTERS, OUTPUT_CHARACTERS, RATIONALE_CHARACTERS = 2000, 4000, 2000

Score = Annotated[float, Field(ge=0, le=1)]
Filled = Annotated[str, Field(min_length=1)]

# tracegrad cuts lines with splitlines(), which also cuts at U+0085, U+2028 and U+2029. The other
# controls here (DEL, C1, bidirectional overrides) would act on a terminal that shows the file.
_UNSAFE_RAW = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)


class Judgement(Strict):
    score: Score
    rationale: Filled


class Meta(Strict):
    model: str | None = None


class Trace(Strict):
    trace_id: Filled
    input: str
    output: str
    judge: Judgement
    prompt_hash: Filled
    meta: Meta | None = None

    @property
    def model(self) -> str | None:
        return self.meta.model if self.meta else None


class Manifest(Strict):
    template_file: str
    engine: Literal["none", "format"] = "none"
    judge_fingerprint: Filled
    vars: dict[str, str] = {}
    sampling: dict[str, bool | int | float | str | None] = {}
    canary_scores: dict[str, Score] = {}


def to_json(value: object, *, indent: bool = False) -> bytes:
    """JSON that ends in a newline. Without `indent`, it stays one line for tracegrad."""
    options = orjson.OPT_APPEND_NEWLINE | (orjson.OPT_INDENT_2 if indent else 0)
    line = orjson.dumps(value, option=options)
    if line.isascii() and b"\x7f" not in line:
        return line
    return _UNSAFE_RAW.sub(lambda match: f"\\u{ord(match[0]):04x}", line.decode()).encode()


def text_hash(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def passes_quality_floor(rationale: str) -> bool:
    text = rationale.strip()
    return len(text) >= MIN_RATIONALE_CHARACTERS and any(map(str.isalpha, text))


def commonest_prompt(counts: Mapping[str, int]) -> str | None:
    """The prompt hash whose traces make the batch: the commonest, and the smallest on a tie."""
    return max(sorted(counts), key=counts.__getitem__, default=None)
