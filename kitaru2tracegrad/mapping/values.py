"""Compares two values, allowing only the conversions that frameworks are known to make."""

import re
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from enum import IntEnum, auto
from typing import Any, NamedTuple

from kitaru2tracegrad.mapping.payloads import decoded

# A text this long is not found within another by chance.
DISTINCTIVE_CHARACTERS = 16
LAYOUT = re.compile(r"</?\w+ ?/?>|(?<![^\n])- |\s|[*_`#]+")
# A key that names the answer. An object with no such key is searched whole.
ANSWER_KEY = re.compile(
    r"(final|bot|agent|assistant)?_?(answer|reply)(_?text)?|final(_?(response|message|text))?"
    r"|(bot|agent|assistant)_?(response|message)",
    re.IGNORECASE,
)
FENCED = re.compile(r"```\w*+(.*)```", re.DOTALL)
NUMERIC = re.compile(r"[-+.]*\d")
TOKEN = re.compile(r"[\w:/.@#=+?&%-]*", re.ASCII)


class Match(IntEnum):
    NONE = auto()
    PART = auto()  # A field of the reply, or the reply without its scaffolding.
    WITH_MORE = auto()  # The reply with a header or a footer.
    EXACT = auto()


def is_prose(text: str) -> bool:
    """Whether a text is more than one token, such as a label, a status or an id."""
    return not TOKEN.fullmatch(text.strip())


class Comparable(NamedTuple):
    """A text as it is compared. Made once, as a result may hold thousands of texts."""

    text: str
    bare: str
    scalar: Any
    is_prose: bool


def comparable(text: str) -> Comparable:
    """Prepares a text. Spaces, emphasis and plain tags go, since rendering changes them."""
    return Comparable(text.strip(), LAYOUT.sub("", text), _canonical(text), is_prose(text))


def match_text(reply: Comparable, result: Comparable) -> Match:
    """How much of the reply the result is."""
    wrote, got = reply.bare, result.bare
    if not wrote or not got:
        return Match.EXACT if reply.text == result.text else Match.NONE
    if wrote == got or reply.scalar == result.scalar:
        return Match.EXACT
    opens_it = result.text.startswith(reply.text) and not reply.text[-1].isalnum()
    if wrote in got and (
        len(wrote) >= DISTINCTIVE_CHARACTERS or opens_it or reply.text in result.text.splitlines()
    ):
        return Match.WITH_MORE
    got = got.removesuffix("...").removesuffix("…")
    is_long = len(got) >= DISTINCTIVE_CHARACTERS
    follows_a_label = wrote.endswith(f":{got}")
    return Match.PART if (is_long and got in wrote) or follows_a_label else Match.NONE


def is_number(value: Any) -> bool:
    """Whether a value is a number or a truth value, even one written as text."""
    scalar = None if isinstance(value, dict | list) else _canonical(value)
    return isinstance(scalar, Decimal) or scalar in ("true", "false")


def structure_in(text: str) -> Any:
    """The object or list that a reply holds as JSON, fenced or not. Else None."""
    fenced = FENCED.fullmatch(text.strip())
    value = decoded(fenced[1] if fenced else text)
    return value if isinstance(value, dict | list) else None


def is_same(given: Any, result: Any) -> bool:
    """Whether `result` is `given` after validation, which converts scalars and adds defaults.

    `{"at": "2026-03-01T18:00"}` may come back as `{"at": "2026-03-01T18:00:00", "note": null}`.
    """
    if isinstance(given, dict):
        if not isinstance(result, dict):
            return False
        return all(key in result and is_same(given[key], result[key]) for key in given) and all(
            _may_be_default(result[key]) for key in result.keys() - given.keys()
        )
    if isinstance(given, list):
        is_as_long = isinstance(result, list) and len(result) == len(given)
        return is_as_long and all(map(is_same, given, result))
    return bool(given == result) or (
        not isinstance(result, dict | list) and _canonical(given) == _canonical(result)
    )


def _may_be_default(value: Any) -> bool:
    if isinstance(value, str):
        return not is_prose(value)
    return not (isinstance(value, dict | list) and value)


def _canonical(scalar: Any) -> Any:
    """One form for all spellings of a number, a time or a label."""
    if scalar is None:
        return None
    text = str(scalar).strip()
    if NUMERIC.match(text):
        for parse in (Decimal, datetime.fromisoformat, time.fromisoformat):
            with suppress(ValueError, ArithmeticError):
                return parse(text)
    return text if is_prose(text) else text.lower().removesuffix("/")
