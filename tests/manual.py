"""`make manual`: write docs/reasons.md from the definitions that the program itself prints."""

from kitaru2tracegrad.errors import EXIT_CODES
from kitaru2tracegrad.reasons import BatchReason, Loss, SourceReason
from tests.harness.programs import ROOT

PAGE = """\
# Reasons and errors

`kitaru2tracegrad show DIR REASON` lists the sessions under a reason, and says what to do about it.

## Source drops

The session could not become a trace.

{source}

## Batch drops

The trace is true, but tracegrad will not study it. It stays in `traces.jsonl`, unless you
chose another prompt.

{batch}

## Losses

The trace is kept, but is incomplete.

{losses}

## Errors

An error is `error: NAME: what happened`, and ends with what to do. Exit code 1 means that a check
failed, 2 that the request is refused, and 3, 4 and 5 that the server, this machine or tracegrad
failed. `verify` exits 1 on damage.

| error | exit | meaning |
| --- | --- | --- |
{errors}
"""


def table(reasons):
    rows = (f"| `{reason}` | {reason.meaning} |" for reason in reasons)
    return "\n".join(["| reason | meaning |", "| --- | --- |", *rows])


def reasons_page():
    errors = (
        f"| `{e.label}` | {e.exit_code} | {e.meaning} |" for group in EXIT_CODES for e in group
    )
    tables = {"source": table(SourceReason), "batch": table(BatchReason), "losses": table(Loss)}
    return PAGE.format(**tables, errors="\n".join(errors))


if __name__ == "__main__":
    (ROOT / "docs/reasons.md").write_text(reasons_page())
