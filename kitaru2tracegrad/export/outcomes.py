"""What becomes of each session, once its score and its text are put together."""

from collections.abc import Sequence
from dataclasses import dataclass

from kitaru2tracegrad.export.progress import Progress
from kitaru2tracegrad.export.readings import Readings
from kitaru2tracegrad.export.sampling import sample
from kitaru2tracegrad.export.scoring import Scoring
from kitaru2tracegrad.reasons import BatchReason, Drop, Reason
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.snapshot.write import Mapped, Outcome, PromptChoice
from kitaru2tracegrad.tracegrad.contract import passes_quality_floor


@dataclass(frozen=True)
class Outcomes:
    """A session's nodes are asked for only if it has a score, and must be `read` before use."""

    scoring: Scoring
    readings: Readings
    prompts: PromptChoice

    async def select(
        self, available: Sequence[Session], sample_size: int | None, progress: Progress
    ) -> Sequence[Session]:
        """Choose the sessions that the snapshot accounts for, and read them."""
        if sample_size:
            progress.skip(max(0, len(available) - sample_size))
            return await sample(available, sample_size, self._is_scored, self.read, self._batch_of)
        self.readings.want(filter(self._is_scored, available))
        progress.skip(len(available) - len(self.readings.requested))
        await self.readings.settle()
        return available

    async def read(self, sessions: Sequence[Session]) -> None:
        self.readings.want(filter(self._is_scored, sessions))
        await self.readings.settle()

    def of(self, session: Session) -> Outcome:
        if isinstance(scored := self.scoring.of(session), Drop):
            return Outcome(session, scored, nodes_read=False)
        if isinstance(reading := self.readings.get(session), Drop):
            return Outcome(session, reading, nodes_read=not reading.provisional)
        return Outcome(session, Mapped(reading, scored), nodes_read=True)

    def why_left_out(self, session: Session) -> Reason | None:
        """What keeps the session out of every batch, or None if it could enter one."""
        place = self._place_of(session)
        return place if isinstance(place, Reason) else None

    def _batch_of(self, session: Session) -> str | None:
        place = self._place_of(session)
        return None if isinstance(place, Reason) else place

    def _place_of(self, session: Session) -> Reason | str:
        """The prompt hash of the batch that the session would join, or why it joins none."""
        if isinstance(result := self.of(session).result, Drop):
            return result.reason
        if (prompt_hash := self.prompts.hash_of(result.reading.prompt)) is None:
            return BatchReason.PROMPT_NOT_SELECTED
        is_usable = passes_quality_floor(result.scored.rationale)
        return prompt_hash if is_usable else BatchReason.BELOW_QUALITY_FLOOR

    def _is_scored(self, session: Session) -> bool:
        return not isinstance(self.scoring.of(session), Drop)
