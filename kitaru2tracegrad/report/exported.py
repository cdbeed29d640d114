"""What `export` and `run` say of an export, around the overview of the snapshot."""

from pathlib import Path

from kitaru2tracegrad.errors import CommandFailed
from kitaru2tracegrad.export.gates import GateFailed
from kitaru2tracegrad.export.job import Exported
from kitaru2tracegrad.phrases import command, count_of, shell_words
from kitaru2tracegrad.project.settings import FROM_COHORT_TO_WINDOW, MANIFEST, SETTINGS
from kitaru2tracegrad.report.layout import Heading, wrap
from kitaru2tracegrad.report.overview import overview
from kitaru2tracegrad.snapshot.format import TRACES
from kitaru2tracegrad.snapshot.summary import Summary


def empty_ledger(path: Path) -> str:
    return f"The ledger {path} does not exist yet, or is empty."


def report(result: Exported, fetched: int, folder: Path | None) -> list[str]:
    return [*_what_happened(result, fetched, folder), "", *overview(result.summary, folder)]


def refused_batch(failure: CommandFailed) -> list[str]:
    """The report that goes before the error, if the export got as far as a batch."""
    return [*overview(failure.summary, None), ""] if isinstance(failure, GateFailed) else []


def quiet_night(failure: CommandFailed, *, is_cohort: bool) -> list[str]:
    """Why `run` had no batch for tracegrad. `failure` is the export's `too-few-traces`."""
    lines: list[str] = [Heading(f"A quiet night: {failure.message}.")]
    if isinstance(failure, GateFailed):
        summary = failure.summary
        drops = [*summary.source_drops.items(), *summary.batch_drops.items()]
        counts = [("already read", summary.sessions_done), *drops]
        lines += [f"  {why}: {count_of(count, 'session')}" for why, count in counts if count]
    return lines + wrap(FROM_COHORT_TO_WINDOW if is_cohort else "")


def next_steps(
    summary: Summary,
    folder: Path,
    config: Path | None,
    manifest: Path | None,
    base_directory: Path | None,
    ledger: Path | None,
) -> list[str]:
    """Lead to `run`, unless a manifest without settings shows that the user starts tracegrad."""
    if summary.in_batch == 1 and not summary.prompt_varies:
        steps = ["Export more sessions: tracegrad learns nothing from a batch of one."]
    elif config:
        steps = [f"  {command('run', *([] if config == SETTINGS else ['--config', config]))}"]
    elif manifest:
        base = ["--base-directory", base_directory] if base_directory else []
        files = ("--traces", folder / TRACES, "--manifest", manifest, *base)
        steps = [f"  {shell_words('tracegrad', 'run', *files)}"]
        steps += [f"  {command('done', folder, '--ledger', ledger)}"] if ledger else []
    elif MANIFEST.exists():
        steps = [f"Add --manifest {MANIFEST} to this export to check that the two fit."]
    else:
        steps = [f"  {command('init', folder)}", f"  {command('run')}"]
    return ["", Heading("Next:"), *steps]


def _what_happened(result: Exported, fetched: int, folder: Path | None) -> list[str]:
    if result.reused:
        return [f"Reused {folder} without asking the server. Add --refresh to fetch what changed."]
    written = folder or "the traces to standard output"
    lines = [f"Fetched the nodes of {count_of(fetched, 'session')}, and wrote {written}."]
    if old := result.replaced:
        lines.append(
            f"It replaced a batch of {count_of(old.in_batch, 'trace')} with one of "
            f"{result.summary.in_batch:,}. They have {old.still_in_batch:,} in common."
        )
    return lines
