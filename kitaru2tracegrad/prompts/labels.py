"""How a request names a prompt: by the start of its hash, or by the hash of a file's text."""

import re
from collections.abc import Callable

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.tracegrad.contract import text_hash
from kitaru2tracegrad.user_files import plain

TEXT_LABEL = "text:"
HASH_PREFIX = re.compile(r"(?:sha256:)?([0-9a-f]{4,64})")


def text_label(text: str) -> str:
    """The label of a file's text. It is the same however an editor saved the file."""
    return TEXT_LABEL + text_hash(plain(text))


def fits_label(label: str, prompt: str) -> bool:
    own = text_label(prompt) if label.startswith(TEXT_LABEL) else text_hash(prompt)
    return own.startswith(label)


def label_matcher(label: str) -> Callable[[str], bool]:
    """A test for each distinct prompt of a snapshot. It refuses a prefix that fits two hashes."""
    fitting: list[str] = []

    def is_selected(prompt: str) -> bool:
        if not fits_label(label, prompt):
            return False
        fitting.append(text_hash(prompt))
        if len(fitting) > 1 and not label.startswith(TEXT_LABEL):
            message = f"--prompt {label} fits several prompts:"
            raise CommandFailed(UserError.USAGE, message, *fitting, remedy="Give more of the hash.")
        return True

    return is_selected


def short_hash(prompt_hash: str) -> str:
    return prompt_hash.removeprefix("sha256:")[:8]
