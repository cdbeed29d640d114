"""Everything that an export asks the server: sessions and scores first, then only needed nodes."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kitaru2tracegrad.export import scope as scopes
from kitaru2tracegrad.export.cache import ReadingCache
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.export.journal import Journal
from kitaru2tracegrad.export.progress import Progress
from kitaru2tracegrad.export.readings import Readings
from kitaru2tracegrad.export.sampling import sample
from kitaru2tracegrad.export.scoring import Scoring, score_scope
from kitaru2tracegrad.mapping import MAPPING_VERSION
from kitaru2tracegrad.reasons import Drop
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.snapshot.format import Provenance, ServerFacts
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.snapshot.write import Mapped, Outcome, PromptChoice
from kitaru2tracegrad.source.access import Access
from kitaru2tracegrad.source.connection import Connection, connect
from kitaru2tracegrad.tracegrad.contract import passes_quality_floor


@dataclass(frozen=True)
class Fetched:
    provenance: Provenance
    outcomes: Iterator[Outcome]


def fetch(
    inputs: Inputs,
    access: Access,
    journal: Journal,
    previous: Snapshot | None,
    progress: Progress,
    *,
    use_cache: bool,
) -> Fetched:
    selection, options, ledger = inputs.selection, inputs.options, inputs.ledger

    async def run() -> Fetched:
        async with connect(access, progress.note) as server:
            scope = await scopes.resolve(server, selection.cohort, selection.agent, inputs.window)
            scoring = await score_scope(server, scope, inputs, journal)
            new = [s for s in scoring.sessions if not ledger or s.id not in ledger.session_ids]
            available = new[-selection.limit :] if selection.limit else new
            cache = ReadingCache(
                journal, previous, options, server.version, scoring.of, reuse=use_cache
            )
            readings = Readings(server, options, cache, progress)
            readings.listed = scoring.sessions
            outcomes = _Outcomes(scoring, readings, PromptChoice(selection))
            progress.start(scope.label, len(available))
            async with readings.fetching():
                selected = await outcomes.select(available, selection.sample, progress)
            done = len(scoring.sessions) - len(new)
            provenance = _provenance(server, scope, inputs, scoring, len(available), done)
            return Fetched(provenance, map(outcomes.of, selected))

    return asyncio.run(run())


@dataclass(frozen=True)
class _Outcomes:
    """Joins each session's score with its text."""

    scoring: Scoring
    readings: Readings
    prompts: PromptChoice

    async def select(
        self, available: Sequence[Session], sample_size: int | None, progress: Progress
    ) -> Sequence[Session]:
        """The sessions that the snapshot accounts for, with their nodes read."""
        if sample_size:
            progress.skip(max(0, len(available) - sample_size))
            return await sample(available, sample_size, self._is_scored, self._read, self._batch_of)
        self.readings.want(filter(self._is_scored, available))
        progress.skip(len(available) - len(self.readings.requested))
        await self.readings.settle()
        return available

    def of(self, session: Session) -> Outcome:
        if isinstance(scored := self.scoring.of(session), Drop):
            return Outcome(session, scored, nodes_read=False)
        if isinstance(reading := self.readings.get(session), Drop):
            return Outcome(session, reading, nodes_read=not reading.provisional)
        return Outcome(session, Mapped(reading, scored), nodes_read=True)

    def _is_scored(self, session: Session) -> bool:
        return not isinstance(self.scoring.of(session), Drop)

    async def _read(self, sessions: Sequence[Session]) -> None:
        self.readings.want(sessions)
        await self.readings.settle()

    def _batch_of(self, session: Session) -> str | None:
        result = self.of(session).result
        if isinstance(result, Drop) or not passes_quality_floor(result.scored.rationale):
            return None
        return self.prompts.hash_of(result.reading.prompt)


def _provenance(
    server: Connection,
    scope: scopes.Scope,
    inputs: Inputs,
    scoring: Scoring,
    available: int,
    done: int,
) -> Provenance:
    cohort = scope.cohort
    return Provenance(
        mapping_version=MAPPING_VERSION,
        text_options=inputs.options.key,
        cohort_id=cohort.cohort_id if cohort else None,
        cohort_name=cohort.cohort_name if cohort else None,
        cohort_version_id=cohort.id if cohort else None,
        cohort_version=cohort.version if cohort else None,
        agent_id=scope.agent_id,
        agent_name=None if cohort else scope.name,
        window=scope.window,
        sessions_available=available,
        sessions_done=done,
        request=inputs.selection,
        server=ServerFacts(
            url=server.url, version=server.version, dashboard_url=server.dashboard_url
        ),
        **scoring.provenance,
    )
