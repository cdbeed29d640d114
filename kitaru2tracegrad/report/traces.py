"""What the report says of the traces' text: their form, their losses and their prompts."""

from kitaru2tracegrad.phrases import count_of
from kitaru2tracegrad.prompts.labels import short_hash
from kitaru2tracegrad.reasons import Loss, Reason
from kitaru2tracegrad.report.layout import Heading, and_more, table, wrap
from kitaru2tracegrad.snapshot.prompt_summary import PromptVersion
from kitaru2tracegrad.snapshot.summary import Summary


def forms(summary: Summary) -> list[str]:
    lines = []
    if summary.transcripts:
        lines.append(f"{count_of(summary.transcripts, 'transcript')} of several turns")
    if summary.by_selectors:
        lines.append(f"{summary.by_selectors:,} read by selectors alone, from an unknown producer")
    return lines


def losses(summary: Summary) -> list[str]:
    notes: dict[Reason, str] = {Loss.TOOLS_LEFT_OUT: "--with-tools adds them"}
    if summary.multi_turn != "transcript":
        notes[Loss.MULTI_TURN] = f"kept by --multi-turn {summary.multi_turn}"
    rows = [(loss, count, notes.get(loss, "")) for loss, count in summary.losses.items()]
    return table(rows, right=[1]) or ["none"]


def prompts(summary: Summary) -> list[str]:
    rows = [
        (
            short_hash(prompt.prompt_hash),
            count_of(prompt.traces, "trace") + " " * (prompt.traces == 1),
            f"mean score {prompt.mean_score:.2f}",
            "the batch" if prompt.prompt_hash == summary.prompt_hash else "",
        )
        for prompt in summary.prompts
    ]
    lines = []
    for row, prompt in zip(table(rows, right=[1]), summary.prompts, strict=True):
        lines += [row, f'  "{prompt.opening}"'] if prompt.opening else [row]
    return lines + and_more(summary.prompt_count - len(rows))


def varying(summary: Summary) -> list[str]:
    if not summary.varying_lines:
        return [line for prompt in summary.prompts for line in _extra_lines(prompt)]
    heading = Heading("The prompt varies from request to request, in lines such as:")
    advice = wrap("With `--template`, these traces share one batch. `init` drafts the file.", "  ")
    return ["", heading, *(f"  {line}" for line in summary.varying_lines), *advice]


def _extra_lines(prompt: PromptVersion) -> list[str]:
    if not prompt.extra_lines:
        return []
    lines: list[str] = ["", Heading("The batch may hold two versions of the prompt:")]
    for extra in prompt.extra_lines:
        lines += wrap(
            f"{{{extra.placeholder}}} ends in the same extra line in {extra.traces:,} of "
            f"{prompt.traces:,} traces, such as #{extra.example}. In others it is one line.",
            "  ",
        )
    remedy = (
        "`show` prints that session's values. If the line is an instruction, add it to the "
        "template to study that version, or leave its sessions out with `--since` or `--until`."
    )
    return lines + wrap(remedy, "  ")


def needs_template(summary: Summary) -> bool:
    """Whether `init` would draft a template, so that the next step is that and not a run."""
    return bool(summary.varying_lines)
