"""What a snapshot must pass before it is published or reused."""

from dataclasses import dataclass
from pathlib import Path

from kitaru2tracegrad.errors import Failure, Fault
from kitaru2tracegrad.manifest import UserManifest
from kitaru2tracegrad.request import Access, Selection, public_url
from kitaru2tracegrad.snapshot.format import Fingerprint
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.summary import Summary, summarise
from kitaru2tracegrad.wording import count_of


class GateFailure(Failure):
    """A failed gate, which still has a report to show."""

    def __init__(self, fault: Fault, message: str, summary: Summary, remedy: str = "") -> None:
        super().__init__(fault, message, remedy=remedy)
        self.summary = summary
        self.context = (summary,)


@dataclass(frozen=True)
class Checks:
    manifest: UserManifest | None = None
    min_traces: int = 1
    max_drop_rate: float | None = None

    def judge(self, fingerprint: str) -> None:
        """Apart from the rest, so that a conflict is refused before any nodes are fetched."""
        if self.manifest:
            self.manifest.check_judge(fingerprint)

    def apply(self, snapshot: Snapshot) -> Summary:
        self.judge(snapshot.fingerprint.judge_fingerprint)
        if self.manifest:
            self.manifest.check_prompt(snapshot)
        summary = summarise(snapshot)
        if summary.in_batch < self.min_traces:
            size = count_of(summary.in_batch, "trace")
            message = f"the batch has {size}, and --min-traces is {self.min_traces}"
            awaits_deploy = snapshot.fingerprint.request.prompt and summary.batch_drops
            remedy = "Wait for more judged sessions of that prompt, or check `--prompt`."
            raise GateFailure(
                Fault.TOO_FEW_TRACES, message, summary, remedy if awaits_deploy else ""
            )
        dropped = summary.sessions_selected - summary.traces_mapped
        rate = dropped / summary.sessions_selected
        if self.max_drop_rate is not None and rate > self.max_drop_rate:
            message = f"{dropped:,} of {summary.sessions_selected:,} sessions dropped ({rate:.3g})"
            message += f", and --max-drop-rate is {self.max_drop_rate:g}"
            raise GateFailure(Fault.DROP_RATE_EXCEEDED, message, summary)
        return summary


def require_same_request(
    made: Fingerprint, selection: Selection, access: Access, folder: Path
) -> None:
    stored, asked = made.request.model_dump(), selection.model_dump()
    if access.server is not None:
        stored["server"], asked["server"] = made.server.url, public_url(access.server)
    differences = [
        f"--{name.replace('_', '-')} was {stored[name] or 'unset'}, and is now {value or 'unset'}"
        for name, value in asked.items()
        if value != stored[name]
    ]
    if differences:
        message = f"{folder} holds a snapshot of another request:"
        raise Failure(Fault.SNAPSHOT_MISMATCH, message, *differences)
