"""Prompts as users hold them: in a file of their own, or by the start of a hash."""

import re
from collections.abc import Callable
from pathlib import Path

from kitaru2tracegrad.errors import (
    CommandFailed,
    UserError,
)
from kitaru2tracegrad.tracegrad.contract import text_hash
from kitaru2tracegrad.user_files import plain, read_text

TEXT_LABEL = "text:"
HASH_PREFIX = re.compile(r"(?:sha256:)?([0-9a-f]{4,64})")


def prompt_label(argument: str) -> str:
    """`--prompt` as it is stored: `sha256:PREFIX`, or `text:` and the hash of a file's text."""
    prefix = HASH_PREFIX.fullmatch(argument.strip().lower())
    if prefix and not Path(argument).is_file():
        return f"sha256:{prefix[1]}"
    remedy = "Give `--prompt` a UTF-8 file, or at least four hex digits of a prompt's hash."
    return text_label(read_text(Path(argument), UserError.USAGE, remedy))


def label_matcher(label: str) -> Callable[[str], bool]:
    """A test of each distinct prompt's text. It refuses a prefix that fits two hashes."""
    fitting: list[str] = []

    def is_selected(prompt: str) -> bool:
        if label.startswith(TEXT_LABEL):
            return label == text_label(prompt)
        if not (prompt_hash := text_hash(prompt)).startswith(label):
            return False
        fitting.append(prompt_hash)
        if len(fitting) > 1:
            message = f"--prompt {label} fits several prompts:"
            raise CommandFailed(UserError.USAGE, message, *fitting, remedy="Give more of the hash.")
        return True

    return is_selected


def text_label(text: str) -> str:
    return TEXT_LABEL + text_hash(plain(text))


def short_hash(prompt_hash: str) -> str:
    return prompt_hash.removeprefix("sha256:")[:8]
