"""What `list` finds on a server: its cohorts, or one cohort's versions and judges."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kitaru2tracegrad.mapping.scores.identity import judge_of
from kitaru2tracegrad.records import CohortListing
from kitaru2tracegrad.source import cohorts
from kitaru2tracegrad.source.access import Access
from kitaru2tracegrad.source.connection import connect
from kitaru2tracegrad.source.evaluations import Evaluations


@dataclass(frozen=True)
class Version:
    id: str
    version: int
    sessions: int


@dataclass(frozen=True)
class Coverage:
    """How many sessions one judge scored under one name, and how many of them it explained."""

    evaluation: str
    judge: str
    data_types: Sequence[str]
    sessions: int
    explained: int


@dataclass(frozen=True)
class CohortSurvey:
    cohort: str
    version: int
    sessions: int
    versions: Sequence[Version]
    evaluations: Sequence[Coverage]


def survey_server(access: Access, agent: str | None) -> list[CohortListing]:
    async def run() -> list[CohortListing]:
        async with connect(access) as server:
            return await cohorts.list_cohorts(server, agent)

    return asyncio.run(run())


def survey_cohort(access: Access, reference: str, agent: str | None) -> CohortSurvey:
    return asyncio.run(_survey_cohort(access, reference, agent))


async def _survey_cohort(access: Access, reference: str, agent: str | None) -> CohortSurvey:
    scored: Counter[tuple[str, str]] = Counter()
    explained: Counter[tuple[str, str]] = Counter()
    types = defaultdict(set)
    async with connect(access) as server:
        version = await cohorts.resolve(server, reference, agent)
        versions = await cohorts.list_versions(server, version.cohort_id)
        server.settle_jobs()
        evaluations = Evaluations(server)
        async for page in cohorts.session_pages(server, version):
            rows = sorted(await evaluations.of(page), key=lambda row: (row.created, row.id))
            latest = {(row.session_id, (row.name, judge_of(row))): row for row in rows}
            for (_, key), row in latest.items():
                scored[key] += 1
                explained[key] += bool(row.rationale_hash)
                types[key].add(row.data_type)
    return CohortSurvey(
        version.cohort_name,
        version.version,
        version.session_count,
        [Version(each.id, each.version, each.session_count) for each in versions],
        [Coverage(*key, sorted(types[key]), scored[key], explained[key]) for key in sorted(scored)],
    )
