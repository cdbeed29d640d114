"""Everything that an export asks the server: sessions and scores first, then only needed nodes."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kitaru2tracegrad.export import scope as scopes
from kitaru2tracegrad.export.cache import ReadingCache
from kitaru2tracegrad.export.gates import check_judge
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.export.journal import Journal
from kitaru2tracegrad.export.progress import Progress
from kitaru2tracegrad.export.readings import Readings
from kitaru2tracegrad.export.ruling import choose_ruling, why_nothing_is_scored
from kitaru2tracegrad.export.sampling import sample
from kitaru2tracegrad.mapping import MAPPING_VERSION
from kitaru2tracegrad.reasons import Drop
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.scores import judge
from kitaru2tracegrad.snapshot.format import Provenance, ServerFacts
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.snapshot.write import Mapped, Outcome, PromptChoice
from kitaru2tracegrad.source.access import Access
from kitaru2tracegrad.source.connection import Connection, connect
from kitaru2tracegrad.source.evaluations import Evaluations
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
    selection, options = inputs.selection, inputs.options

    async def run() -> Fetched:
        async with connect(access, progress.note) as server:
            scope = await scopes.resolve(server, selection.cohort, selection.agent, inputs.window)
            cache = ReadingCache(journal, previous, options, server.version, reuse=use_cache)
            readings = Readings(server, options, cache, progress)
            job = _Fetch(server, scope, inputs, journal, readings, progress)
            async with readings.fetching():
                return await job.run()

    return asyncio.run(run())


class _Fetch:
    def __init__(
        self,
        server: Connection,
        scope: scopes.Scope,
        inputs: Inputs,
        journal: Journal,
        readings: Readings,
        progress: Progress,
    ) -> None:
        self._server = server
        self._scope = scope
        self._inputs = inputs
        self._selection = inputs.selection
        self._journal = journal
        self._readings = readings
        self._progress = progress
        self._evaluations = Evaluations(server, journal.put_text)
        self._prompts = PromptChoice(inputs.selection)
        self._scores: dict[str, judge.SessionScore | Drop] = {}

    async def run(self) -> Fetched:
        scope, selection, ledger = self._scope, self._selection, self._inputs.ledger
        found = await scopes.contents(self._server, scope, self._evaluations, selection.evaluation)
        self._readings.listed = found.sessions
        if not found.evaluations:
            raise await why_nothing_is_scored(
                scope, found.sessions, self._evaluations, selection, ledger
            )
        scores = judge.latest_scores(found.evaluations)
        ruling = choose_ruling(scores, selection, ledger)
        check_judge(self._inputs, ruling.fingerprint, ruling.rule)

        new = [each for each in found.sessions if not ledger or each.id not in ledger.session_ids]
        available = new[-selection.limit :] if selection.limit else new
        self._scores = {
            s.id: judge.score_session(s, scores.get(s.id, {}), ruling) for s in available
        }
        async with asyncio.TaskGroup() as group:
            evaluator_id = group.create_task(self._evaluations.evaluator_id(ruling.evaluator_name))
            selected = await self._select(available)
        done = len(found.sessions) - len(new)
        provenance = self._provenance(ruling, evaluator_id.result(), len(available), done)
        return Fetched(provenance, map(self._outcome, selected))

    async def _select(self, available: Sequence[Session]) -> Sequence[Session]:
        """The sessions that the snapshot accounts for, with their nodes read."""
        self._progress.start(self._scope.label, len(available))
        if size := self._selection.sample:
            self._progress.skip(max(0, len(available) - size))
            return await sample(available, size, self._needs_nodes, self._read, self._batch_of)
        self._readings.want(filter(self._needs_nodes, available))
        self._progress.skip(len(available) - len(self._readings.requested))
        await self._readings.settle()
        return available

    def _needs_nodes(self, session: Session) -> bool:
        return not isinstance(self._scores[session.id], Drop)

    async def _read(self, sessions: Sequence[Session]) -> None:
        self._readings.want(sessions)
        await self._readings.settle()

    def _batch_of(self, session: Session) -> str | None:
        result = self._outcome(session).result
        if isinstance(result, Drop) or not passes_quality_floor(result.rationale):
            return None
        return self._prompts.hash_of(result.reading.prompt)

    def _outcome(self, session: Session) -> Outcome:
        if isinstance(scored := self._scores[session.id], Drop):
            return Outcome(session, scored, nodes_read=False)
        if isinstance(reading := self._readings.get(session), Drop):
            return Outcome(session, reading, nodes_read=not reading.provisional)
        rationale = self._journal.get(scored.rationale_hash)
        return Outcome(session, Mapped(reading, scored, rationale), nodes_read=True)

    def _provenance(
        self, ruling: judge.Ruling, evaluator_id: str | None, available: int, done: int
    ) -> Provenance:
        server, scope, cohort = self._server, self._scope, self._scope.cohort
        return Provenance(
            mapping_version=MAPPING_VERSION,
            text_options=self._inputs.options.key,
            cohort_id=cohort.cohort_id if cohort else None,
            cohort_name=cohort.cohort_name if cohort else None,
            cohort_version_id=cohort.id if cohort else None,
            cohort_version=cohort.version if cohort else None,
            agent_id=scope.agent_id,
            agent_name=None if cohort else scope.name,
            window=scope.window,
            sessions_available=available,
            sessions_done=done,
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
