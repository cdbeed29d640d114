"""How a prompt differs from the text that a user holds, in a few lines."""

import difflib
import re
import unicodedata
from collections.abc import Callable

from kitaru2tracegrad.phrases import excerpts, shared_start

DIFF_LINES = 12
# Only this many lines from the first difference on are compared, as difflib is quadratic.
DIFF_WINDOW = 200

NORMAL_FORM = "They differ only in Unicode normal form: an accent is stored in two ways."
WHITESPACE = "They differ only in whitespace, such as spaces at line ends or no-break spaces."
INVISIBLE: dict[str, Callable[[str], str]] = {
    NORMAL_FORM: lambda text: unicodedata.normalize("NFC", text),
    WHITESPACE: lambda text: re.sub(r"\s+", " ", text),
}


def invisible_difference(held: str, prompt: str, fits: Callable[[str, str], bool]) -> list[str]:
    """Names a difference that no eye can see, if the prompt fits once that is evened out."""
    return [said for said, even in INVISIBLE.items() if fits(even(held), even(prompt))][:1]


def short_diff(recorded: str, held: str) -> list[str]:
    old, new = recorded.split("\n"), held.split("\n")
    same = shared_start([old, new])
    old, new = old[same : same + DIFF_WINDOW], new[same : same + DIFF_WINDOW]
    lines = []
    for tag, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(
        a=old, b=new
    ).get_opcodes():
        if tag != "equal":
            signs = "-" * (old_end - old_start) + "+" * (new_end - new_start)
            shown = excerpts(old[old_start:old_end] + new[new_start:new_end])
            lines += [f"{sign} {text}" for sign, text in zip(signs, shown, strict=True)]
    return lines[:DIFF_LINES] + ["..."] * (len(lines) > DIFF_LINES)
