"""The ways in which a template's text may be rendered.

A file does not say which engine renders it. `{{name}}` is a placeholder to Jinja, and the text
`{name}` to `str.format`. So each engine's reading is kept, and a prompt may fit any of them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kitaru2tracegrad.prompts.pattern import Gap, Pattern

# Every repeat is bounded or cannot start again within itself, so a scan takes linear time.
_PATH = r"[^\W\d]\w*+(?:\??\.\w++|-\w++|\[[^\[\]{}\n]{1,80}\])*+"
_CALL = r"(?:\([^{}\n]{0,200}\))?"
_OPERATION = r"(?:\s*[|(~+*?]|\s+(?:or|and|if)\s)(?:[^{}]|\{[^{}]{0,80}\}){0,400}?"
_FORMAT_SPEC = r"(?:![rsa])?(?::(?:%[^{}\n]{1,40}|(?!\d+\})(?:.?[<>^])?[-+#\d,_.]*+[a-zA-Z%]?))?"

SINGLE = rf"\{{{_PATH}{_CALL}{_FORMAT_SPEC}\}}"
DOUBLE = rf"\{{\{{\{{ *{_PATH} *\}}\}}\}}|\{{\{{-?\s*[.$]?{_PATH}(?:{_OPERATION})?\s*+-?\}}\}}"
DOLLAR = rf"\$\{{ *{_PATH}(?::-[^{{}}\n]{{0,200}}|{_OPERATION})? *\}}"
ANY_STYLE = f"{DOLLAR}|{DOUBLE}|{SINGLE}"
COMMENT = r"\{#(?:(?!\{#).)*?#\}|\{\{!(?:(?!\{\{!).)*?\}\}"
# Jinja's `trim_blocks` and Mustache take a comment's whole line away.
COMMENT_LINE = rf"(?m:^)[ \t]*+(?>{COMMENT})\n|{COMMENT}"
LOGIC = r"\{%[-+]?\s*[a-z]+(?:(?!\{%).)*?%\}|\{\{~?(?:[#/^>] ?\w[^{}\n]{0,200}|\s*else\s*)\}\}"
NOTHING = "(?!)"
BRACES = r"\{\{|\}\}"


class Dialect(NamedTuple):
    placeholder: str
    escape: str = NOTHING
    comment: str = NOTHING


MIXED = Dialect(ANY_STYLE, comment=COMMENT)
# Those that take less for a placeholder come first, so that literal braces give no value.
DIALECTS = (
    Dialect(DOUBLE, comment=COMMENT),
    Dialect(DOUBLE, comment=COMMENT_LINE),
    Dialect(DOUBLE, comment=rf"(?>{COMMENT})\n?"),
    Dialect(DOLLAR),
    Dialect(DOLLAR, escape=r"\$\$"),
    Dialect(SINGLE, escape=BRACES),
    Dialect(SINGLE),
    Dialect(ANY_STYLE, escape=BRACES, comment=COMMENT),
    MIXED,
)

_ENDS_LINE = re.compile(r"[ \t]*\n")
_QUOTES = "\"'`“”„‘’«»「」"
_OPENING = re.compile(r"""(?:<[^<>]+>|\[\w+\]|<<<|"{3}|'{3}|`{3})\s*\Z""")
_CLOSING = re.compile(r"""\s*(?:<[/|\w]|\[/|>>>|"{3}|'{3}|`{3})""")
_NEARBY = 200


@dataclass(frozen=True)
class Parsed:
    """`lines[n]` is the line of the text, from 0, that follows the fixed text's nth line break."""

    pattern: Pattern
    lines: tuple[int, ...]


def parse(text: str, dialect: Dialect) -> Parsed:
    fixed: list[list[str]] = [[]]
    placeholders, lines = [], [0]
    line = 0
    for kind, source in _tokens(text, dialect):
        breaks = source.count("\n")
        if kind == "text":
            fixed[-1].append(source)
            lines += range(line + 1, line + 1 + breaks)
        elif kind == "escape":
            fixed[-1].append(source[0])
        elif kind == "placeholder":
            placeholders.append(source)
            fixed.append([])
        line += breaks
        lines[-1] = line
    pieces = ["".join(piece) for piece in fixed]
    pieces[0] = pieces[0].lstrip()
    pieces[-1] = pieces[-1].rstrip()
    skipped = "".join(fixed[0]).count("\n") - pieces[0].count("\n")
    gaps = tuple(_gap(source, pieces, index) for index, source in enumerate(placeholders))
    return Parsed(Pattern(tuple(pieces), gaps), tuple(lines[skipped:]))


def count_placeholders(text: str) -> int:
    return len(re.findall(ANY_STYLE, text))


def first_logic(text: str) -> re.Match[str] | None:
    found = re.finditer(f"{COMMENT}|(?P<logic>{LOGIC})", text, re.DOTALL)
    return next((match for match in found if match["logic"]), None)


def _tokens(text: str, dialect: Dialect) -> Iterator[tuple[str | None, str]]:
    """All of the text, in pieces. Whitespace that `{{- name -}}` takes away is `trimmed`."""
    kinds = "(?P<comment>{2})|(?P<placeholder>{0})|(?P<escape>{1})|\\Z".format(*dialect)
    position, previous = 0, ""
    for match in re.finditer(kinds, text, re.DOTALL):
        between = text[position : match.start()]
        rest = between.lstrip() if previous.endswith(("-}}", "-#}")) else between
        kept = rest.rstrip() if match[0].startswith(("{{-", "{#-")) else rest
        yield "trimmed", between[: len(between) - len(rest)]
        yield "text", kept
        yield "trimmed", rest[len(kept) :]
        yield match.lastgroup, match[0]
        position, previous = match.end(), match[0]


def _gap(source: str, fixed: list[str], index: int) -> Gap:
    expression = "".join(source.strip("${}-. \n").split())
    path = re.findall(_PATH, source)[0]
    name = ".".join(re.findall(r"[\w-]+", path))
    # `"{a}{b}"` stands between quotes as a whole, and `b` gets the text of both.
    before = next((fixed[i] for i in range(index, -1, -1) if fixed[i]), "")[-_NEARBY:]
    after = fixed[index + 1]
    ends_line = _ENDS_LINE.match(after) or (not after and index + 2 == len(fixed))
    is_quoted = before and after and before[-1] in _QUOTES and after[0] in _QUOTES
    is_tagged = _OPENING.search(before) and _CLOSING.match(after)
    return Gap(name, expression, spans_lines=bool(ends_line or is_quoted or is_tagged))
