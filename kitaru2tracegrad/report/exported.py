"""What `export` says of its own run, around the overview of the snapshot."""

from pathlib import Path

from kitaru2tracegrad.export.job import Exported
from kitaru2tracegrad.phrases import command, count_of
from kitaru2tracegrad.report.layout import Heading
from kitaru2tracegrad.report.overview import overview
from kitaru2tracegrad.report.traces import needs_template
from kitaru2tracegrad.snapshot.summary import Summary

DEFAULT_MANIFEST = Path("manifest.json")


def missing_ledger(path: Path) -> str:
    return f"The ledger {path} does not exist yet, so it is empty."


def report(result: Exported, fetched: int, folder: Path | None) -> list[str]:
    return [*_what_happened(result, fetched, folder), "", *overview(result.summary, folder)]


def next_steps(
    summary: Summary, folder: Path, run: str, ledger: Path | None, *, has_manifest: bool
) -> list[str]:
    """`run` is the tracegrad command, and `has_manifest` says that the export checked one."""
    steps = [f"  {run}", *([f"  {command('done', folder, '--ledger', ledger)}"] if ledger else [])]
    is_set_up = DEFAULT_MANIFEST.exists()
    if needs_template(summary):
        where = ["Run it in a folder without prompt.md and manifest.json."] * is_set_up
        steps = [f"  {command('init', folder.resolve() if where else folder)}", *where]
    elif summary.in_batch == 1:
        steps = ["Export more sessions: tracegrad learns nothing from a batch of one."]
    elif not has_manifest and is_set_up:
        steps += [f"Add --manifest {DEFAULT_MANIFEST} to this export to check that the two fit."]
    elif not has_manifest:
        steps = [f"  {command('init', folder)}", *steps]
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
