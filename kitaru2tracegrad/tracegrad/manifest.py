"""The manifest check: does this tracegrad manifest describe this snapshot?"""

import difflib
import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from kitaru2tracegrad.errors import (
    CommandFailed,
    UserError,
)
from kitaru2tracegrad.tracegrad.contract import Manifest
from kitaru2tracegrad.tracegrad.plain import plain
from kitaru2tracegrad.tracegrad.prompts import read_text
from kitaru2tracegrad.wording import excerpts, first_problem, shared_start

INVISIBLE = "They differ only in whitespace, such as spaces at line ends or no-break spaces."
DIFF_LINES = 12
# Only this many lines from the first difference on are compared, as difflib is quadratic.
DIFF_WINDOW = 200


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
            raise CommandFailed(UserError.FORMAT_ENGINE_REFUSED, message)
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

    def check_judge(self, derived: str) -> None:
        if self.judge_fingerprint != derived:
            message = f"{self.path} names the judge {self.judge_fingerprint!r}"
            raise CommandFailed(
                UserError.JUDGE_FINGERPRINT_CONFLICT,
                f"{message}, but the scores are from {derived!r}",
                remedy=f'Set "judge_fingerprint": "{derived}", or choose with `--evaluator`.',
            )

    def diff(self, prompt: str) -> list[str]:
        """A few lines that show how the template differs from a prompt, if it does."""
        lines = _short_diff(plain(prompt), self.template)
        return lines + [INVISIBLE] * (
            bool(lines) and plain(prompt).split() == self.template.split()
        )


def _is_within(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _short_diff(recorded: str, template: str) -> list[str]:
    old, new = recorded.split("\n"), template.split("\n")
    same = shared_start([old, new])
    old, new = old[same : same + DIFF_WINDOW], new[same : same + DIFF_WINDOW]
    lines = []
    for tag, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(
        a=old, b=new
    ).get_opcodes():
        if tag != "equal":
            signs = "-" * (old_end - old_start) + "+" * (new_end - new_start)
            shown = excerpts(old[old_start:old_end] + new[new_start:new_end])
            lines += [f"{sign} {text}" for sign, text in zip(signs, shown, strict=True)]
    return lines[:DIFF_LINES] + ["..."] * (len(lines) > DIFF_LINES)
