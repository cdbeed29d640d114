from pathlib import Path

import click

from kitaru2tracegrad.cli import options, terminal
from kitaru2tracegrad.cli.output import show_json
from kitaru2tracegrad.errors import (
    CommandFailed,
    LocalError,
)
from kitaru2tracegrad.phrases import count_of

FOUND_SOMETHING = 1


@click.command(short_help="Check a snapshot's checksums, schema and counts.")
@options.folder
@options.as_json
def verify(folder: Path, as_json: bool) -> None:
    """Check checksums, every line's schema, and that the counts add up. Exit 1 on damage."""
    from kitaru2tracegrad.snapshot.folder import open_snapshot
    from kitaru2tracegrad.snapshot.format import TRACES

    try:
        with open_snapshot(folder) as snapshot:
            drops, checksum = snapshot.drops, snapshot.fingerprint.files[TRACES]
    except CommandFailed as failure:
        if failure.error is LocalError.SNAPSHOT_CORRUPT:
            failure.exit_code = FOUND_SOMETHING
            failure.context = ({"ok": False},)
        raise
    counts = drops.model_dump(include={"sessions_selected", "traces_mapped", "in_batch"})
    if as_json:
        show_json({"ok": True}, counts, {"traces_sha256": checksum})
    else:
        sessions, traces = (
            count_of(drops.sessions_selected, "session"),
            count_of(drops.traces_mapped, "trace"),
        )
        terminal.show(f"{folder} is whole: {sessions}, {traces}, {drops.in_batch:,} in the batch.")
