from pathlib import Path

import click

from kitaru2tracegrad.cli import options, terminal
from kitaru2tracegrad.cli.output import show_json
from kitaru2tracegrad.reasons import TABLES


def _complete_reason(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    words = {"batch", *(str(reason) for reasons in TABLES.values() for reason in reasons)}
    return sorted(word for word in words if word.startswith(start))


@click.command(short_help="Show the report, the batch, a session, a reason or a prompt.")
@options.folder
@click.argument("what", required=False, shell_complete=_complete_reason)
@options.as_json
def show(folder: Path, what: str | None, as_json: bool) -> None:
    """Show a snapshot's report again.

    WHAT is `batch`, to list its traces, worst first; a session ('#4811', 4811 or its id), to see
    its trace or drop; a reason, to see its sessions, meaning and remedy; or four or more hex
    digits of a prompt's hash, to see its text. Put sha256: before digits that are also a
    session's number.
    """
    from kitaru2tracegrad.report.lookup import look_up
    from kitaru2tracegrad.report.overview import overview
    from kitaru2tracegrad.snapshot.folder import open_snapshot
    from kitaru2tracegrad.snapshot.summary import Summary, summarise

    with open_snapshot(folder) as snapshot:
        view = summarise(snapshot) if what is None else look_up(snapshot, what)
    if as_json:
        show_json(view)
    else:
        terminal.show(*(overview(view, folder) if isinstance(view, Summary) else view.lines()))
