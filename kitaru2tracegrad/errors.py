"""Named errors, grouped by whose fault they are, each with its meaning and remedy."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum


class ErrorName(Enum):
    """A way in which a command can fail. The docs' table is checked against these."""

    def __init__(self, meaning: str, remedy: str) -> None:
        self.meaning = meaning
        self.remedy = remedy

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[type(self)]


class BatchError(ErrorName):
    """The export worked, but its batch does not pass a gate."""

    TOO_FEW_TRACES = (
        "The batch is smaller than `--min-traces`, or there is no judged session to select.",
        "Wait for judged sessions, or fix the largest drop. `--min-traces 0` keeps the snapshot.",
    )
    DROP_RATE_EXCEEDED = (
        "The share of source drops is above `--max-drop-rate`.",
        "Fix the largest source drop in the report, or raise `--max-drop-rate`.",
    )
    BATCH_SKEWED = (
        "So many scores are left out that the batch has another failure rate than the sessions.",
        "Add `--label-rationales` or `--scale`, as the message says. `--max-skew 1` accepts it.",
    )
    PIPELINE_STALLED = (
        "The job has a ledger, and its window has no session, or no recent one, that is of use.",
        "Check that the agent still records sessions, and that the judge still scores them.",
    )


class UserError(ErrorName):
    """The request is wrong, or does not fit the data."""

    USAGE = (
        "A flag or argument is missing or wrong.",
        "Run the command with `--help`.",
    )
    COHORT_NOT_FOUND = (
        "The server has no such cohort, version, agent or tag.",
        "Run `kitaru2tracegrad list` to see the cohorts.",
    )
    AMBIGUOUS_COHORT = (
        "Several agents have a cohort of this name.",
        "Choose one with `--agent`.",
    )
    EVALUATION_NOT_FOUND = (
        "No selected session has this evaluation from this judge.",
        "Run `kitaru2tracegrad list --cohort NAME` to see the evaluations.",
    )
    AMBIGUOUS_EVALUATION = (
        "The scores come from several judges, so they cannot be compared.",
        "Choose one with `--evaluator`.",
    )
    SCORE_DIRECTION_UNKNOWN = (
        "Nothing shows whether a high score is good or bad.",
        "Declare it with `--scale`, worst first: `1..0` where lower is better.",
    )
    FORMAT_ENGINE_REFUSED = (
        "The manifest has `engine: format`, under which `tracegrad apply` finds every edit stale.",
        'Set `"engine": "none"`, and give the same file to `--template`.',
    )
    TEMPLATE_INVALID = (
        "The template cannot be read or followed, or has too little text to tell prompts apart.",
        "Correct the template, or draft one with `kitaru2tracegrad init DIR`.",
    )
    JUDGE_FINGERPRINT_CONFLICT = (
        "The manifest or the ledger names another judge than the one that gave the scores.",
        "Export with that judge's `--evaluator` and `--scale`, or correct the manifest.",
    )
    PROMPT_MISMATCH = (
        "The manifest's template is not the prompt that the batch ran with.",
        "Deploy the template, or run `init` in an empty folder to get the recorded prompt.",
    )
    MANIFEST_INVALID = (
        "The manifest or its template cannot be read, or tracegrad would refuse it.",
        "Correct the file, or write a new one with `kitaru2tracegrad init DIR`.",
    )
    CONFIG_INVALID = (
        "The settings file cannot be read, or has an unknown key or a wrong value.",
        "Correct the file. Its keys are the flags of `export`.",
    )
    SNAPSHOT_MISMATCH = (
        "The folder holds a snapshot of another selection or server, or one that is done.",
        "Add `--refresh` to replace it, or choose another folder with `-o`.",
    )


class ServerError(ErrorName):
    """The server, or the way to it, is at fault."""

    SERVER_NOT_CONFIGURED = (
        "No usable server URL is set.",
        "Run `kitaru login URL`, or set `KITARU_API_URL` and `KITARU_API_KEY`.",
    )
    SERVER_UNREACHABLE = (
        "The server did not answer, even after retries, or its certificate is not trusted.",
        "Check the URL and the network, then run the same command: an export resumes.",
    )
    SERVER_ERROR = (
        "The server kept failing, or its reply is not Kitaru's or answers another request.",
        "Check the URL and the server's log, then run the same command: an export resumes.",
    )
    SERVER_UNSUPPORTED = (
        "The server is older than Kitaru 0.22, or its replies lack a field that we need.",
        "Upgrade kitaru2tracegrad if the server is newer, or the server if it is older.",
    )
    NOT_AUTHENTICATED = (
        "The server refused the credentials, or there are none.",
        "Run `kitaru login URL`, or set `KITARU_API_KEY` to a valid key, as a scheduled job must.",
    )
    INCOMPLETE_COHORT = (
        "The server's pages skip or repeat rows, or differ each time.",
        "Run the same command again. If it fails again, check for a caching proxy.",
    )


class LocalError(ErrorName):
    """This machine is at fault: a file, a folder or its memory."""

    SNAPSHOT_CORRUPT = (
        "A file of the snapshot is cut short or edited, or a data file is missing.",
        "Run the export again with `--refresh`.",
    )
    SNAPSHOT_NOT_FOUND = (
        "The folder holds no snapshot.",
        "Check the path, or make one with `kitaru2tracegrad export`.",
    )
    SNAPSHOT_UNSUPPORTED = (
        "The snapshot has a `format_version` that this release does not know.",
        "Upgrade kitaru2tracegrad, or export to another folder.",
    )
    SNAPSHOT_LOCKED = (
        "Another `export` or `run` is working in this folder.",
        "Wait for it to end, then run the same command.",
    )
    LEDGER_CORRUPT = (
        "The ledger is damaged, or is another kind of file.",
        "Restore it from a copy, or delete the line that the message names.",
    )
    LEDGER_UNSUPPORTED = (
        "The ledger has a `version` that this release does not know.",
        "Upgrade kitaru2tracegrad.",
    )
    OUTPUT_NOT_OURS = (
        "A file that would be overwritten is not part of a snapshot of ours.",
        "Use another folder, or move the files away. Delete them if they are a snapshot's remains.",
    )
    WRITE_FAILED = (
        "A file could not be written.",
        "Free some space or fix the permissions, then run the same command.",
    )
    OUT_OF_MEMORY = (
        "The process ran out of memory.",
        "Give it more memory, then run the same command: an export resumes.",
    )


class TracegradError(ErrorName):
    """`run` has a batch, and tracegrad did not finish it."""

    TRACEGRAD_NOT_FOUND = (
        "There is no `tracegrad` command on `PATH`.",
        "Install it with `pip install git+https://github.com/dnth/tracegrad`.",
    )
    TRACEGRAD_FAILED = (
        "tracegrad ended with an error, so the batch is not recorded.",
        "Mend what tracegrad reported, then run the same command: it tries the same batch.",
    )


class Interruption(ErrorName):
    """Someone stopped the command."""

    INTERRUPTED = (
        "The command got Ctrl-C or SIGTERM.",
        "Run the same command: an export resumes.",
    )


EXIT_CODES: Mapping[type[ErrorName], int] = {
    BatchError: 1,
    UserError: 2,
    ServerError: 3,
    LocalError: 4,
    TracegradError: 5,
    Interruption: 130,
}


class CommandFailed(Exception):
    """What happened in one sentence, any lines of evidence, and what to do next."""

    def __init__(self, error: ErrorName, message: str, *evidence: str, remedy: str = "") -> None:
        super().__init__(message)
        self.error = error
        self.message = message
        self.evidence = evidence
        self.remedy = remedy or error.remedy
        self.exit_code = error.exit_code
        # Further values whose fields join the error in `--json`.
        self.context: tuple[object, ...] = ()

    @property
    def is_refusal(self) -> bool:
        return isinstance(self.error, UserError)


@contextmanager
def writing_to(place: object) -> Iterator[None]:
    """Name any failure of the disk `write-failed`, with the remedy that fits it."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            remedy = "Free some space or raise the quota, then run the same command."
        elif isinstance(error, PermissionError):
            remedy = "Fix the permissions, then run the same command."
        else:
            remedy = "Check the path and its file system, or use another folder."
        message = f"cannot write to {place}: {error.strerror or error}"
        evidence = [f"at {error.filename}"] if error.filename else []
        raise CommandFailed(LocalError.WRITE_FAILED, message, *evidence, remedy=remedy) from None
