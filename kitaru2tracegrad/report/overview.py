"""The report of an export: its two tables, and what they mean."""

from collections.abc import Mapping
from pathlib import Path

from kitaru2tracegrad.prompts import short_hash
from kitaru2tracegrad.reasons import Loss, Reason
from kitaru2tracegrad.report.layout import explain, labelled, numbers, table, wrap
from kitaru2tracegrad.summary import HISTOGRAM_BINS, Summary
from kitaru2tracegrad.terminal import Heading
from kitaru2tracegrad.wording import command, count_of

BAR_WIDTH = 30
MODELS_LISTED = 5


def overview(summary: Summary, folder: Path | None) -> list[str]:
    """`folder` is where the snapshot can be looked into, if it was kept."""
    return [
        Heading(_row("Sessions selected:", summary.sessions_selected)),
        Heading(_row("Traces mapped:", summary.traces_mapped)),
        *_rows(summary.source_drops),
        Heading(_row("In batch:", summary.in_batch)),
        *_rows(summary.batch_drops),
        "",
        *labelled("Cohort", [f"{summary.cohort} ({summary.cohort_version_id})"]),
        *labelled("Judge", _judge(summary)),
        *labelled("Losses", _losses(summary)),
        *labelled("Scores", _histogram(summary)),
        *labelled("Models", _models(summary)),
        *labelled("Prompts", _prompts(summary)),
        *_varying(summary),
        *_largest_drop(summary, folder),
    ]


def _row(label: str, count: int) -> str:
    return f"{label:31} {count:6}"


def _rows(counts: Mapping[Reason, int]) -> list[str]:
    return [_row(f"  {reason}", count) for reason, count in counts.items()]


def _judge(summary: Summary) -> list[str]:
    lines = [f"{summary.judge_fingerprint} (evaluation {summary.evaluation})"]
    if summary.off_scale:
        lines += ["Scores are 1 for passed and 0 for failed, since the judge's own are"]
        lines += [f"no quality scale: {summary.off_scale}."]
    return lines


def _losses(summary: Summary) -> list[str]:
    flag = f"kept by --multi-turn {summary.multi_turn}"
    rows = [
        (loss, n, flag if loss is Loss.MULTI_TURN else "") for loss, n in summary.losses.items()
    ]
    return table(rows, right=[1]) or ["none"]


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
    return table(rows[:MODELS_LISTED], right=[1]) + _more(len(rows) - MODELS_LISTED)


def _prompts(summary: Summary) -> list[str]:
    rows = [
        (
            short_hash(prompt.prompt_hash),
            count_of(prompt.traces, "trace") + " " * (prompt.traces == 1),
            f"mean score {prompt.mean_score:.2f}",
            "the batch" if prompt.prompt_hash == summary.prompt_hash else "",
        )
        for prompt in summary.prompts
    ]
    return table(rows, right=[1]) + _more(summary.prompt_count - len(rows))


def _more(count: int) -> list[str]:
    return [f"and {count:,} more"] if count > 0 else []


def _varying(summary: Summary) -> list[str]:
    if not summary.varying_lines:
        return []
    heading = Heading("The prompt varies from request to request, in lines such as:")
    advice = wrap("Move what varies into the user message, and these traces share one batch.", "  ")
    return ["", heading, *(f"  {line}" for line in summary.varying_lines), *advice]


def _largest_drop(summary: Summary, folder: Path | None) -> list[str]:
    if not (drop := summary.largest_drop):
        return []
    heading = Heading(f"Largest drop: {drop.reason} ({numbers(drop.examples, drop.sessions)})")
    details = [f"  See: {command('show', folder, drop.reason)}"] if folder else []
    return ["", heading, *explain(drop.reason), *details]
