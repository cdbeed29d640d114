"""What a snapshot must pass before it is published or reused."""

from collections.abc import Mapping
from dataclasses import dataclass

from kitaru2tracegrad.errors import BatchError, CommandFailed, ErrorName
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.export.prompt_check import require_batch_prompt, why_no_trace_is_selected
from kitaru2tracegrad.phrases import count_of
from kitaru2tracegrad.reasons import NOT_JUDGED_YET, Reason
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.snapshot.summary import Summary, summarise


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

    def check(
        self, snapshot: Snapshot, inputs: Inputs, stall: Mapping[Reason, int] | None = None
    ) -> Summary:
        """The snapshot's summary, if it passes. `stall` has the causes that its fetch found."""
        if inputs.manifest:
            require_batch_prompt(inputs.manifest, snapshot)
        summary = summarise(snapshot)
        is_enough = summary.in_batch >= self.min_traces
        judged = {why: n for why, n in summary.source_drops.items() if why not in NOT_JUDGED_YET}
        # A scheduled job takes `too-few-traces` for a quiet night. So if its judged drops alone
        # would have filled a batch, the drop rate is checked first.
        is_scheduled = inputs.ledger or not summary.cohort
        if is_enough or (is_scheduled and sum(judged.values()) >= self.min_traces):
            self._check_drop_rate(summary, inputs, summary.source_drops if is_enough else judged)
        if stall:
            raise _stalled(snapshot, summary, inputs, stall)
        if not is_enough:
            raise self._too_few(snapshot, summary, inputs)
        return summary

    def _check_drop_rate(
        self, summary: Summary, inputs: Inputs, causes: Mapping[Reason, int]
    ) -> None:
        """Fail if too many sessions dropped, and name the commonest of `causes`.

        Finished sessions count as selected, or the rate would rise as the ledger takes the traces.
        Under `--limit` they don't, as that flag looks at the newest alone.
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
        # Once the ledger has taken the selected prompt's traces, their absence is no fault.
        evidence, remedy = (
            ([], "") if summary.sessions_done else why_no_trace_is_selected(snapshot, inputs)
        )
        if not remedy and (drop := summary.largest_drop) and drop.reason not in NOT_JUDGED_YET:
            remedy = f"{drop.reason.remedy} `--min-traces 0` keeps the snapshot, to look into it."
        return GateFailed(BatchError.TOO_FEW_TRACES, summary, message, *evidence, remedy=remedy)


def _stalled(
    snapshot: Snapshot, summary: Summary, inputs: Inputs, causes: Mapping[Reason, int]
) -> GateFailed:
    reason, newest = max(causes, key=causes.__getitem__), sum(causes.values())
    evidence, remedy = why_no_trace_is_selected(snapshot, inputs)
    return GateFailed(
        BatchError.PIPELINE_STALLED,
        summary,
        f"the newest sessions of {summary.scope} cannot enter a batch",
        f"{causes[reason]:,} of {newest:,} are {reason}: {reason.meaning}",
        *evidence,
        remedy=remedy or reason.remedy,
    )
