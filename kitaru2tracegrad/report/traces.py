"""What the report says of the traces' text: their form, their losses and their prompts."""

from kitaru2tracegrad.mapping.options import EVERY_TURN
from kitaru2tracegrad.phrases import count_of
from kitaru2tracegrad.prompts.labels import short_hash
from kitaru2tracegrad.reasons import Loss, Reason
from kitaru2tracegrad.report.layout import and_more, table, wrap
from kitaru2tracegrad.snapshot.summary import Summary


def forms(summary: Summary) -> list[str]:
    lines = []
    if summary.transcripts:
        lines.append(f"{count_of(summary.transcripts, 'transcript')} of several turns")
    if summary.by_selectors:
        lines.append(f"{summary.by_selectors:,} read by selectors alone, from an unknown producer")
    if quoting := summary.quoting_earlier_replies:
        lines += wrap(
            f"The rationale of {count_of(quoting, 'trace')} quotes an earlier reply. If the judge "
            "scores whole conversations, add `--multi-turn transcript`."
        )
    return lines


def losses(summary: Summary) -> list[str]:
    notes: dict[Reason, str] = {Loss.TOOLS_LEFT_OUT: "--with-tools adds them"}
    if summary.multi_turn not in EVERY_TURN:
        notes[Loss.MULTI_TURN] = f"kept by --multi-turn {summary.multi_turn}"
    rows = [(loss, count, notes.get(loss, "")) for loss, count in summary.losses.items()]
    return table(rows, right=[1]) or ["none"]


def prompts(summary: Summary) -> list[str]:
    rows = [
        (
            short_hash(prompt.prompt_hash),
            count_of(prompt.traces, "trace") + " " * (prompt.traces == 1),
            f"mean score {prompt.mean_score:.2f}",
            " to ".join(dict.fromkeys(filter(None, (prompt.first_seen, prompt.last_seen)))),
            "batch" if prompt.prompt_hash == summary.prompt_hash else "",
        )
        for prompt in summary.prompts
    ]
    lines = table(rows, right=[1]) + and_more(summary.prompt_count - len(rows))
    varies = (
        "The prompt varies: none has more than half of the traces. With `--template`, "
        "its renderings share one batch, and `init` drafts that file."
    )
    return lines + wrap(varies if summary.prompt_varies else "")
