"""The ledger: the batches that tracegrad has finished. `docs/nightly.md` describes the file."""

import codecs
import os
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import orjson
from pydantic import ValidationError

from kitaru2tracegrad.errors import CommandFailed, LocalError, UserError, writing_to
from kitaru2tracegrad.phrases import first_problem
from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.scores.identity import require_same_judge
from kitaru2tracegrad.snapshot.commit import exclusively, sync_folder
from kitaru2tracegrad.snapshot.ownership import copy_access
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.tracegrad.contract import Filled, Strict, to_json

START_AFRESH = "To change for good, start a new ledger, and move tracegrad's `.tracegrad` away."


class FinishedBatch(Strict):
    """One line. Of a prompt it has only the hash, as the text may hold a customer's values."""

    version: Literal[1]
    evaluation: str
    judge_fingerprint: str
    prompt_hash: str
    template: str | None
    session_ids: list[Filled]

    @classmethod
    def of(cls, snapshot: Snapshot) -> "FinishedBatch":
        """The line for a snapshot's batch."""
        made, prompt_hash = snapshot.fingerprint, snapshot.batch_prompt_hash or ""
        has_template = prompt_hash and made.request.template
        return cls(
            version=1,
            evaluation=made.evaluation_name,
            judge_fingerprint=made.judge_fingerprint,
            prompt_hash=prompt_hash,
            template=snapshot.prompt(prompt_hash) if has_template else None,
            session_ids=snapshot.batch_ids,
        )


@dataclass(frozen=True)
class Ledger:
    """The sessions and templates of all finished batches. `latest` names the judge."""

    path: Path
    exists: bool
    session_ids: Set[str]
    templates: Set[str]
    latest: FinishedBatch | None

    @classmethod
    def load(cls, path: Path) -> "Ledger":
        return cls.parse(path, _read(path))

    @classmethod
    def parse(cls, path: Path, content: bytes) -> "Ledger":
        """Read a ledger's bytes. Of its batches only the last is kept, which is much faster."""
        session_ids: set[str] = set()
        templates: set[str] = set()
        batch = None
        for number, line in enumerate(content.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
            if not line.strip():
                continue
            try:
                batch = FinishedBatch.model_validate_json(line)
            except ValidationError as error:
                place = f"{path}, line {number}"
                raise _unreadable(place, line, content, first_problem(error)) from None
            session_ids.update(batch.session_ids)
            if batch.template:
                templates.add(batch.template)
        return cls(path, path.exists(), session_ids, templates, batch)

    def templates_besides(self, current: Template) -> tuple[Template, ...]:
        """The templates of earlier batches, whose sessions must not pass for the current one's."""
        parsed = (Template.parse(text) for text in sorted(self.templates))
        return tuple(template for template in parsed if template.hash != current.hash)

    def check_evaluation(self, name: str) -> None:
        if self.latest and name != self.latest.evaluation:
            raise CommandFailed(
                UserError.JUDGE_FINGERPRINT_CONFLICT,
                f"the batches in {self.path} have the evaluation {self.latest.evaluation!r}, "
                f"not {name!r}, and tracegrad would show the change as a trend",
                remedy=f"Export the ledger's evaluation. {START_AFRESH}",
            )

    def check_judge(self, fingerprint: str) -> None:
        if self.latest:
            held = self.latest.judge_fingerprint
            require_same_judge(held, fingerprint, self.path, START_AFRESH)


def record(path: Path, batch: FinishedBatch) -> int:
    """Add the sessions of the batch that the ledger lacks, and return how many they are."""
    _read(path)  # What is no file is refused before it is opened for writing.
    if not batch.session_ids:
        return 0
    target = Path(os.path.realpath(path))  # A link to the ledger stays a link.
    with writing_to(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with exclusively(target, os.O_WRONLY | os.O_CREAT, wait=True):
            content = _read(path)
            ledger = Ledger.parse(path, content)
            ledger.check_evaluation(batch.evaluation)
            ledger.check_judge(batch.judge_fingerprint)
            if added := [each for each in batch.session_ids if each not in ledger.session_ids]:
                line = to_json(batch.model_dump() | {"session_ids": added})
                line_end = b"\n" if content and not content.endswith(b"\n") else b""
                replace_file(target, content + line_end + line)
    return len(added)


def _read(path: Path) -> bytes:
    try:
        if not path.exists():
            return b""
        if path.is_file():
            return path.read_bytes()
        problem = "it is not a file"
    except OSError as error:
        problem = error.strerror or str(error)
    message = f"cannot read the ledger {path}: {problem}"
    remedy = "Check the path and its permissions."
    raise CommandFailed(LocalError.LEDGER_CORRUPT, message, remedy=remedy)


def _unreadable(place: str, line: bytes, content: bytes, problem: str) -> CommandFailed:
    """Tell a newer release's line, and another kind of file, from a line that is damaged."""
    with suppress(orjson.JSONDecodeError):
        match orjson.loads(line):
            case {"version": int(version)} if version > 1:
                message = f"{place} has version {version}, which this release does not know"
                return CommandFailed(LocalError.LEDGER_UNSUPPORTED, message)
    if b'"session_ids"' in content:
        message = f"{place} is not a finished batch:"
        return CommandFailed(LocalError.LEDGER_CORRUPT, message, problem)
    message = f"{place} is not a finished batch, nor is any other: the file is not a ledger"
    remedy = "Give `--ledger` the file that `run` or `done` wrote, or a new path."
    return CommandFailed(LocalError.LEDGER_CORRUPT, message, remedy=remedy)


def replace_file(path: Path, content: bytes) -> None:
    """Write a file by a rename, so that a kill leaves the old content or the new, and no mix."""
    staged = path.with_name(f".{path.name}.new")
    staged.unlink(missing_ok=True)
    try:
        with staged.open("xb") as file:
            if path.exists():
                copy_access(path, file.fileno())
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)
    with suppress(OSError):  # The new file is in place, so this is no failure to write it.
        sync_folder(path.parent)
