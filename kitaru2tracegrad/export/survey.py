"""What `list` finds on a server: its cohorts, or the judges of a cohort or a window."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kitaru2tracegrad.export.scope import resolve, session_pages
from kitaru2tracegrad.records import CohortListing, Session, Window
from kitaru2tracegrad.scores.coverage import Coverage, Tally
from kitaru2tracegrad.scores.judge import latest_scores
from kitaru2tracegrad.source import cohorts
from kitaru2tracegrad.source.access import Access
from kitaru2tracegrad.source.connection import MAX_FILTER_VALUES, Connection, connect
from kitaru2tracegrad.source.evaluations import Evaluations
from kitaru2tracegrad.tracegrad.contract import passes_quality_floor, text_hash


@dataclass(frozen=True)
class Version:
    id: str
    version: int
    sessions: int


@dataclass(frozen=True)
class Survey:
    """`scope` names what was looked into. A window alone has no cohort and no versions."""

    scope: str
    cohort: str | None
    version: int | None
    sessions: int
    versions: Sequence[Version]
    evaluations: Sequence[Coverage]


def survey_server(access: Access, agent: str | None) -> list[CohortListing]:
    async def run() -> list[CohortListing]:
        async with connect(access) as server:
            return await cohorts.list_cohorts(server, agent)

    return asyncio.run(run())


def survey_scope(
    access: Access, cohort: str | None, agent: str | None, window: Window | None
) -> Survey:
    return asyncio.run(_survey_scope(access, cohort, agent, window))


async def _survey_scope(
    access: Access, cohort: str | None, agent: str | None, window: Window | None
) -> Survey:
    async with connect(access) as server:
        scope = await resolve(server, cohort, agent, window)
        version = scope.cohort
        versions = await cohorts.list_versions(server, version.cohort_id) if version else []
        # The listing runs ahead of the tallies by only this many batches, so memory stays flat.
        slots = asyncio.Semaphore(server.settle_jobs())
        judges, sessions = _Judges(server), 0
        async with asyncio.TaskGroup() as group:
            async for page in session_pages(server, scope):
                sessions += len(page)
                for start in range(0, len(page), MAX_FILTER_VALUES):
                    await slots.acquire()
                    task = group.create_task(judges.tally(page[start : start + MAX_FILTER_VALUES]))
                    task.add_done_callback(lambda _: slots.release())
    return Survey(
        scope.label,
        version.cohort_name if version else None,
        version.version if version else None,
        sessions,
        [Version(each.id, each.version, each.session_count) for each in versions],
        judges.coverage(),
    )


class _Judges:
    """A tally for each evaluation and judge."""

    def __init__(self, server: Connection) -> None:
        self._evaluations = Evaluations(server, self._hash_of)
        self._terse: set[str] = set()
        self._tallies: dict[tuple[str, str], Tally] = {}

    async def tally(self, sessions: Sequence[Session]) -> None:
        by_name = defaultdict(list)
        for row in await self._evaluations.of(sessions):
            by_name[row.name].append(row)
        for name, rows in by_name.items():
            scores = latest_scores(rows)
            for session in sessions:
                for judge, row in scores.get(session.id, {}).items():
                    if (name, judge) not in self._tallies:
                        self._tallies[name, judge] = Tally(row)
                    is_terse = row.rationale_hash in self._terse
                    self._tallies[name, judge].add(session, row, is_terse=is_terse)

    def coverage(self) -> list[Coverage]:
        return [self._tallies[key].coverage() for key in sorted(self._tallies)]

    def _hash_of(self, rationale: str) -> str:
        hashed = text_hash(rationale)
        if not passes_quality_floor(rationale):
            self._terse.add(hashed)
        return hashed
