"""The report of an export: its two tables, and what they mean."""

from collections.abc import Mapping
from pathlib import Path

from kitaru2tracegrad.phrases import command, count_of
from kitaru2tracegrad.reasons import Reason
from kitaru2tracegrad.report import scores, traces
from kitaru2tracegrad.report.layout import (
    Heading,
    and_more,
    explain,
    labelled,
    numbers,
    table,
)
from kitaru2tracegrad.snapshot.summary import HISTOGRAM_BINS, Summary
from kitaru2tracegrad.tracegrad.trends import FAILURE_RATE

BAR_WIDTH = 30
MODELS_LISTED = 5


def overview(summary: Summary, folder: Path | None) -> list[str]:
    """The report's lines. `folder` is where the snapshot can be looked into, if it was kept."""
    return [
        Heading(_row("Sessions selected:", summary.sessions_selected)),
        Heading(_row("Traces mapped:", summary.traces_mapped)),
        *_rows(summary.source_drops),
        Heading(_row("In batch:", summary.in_batch)),
        *_rows(summary.batch_drops),
        "",
        *_scope(summary),
        *labelled("Judge", scores.judge(summary)),
        *labelled("Traces", traces.forms(summary)),
        *labelled("Losses", traces.losses(summary)),
        *labelled("Scores", _histogram(summary)),
        *labelled("Batch", _detectable_change(summary)),
        *labelled("Models", _models(summary)),
        *labelled("Prompts", traces.prompts(summary)),
        *_largest_drop(summary, folder),
    ]


def _row(label: str, count: int) -> str:
    return f"{label:31} {count:6}"


def _rows(counts: Mapping[Reason, int]) -> list[str]:
    return [_row(f"  {reason}", count) for reason, count in counts.items()]


def _scope(summary: Summary) -> list[str]:
    if summary.cohort:
        lines = labelled("Cohort", [f"{summary.scope} ({summary.cohort_version_id})"])
    else:
        lines = labelled("Window", [summary.scope])
    if summary.sessions_done:
        done = count_of(summary.sessions_done, "session")
        lines += labelled("Ledger", [f"left out {done} of finished batches"])
    return lines + labelled("Sample", _sample(summary))


def _sample(summary: Summary) -> list[str]:
    if not (size := summary.sample):
        return []
    available = summary.sessions_available
    reached = f"reached {summary.sessions_selected:,} of {count_of(available, 'session')}"
    if summary.in_batch >= size:
        return [reached]
    if available < size or not summary.largest_drop:
        return [f"{reached}, too few for --sample {size}"]
    return [
        reached,
        f"short of --sample {size} through drops, above all {summary.largest_drop.reason}",
    ]


def _detectable_change(summary: Summary) -> list[str]:
    if (change := summary.detectable_change) is None:
        return []
    if change > 1 - FAILURE_RATE:
        return ["too small to show any change in a failure rate"]
    points = count_of(max(1, round(100 * change)), "point")
    return [f"can show a change of about {points} from a failure rate of {FAILURE_RATE:.0%}"]


def _histogram(summary: Summary) -> list[str]:
    if not (tallest := max(summary.score_histogram)):
        return []
    rows = [
        (
            f"{index / HISTOGRAM_BINS:.1f}-{(index + 1) / HISTOGRAM_BINS:.1f}",
            count,
            "█" * -(-count * BAR_WIDTH // tallest),
        )
        for index, count in enumerate(summary.score_histogram)
    ]
    return table(rows, right=[1])


def _models(summary: Summary) -> list[str]:
    rows = [(model[:60], count) for model, count in summary.models.items()]
    return table(rows[:MODELS_LISTED], right=[1]) + and_more(len(rows) - MODELS_LISTED)


def _largest_drop(summary: Summary, folder: Path | None) -> list[str]:
    if not (drop := summary.largest_drop):
        return []
    heading = Heading(f"Largest drop: {drop.reason} ({numbers(drop.examples, drop.sessions)})")
    details = [f"  See: {command('show', folder, drop.reason)}"] if folder else []
    return ["", heading, *explain(drop.reason), *details]
