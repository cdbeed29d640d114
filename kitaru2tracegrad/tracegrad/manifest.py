"""The manifest check: does this tracegrad manifest describe this snapshot?"""

import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from kitaru2tracegrad.errors import (
    CommandFailed,
    UserError,
)
from kitaru2tracegrad.phrases import first_problem, shell_words
from kitaru2tracegrad.tracegrad.contract import Manifest
from kitaru2tracegrad.user_files import plain, read_text


@dataclass(frozen=True)
class UserManifest:
    path: Path
    judge_fingerprint: str
    template_path: Path
    template: str
    warnings: tuple[str, ...]

    @classmethod
    def load(cls, path: Path, base_directory: Path) -> "UserManifest":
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
        if "\0" in manifest.template_file or not _is_within(template_path, base_directory):
            message = f"{path}: template_file is not a path within the base directory"
            remedy = "Move the template, or set `--base-directory` as you do for tracegrad."
            raise CommandFailed(UserError.MANIFEST_INVALID, message, remedy=remedy)
        remedy = "Correct `template_file`. It is looked for under `--base-directory`."
        template = plain(read_text(template_path, UserError.MANIFEST_INVALID, remedy))
        warning = f"tracegrad will refuse {path}, which starts with a BOM. Save it as plain UTF-8."
        warnings = (warning,) if text.startswith("\ufeff") else ()
        return cls(path, manifest.judge_fingerprint.strip(), template_path, template, warnings)


def _is_within(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
