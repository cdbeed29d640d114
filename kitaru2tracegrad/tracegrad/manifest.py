"""The files that tracegrad reads beside the traces: its manifest, and `.tracegradrc`."""

import json
import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.phrases import first_problem, shell_words
from kitaru2tracegrad.tracegrad.contract import Manifest
from kitaru2tracegrad.user_files import plain, read_text

TRACEGRADRC = Path(".tracegradrc")


@dataclass(frozen=True)
class UserManifest:
    """A manifest that tracegrad would accept, with the text of the file that it points at."""

    path: Path
    judge_fingerprint: str
    template_path: Path
    template: str
    warnings: tuple[str, ...]

    @classmethod
    def load(cls, path: Path, base_directory: Path, markers: Sequence[str] = ()) -> "UserManifest":
        """`markers` are the template's placeholders and tags, which tracegrad must not delete."""
        text = read_text(path, UserError.MANIFEST_INVALID)
        try:
            manifest = Manifest.model_validate_json(text.removeprefix("\ufeff"))
        except ValidationError as error:
            raise CommandFailed(
                UserError.MANIFEST_INVALID, f"{path}: {first_problem(error)}"
            ) from None
        if manifest.engine == "format":
            message = f'{path} has "engine": "format", under which tracegrad can apply no edit'
            flag = shell_words("--template", base_directory / manifest.template_file)
            remedy = f'Set `"engine": "none"`, and add `{flag}` to the export.'
            raise CommandFailed(UserError.FORMAT_ENGINE_REFUSED, message, remedy=remedy)
        template_path = base_directory / manifest.template_file
        if "\0" in manifest.template_file or not is_within(template_path, base_directory):
            message = f"{path}: template_file is not a path within the base directory"
            remedy = "Move the template, or set `--base-directory` as you do for tracegrad."
            raise CommandFailed(UserError.MANIFEST_INVALID, message, remedy=remedy)
        remedy = "Correct `template_file`. It is looked for under `--base-directory`."
        template = plain(read_text(template_path, UserError.MANIFEST_INVALID, remedy))
        warning = f"tracegrad will refuse {path}, which starts with a BOM. Save it as plain UTF-8."
        warnings: tuple[str, ...] = (warning,) if text.startswith("\ufeff") else ()
        warnings += unprotected(base_directory / TRACEGRADRC, markers)
        return cls(path, manifest.judge_fingerprint.strip(), template_path, template, warnings)


def is_within(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def unprotected(settings: Path, markers: Sequence[str]) -> tuple[str, ...]:
    """A warning with the line to add, if `neverDelete` leaves a placeholder or a tag unprotected.

    tracegrad rejects an edit that removes any of those texts from an instruction.
    """
    if not markers:
        return ()
    try:
        text = read_text(settings, UserError.MANIFEST_INVALID) if settings.exists() else ""
        listed = TypeAdapter(list[str]).validate_python(tomllib.loads(text).get("neverDelete", []))
    except (CommandFailed, OSError, RecursionError, ValueError):
        problem = "it must be TOML in UTF-8 without a BOM, and `neverDelete` a list of texts"
        return (f"tracegrad will refuse {settings}: {problem}.",)
    lacking = [m for m in markers if not any(m in each for each in listed)]
    if not lacking:
        return ()
    return (
        f"tracegrad may delete {lacking[0]} from the template. Put this line at the top of "
        f"{settings}, in place of any `neverDelete` there: `{never_delete([*listed, *lacking])}`",
    )


def never_delete(markers: Sequence[str]) -> str:
    return f"neverDelete = {toml_value(markers)}"


def toml_value(value: object) -> str:
    """Writes a value as JSON, which is also TOML once the character DEL is escaped."""
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")
