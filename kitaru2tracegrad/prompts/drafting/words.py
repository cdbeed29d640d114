"""Cuts text so that a value such as an address or a date is never cut in two."""

import re

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm]\b)?(?:Z|[+-]\d\d:?\d\d| [A-Z]{3,4}\b)?"
DATE = re.compile(
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
    rf"(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[./]\d\d?[./]\d{{4}}|\d{{4}}年\d\d?月\d\d?日"
    rf"|{_MONTH} {_DAY}(?:,? \d{{4}})?|{_DAY} {_MONTH}(?:,? \d{{4}})?)"
    rf"(?:(?:T|,? | at ){_CLOCK})?(?![0-9A-Za-z])"
)
EMAIL = re.compile(r"(?<![\w.+'-])[\w.+'-]++@[\w-]++(?:\.[\w-]++)+")
URL = re.compile(r"https?://[^\s<>\"')\]]*[\w/]")
PHONE = re.compile(r"(?:\+\d{1,3} ?)?(?:\(\d{1,4}\) ?|\d{1,4}[ -])\d{2,4}(?:[ -]?\d{2,4}){1,3}\b")
# A mailbox that is no company's front desk, or a name where a prompt says whom it serves.
PERSON = re.compile(
    r"(?!(?i:support|help|helpdesk|info|contact|hello|sales|billing|service|care|team|privacy)@)"
    rf"{EMAIL.pattern}"
    r"|\b(?i:(?:customer|client|user|patient|name)\**:\**|helping|assisting|serving"
    r"|(?:talking|speaking|chatting) (?:to|with))(?: [A-ZÀ-Þ][\w'’-]++){1,4}+"
    r"(?=[^\w ]|$| \W| (?:at|from|on|today|who|with)\b)"
)

# Chinese and Japanese have no spaces, so each character counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_LETTERS = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f])++"
_WORD = rf"{_LETTERS}(?:(?:[-.@+/]|['’](?!s\b)|(?<=\d)[:,](?=\d)){_LETTERS})*+"
_TOKEN = re.compile(
    rf"{DATE.pattern}|{URL.pattern}|{PHONE.pattern}|</?\w+>|{_WORD}|[ \t]+|.", re.DOTALL
)


def tokens(text: str) -> list[str]:
    """All of the text, as words, runs of spaces and single marks."""
    return _TOKEN.findall(text)


def words(text: str) -> list[str]:
    return re.findall(rf"[^\W{_UNSPACED}]+|\w", text)


def is_personal(line: str) -> bool:
    """Whether a line could be one customer's, however many prompts have it."""
    numbers = PHONE.findall(DATE.sub("", line))
    return bool(PERSON.search(line)) or any(sum(map(str.isdigit, n)) > 7 for n in numbers)


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def is_short(text: str) -> bool:
    """Whether the text could be a name, a number or an address, rather than a sentence."""
    return "\n" not in text and len(text) <= 120 and len(text.split()) <= 6
