"""Reads the files that `--prompt` and `--template` name."""

import os
from contextlib import suppress
from pathlib import Path

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.prompts.labels import HASH_PREFIX, text_label
from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.user_files import read_text


def read_prompt(argument: str) -> tuple[str, str | None]:
    """The label under which `--prompt` is stored, and the file's text unless it is a hash."""
    prefix = HASH_PREFIX.fullmatch(argument.strip().lower())
    if prefix and not os.path.isfile(argument):  # noqa: PTH113 (never raises)
        return f"sha256:{prefix[1]}", None
    remedy = "Give `--prompt` a UTF-8 file, or at least four hex digits of a prompt's hash."
    text = read_text(Path(argument), UserError.USAGE, remedy)
    return text_label(text), text


def read_template(path: Path) -> Template:
    return Template.parse(read_text(path, UserError.TEMPLATE_INVALID, "Check the file's path."))


def valid_template(text: str) -> Template | None:
    """The text as a template, or None in place of an error that could quote it."""
    with suppress(CommandFailed):
        return Template.parse(text)
    return None


def with_placeholders(text: str) -> Template | None:
    """The text as a template, if it has placeholders or logic."""
    return template if (template := valid_template(text)) and template.markers else None


def lost_placeholders(last: str | None, template: Template | None) -> list[str]:
    """A warning, if the last template of a ledger had placeholders that this one lacks."""
    if not last or not template or last == template.text:
        return []
    lost = ", ".join(name for name in Template.parse(last).names if name not in template.names)
    warning = (
        f"the ledger's last template had placeholders that this one lacks: {lost}. If an edit "
        "deleted them, put them back before you deploy it."
    )
    return [warning] if lost else []
