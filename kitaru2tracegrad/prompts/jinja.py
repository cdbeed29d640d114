"""Splits a template with Jinja logic into tokens, with Jinja's own lexer. Nothing is rendered."""

from collections.abc import Iterator
from itertools import accumulate

from jinja2 import Environment, TemplateSyntaxError

from kitaru2tracegrad.prompts.tokens import Token, cannot_follow, invalid, within_limit

MAX_NESTING = 20
BLOCKS = {"if", "elif", "else", "endif", "for", "endfor"}
# These write nothing themselves.
SILENT = {"set", "capture", "endset", "with", "endwith", "raw"}
FOLLOWED = {"text", "value", "comment", *BLOCKS, *SILENT}

# With both settings on, the text has the least whitespace that any application would give it.
_ENVIRONMENT = Environment(trim_blocks=True, lstrip_blocks=True)


def jinja_tokens(text: str, first_line: int) -> list[Token]:
    """All tokens of the template, or `template-invalid` if it cannot be followed."""
    source = "\n" * (first_line - 1) + text
    try:
        tokens = within_limit(_lex(source))
        _require_followed(tokens)
        _ENVIRONMENT.parse(source)
    except TemplateSyntaxError as error:
        raise invalid(f"is not valid Jinja on line {error.lineno}: {error.message}") from None
    except (RecursionError, ValueError):
        raise invalid("has an expression that is too large for Jinja") from None
    return tokens


def _lex(source: str) -> Iterator[Token]:
    """Joins the pieces of each tag, which the lexer gives one by one."""
    pieces: list[tuple[int, str, str]] = []
    for line, kind, piece in _ENVIRONMENT.lex(source):
        if kind == "data":
            yield Token("text", piece, line)
        elif kind in ("raw_begin", "raw_end"):
            yield Token("raw", piece.strip(), line)
        else:
            pieces.append((line, kind, piece))
        if kind in ("variable_end", "comment_end", "block_end"):
            yield Token(_kind(pieces), "".join(p for _, _, p in pieces).strip(), pieces[0][0])
            pieces = []


def _kind(pieces: list[tuple[int, str, str]]) -> str:
    """A tag's kind is its first word. A `set` that has a body in place of `=` is a `capture`."""
    if pieces[0][1] != "block_begin":
        return "value" if pieces[0][1] == "variable_begin" else "comment"
    word = next((piece for _, kind, piece in pieces if kind == "name"), "")
    sign = next((piece for _, _, piece in pieces if piece in ("=", "|")), "")
    return "capture" if word == "set" and sign != "=" else word


def _require_followed(tokens: list[Token]) -> None:
    steps = ((t.kind in ("if", "for")) - (t.kind in ("endif", "endfor")) for t in tokens)
    for token, depth in zip(tokens, accumulate(steps), strict=True):
        if token.kind not in FOLLOWED:
            raise cannot_follow(token)
        if depth > MAX_NESTING:
            raise invalid(f"nests more than {MAX_NESTING} blocks on line {token.line}")
