"""The integrity check: checksums, every line's schema, and counts. It is the only way in."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import TypeVar

import orjson
from pydantic import ValidationError

from kitaru2tracegrad import limits
from kitaru2tracegrad.errors import (
    CommandFailed,
    LocalError,
)
from kitaru2tracegrad.phrases import first_problem
from kitaru2tracegrad.reasons import BatchReason, Reason
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.format import DROPS, FINGERPRINT, PROMPTS, SESSIONS, TRACES
from kitaru2tracegrad.snapshot.read import Entry, Snapshot, TraceFacts
from kitaru2tracegrad.tracegrad.contract import Strict, Trace, text_hash

ShapeT = TypeVar("ShapeT", bound=Strict)


class SnapshotDamage(Exception):
    def __init__(self, file: str, line: int | None, what: str) -> None:
        super().__init__(f"{file}: {what}" if line is None else f"{file}, line {line}: {what}")


def verified(files: format.Files, place: object) -> Snapshot:
    """Raises `snapshot-corrupt`, with the file and line at fault as its evidence."""
    damage: list[SnapshotDamage] = []
    try:
        fingerprint = _read_fingerprint(files, place, damage)
        damage += (
            SnapshotDamage(n, None, "the file is missing")
            for n in format.DATA_FILES
            if n not in files
        )
        if files.keys() >= set(format.DATA_FILES):
            changed = [
                name
                for name in format.DATA_FILES
                if format.file_checksum(files[name]) != fingerprint.files.get(name)
            ]
            _require_own_line_ends(files, changed, place)
            damage += (
                SnapshotDamage(name, None, "its SHA-256 is not the recorded one")
                for name in changed
            )
            snapshot = _read_data(files, fingerprint)
            if not damage:
                return snapshot
    except SnapshotDamage as found:
        damage.append(found)
    raise CommandFailed(
        LocalError.SNAPSHOT_CORRUPT, f"the snapshot in {place} is damaged:", *map(str, damage)
    )


def _require_own_line_ends(files: format.Files, names: list[str], place: object) -> None:
    converted = []
    for name in names:
        files[name].seek(0)
        numbers = (n for n, raw in enumerate(files[name], start=1) if raw.endswith(b"\r\n"))
        if first := next(numbers, None):
            converted.append(str(SnapshotDamage(name, first, "it ends in CRLF, not LF")))
    if converted:
        raise CommandFailed(
            LocalError.SNAPSHOT_CORRUPT,
            f"the snapshot in {place} has CRLF line ends, which a copy or a checkout gave it:",
            *converted,
            remedy="Copy it again unchanged (for git, put `* -text` in its .gitattributes), "
            "or run the export again with `--refresh`.",
        )


def _read_fingerprint(
    files: format.Files, place: object, damage: list[SnapshotDamage]
) -> format.Fingerprint:
    files[FINGERPRINT].seek(0)
    raw = files[FINGERPRINT].read(limits.USER_FILE_BYTES)
    if not raw:
        raise SnapshotDamage(FINGERPRINT, None, "the file is empty")
    try:
        fields = orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        if "memory" in error.msg:
            raise
        raise SnapshotDamage(FINGERPRINT, error.lineno, f"not JSON ({error.msg})") from None
    if not format.is_ours(raw) or not isinstance(fields, dict):
        raise CommandFailed(
            LocalError.SNAPSHOT_NOT_FOUND, f"the {FINGERPRINT} in {place} is another tool's"
        )
    if (
        version := fields.get("format_version", format.FORMAT_VERSION)
    ) not in format.READABLE_VERSIONS:
        message = f"the snapshot in {place} has format_version {str(version)[:20]}"
        raise CommandFailed(
            LocalError.SNAPSHOT_UNSUPPORTED, f"{message}, which this release does not know"
        )
    fingerprint = _parse(format.Fingerprint, raw, FINGERPRINT)
    if fingerprint.checksum != format.fingerprint_checksum(fields):
        damage.append(SnapshotDamage(FINGERPRINT, None, "its content does not match its checksum"))
    return fingerprint


def _read_data(files: format.Files, fingerprint: format.Fingerprint) -> Snapshot:
    files[DROPS].seek(0)
    drops = _parse(format.Drops, files[DROPS].read(), DROPS)
    prompts = {}
    for number, offset, _, prompt in _lines(files, PROMPTS, format.PromptLine):
        if text_hash(prompt.text) != prompt.prompt_hash:
            raise SnapshotDamage(PROMPTS, number, "the text does not match its hash")
        prompts[prompt.prompt_hash] = offset
    entries = _read_entries(files, drops)
    for entry in entries.values():
        if entry.trace and entry.trace.prompt_hash not in prompts:
            raise SnapshotDamage(PROMPTS, None, f"the prompt of session #{entry.number} is missing")
    counted = {
        "sessions_selected": len(entries),
        "traces_mapped": len(entries) - len(drops.source),
        "in_batch": len(entries) - len(drops.source) - len(drops.batch),
    }
    for name, count in counted.items():
        if getattr(drops, name) != count:
            raise SnapshotDamage(
                DROPS, None, f"{name} is {getattr(drops, name)}, but the rows give {count}"
            )
    if sum(entry.drop is not None for entry in entries.values()) != len(drops.source + drops.batch):
        raise SnapshotDamage(DROPS, None, "it drops a session twice, or one that was not selected")
    return Snapshot(files, fingerprint, drops, entries, prompts)


def _read_entries(files: format.Files, drops: format.Drops) -> dict[str, Entry]:
    """Walk the sessions and the traces side by side: both are in order of session number."""
    dropped = {row.session_id: row for row in drops.table("source") + drops.table("batch")}
    losses: dict[str, list[format.Listed[Reason]]] = defaultdict(list)
    for row in drops.losses:
        losses[row.session_id].append(row)
    entries: dict[str, Entry] = {}
    traces = _lines(files, TRACES, Trace)
    trace_number = 0
    for number, offset, _, line in _lines(files, SESSIONS, format.SessionLine):
        facts = _facts(line.unselected_trace, line) if line.unselected_trace else None
        if line.line_sha256:
            if not (found := next(traces, None)):
                raise SnapshotDamage(
                    TRACES, trace_number + 1, f"it ends before session #{line.number}"
                )
            trace_number, trace_offset, raw, trace = found
            if trace.trace_id != line.session_id or format.line_checksum(raw) != line.line_sha256:
                what = f"it is not the trace that was written for session #{line.number}"
                raise SnapshotDamage(TRACES, trace_number, what)
            facts = _facts(trace, line, trace_offset)
        drop = dropped.get(line.session_id)
        should_have_trace = drop is None or isinstance(drop.reason, BatchReason)
        if line.session_id in entries or should_have_trace != (facts is not None):
            raise SnapshotDamage(
                SESSIONS, number, f"session #{line.number} is not one trace or one drop"
            )
        entries[line.session_id] = Entry(
            line.session_id,
            line.number,
            line.updated,
            line.started,
            line.nodes_read,
            offset,
            facts,
            drop,
            losses.get(line.session_id, ()),
            line.other_prompts or (),
        )
    if next(traces, None):
        raise SnapshotDamage(TRACES, trace_number + 1, "the trace belongs to no selected session")
    return entries


def _facts(trace: Trace, line: format.SessionLine, offset: int | None = None) -> TraceFacts:
    return TraceFacts(
        offset,
        line.line_sha256 or "",
        trace.judge.score,
        sys.intern(trace.prompt_hash),
        trace.model,
        hash((trace.input, trace.output)),
        hash(trace.judge.rationale),
        (line.turns or 1) > 1,
        bool(line.by_selectors),
        line.quotes_earlier_reply,
    )


def _lines(
    files: format.Files, name: str, shape: type[ShapeT]
) -> Iterator[tuple[int, int, bytes, ShapeT]]:
    files[name].seek(0)
    offset = 0
    for number, raw in enumerate(files[name], start=1):
        yield number, offset, raw, _parse(shape, raw, name, number)
        offset += len(raw)


def _parse(shape: type[ShapeT], raw: bytes, name: str, line: int | None = None) -> ShapeT:
    try:
        return shape.model_validate_json(raw)
    except ValidationError as error:
        raise SnapshotDamage(name, line, first_problem(error)) from None
