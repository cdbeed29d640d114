"""Everything that an export asks the server: sessions and scores first, then only needed nodes."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass

from kitaru2tracegrad.export.cache import ReadingCache
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.export.journal import Journal
from kitaru2tracegrad.export.outcomes import Outcomes
from kitaru2tracegrad.export.progress import Progress
from kitaru2tracegrad.export.readings import Readings
from kitaru2tracegrad.export.scope import resolve
from kitaru2tracegrad.export.scoring import Scoring, score_scope
from kitaru2tracegrad.export.stall import Causes, causes_of_stall
from kitaru2tracegrad.mapping import MAPPING_VERSION
from kitaru2tracegrad.records import Scope
from kitaru2tracegrad.snapshot.format import Provenance, ServerFacts
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.snapshot.write import Outcome, PromptChoice
from kitaru2tracegrad.source.access import Access
from kitaru2tracegrad.source.connection import Connection, connect


@dataclass(frozen=True)
class Fetched:
    """All that a snapshot is written from. `stall` has the causes if the pipeline has stalled."""

    provenance: Provenance
    outcomes: Iterator[Outcome]
    stall: Causes


def fetch(
    inputs: Inputs,
    access: Access,
    journal: Journal,
    previous: Snapshot | None,
    progress: Progress,
    *,
    use_cache: bool,
) -> Fetched:
    """Score the sessions, choose among them, and read the chosen ones' text into the journal."""
    selection, options, ledger = inputs.selection, inputs.options, inputs.ledger

    async def run() -> Fetched:
        async with connect(access, progress.note) as server:
            scope = await resolve(server, selection.cohort, selection.agent, inputs.window)
            scoring = await score_scope(server, scope, inputs, journal)
            new = [s for s in scoring.sessions if not ledger or s.id not in ledger.session_ids]
            available = new[-selection.limit :] if selection.limit else new
            cache = ReadingCache(
                journal, previous, options, server.version, scoring.of, reuse=use_cache
            )
            readings = Readings(server, options, cache, progress)
            readings.listed = scoring.sessions
            outcomes = Outcomes(scoring, readings, PromptChoice(selection))
            progress.start(scope.label, len(available))
            selected = await outcomes.select(available, selection.sample, progress)
            stall = await causes_of_stall(outcomes, selected, ledger) if ledger else {}
            done = len(scoring.sessions) - len(new)
            provenance = _provenance(server, scope, inputs, scoring, len(available), done)
            return Fetched(provenance, map(outcomes.of, selected), stall)

    return asyncio.run(run())


def _provenance(
    server: Connection,
    scope: Scope,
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
