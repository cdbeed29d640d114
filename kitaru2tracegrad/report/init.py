"""What `init` says of the files that it wrote, and what to run next."""

from collections.abc import Iterator

from kitaru2tracegrad.phrases import command, count_of
from kitaru2tracegrad.project.init_files import Written
from kitaru2tracegrad.project.settings import FROM_COHORT_TO_WINDOW, MANIFEST, SETTINGS
from kitaru2tracegrad.prompts.draft import NEWEST
from kitaru2tracegrad.report.layout import Heading, wrap


def what_was_written(written: Written) -> Iterator[str]:
    prompt, matches = written.prompt, written.matches
    yield f"Wrote {', '.join(map(str, written.files))}."
    newest = matches[:NEWEST]
    kind = "template" if prompt.template else "fixed prompt"
    yield from wrap(
        f"{prompt.path} is a {kind} that matches {sum(matches):,} of "
        f"{count_of(len(matches), 'trace')}, and {sum(newest)} of the newest {len(newest)}."
    )
    if 2 * sum(newest) < len(newest):
        yield from wrap(
            "Most of the newest traces have another prompt. To study that one, export with "
            "`--since` the time of its deployment, and run `init` again."
        )
    if not prompt.own:
        yield from wrap(
            "Read it before you commit it. It is made of recorded prompts, so it can hold a "
            "customer's details, or a date that they all had. Put a placeholder such as {name} "
            f"there, and name the file as `template` in {SETTINGS}."
        )
    if SETTINGS not in written.files:
        key = "template" if prompt.template else "prompt"
        yield from wrap(
            f"{SETTINGS} is left as it was. See that its `{key}` is {prompt.path}, and its "
            f"`manifest` {MANIFEST}."
        )
    for warning in written.warnings:
        yield from wrap(f"warning: {warning}")
    yield from ["", Heading("Next:"), f"  {command('run')}"]
    yield from wrap(f"To see the cost first, run `{command('run', '--', '--estimate')}`.")
    yield from wrap(FROM_COHORT_TO_WINDOW if written.is_cohort else "")
