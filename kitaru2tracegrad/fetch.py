"""Everything that an export asks the server: members and scores first, then only needed nodes."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from kitaru2tracegrad.errors import Failure, Fault
from kitaru2tracegrad.mapping import MAPPING_VERSION, judge
from kitaru2tracegrad.mapping.producers import reads_tool_calls
from kitaru2tracegrad.mapping.session import read_session
from kitaru2tracegrad.progress import Progress
from kitaru2tracegrad.reasons import Drop
from kitaru2tracegrad.records import CohortVersion, Evaluation, Session
from kitaru2tracegrad.request import Access, Selection
from kitaru2tracegrad.snapshot.cache import ReadingCache
from kitaru2tracegrad.snapshot.format import Provenance, ScoreRule, ServerFacts
from kitaru2tracegrad.snapshot.journal import Journal
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.snapshot.write import Mapped, Outcome
from kitaru2tracegrad.source import cohorts
from kitaru2tracegrad.source.connection import Connection, connect
from kitaru2tracegrad.source.evaluations import Evaluations
from kitaru2tracegrad.source.nodes import fetch_nodes
from kitaru2tracegrad.wording import command, suggest

# Past this many sessions that the server cannot send, it is the server that is at fault.
MAX_UNSERVED_SESSIONS, MAX_UNSERVED_SHARE = 3, 0.01


@dataclass(frozen=True)
class Fetched:
    provenance: Provenance
    outcomes: Iterator[Outcome]


def fetch(
    selection: Selection,
    access: Access,
    journal: Journal,
    previous: Snapshot | None,
    progress: Progress,
    check_judge: Callable[[str], None],
) -> Fetched:
    async def run() -> Fetched:
        async with connect(access) as server:
            version = await cohorts.resolve(server, selection.cohort, selection.agent)
            if not version.session_count:
                message = f"the cohort version {version.label} is empty"
                remedy = "Add sessions to it in Kitaru, or choose another version."
                raise Failure(Fault.TOO_FEW_TRACES, message, remedy=remedy)
            cache = ReadingCache(journal, previous, selection.multi_turn, server.version)
            job = _Fetch(server, version, selection, journal, cache, progress)
            return await job.run(check_judge)

    return asyncio.run(run())


class _Fetch:
    def __init__(
        self,
        server: Connection,
        version: CohortVersion,
        selection: Selection,
        journal: Journal,
        cache: ReadingCache,
        progress: Progress,
    ) -> None:
        self._server = server
        self._version = version
        self._selection = selection
        self._journal = journal
        self._cache = cache
        self._progress = progress
        self._evaluations = Evaluations(server)
        self._sessions: list[Session] = []
        self._scores: dict[str, judge.Scores] = {}
        self._wanted: set[str] = set()
        self._queue: asyncio.Queue[Session | None] = asyncio.Queue()
        self._unserved = 0

    async def run(self, check_judge: Callable[[str], None]) -> Fetched:
        count = self._version.session_count
        self._progress.start(self._version.label, min(count, self._selection.limit or count))
        async with asyncio.TaskGroup() as group:
            workers = [group.create_task(self._work()) for _ in range(self._server.settle_jobs())]
            await self._list()
            ruling = await self._decide()
            check_judge(ruling.fingerprint)
            selected = sorted(self._sessions, key=lambda session: (session.number, session.id))
            selected = selected[-(self._selection.limit or count) :]
            self._want(selected, ruling)
            self._progress.skip(len(selected) - len(self._wanted))
            for _ in workers:
                self._queue.put_nowait(None)
            evaluator_id = await self._evaluations.evaluator_id(ruling.evaluator_name)
        return Fetched(self._provenance(ruling, evaluator_id), self._outcomes(selected, ruling))

    async def _list(self) -> None:
        async for page in cohorts.session_pages(self._server, self._version):
            rows = await self._evaluations.of(page, self._selection.evaluation)
            scores = judge.latest_scores(map(self._without_text, rows))
            self._sessions += page
            self._scores |= scores
            # One page's ruling nearly always holds for all, so its nodes need not wait.
            if self._selection.limit is None and len(self._sessions) < self._version.session_count:
                with suppress(Failure):
                    self._want(page, judge.decide(scores.values(), self._selection.evaluator))

    def _without_text(self, row: Evaluation) -> Evaluation:
        """Move the rationale to disk, leaving its key. Blank ones stay, to be dropped."""
        if not row.rationale:
            return row
        try:
            return replace(row, explanation=self._journal.put_text(row.rationale))
        except UnicodeEncodeError:
            return replace(row, explanation=None)

    async def _decide(self) -> judge.Ruling:
        if self._scores:
            return judge.decide(self._scores.values(), self._selection.evaluator)
        name = self._selection.evaluation
        known = {row.name for row in await self._evaluations.of(self._sessions[:1000])}
        listing = command(
            "list",
            "--cohort",
            self._version.id if self._selection.agent else self._selection.cohort,
        )
        raise Failure(
            Fault.EVALUATION_NOT_FOUND,
            f"no session of {self._version.label} has an evaluation named {name}",
            *suggest(name, known, "evaluations"),
            remedy=f"See its evaluations with `{listing}`."
            if known
            else "Run an evaluator on it first.",
        )

    def _want(self, sessions: Sequence[Session], ruling: judge.Ruling) -> None:
        for session in sessions:
            if session.id in self._wanted or isinstance(self._verdict(session, ruling), Drop):
                continue
            if session not in self._cache:
                self._wanted.add(session.id)
                self._queue.put_nowait(session)

    async def _work(self) -> None:
        while session := await self._queue.get():
            await self._read(session)
            self._progress.advance()

    async def _read(self, session: Session) -> None:
        nodes = await fetch_nodes(self._server, session, with_tools=reads_tool_calls(session))
        if not isinstance(nodes, Drop):
            self._cache.put(session, read_session(session, nodes, self._selection.multi_turn))
            return
        self._cache.put(session, nodes)
        self._unserved += nodes.provisional
        tolerated = max(MAX_UNSERVED_SESSIONS, MAX_UNSERVED_SHARE * self._version.session_count)
        if self._unserved > tolerated:
            message = f"{self._server.url} cannot send the nodes of {self._unserved} sessions"
            raise Failure(Fault.SERVER_ERROR, message, nodes.detail["problem"])

    def _verdict(self, session: Session, ruling: judge.Ruling) -> judge.Verdict | Drop:
        return judge.verdict(session, self._scores.get(session.id, {}), ruling)

    def _outcomes(self, selected: Sequence[Session], ruling: judge.Ruling) -> Iterator[Outcome]:
        for session in selected:
            verdict = self._verdict(session, ruling)
            if isinstance(verdict, Drop):
                yield Outcome(session, verdict, nodes_read=False)
            elif isinstance(reading := self._cache.get(session), Drop):
                yield Outcome(session, reading, nodes_read=not reading.provisional)
            else:
                verdict = replace(verdict, rationale=self._journal.get(verdict.rationale))
                yield Outcome(session, Mapped(reading, verdict), nodes_read=True)

    def _provenance(self, ruling: judge.Ruling, evaluator_id: str | None) -> Provenance:
        server, version = self._server, self._version
        return Provenance(
            mapping_version=MAPPING_VERSION,
            cohort_id=version.cohort_id,
            cohort_name=version.cohort_name,
            cohort_version_id=version.id,
            cohort_version=version.version,
            agent_id=version.agent_id,
            evaluation_name=self._selection.evaluation,
            evaluator_id=evaluator_id,
            evaluator_version=ruling.evaluator_version,
            judge_fingerprint=ruling.fingerprint,
            score_rule=ScoreRule(
                source="passed" if ruling.off_scale else "score", reason=ruling.off_scale
            ),
            request=self._selection,
            server=ServerFacts(
                url=server.url, version=server.version, dashboard_url=server.dashboard_url
            ),
        )
