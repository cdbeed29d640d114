"""What each judge has to offer an export, and which of them `list` recommends.

`list` may read a great many rows, so it keeps a tally for each judge and not the rows. The tally
goes by the export's own rules, in `inference.py` and `skew.py`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from kitaru2tracegrad.reasons import SourceReason
from kitaru2tracegrad.records import Evaluation, Session
from kitaru2tracegrad.scores.identity import judge_of
from kitaru2tracegrad.scores.inference import Inference
from kitaru2tracegrad.scores.judge import changed_after_judging
from kitaru2tracegrad.scores.ranges import Choice
from kitaru2tracegrad.scores.results import Results, is_crash, question_of
from kitaru2tracegrad.scores.scale import Scale, Verdicts
from kitaru2tracegrad.scores.skew import skewed_by_scale
from kitaru2tracegrad.tracegrad.contract import passes_quality_floor

USABLE, SHORT, CRASH = "usable", "short", "crash"


def kind_of(explanation: str) -> str:
    """All that a tally needs of an explanation. Its rows hold this as their `rationale_hash`."""
    if is_crash(explanation):
        return CRASH
    return USABLE if passes_quality_floor(explanation) else SHORT


@dataclass(frozen=True)
class Coverage:
    """One judge's results under one name."""

    evaluation: str
    judge: str
    data_types: Sequence[str]
    sessions: int
    # The sessions with any rationale, and those whose rationale tracegrad would take as it is.
    explained: int
    well_explained: int
    # The sessions on which the judge stored its own error.
    crashed: int
    lowest: float | None
    highest: float | None
    # Recorded text, for a terminal only. None where the judge writes free text.
    labels: Sequence[str] | None
    # Counted with the first of `scales`, and with `--label-rationales` where that is needed.
    exportable: int
    # The range to declare, if the judge needs one. There are two if its direction is unknown.
    scales: Sequence[Choice]
    needs_label_rationales: bool
    # True where its verdicts replace its scores.
    by_verdicts: bool
    # False for Kitaru's built-in evaluators, which measure.
    is_judge: bool

    @property
    def has_direction(self) -> bool:
        return len(self.scales) < 2


class Tally:
    """Takes one judge's latest row of each session, and keeps next to nothing of them."""

    def __init__(self, first: Evaluation) -> None:
        self._first = first
        self._kinds: Counter[str | None] = Counter()
        self._all = Results()
        # The results of the sessions that are complete, and unchanged since they were judged.
        self._sound = Results()

    def add(self, session: Session, row: Evaluation) -> None:
        self._kinds[row.rationale_hash] += 1
        if row.rationale_hash != CRASH:
            self._all.add(row)
            if session.status == "completed" and not changed_after_judging(session, row):
                self._sound.add(row)

    def coverage(self) -> Coverage:
        inference, kinds = Inference(self._first, self._all), self._kinds
        choices = [] if inference.is_built_in else self._ranges_needed(inference)
        scale = choices[0].scale if choices else inference.scale
        numbers = self._all.numbers()
        return Coverage(
            evaluation=self._first.name,
            judge=judge_of(self._first),
            data_types=sorted(self._all.data_types),
            sessions=kinds.total(),
            explained=kinds[USABLE] + kinds[SHORT],
            well_explained=kinds[USABLE],
            crashed=kinds[CRASH],
            lowest=min(numbers, default=None),
            highest=max(numbers, default=None),
            labels=None if self._all.has_free_text else sorted(self._all.labels),
            exportable=_on_scale(self._sound, scale),
            scales=choices,
            needs_label_rationales=bool(kinds[None] or kinds[SHORT] or question_of(self._first)),
            by_verdicts=isinstance(scale, Verdicts),
            is_judge=not inference.is_built_in,
        )

    def _ranges_needed(self, inference: Inference) -> list[Choice]:
        """A judge needs a range if the export would refuse it, or would lose much without one.

        That is half of its results, or over a tenth that are negative, since those are the worst.
        A few other strays are no reason to rescale all the rest.
        """
        scale, choices, results = inference.scale, inference.choices, self._all
        if scale is None or not choices:
            return choices
        outside = [r for r in results if scale.score(r) is SourceReason.SCORE_OUT_OF_RANGE]
        loses_worst = 10 * sum((each.number or 0) < 0 for each in outside) > len(results)
        doubles = _on_scale(results, choices[0].scale) >= 2 * _on_scale(results, scale)
        is_refused = skewed_by_scale(len(outside), len(results))
        return choices if is_refused or doubles or loses_worst else []


def recommend(judges: Sequence[Coverage]) -> Coverage | None:
    """The judge to export. One of unknown direction is chosen only if there is no other.

    Of those that give at least half the most traces, a judge that gives reasons comes first.
    """
    usable = [each for each in judges if each.is_judge and each.exportable]
    usable = [each for each in usable if each.has_direction] or usable
    most = max((each.exportable for each in usable), default=0)
    return max(
        (each for each in usable if 2 * each.exportable >= most),
        key=lambda each: (
            each.well_explained > 0,
            each.exportable,
            each.explained,
            not each.by_verdicts,
            not each.scales,
            each.well_explained,
        ),
        default=None,
    )


def _on_scale(results: Results, scale: Scale | None) -> int:
    """How many of the results the scale gives a score."""
    return sum(isinstance(scale.score(result), float) for result in results) if scale else 0
