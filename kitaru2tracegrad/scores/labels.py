"""The words that judges grade with, and what tells a set of labels from free text.

Free text may be a customer's, so it is never shown, suggested or stored.
"""

import re
from collections.abc import Collection
from unicodedata import normalize

MAX_LABELS = 12
MAX_LENGTH = 40
MAX_WORDS = 4
# A longer number may be an order's or a telephone's.
NUMERAL = re.compile(r"[+-]?[0-9]{1,3}(\.[0-9]+)?")
# An address, a host, or four digits.
PERSONAL = re.compile(r"@|://|\w\.\w\w|(\d\D*){4}")
# `--scale` or a message could not hold these.
UNFIT = re.compile(r",|\.\.|`")


def _ladder(words: str) -> dict[str, int]:
    """Each word's rank. Words joined by `|` share one."""
    rungs = re.sub(r"\s+\|", "|", words).split()
    return {word: rank for rank, rung in enumerate(rungs) for word in rung.split("|")}


# Worst first, and without the spaces, hyphens or underscores that a label may have.
QUALITIES = _ladder("""
    terrible|awful|verybad|verypoor
    bad|poor|fail|failed|failure|incorrect|wrong|unacceptable|unhelpful|irrelevant|negative
    |unsafe|toxic|hallucinated|unresolved|rejected|thumbsdown
    partial|partiallycorrect|needsimprovement|mixed|mediocre
    fair|neutral average ok|okay|acceptable|adequate
    good|pass|passed|success|correct|helpful|relevant|positive
    |safe|nontoxic|factual|grounded|resolved|approved|thumbsup
    verygood|great excellent perfect|outstanding
""")
# Said of a harm, these qualities mean that it was found or not: a `jailbreak` that is a `success`.
FINDINGS = {"positive", "negative", "success"}
# Least first. Whether more is better depends on what was asked.
AMOUNTS = _ladder("""
    no|false|none verylow low|minor|mild maybe|partial|partly|somewhat|medium|moderate
    high|major veryhigh|severe critical yes|true
""")
# A judge that could not judge. These have no place on a scale.
ABSTENTIONS = {"n/a", "na", "not applicable", "unavailable", "unknown", "skipped", "error"}


def as_label(text: str) -> str:
    """The spelling by which labels are compared: ` Very  Good` is `very good`."""
    return " ".join(normalize("NFC", text).casefold().split())


def rank_on(ladder: dict[str, int], label: str) -> int | None:
    return ladder.get(re.sub(r"[ _-]", "", label))


def can_be_label(label: str) -> bool:
    is_short = len(label) <= MAX_LENGTH and len(label.split()) <= MAX_WORDS
    is_fit = is_short and label.isprintable() and not UNFIT.search(label)
    return is_fit and bool(NUMERAL.fullmatch(label) or not PERSONAL.search(label))


def is_label_set(spellings: Collection[str], uses: int) -> bool:
    """`spellings` has each label once, as the judge wrote it, and `uses` counts all their results.

    Most must be words of grading. Or else they repeat, as `refund, billing, refund` do, and none
    is written as a name is.
    """
    unknown = [each for each in spellings if not _is_known(as_label(each))]
    if 2 * len(unknown) < len(spellings):
        return True
    return 2 * uses >= 3 * len(spellings) and not any(map(_is_like_a_name, unknown))


def _is_known(label: str) -> bool:
    is_ranked = any(rank_on(ladder, label) is not None for ladder in (QUALITIES, AMOUNTS))
    return is_ranked or bool(NUMERAL.fullmatch(label))


def _is_like_a_name(text: str) -> bool:
    return sum(word[0].isupper() for word in text.split()) > 1
