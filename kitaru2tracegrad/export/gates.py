"""What a snapshot must pass before it is published or reused."""

from collections.abc import Mapping
from dataclasses import dataclass

from kitaru2tracegrad.errors import BatchError, CommandFailed, ErrorName
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.export.prompt_check import require_batch_prompt, why_none_is_selected
from kitaru2tracegrad.phrases import count_of
from kitaru2tracegrad.reasons import Reason, SourceReason
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.snapshot.summary import Summary, summarise

# Time alone may mend these.
NOT_JUDGED_YET = (SourceReason.NOT_COMPLETED, SourceReason.SCORE_UNAVAILABLE)


class GateFailed(CommandFailed):
    """A failed gate, which still has a report to show."""

    def __init__(self, error: ErrorName, summary: Summary, *message: str, remedy: str) -> None:
        super().__init__(error, *message, remedy=remedy)
        self.summary = summary
        self.context = (summary,)


@dataclass(frozen=True)
class Gates:
    min_traces: int
    max_drop_rate: float | None

    def check(self, snapshot: Snapshot, inputs: Inputs) -> Summary:
        if inputs.manifest:
            require_batch_prompt(inputs.manifest, snapshot)
        summary = summarise(snapshot)
        if summary.in_batch >= self.min_traces:
            self._check_drop_rate(summary, inputs, summary.source_drops)
            return summary
        # A scheduled job takes too few traces for a quiet night. One with enough judged isn't.
        judged = {why: n for why, n in summary.source_drops.items() if why not in NOT_JUDGED_YET}
        if (inputs.ledger or not summary.cohort) and sum(judged.values()) >= self.min_traces:
            self._check_drop_rate(summary, inputs, judged)
        raise self._too_few(snapshot, summary, inputs)

    def _check_drop_rate(
        self, summary: Summary, inputs: Inputs, causes: Mapping[Reason, int]
    ) -> None:
        """A ledger takes away only traces, so without its sessions the rate would rise each night.

        They don't count under `--limit`, which is there to look at the newest alone.
        """
        done = 0 if inputs.selection.limit else summary.sessions_done
        dropped, sessions = sum(summary.source_drops.values()), summary.sessions_selected + done
        rate = dropped / max(1, sessions)
        if self.max_drop_rate is None or rate <= self.max_drop_rate:
            return
        worst = max(causes, key=causes.__getitem__)
        among = f", counting {done:,} that the ledger holds" if done else ""
        raise GateFailed(
            BatchError.DROP_RATE_EXCEEDED,
            summary,
            f"{dropped:,} of {sessions:,} sessions dropped ({rate:.2%}){among}",
            f"--max-drop-rate is {self.max_drop_rate:g}. The drop to fix first is {worst}.",
            remedy=f"{worst.remedy} Leave out the gates to keep the snapshot and look into it.",
        )

    def _too_few(self, snapshot: Snapshot, summary: Summary, inputs: Inputs) -> GateFailed:
        size = count_of(summary.in_batch, "trace")
        message = f"the batch has {size}, and --min-traces is {self.min_traces}"
        evidence = why_none_is_selected(snapshot, inputs.manifest, inputs.options.template)
        remedy = "Fix the largest drop, or add `--min-traces 0` to keep the snapshot and look."
        if inputs.ledger:
            remedy = "Wait for more judged sessions, or fix the largest drop."
        if evidence:
            remedy = "If that prompt is deployed, wait for judged sessions of it. Else correct it."
        return GateFailed(BatchError.TOO_FEW_TRACES, summary, message, *evidence, remedy=remedy)
