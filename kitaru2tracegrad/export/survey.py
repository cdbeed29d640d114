"""What `list` finds on a server: its cohorts and agents, or the judges of a cohort or a window.

Kitaru cannot count: it must send every row, which for a very large window takes as long as an
export does. Such a window is described by a sample, and the survey says that it is one.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from kitaru2tracegrad.export.scope import resolve
from kitaru2tracegrad.records import CohortListing, Scope, Session, Verdict, Window
from kitaru2tracegrad.scores.coverage import Coverage, Tally, kind_of
from kitaru2tracegrad.scores.judge import latest_scores
from kitaru2tracegrad.scores.scorer import VERDICT_SCORES
from kitaru2tracegrad.source import cohorts
from kitaru2tracegrad.source.access import Access
from kitaru2tracegrad.source.connection import Connection, connect
from kitaru2tracegrad.source.evaluations import Evaluations
from kitaru2tracegrad.source.failures import ServerRefusal
from kitaru2tracegrad.source.filters import in_batches, side_by_side, that
from kitaru2tracegrad.source.reviews import Reviews
from kitaru2tracegrad.source.sessions import newest

# A window of up to this many sessions is read whole. Of a larger one, the newest evaluated are.
WHOLE_WINDOW, SAMPLE = 10_000, 2_000
# The evaluations of this many sessions are in memory at once.
TALLIED_AT_ONCE = 1000
RECENT_DAYS, RECENT_COUNTED = 7, 100


@dataclass(frozen=True)
class Agent:
    """An agent without a cohort. `has_more` says that the count of recent sessions is cut off."""

    name: str
    # None if the server failed to list them.
    recent_sessions: int | None
    has_more: bool
    last_started: str | None


@dataclass(frozen=True)
class Version:
    id: str
    version: int
    sessions: int


@dataclass(frozen=True)
class Survey:
    """What `list` found in one scope. A window alone has no cohort and no versions."""

    scope: str
    cohort: str | None
    version: int | None
    # One of the two is None: `evaluations` are those of all the sessions, or of a sample.
    sessions: int | None
    sampled: int | None
    versions: Sequence[Version]
    evaluations: Sequence[Coverage]
    # The sessions with each verdict, always of the whole scope.
    reviews: Mapping[Verdict, int]


async def survey_server(
    access: Access, agent: str | None
) -> tuple[list[CohortListing], list[Agent]]:
    """The cohorts, and the agents that have none, the most recently active first."""
    recent = Window(datetime.now(UTC) - timedelta(days=RECENT_DAYS), None, None)

    async def activity(agent_id: str) -> Agent:
        ever = Scope(names[agent_id], agent_id, None, None)
        try:
            found = await newest(server, replace(ever, window=recent), RECENT_COUNTED + 1)
            last = found or await newest(server, ever, 1)
        except ServerRefusal:  # One session that Kitaru cannot send must not hide every cohort.
            return Agent(ever.name, None, False, None)
        started = max((each.started or "" for each in last), default=None)
        return Agent(ever.name, len(found[:RECENT_COUNTED]), len(found) > RECENT_COUNTED, started)

    async with connect(access) as server:
        names = await cohorts.agent_names(server)
        listed = await cohorts.list_cohorts(server, agent, names)
        owners = {each.agent for each in listed}
        others = [k for k, name in names.items() if name not in owners and agent in (None, k, name)]
        agents = await side_by_side(activity, others)
    return listed, sorted(agents, key=lambda each: each.last_started or "", reverse=True)


async def survey_scope(
    access: Access, cohort: str | None, agent: str | None, window: Window | None
) -> Survey:
    """The judges and reviews of the cohort or the window that the flags name."""
    async with connect(access) as server:
        scope = await resolve(server, cohort, agent, window)
        version = scope.cohort
        versions = await cohorts.list_versions(server, version.cohort_id) if version else []
        server.settle_jobs()
        reviews = await Reviews(server).verdicts(scope.agent_id)
        # Of conflicting verdicts the worst holds, as in an export.
        worst_last = sorted(reviews, key=lambda each: -VERDICT_SCORES[each.verdict])
        worst = {each.session_id: each.verdict for each in worst_last}
        limit = WHOLE_WINDOW if window else sys.maxsize
        sessions = members = await newest(server, scope, limit + 1)
        if is_sample := len(sessions) > limit:
            sessions, members = await _large_window(server, scope, worst)
        evaluations = await _judges(Evaluations(server, kind_of), sessions)
    return Survey(
        scope=scope.label,
        cohort=version.cohort_name if version else None,
        version=version.version if version else None,
        sessions=None if is_sample else len(sessions),
        sampled=len(sessions) if is_sample else None,
        versions=[Version(each.id, each.version, each.session_count) for each in versions],
        evaluations=evaluations,
        reviews=dict(Counter(worst[each.id] for each in members if each.id in worst)),
    )


async def _large_window(
    server: Connection, scope: Scope, reviewed: Iterable[str]
) -> tuple[list[Session], list[Session]]:
    """A sample of the window's evaluated sessions, and those of `reviewed` that lie in it."""

    async def members(ids: list[str]) -> list[Session]:
        return await newest(server, scope, len(ids), that("id", "in", ids))

    sample = await newest(server, scope, SAMPLE, that("has_evaluation", "eq", True))
    return sample, await in_batches(members, sorted(reviewed))


async def _judges(evaluations: Evaluations, sessions: Sequence[Session]) -> list[Coverage]:
    """Tally the sessions' evaluations, by name and judge."""
    tallies: dict[tuple[str, str], Tally] = {}
    for start in range(0, len(sessions), TALLIED_AT_ONCE):
        batch = {each.id: each for each in sessions[start : start + TALLIED_AT_ONCE]}
        by_name = defaultdict(list)
        for row in await evaluations.of(list(batch.values())):
            by_name[row.name].append(row)
        for name, rows in by_name.items():
            for session_id, scores in latest_scores(rows).items():
                for judge, row in scores.items():
                    if (name, judge) not in tallies:
                        tallies[name, judge] = Tally(row)
                    tallies[name, judge].add(batch[session_id], row)
    return [tallies[key].coverage() for key in sorted(tallies)]
