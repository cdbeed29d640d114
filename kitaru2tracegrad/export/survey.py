"""What `list` finds on a server: its cohorts and agents, or the judges of a cohort or a window.

Kitaru cannot count. It sends every row, and takes about a second for 8,000 sessions or
evaluations. So a very large window is judged by a sample, and the survey says that it is one.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import get_args

from kitaru2tracegrad.export.scope import Scope, resolve, session_pages
from kitaru2tracegrad.records import CohortListing, Review, Session, Verdict, Window
from kitaru2tracegrad.scores.coverage import Coverage, Tally, kind_of
from kitaru2tracegrad.scores.judge import latest_scores
from kitaru2tracegrad.source import cohorts, windows
from kitaru2tracegrad.source.access import Access
from kitaru2tracegrad.source.connection import Connection, connect
from kitaru2tracegrad.source.evaluations import Evaluations
from kitaru2tracegrad.source.filters import in_batches, side_by_side, that
from kitaru2tracegrad.source.reviews import Reviews

# A window of up to this many sessions is read whole. Of a larger one, the newest evaluated are.
WHOLE_WINDOW, SAMPLE = 10_000, 2_000
# The evaluations of this many sessions are in memory at once.
TALLIED_AT_ONCE = 1000
RECENT_DAYS, RECENT_COUNTED = 7, 100


@dataclass(frozen=True)
class Agent:
    """An agent without a cohort. `has_more` says that the count of recent sessions is cut off."""

    name: str
    recent_sessions: int
    has_more: bool
    last_started: str | None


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

    async def activity(agent_id: str) -> list[Agent]:
        found = await windows.newest(server, recent, agent_id, None, RECENT_COUNTED + 1)
        last = found or await windows.newest(server, Window(None, None, None), agent_id, None, 1)
        started = max((each.started or "" for each in last), default=None)
        count = min(len(found), RECENT_COUNTED)
        return [Agent(names[agent_id], count, len(found) > count, started)]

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
    async with connect(access) as server:
        scope = await resolve(server, cohort, agent, window)
        version = scope.cohort
        versions = await cohorts.list_versions(server, version.cohort_id) if version else []
        server.settle_jobs()
        reviews = await Reviews(server).verdicts(scope.agent_id)
        sessions, members, is_sample = await _sessions(server, scope, reviews)
        evaluations = await _judges(Evaluations(server, kind_of), sessions)
    worst_last = sorted(reviews, key=lambda each: get_args(Verdict).index(each.verdict))
    worst = {each.session_id: each.verdict for each in worst_last}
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


async def _sessions(
    server: Connection, scope: Scope, reviews: Sequence[Review]
) -> tuple[list[Session], list[Session], bool]:
    """The sessions to tally, some that include every reviewed one, and whether it is a sample."""
    if scope.window is None:
        whole = [each async for page in session_pages(server, scope) for each in page]
        return whole, whole, False
    newest = partial(windows.newest, server, scope.window, scope.agent_id, scope.cohort)
    whole = await newest(WHOLE_WINDOW + 1)
    if len(whole) <= WHOLE_WINDOW:
        return whole, whole, False
    sample = await newest(SAMPLE, that("has_evaluation", "eq", True))
    reviewed = sorted({each.session_id for each in reviews})
    members = await in_batches(lambda ids: newest(len(ids), that("id", "in", ids)), reviewed)
    return sample, members, True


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
