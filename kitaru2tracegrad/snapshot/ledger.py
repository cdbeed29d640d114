"""The ledger: the batches that tracegrad has finished. `docs/nightly.md` describes the file."""

import codecs
import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import orjson
from pydantic import ValidationError

from kitaru2tracegrad.errors import CommandFailed, LocalError, UserError, writing_to
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.tracegrad.contract import Filled, Strict, to_json
from kitaru2tracegrad.tracegrad.template import Template
from kitaru2tracegrad.wording import first_problem

START_AFRESH = "To change for good, start a new ledger, and move tracegrad's `.tracegrad` away."


class FinishedBatch(Strict):
    """One line. Of a prompt it has only the hash, as the text may hold a customer's values."""

    version: Literal[1]
    evaluation: str
    judge_fingerprint: str
    scale: str | None
    prompt_hash: str
    template: str | None
    session_ids: list[Filled]


@dataclass(frozen=True)
class Ledger:
    path: Path
    exists: bool
    batches: Sequence[FinishedBatch]

    @classmethod
    def load(cls, path: Path) -> "Ledger":
        batches = _parse(path, _read(path))
        return cls(path, path.exists(), batches)

    @cached_property
    def session_ids(self) -> frozenset[str]:
        return frozenset[str]().union(*(batch.session_ids for batch in self.batches))

    @property
    def latest(self) -> FinishedBatch | None:
        return self.batches[-1] if self.batches else None

    def templates_besides(self, current: Template) -> tuple[Template, ...]:
        texts = {batch.template for batch in self.batches if batch.template}
        parsed = (Template.parse(text) for text in sorted(texts))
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
        if self.latest and fingerprint != self.latest.judge_fingerprint:
            scale = f"--scale {self.latest.scale}" if self.latest.scale else "no --scale"
            raise CommandFailed(
                UserError.JUDGE_FINGERPRINT_CONFLICT,
                f"these scores are from the judge {fingerprint!r}, "
                "and tracegrad would show the change as a trend",
                f"The batches in {self.path} are from {self.latest.judge_fingerprint!r}, "
                f"with {scale}.",
                remedy="Choose the ledger's judge with `--evaluator`, and fix how its scores are "
                f"read with `--scale`. {START_AFRESH}",
            )


def record(path: Path, snapshot: Snapshot) -> int:
    """Add the sessions of the batch that the ledger lacks, and return how many they are."""
    made, prompt_hash = snapshot.fingerprint, snapshot.batch_prompt_hash
    Ledger.load(path)  # Anything but a ledger is refused before it is opened for writing.
    if prompt_hash is None:
        return 0
    target = Path(os.path.realpath(path))  # A link to the ledger stays a link.
    with writing_to(path), _locked(target):
        content = _read(path)
        ledger = Ledger(path, True, _parse(path, content))
        ledger.check_evaluation(made.evaluation_name)
        ledger.check_judge(made.judge_fingerprint)
        if added := [each for each in snapshot.batch_ids if each not in ledger.session_ids]:
            batch = FinishedBatch(
                version=1,
                evaluation=made.evaluation_name,
                judge_fingerprint=made.judge_fingerprint,
                scale=made.request.scale,
                prompt_hash=prompt_hash,
                template=snapshot.prompt(prompt_hash) if made.request.template else None,
                session_ids=added,
            )
            line_end = b"\n" if content and not content.endswith(b"\n") else b""
            _replace(target, content + line_end + to_json(batch.model_dump()))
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


def _parse(path: Path, content: bytes) -> list[FinishedBatch]:
    lines = enumerate(content.removeprefix(codecs.BOM_UTF8).splitlines(), start=1)
    return [_parse_line(f"{path}, line {number}", line) for number, line in lines if line.strip()]


def _parse_line(place: str, line: bytes) -> FinishedBatch:
    try:
        return FinishedBatch.model_validate_json(line)
    except ValidationError as error:
        problem = first_problem(error)
    with suppress(orjson.JSONDecodeError):
        match orjson.loads(line):
            case {"version": int(version)} if version > 1:
                message = f"{place} has version {version}, which this release does not know"
                raise CommandFailed(LocalError.LEDGER_UNSUPPORTED, message)
    raise CommandFailed(LocalError.LEDGER_CORRUPT, f"{place} is not a finished batch:", problem)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Wait for other writers. Each replaces the file, so a lock on an older one is void."""
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with path.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                yield
                return


def _replace(path: Path, content: bytes) -> None:
    """By a rename, so that no kill leaves half a line, and half a line is always damage."""
    staged = path.with_name(f".{path.name}.new")
    staged.unlink(missing_ok=True)
    try:
        with staged.open("xb") as file:
            shutil.copymode(path, staged)
            with suppress(PermissionError):
                owner = path.stat()
                os.chown(staged, owner.st_uid if os.geteuid() == 0 else -1, owner.st_gid)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)
    with suppress(OSError), ExitStack() as stack:  # Not every file system syncs a folder.
        stack.callback(os.close, folder := os.open(path.parent, os.O_RDONLY))
        os.fsync(folder)
