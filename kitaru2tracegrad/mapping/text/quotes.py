"""Finds what a judge's rationale quotes, by the runs of words that it shares with a text."""

import re
from collections.abc import Iterator, Sequence

# Thai, Lao, Burmese, Khmer, Chinese and Japanese put no space between words.
UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# There each character counts as a word. The other ranges are accents and Indic vowel signs.
WORD = rf"(?:[^\W_{UNSPACED}]+|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff])++|[{UNSPACED}]"
ASCII_WORDS = {code: chr(code).lower() if chr(code).isalnum() else " " for code in range(128)}
MARKS = "\"'`*\u2018\u2019\u201c-\u201e«»\u300c-\u300f"
# An apostrophe between two letters is no quotation mark.
PHRASE = rf"(?:[^{MARKS}]|(?<=[A-Za-z])['\u2019](?=[A-Za-z])){{3,60}}"
IN_MARKS = re.compile(rf"(?<![A-Za-z])[{MARKS}]({PHRASE})[{MARKS}](?![A-Za-z])")
# A code, an amount or an address is exact enough to be a quote without any marks.
EXACT_TOKEN = re.compile(r"(?<!\S)(?=\S{4})\S*?[0-9@]\S*")
# A shorter run is shared by chance. Bytes measure all scripts roughly alike.
RUN_WORDS, RUN_BYTES = 4, 14

Words = tuple[str, ...]


def words_of(text: str) -> list[str]:
    """A text's words in lower case. ASCII is split without the pattern, which is much slower."""
    return text.translate(ASCII_WORDS).split() if text.isascii() else re.findall(WORD, text.lower())


class Quotes:
    """What one rationale quotes. Case and punctuation count for nothing.

    A quote is a run of four words or more, a shorter phrase in quotation marks, or an exact token.
    """

    def __init__(self, rationale: str) -> None:
        phrases = IN_MARKS.findall(rationale) + EXACT_TOKEN.findall(rationale)
        self._marked = {tuple(words_of(phrase)) for phrase in phrases}
        short = {phrase for phrase in self._marked if 0 < len(phrase) < RUN_WORDS}
        self._runs = {*_runs(words_of(rationale), RUN_WORDS), *short}
        self._sizes = {len(run) for run in self._runs}

    def spans(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each quote in `text`, in order."""
        words = words_of(text)
        if all(self._runs.isdisjoint(_runs(words, size)) for size in self._sizes):
            return []
        found = list(re.finditer(WORD, text))
        words = [word[0].lower() for word in found]
        shared = (
            (first, first + size)
            for size in self._sizes
            for first, run in enumerate(_runs(words, size))
            if run in self._runs
        )
        merged: list[tuple[int, int]] = []
        for first, stop in sorted(shared):
            if merged and first < merged[-1][1]:
                first, stop = merged[-1][0], max(stop, merged.pop()[1])
            merged.append((first, stop))
        return [
            (found[first].start(), found[stop - 1].end())
            for first, stop in merged
            if len("".join(run := tuple(words[first:stop])).encode()) >= RUN_BYTES
            or run in self._marked
        ]


def _runs(words: Sequence[str], size: int) -> Iterator[Words]:
    return zip(*(words[start:] for start in range(size)), strict=False)
