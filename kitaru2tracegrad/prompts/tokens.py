"""Splits a template without logic into fixed text and placeholders.

A file does not say which engine renders it. `{{name}}` is a placeholder to Jinja, and the text
`{name}` to `str.format`. So there is a reading for each engine, and a prompt may fit any of them.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kitaru2tracegrad.errors import CommandFailed, UserError

MAX_MARKS = 1_000

# Every repeat is bounded or cannot start again within itself, so a scan takes linear time.
# A path is `user.orders[0]`, a scope the `:name` of `{user:name}`, and a format spec `:.2f`.
_PATH = r"[^\W\d]\w*+(?:\??\.\w++|-\w++|\[[^\[\]{}\n]{1,80}\])*+"
_SCOPE = r"(?::[^\W\d]\w++)?"
_CALL = r"(?:\([^{}\n]{0,200}\))?"
_FORMAT_SPEC = r"(?:![rsa])?(?::(?:%[^{}\n]{1,40}|(?!\d+\})(?:.?[<>^])?[-+#\d,_.]*+[a-zA-Z%]?))?"
# Anything that starts as an expression does, but for a key of JSON: `{{"score": 1}}` is text.
_JSON_KEY = r"""(?:"[^"]{0,80}"|'[^']{0,80}'|\w++)\s*+:(?!-)"""
_EXPRESSION = rf"""\s*+(?!{_JSON_KEY})[\w'"(\[.$](?:[^{{}}]|\{{[^{{}}]{{0,80}}\}}){{0,400}}+"""
_NAME = re.compile(rf"[\w ]+\Z|{_PATH}{_SCOPE}")

SINGLE = rf"\{{{_PATH}(?:{_SCOPE}\??|{_CALL}{_FORMAT_SPEC})\}}"
DOUBLE = rf"\{{\{{\{{ *{_PATH} *\}}\}}\}}|\{{\{{-?{_EXPRESSION}\}}\}}"
DOLLAR = rf"\$\{{{_EXPRESSION}\}}"
ANY_STYLE = f"{DOLLAR}|{DOUBLE}|{SINGLE}"
COMMENT = r"\{#(?:(?!\{#).)*?#\}|\{\{!(?:(?!\{\{!).)*?\}\}"
# Jinja's `trim_blocks` and `lstrip_blocks` also take away the whitespace around a comment.
TRIMMED_COMMENT = rf"(?:(?m:^)[ \t]++)?(?:{COMMENT})\n?"
JINJA_TAG = r"\{%[-+]?\s*[a-z]++(?:(?!\{%).)*?%\}"
HANDLEBARS_BLOCK = r"\{\{~?(?:[#/^>] ?\w[^{}\n]{0,200}|\s*else\s*)\}\}"
NOTHING = "(?!)"
BRACES = r"\{\{|\}\}"


class Token(NamedTuple):
    """A piece of a template. `kind` is `text`, `value`, `comment`, or a tag's first word."""

    kind: str
    source: str
    line: int


class Dialect(NamedTuple):
    placeholder: str
    escape: str = NOTHING
    comment: str = NOTHING


# Those that recognise fewer placeholders come first, so that literal braces give no value.
DIALECTS = (
    Dialect(DOUBLE, comment=TRIMMED_COMMENT),
    Dialect(DOLLAR),
    Dialect(DOLLAR, escape=r"\$\$"),
    Dialect(SINGLE, escape=BRACES),
    Dialect(SINGLE),
    Dialect(ANY_STYLE, escape=BRACES, comment=TRIMMED_COMMENT),
    Dialect(ANY_STYLE, comment=TRIMMED_COMMENT),
)


def first_outside_comments(pattern: str, text: str) -> re.Match[str] | None:
    found = re.finditer(f"{COMMENT}|(?P<wanted>{pattern})", text, re.DOTALL)
    return next((match for match in found if match["wanted"]), None)


def tokens_of(text: str, dialect: Dialect, line: int) -> Iterator[Token]:
    """The text as one engine reads it. `line` is the number of its first line."""
    marks = rf"(?P<comment>{dialect.comment})|(?P<value>{dialect.placeholder})|{dialect.escape}|\Z"
    fixed: list[str] = []
    position, previous = 0, ""
    for mark in re.finditer(marks, text, re.DOTALL):
        # An escape, such as `{{` or `$$`, stands for its first character.
        fixed += [text[position : mark.start()], "" if mark.lastgroup else mark[0][:1]]
        position = mark.end()
        if mark.lastgroup or not mark[0]:
            whole = "".join(fixed)
            rest = whole.lstrip() if previous.endswith(("-}}", "-#}")) else whole
            kept = rest.rstrip() if mark[0].lstrip().startswith(("{{-", "{#-")) else rest
            line += whole.count("\n")
            yield Token("text", kept, line - rest.count("\n"))
            yield Token(mark.lastgroup or "comment", mark[0], line)
            fixed, previous, line = [], mark[0].rstrip(), line + mark[0].count("\n")


def within_limit(found: Iterable[Token]) -> list[Token]:
    """The tokens, or a refusal as soon as there are too many."""
    tokens, marks = [], 0
    for token in found:
        tokens.append(token)
        if (marks := marks + bool(token.kind != "text" and token.source)) > MAX_MARKS:
            raise invalid(f"has more than {MAX_MARKS:,} placeholders, tags and comments")
    return tokens


def expression_of(placeholder: str) -> str:
    return " ".join(placeholder.strip("${}-+. \n").split())


def name_of(placeholder: str) -> str:
    """The variable that a placeholder starts with, or else its whole expression.

    For `{{ user["id"]|upper }}`, that is `user.id`.
    """
    found = _NAME.match(expression := expression_of(placeholder))
    name = re.sub(r"""\??\.|\[["']?(\w+)["']?\]""", r".\1", found[0]) if found else expression
    return name[:80]


def invalid(problem: str, remedy: str = "") -> CommandFailed:
    return CommandFailed(UserError.TEMPLATE_INVALID, f"the template {problem}", remedy=remedy)


def cannot_follow(tag: Token) -> CommandFailed:
    return invalid(
        f"has logic on line {tag.line} that cannot be followed: {tag.source[:80]}",
        "In a copy of the file, put the text that it stands for in its place, or a placeholder. "
        "Jinja's `if`, `for`, `set` and `raw` can stay.",
    )
