"""What `init` says of the files that it wrote, and what to run next."""

from collections.abc import Iterator
from pathlib import Path

from kitaru2tracegrad.phrases import command, count_of
from kitaru2tracegrad.project.init_files import MANIFEST, TEMPLATE, Written
from kitaru2tracegrad.report.layout import Heading, and_more, wrap
from kitaru2tracegrad.snapshot.format import Fingerprint

LINES_LISTED = 8


def what_was_written(written: Written) -> Iterator[str]:
    yield f"Wrote {TEMPLATE} and {MANIFEST}."
    if draft := written.draft:
        names = ", ".join(draft.template.names) or "none"
        matched = f"{draft.traces_matched:,} of {count_of(written.traces_mapped, 'trace')}"
        yield from wrap(
            f"{TEMPLATE} is a draft template that matches {matched}. Placeholders: {names}. "
            "Read it before you commit it: a value that all requests had stays as text."
        )
        if draft.passed_over:
            yield from wrap(
                f"A version with less text has {count_of(draft.passed_over, 'trace')}. Its "
                f"template would take in these {draft.traces_matched:,} as well, so it was not "
                "drafted. To study it, leave this version out with `--since` or `--until`."
            )
        if draft.taken_in:
            yield from wrap(
                f"warning: {draft.taken_in:,} of the {draft.traces_matched:,} have more text, "
                "which a placeholder takes in. If that is another version of the prompt, leave "
                "its sessions out with `--since` or `--until`."
            )
    if lines := written.masked_lines:
        listed = ", ".join([*map(str, lines[:LINES_LISTED]), *and_more(len(lines) - LINES_LISTED)])
        yield from wrap(
            f"warning: {TEMPLATE} may hold a customer's name, address or other values, on "
            f"line{'s' * (len(lines) > 1)} {listed}. If it does, put placeholders such as {{name}} "
            f"there before you commit it, and export with `--refresh --template {TEMPLATE}`."
        )


def next_steps(written: Written, folder: Path, run: str, default_server: str) -> list[str]:
    """`run` is the command that starts tracegrad."""
    done = f"After the run: `{command('done', folder, '--ledger', 'FILE')}`."
    if written.draft:
        files = ("--template", TEMPLATE, "--manifest", MANIFEST, "--refresh", "-o", folder)
        steps = [f"  {command('export', *_flags_of(written.made, default_server), *files)}"]
        steps.append(f"  {run}")
        ledger = f"Add your `--ledger FILE` to that export again: its path is not stored. {done}"
    elif written.in_batch > 1:
        steps, ledger = [f"  {run}", "Add --estimate to see the cost first."], done
    else:
        return wrap("The batch is one trace. Export more sessions before you run tracegrad.")
    return ["", Heading("Next:"), *steps, *wrap(ledger if written.made.sessions_done else "")]


def _flags_of(made: Fingerprint, default_server: str) -> Iterator[object]:
    """The flags that made a snapshot, but for its choice of prompt."""
    request = made.request.model_dump(exclude={"prompt"}, exclude_defaults=True, exclude_none=True)
    if default_server.strip().rstrip("/") != made.server.url.rstrip("/"):
        request["server"] = made.server.url
    for name, value in request.items():
        flag = f"--{name.replace('_', '-')}"
        yield from [flag] if value is True else [flag, value]
