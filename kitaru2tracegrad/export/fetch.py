"""Everything that an export asks the server: members and scores first, then only needed nodes."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from kitaru2tracegrad.errors import (
    BatchError,
    CommandFailed,
    UserError,
)
from kitaru2tracegrad.export.cache import ReadingCache
from kitaru2tracegrad.export.journal import Journal
from kitaru2tracegrad.export.progress import Progress
from kitaru2tracegrad.export.readings import Readings
from kitaru2tracegrad.mapping import MAPPING_VERSION
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.scores import judge
from kitaru2tracegrad.reasons import Drop
from kitaru2tracegrad.records import CohortVersion, Session
from kitaru2tracegrad.snapshot.format import Provenance, ServerFacts
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.snapshot.request import Selection
from kitaru2tracegrad.snapshot.write import Mapped, Outcome
from kitaru2tracegrad.source import cohorts
from kitaru2tracegrad.source.access import Access
from kitaru2tracegrad.source.connection import Connection, connect
from kitaru2tracegrad.source.evaluations import Evaluations
from kitaru2tracegrad.wording import command, suggest


@dataclass(frozen=True)
class Fetched:
    provenance: Provenance
    outcomes: Iterator[Outcome]


def fetch(
    selection: Selection,
    options: TextOptions,
    access: Access,
    journal: Journal,
    previous: Snapshot | None,
    progress: Progress,
    check_judge: Callable[[str], None],
) -> Fetched:
    async def run() -> Fetched:
        async with connect(access, progress.note) as server:
            version = await cohorts.resolve(server, selection.cohort, selection.agent)
            if not version.session_count:
                message = f"the cohort version {version.label} is empty"
                remedy = "Add sessions to it in Kitaru, or choose another version."
                raise CommandFailed(BatchError.TOO_FEW_TRACES, message, remedy=remedy)
            cache = ReadingCache(journal, previous, options, server.version)
            readings = Readings(server, options, cache, progress)
            job = _Fetch(server, version, selection, options, journal, readings, progress)
            return await job.run(check_judge)

    return asyncio.run(run())


class _Fetch:
    def __init__(
        self,
        server: Connection,
        version: CohortVersion,
        selection: Selection,
        options: TextOptions,
        journal: Journal,
        readings: Readings,
        progress: Progress,
    ) -> None:
        self._server = server
        self._version = version
        self._selection = selection
        self._journal = journal
        self._options = options
        self._readings = readings
        self._progress = progress
        self._evaluations = Evaluations(server, journal.put_text)
        self._sessions: list[Session] = []
        self._scores: dict[str, judge.Scores] = {}

    async def run(self, check_judge: Callable[[str], None]) -> Fetched:
        count = self._version.session_count
        self._progress.start(self._version.label, min(count, self._selection.limit or count))
        async with self._readings.fetching():
            await self._list()
            ruling = await self._decide()
            check_judge(ruling.fingerprint)
            selected = sorted(self._sessions, key=lambda session: (session.number, session.id))
            selected = selected[-(self._selection.limit or count) :]
            self._want(selected, ruling)
            self._progress.skip(len(selected) - len(self._readings.requested))
            evaluator_id = await self._evaluations.evaluator_id(ruling.evaluator_name)
            await self._readings.settle()
        return Fetched(self._provenance(ruling, evaluator_id), self._outcomes(selected, ruling))

    async def _list(self) -> None:
        async for page in cohorts.session_pages(self._server, self._version):
            rows = await self._evaluations.of(page, self._selection.evaluation)
            scores = judge.latest_scores(rows)
            self._sessions += page
            self._scores |= scores
            # One page's ruling nearly always holds for all, so its nodes need not wait.
            if self._selection.limit is None and len(self._sessions) < self._version.session_count:
                with suppress(CommandFailed):
                    self._want(
                        page,
                        judge.decide(
                            scores.values(), self._selection.evaluator, self._selection.scale
                        ),
                    )

    async def _decide(self) -> judge.Ruling:
        if self._scores:
            return judge.decide(
                self._scores.values(), self._selection.evaluator, self._selection.scale
            )
        name = self._selection.evaluation
        known = {row.name for row in await self._evaluations.of(self._sessions[:1000])}
        listing = command(
            "list",
            "--cohort",
            self._version.id if self._selection.agent else self._selection.cohort,
        )
        raise CommandFailed(
            UserError.EVALUATION_NOT_FOUND,
            f"no session of {self._version.label} has an evaluation named {name}",
            *suggest(name, known, "evaluations"),
            remedy=f"See its evaluations with `{listing}`."
            if known
            else "Run an evaluator on it first.",
        )

    def _want(self, sessions: Sequence[Session], ruling: judge.Ruling) -> None:
        self._readings.want(s for s in sessions if not isinstance(self._verdict(s, ruling), Drop))

    def _verdict(self, session: Session, ruling: judge.Ruling) -> judge.Verdict | Drop:
        return judge.verdict(session, self._scores.get(session.id, {}), ruling)

    def _outcomes(self, selected: Sequence[Session], ruling: judge.Ruling) -> Iterator[Outcome]:
        for session in selected:
            verdict = self._verdict(session, ruling)
            if isinstance(verdict, Drop):
                yield Outcome(session, verdict, nodes_read=False)
            elif isinstance(reading := self._readings.get(session), Drop):
                yield Outcome(session, reading, nodes_read=not reading.provisional)
            else:
                rationale = self._journal.get(verdict.rationale_hash)
                yield Outcome(session, Mapped(reading, verdict, rationale), nodes_read=True)

    def _provenance(self, ruling: judge.Ruling, evaluator_id: str | None) -> Provenance:
        server, version = self._server, self._version
        return Provenance(
            mapping_version=MAPPING_VERSION,
            text_options=self._options.key,
            cohort_id=version.cohort_id,
            cohort_name=version.cohort_name,
            cohort_version_id=version.id,
            cohort_version=version.version,
            agent_id=version.agent_id,
            evaluation_name=self._selection.evaluation,
            evaluator_id=evaluator_id,
            evaluator_version=ruling.evaluator_version,
            judge_fingerprint=ruling.fingerprint,
            score_rule=ruling.rule,
            request=self._selection,
            server=ServerFacts(
                url=server.url, version=server.version, dashboard_url=server.dashboard_url
            ),
        )
