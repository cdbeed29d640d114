"""The manifest check: does this tracegrad manifest describe this snapshot?"""

import difflib
import os
import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from kitaru2tracegrad.errors import Failure, Fault
from kitaru2tracegrad.prompts import plain, read_text, short_hash
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.tracegrad import Manifest
from kitaru2tracegrad.wording import count_of, excerpts, first_problem, shared_start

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
        text = read_text(path, Fault.MANIFEST_INVALID)
        try:
            manifest = Manifest.model_validate_json(text.removeprefix("\ufeff"))
        except ValidationError as error:
            raise Failure(Fault.MANIFEST_INVALID, f"{path}: {first_problem(error)}") from None
        if manifest.engine == "format":
            message = f'{path} has "engine": "format", and a prompt rendered per request'
            raise Failure(Fault.FORMAT_ENGINE_REFUSED, f"{message} gives a batch of one")
        template_path = base_directory / manifest.template_file
        if "\0" in manifest.template_file or not _is_within(template_path, base_directory):
            message = f"{path}: template_file is not a path within the base directory"
            remedy = "Move the template, or set `--base-directory` as you do for tracegrad."
            raise Failure(Fault.MANIFEST_INVALID, message, remedy=remedy)
        remedy = "Correct `template_file`. It is looked for under `--base-directory`."
        template = plain(read_text(template_path, Fault.MANIFEST_INVALID, remedy))
        warning = f"tracegrad will refuse {path}, which starts with a BOM. Save it as plain UTF-8."
        warnings = (warning,) if text.startswith("\ufeff") else ()
        return cls(path, manifest.judge_fingerprint.strip(), template_path, template, warnings)

    def check_judge(self, derived: str) -> None:
        if self.judge_fingerprint != derived:
            message = f"{self.path} names the judge {self.judge_fingerprint!r}"
            raise Failure(
                Fault.JUDGE_FINGERPRINT_CONFLICT,
                f"{message}, but the scores are from {derived!r}",
                remedy=f'Set "judge_fingerprint": "{derived}", or choose with `--evaluator`.',
            )

    def check_prompt(self, snapshot: Snapshot) -> None:
        batch_hash = snapshot.batch_prompt_hash
        if batch_hash is None or not (difference := self.diff(snapshot.prompt(batch_hash))):
            return
        counts = Counter(e.trace.prompt_hash for e in snapshot.entries.values() if e.trace)
        matching = sum(n for h, n in counts.items() if plain(snapshot.prompt(h)) == self.template)
        flags = f"--refresh --prompt {shlex.quote(str(self.template_path))}"
        remedy = f"The template matches {count_of(matching, 'other trace')}: add `{flags}`."
        raise Failure(
            Fault.PROMPT_MISMATCH,
            f"{self.template_path} (+) is not the batch's prompt {short_hash(batch_hash)} (-):",
            *difference,
            remedy=remedy if matching else "",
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
