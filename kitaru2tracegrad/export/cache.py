"""Sessions whose nodes need no request: read earlier in this export, or by the last one."""

import hashlib
from functools import lru_cache
from typing import Any

from kitaru2tracegrad.export.journal import Journal
from kitaru2tracegrad.mapping import MAPPING_VERSION
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.reading import Origin, Reading
from kitaru2tracegrad.reasons import Drop, Loss, SourceReason
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.snapshot.read import Entry, Snapshot


class ReadingCache:
    """A reading holds while the stamp, the mapping, the options and the server's version do."""

    def __init__(
        self, journal: Journal, previous: Snapshot | None, options: TextOptions, server_version: str
    ) -> None:
        self._journal = journal
        self._terms = (MAPPING_VERSION, options.key, server_version)
        self._provisional: dict[str, Drop] = {}
        self._previous = None
        if previous:
            made = previous.fingerprint
            if self._terms == (made.mapping_version, made.text_options, made.server.version):
                self._previous = previous
                self._previous_prompt = lru_cache(maxsize=4)(previous.prompt)

    def __contains__(self, session: Session) -> bool:
        if self._unchanged(session) or session.id in self._provisional:
            return True
        key = self._key(session)
        return key in self._journal and self._is_whole(self._journal.get(key))

    def put(self, session: Session, result: Reading | Drop) -> None:
        if isinstance(result, Drop) and result.provisional:
            self._provisional[session.id] = result
        elif isinstance(result, Drop):
            self._journal.put(self._key(session), [result.reason, result.detail])
        else:
            prompt_key = self._journal.put_text(result.prompt)
            texts = [result.input, result.output, result.model]
            losses = list(result.losses.items())
            self._journal.put(self._key(session), [prompt_key, *texts, result.origins, losses])
        self._journal.holds_progress = True

    def get(self, session: Session) -> Reading | Drop:
        if self._previous and (entry := self._unchanged(session)):
            return self._from_snapshot(self._previous, entry)
        if session.id in self._provisional:
            return self._provisional[session.id]
        stored = self._journal.get(self._key(session))
        if len(stored) == 2:
            return Drop(SourceReason(stored[0]), stored[1])
        prompt_key, question, answer, model, origins, losses = stored
        return Reading(
            self._journal.get(prompt_key),
            question,
            answer,
            model,
            {field: tuple(Origin(*each) for each in found) for field, found in origins.items()},
            {Loss(loss): detail for loss, detail in losses},
        )

    def _is_whole(self, stored: list[Any]) -> bool:
        """A reading's prompt has a line of its own, which can fail its check alone."""
        return len(stored) == 2 or stored[0] in self._journal

    def _key(self, session: Session) -> str:
        terms = repr((session.id, session.updated, self._terms))
        return hashlib.sha256(terms.encode()).hexdigest()[:32]

    def _unchanged(self, session: Session) -> Entry | None:
        entry = self._previous.entries.get(session.id) if self._previous else None
        return entry if entry and entry.nodes_read and entry.updated == session.updated else None

    def _from_snapshot(self, snapshot: Snapshot, entry: Entry) -> Reading | Drop:
        if entry.drop and entry.source_reason:
            return Drop(entry.source_reason, entry.drop.detail)
        trace = snapshot.trace(entry)
        assert trace, "verification gives every entry a trace or a source drop"
        origins = snapshot.session_line(entry).origins or {}
        return Reading(
            self._previous_prompt(trace.prompt_hash),
            trace.input,
            trace.output,
            trace.model,
            {f: tuple(Origin(p.node, p.pointer) for p in found) for f, found in origins.items()},
            {Loss(row.reason): row.detail for row in entry.losses},
        )
