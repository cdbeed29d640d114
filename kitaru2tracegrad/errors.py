"""Named errors, each with its exit code, meaning and remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum


class Fault(Enum):
    """Every way in which a command can fail. The docs' table is checked against this one."""

    TOO_FEW_TRACES = (
        1,
        "The batch is smaller than `--min-traces`, or the cohort is empty.",
        "Fix the largest drop reason in the report, or lower `--min-traces`.",
    )
    DROP_RATE_EXCEEDED = (
        1,
        "The share of source drops is above `--max-drop-rate`.",
        "Fix the largest source drop in the report, or raise `--max-drop-rate`.",
    )
    USAGE = (
        2,
        "A flag or argument is missing or wrong.",
        "Run the command with `--help`.",
    )
    COHORT_NOT_FOUND = (
        2,
        "The server has no such cohort, version or agent.",
        "Run `kitaru2tracegrad list` to see the cohorts.",
    )
    AMBIGUOUS_COHORT = (
        2,
        "Several agents have a cohort of this name.",
        "Choose one with `--agent`.",
    )
    EVALUATION_NOT_FOUND = (
        2,
        "No session of the cohort version has this evaluation from this judge.",
        "Run `kitaru2tracegrad list --cohort NAME` to see the evaluations.",
    )
    AMBIGUOUS_EVALUATION = (
        2,
        "The scores come from several judges, so they cannot be compared.",
        "Choose one with `--evaluator`.",
    )
    FORMAT_ENGINE_REFUSED = (
        2,
        "A prompt rendered per request gives each trace its own hash, and a batch of one.",
        'Set `"engine": "none"`, and move what varies into the user message.',
    )
    JUDGE_FINGERPRINT_CONFLICT = (
        2,
        "The manifest names another judge than the one that gave the scores.",
        "Correct the manifest's `judge_fingerprint`, or choose its judge with `--evaluator`.",
    )
    PROMPT_MISMATCH = (
        2,
        "The manifest's template is not the prompt that the batch ran with.",
        "Deploy the template, or run `init` in an empty folder to get the recorded prompt.",
    )
    MANIFEST_INVALID = (
        2,
        "The manifest or its template cannot be read, or tracegrad would refuse it.",
        "Correct the file, or write a new one with `kitaru2tracegrad init DIR`.",
    )
    SNAPSHOT_MISMATCH = (
        2,
        "The folder holds a snapshot of another selection or server.",
        "Add `--refresh` to replace it, or choose another folder with `-o`.",
    )
    SERVER_NOT_CONFIGURED = (
        3,
        "No usable server URL is set.",
        "Run `kitaru login URL`, or set `KITARU_API_URL` and `KITARU_API_KEY`.",
    )
    SERVER_UNREACHABLE = (
        3,
        "The server did not answer, even after retries.",
        "Check the URL and the network, then run the same command: an export resumes.",
    )
    SERVER_ERROR = (
        3,
        "The server kept failing, or its reply is not Kitaru's.",
        "Check the URL and the server's log, then run the same command: an export resumes.",
    )
    SERVER_UNSUPPORTED = (
        3,
        "The server's replies are not those of Kitaru 0.22 to 0.27.",
        "Upgrade kitaru2tracegrad if the server is newer, or the server if it is older.",
    )
    NOT_AUTHENTICATED = (
        3,
        "The server refused the credentials, or there are none.",
        "Run `kitaru login URL`, or set `KITARU_API_KEY` to a valid key.",
    )
    INCOMPLETE_COHORT = (
        3,
        "The server's pages skip or repeat rows.",
        "Run the same command again. If it fails again, check for a caching proxy.",
    )
    SNAPSHOT_CORRUPT = (
        4,
        "A file of the snapshot is cut short or edited, or a data file is missing.",
        "Run the export again with `--refresh`.",
    )
    SNAPSHOT_NOT_FOUND = (
        4,
        "The folder holds no snapshot.",
        "Check the path, or make one with `kitaru2tracegrad export`.",
    )
    SNAPSHOT_UNSUPPORTED = (
        4,
        "The snapshot has a `format_version` that this release does not know.",
        "Upgrade kitaru2tracegrad, or export to another folder.",
    )
    SNAPSHOT_LOCKED = (
        4,
        "Another export is writing to this folder.",
        "Wait for it to end, then run the same command.",
    )
    OUTPUT_NOT_OURS = (
        4,
        "A file that would be overwritten is not part of a snapshot of ours.",
        "Use another folder, or move the files away. Delete them if they are a snapshot's remains.",
    )
    WRITE_FAILED = (
        4,
        "A file could not be written.",
        "Free some space or fix the permissions, then run the same command.",
    )
    INTERRUPTED = (
        130,
        "The command got Ctrl-C or SIGTERM.",
        "Run the same command: an export resumes.",
    )

    def __init__(self, exit_code: int, meaning: str, remedy: str) -> None:
        self.exit_code = exit_code
        self.meaning = meaning
        self.remedy = remedy

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


class Failure(Exception):
    """What happened in one sentence, any lines of evidence, and what to do next."""

    def __init__(self, fault: Fault, message: str, *evidence: str, remedy: str = "") -> None:
        super().__init__(message)
        self.fault = fault
        self.message = message
        self.evidence = evidence
        self.remedy = remedy or fault.remedy
        self.exit_code = fault.exit_code
        # Further values whose fields join the error in `--json`.
        self.context: tuple[object, ...] = ()

    @property
    def is_refusal(self) -> bool:
        return self.exit_code == Fault.USAGE.exit_code


@contextmanager
def writing_to(place: object) -> Iterator[None]:
    """Name any failure of the disk `write-failed`."""
    try:
        yield
    except OSError as error:
        message = f"cannot write to {place}: {error.strerror or error}"
        raise Failure(Fault.WRITE_FAILED, message) from None
