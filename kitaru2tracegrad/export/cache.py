"""Sessions whose nodes need no request: read earlier in this export, or by the last one."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from pydantic import TypeAdapter

from kitaru2tracegrad.export.journal import Journal
from kitaru2tracegrad.mapping import MAPPING_VERSION
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.reading import Reading
from kitaru2tracegrad.reasons import Drop, Loss, SourceReason
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.scores.scored import Scored
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.read import Entry, Snapshot, TraceFacts

# Part of each key, so that a journal left by a release with another layout is not misread.
JOURNAL_LAYOUT = 4
_FROM_JOURNAL: TypeAdapter[Reading | Drop] = TypeAdapter(Reading | Drop)


class ReadingCache:
    """Keeps each session's text, in the journal or in the last snapshot.

    Text stays good while the session's `updated`, the mapping, the options and the server's version
    are unchanged, and the rationale too if the text was cut around it. Without `reuse`,
    `previous` gives no text, and only tells what became of a session before.
    """

    def __init__(
        self,
        journal: Journal,
        previous: Snapshot | None,
        options: TextOptions,
        server_version: str,
        score_of: Callable[[Session], Scored | Drop],
        *,
        reuse: bool = True,
    ) -> None:
        self._journal = journal
        self._score_of = score_of
        self._terms = (MAPPING_VERSION, options.key, server_version)
        self._provisional: dict[str, Drop] = {}
        self._keys: dict[str, str] = {}
        self._previous = previous
        self._entries = previous.entries if previous else {}
        self._reusable = None
        if previous:
            self._previous_prompt = lru_cache(maxsize=4)(previous.prompt)
            made = previous.fingerprint
            terms = (made.mapping_version, made.text_options, made.server.version)
            self._reusable = previous if reuse and terms == self._terms else None

    def __contains__(self, session: Session) -> bool:
        if self._reusable_entry(session) or session.id in self._provisional:
            return True
        key = self._key(session)
        if key not in self._journal:
            return False
        # A reading's prompt has a line of its own, which can fail its check alone.
        prompt = self._journal.get(key).get("prompt")
        return prompt is None or prompt in self._journal

    def rationale(self, session: Session) -> str:
        """The judge's rationale, which decides what is kept of a text that is too long."""
        scored = self._score_of(session)
        return "" if isinstance(scored, Drop) else scored.rationale

    def had_trace(self, session: Session) -> bool:
        """Whether the last snapshot holds a trace of the session as it is now."""
        entry = self._unchanged(session)
        return bool(entry and entry.trace)

    def was_unsent(self, session: Session) -> bool:
        entry = self._unchanged(session)
        return bool(entry and entry.source_reason is SourceReason.SERVER_CANNOT_SEND)

    def put(self, session: Session, result: Reading | Drop) -> None:
        if isinstance(result, Drop) and result.provisional:
            self._provisional[session.id] = result
            return
        if isinstance(result, Reading):
            result = replace(result, prompt=self._journal.put_text(result.prompt))
        self._journal.put(self._key(session), result)
        self._journal.holds_progress = True

    def get(self, session: Session) -> Reading | Drop:
        if self._reusable and (entry := self._reusable_entry(session)):
            return self._from_snapshot(self._reusable, entry)
        if session.id in self._provisional:
            return self._provisional[session.id]
        stored = self._journal.get(self._key(session))
        if "prompt" in stored:
            stored["prompt"] = self._journal.get(stored["prompt"])
        return _FROM_JOURNAL.validate_python(stored)

    def text_size(self, session: Session) -> int:
        """The length of the session's text when the server last sent it, or 0 if it never has."""
        if session in self:
            reading = self.get(session)
        elif self._previous and (entry := self._unchanged(session)) and entry.trace:
            reading = self._from_snapshot(self._previous, entry)
        else:
            return 0
        if isinstance(reading, Drop):
            return 0
        return len(reading.prompt) + len(reading.input) + len(reading.output)

    def sessions_of_last_snapshot(self) -> list[Session]:
        """Enough of each to ask for its nodes."""
        return [Session(e.id, e.number, "completed", e.updated) for e in self._entries.values()]

    def _key(self, session: Session) -> str:
        if session.id not in self._keys:
            terms = (
                JOURNAL_LAYOUT,
                session.id,
                session.updated,
                self._terms,
                self.rationale(session),
            )
            self._keys[session.id] = hashlib.sha256(repr(terms).encode()).hexdigest()[:32]
        return self._keys[session.id]

    def _unchanged(self, session: Session) -> Entry | None:
        entry = self._entries.get(session.id)
        return entry if entry and entry.updated == session.updated else None

    def _reusable_entry(self, session: Session) -> Entry | None:
        entry = self._unchanged(session) if self._reusable else None
        if not entry or not entry.nodes_read:
            return None
        if entry.trace and _depends_on_rationale(entry, entry.trace):
            return entry if entry.trace.rationale_digest == hash(self.rationale(session)) else None
        return entry

    def _from_snapshot(self, snapshot: Snapshot, entry: Entry) -> Reading | Drop:
        if entry.drop and entry.source_reason:
            return Drop(entry.source_reason, entry.drop.detail)
        trace = snapshot.trace(entry)
        assert trace, "verification gives every entry a trace or a source drop"
        line = snapshot.session_line(entry)
        facts = {name: getattr(line, name) for name in format.READING_FACTS}
        return Reading(
            prompt=self._previous_prompt(line.recorded_prompt_hash or trace.prompt_hash),
            input=trace.input,
            output=trace.output,
            model=trace.model,
            losses={Loss(row.reason): row.detail for row in entry.losses},
            **{name: fact for name, fact in facts.items() if fact is not None},
        )


def _depends_on_rationale(entry: Entry, trace: TraceFacts) -> bool:
    """Whether the text was cut, or has an earlier reply that a rationale could quote."""
    is_shortened = any(row.reason is Loss.SHORTENED for row in entry.losses)
    return is_shortened or trace.quotes_earlier_reply is not None
