"""What each judge has to offer an export, and which of them to recommend."""

from collections.abc import Sequence
from dataclasses import dataclass

from kitaru2tracegrad.records import Evaluation, Session
from kitaru2tracegrad.scores.advice import Advice, Choice, advise
from kitaru2tracegrad.scores.direction import Evidence
from kitaru2tracegrad.scores.identity import judge_of
from kitaru2tracegrad.scores.judge import changed_after_judging
from kitaru2tracegrad.scores.results import Results
from kitaru2tracegrad.scores.scale import Labels, Scale, Verdicts


@dataclass(frozen=True)
class Coverage:
    """One judge's results under one name. `exportable` counts with the first of `scales`."""

    evaluation: str
    judge: str
    data_types: Sequence[str]
    sessions: int
    explained: int
    lowest: float | None
    highest: float | None
    # None where the judge writes free text.
    labels: Sequence[str] | None
    exportable: int
    scales: Sequence[Choice]
    # True where its verdicts replace its scores.
    by_verdicts: bool
    # False for what merely measures, such as a cost.
    is_judge: bool
    # Why a lower score may be the better, where nothing settles that.
    doubt: str | None


class Tally:
    """Takes one judge's latest row of each session, and keeps next to nothing of them."""

    def __init__(self, first: Evaluation) -> None:
        self._first = first
        self._explained = 0
        self._all = Results()
        self._usable = Results()

    def add(self, session: Session, row: Evaluation, *, is_terse: bool) -> None:
        """`is_terse` where tracegrad would ignore the rationale."""
        self._all.add(row)
        self._explained += bool(row.rationale_hash)
        is_sound = session.status == "completed" and not changed_after_judging(session, row)
        if is_sound and row.rationale_hash and not is_terse:
            self._usable.add(row)

    def coverage(self) -> Coverage:
        evidence = Evidence(self._first, self._all)
        is_measure = evidence.doubt and evidence.doubt.is_measure and not self._all.has_verdicts
        is_judge = not (evidence.is_built_in or is_measure)
        choices = self._needed(evidence, advise(evidence)) if is_judge else ()
        scale = choices[0].scale if choices else evidence.scale
        is_open = evidence.scale is None or len(choices) > 1
        numbers = self._all.numbers()
        labels = sorted(self._all.labels)
        if isinstance(scale, Labels):
            labels = [*scale.labels, *(label for label in labels if label not in scale.labels)]
        return Coverage(
            evaluation=self._first.name,
            judge=judge_of(self._first),
            data_types=sorted(self._all.data_types),
            sessions=len(self._all),
            explained=self._explained,
            lowest=min(numbers, default=None),
            highest=max(numbers, default=None),
            labels=None if self._all.has_free_text else labels,
            exportable=_placed(self._usable, scale),
            scales=list(choices),
            by_verdicts=isinstance(scale, Verdicts),
            is_judge=is_judge,
            doubt=evidence.doubt.why if evidence.doubt and is_open else None,
        )

    def _needed(self, evidence: Evidence, advice: Advice | None) -> Sequence[Choice]:
        """A few strays are no reason to rescale all the rest."""
        if advice is None:
            return ()
        without, with_it = (
            _placed(self._all, s) for s in (evidence.scale, advice.choices[0].scale)
        )
        return advice.choices if with_it >= 2 * without else ()


def recommend(judges: Sequence[Coverage]) -> Coverage | None:
    """Of the judges that give at least half the most traces, the one that leaves least to know."""
    usable = [each for each in judges if each.is_judge and each.exportable and _is_ordered(each)]
    most = max((each.exportable for each in usable), default=0)
    return max(
        (each for each in usable if 2 * each.exportable >= most),
        key=lambda each: (
            not each.doubt,
            len(each.scales) < 2,
            each.exportable,
            not each.by_verdicts,
            not each.scales,
        ),
        default=None,
    )


def _is_ordered(judge: Coverage) -> bool:
    return all(each.is_ordered for each in judge.scales)


def _placed(results: Results, scale: Scale | None) -> int:
    return sum(isinstance(scale.score(result), float) for result in results) if scale else 0
