"""What a snapshot must pass before it is published or reused."""

from dataclasses import dataclass
from pathlib import Path

from kitaru2tracegrad.errors import (
    BatchError,
    CommandFailed,
    ErrorName,
    UserError,
)
from kitaru2tracegrad.export.prompt_check import require_batch_prompt, why_none_is_selected
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.snapshot.format import Fingerprint
from kitaru2tracegrad.snapshot.ledger import Ledger
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.snapshot.request import Selection
from kitaru2tracegrad.snapshot.summary import Summary, summarise
from kitaru2tracegrad.source.access import Access, public_url
from kitaru2tracegrad.tracegrad.manifest import UserManifest
from kitaru2tracegrad.tracegrad.prompts import TEXT_LABEL, short_hash
from kitaru2tracegrad.tracegrad.template import Template
from kitaru2tracegrad.wording import count_of


class GateFailed(CommandFailed):
    """A failed gate, which still has a report to show."""

    def __init__(self, error: ErrorName, summary: Summary, *message: str, remedy: str) -> None:
        super().__init__(error, *message, remedy=remedy)
        self.summary = summary
        self.context = (summary,)


@dataclass(frozen=True)
class Gates:
    manifest: UserManifest | None = None
    min_traces: int = 1
    max_drop_rate: float | None = None
    ledger: Ledger | None = None
    template: Template | None = None

    def evaluation(self, name: str) -> None:
        if self.ledger:
            self.ledger.check_evaluation(name)

    def judge(self, fingerprint: str) -> None:
        """Apart from the rest, so that a conflict is refused before any nodes are fetched."""
        if self.ledger:
            self.ledger.check_judge(fingerprint)
        if self.manifest:
            self.manifest.check_judge(fingerprint)

    def apply(self, snapshot: Snapshot) -> Summary:
        self.judge(snapshot.fingerprint.judge_fingerprint)
        if self.manifest:
            require_batch_prompt(self.manifest, snapshot)
        summary = summarise(snapshot)
        if summary.in_batch < self.min_traces:
            raise self._too_few(snapshot, summary)
        dropped = summary.sessions_selected - summary.traces_mapped
        rate = dropped / max(1, summary.sessions_selected)
        if self.max_drop_rate is not None and rate > self.max_drop_rate:
            worst = max(summary.source_drops, key=summary.source_drops.__getitem__)
            raise GateFailed(
                BatchError.DROP_RATE_EXCEEDED,
                summary,
                f"{dropped:,} of {summary.sessions_selected:,} sessions dropped ({rate:.2%})",
                f"--max-drop-rate is {self.max_drop_rate:g}. The largest source drop is {worst}.",
                remedy=f"{worst.remedy} Leave out the gate to keep the snapshot and look into it.",
            )
        return summary

    def _too_few(self, snapshot: Snapshot, summary: Summary) -> GateFailed:
        size = count_of(summary.in_batch, "trace")
        message = f"the batch has {size}, and --min-traces is {self.min_traces}"
        evidence = why_none_is_selected(snapshot, self.manifest, self.template)
        remedy = "Fix the largest drop, or add `--min-traces 0` to keep the snapshot and look."
        if self.ledger:
            remedy = "Wait for more judged sessions, or fix the largest drop."
        if evidence:
            remedy = "If that prompt is deployed, wait for judged sessions of it. Else correct it."
        return GateFailed(BatchError.TOO_FEW_TRACES, summary, message, *evidence, remedy=remedy)


def require_same_request(
    made: Fingerprint, selection: Selection, access: Access, folder: Path
) -> None:
    stored, asked = made.request.model_dump(), selection.model_dump()
    if access.server is not None:
        stored["server"], asked["server"] = made.server.url, public_url(access.server)
    differences = [
        f"--{name.replace('_', '-')} was {_shown(stored[name])}, and is now {_shown(value)}"
        for name, value in asked.items()
        if value != stored[name]
    ]
    if differences:
        message = f"{folder} holds a snapshot of another request:"
        raise CommandFailed(UserError.SNAPSHOT_MISMATCH, message, *differences)


def require_same_ledger(
    snapshot: Snapshot, ledger: Ledger | None, options: TextOptions, folder: Path
) -> None:
    made = snapshot.fingerprint
    if ledger and (done := len(ledger.session_ids.intersection(snapshot.batch_ids))):
        message = f"the batch in {folder} is done: {ledger.path} holds {done:,} of its sessions"
    elif made.sessions_done and not ledger:
        message = f"{folder} leaves out a ledger's sessions, and --ledger is now unset"
    elif options.template and made.text_options != options.key:
        message = f"{folder} was made with other earlier templates than the ledger now gives"
    else:
        return
    raise CommandFailed(UserError.SNAPSHOT_MISMATCH, message)


def _shown(value: object) -> str:
    if isinstance(value, str) and value.startswith(TEXT_LABEL):
        return f"the text {short_hash(value.removeprefix(TEXT_LABEL))}"
    return "unset" if value is None else str(value)
