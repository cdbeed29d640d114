"""Evaluations as judges write them, and what the mapping makes of them."""

from datetime import UTC, datetime

from kitaru2tracegrad.reasons import Drop
from kitaru2tracegrad.records import Evaluation, Session
from kitaru2tracegrad.scores.judge import decide, latest_scores, score_session

OUT_OF_RANGE, UNSUPPORTED = "judge-score-out-of-range", "judge-score-unsupported"
REFUSED = "score-direction-unknown"


def row(score=None, passed=None, *, version=1, day=1, **fields):
    kind = {bool: "bool", float: "float", type(None): "str"}[type(score)]
    kind = "categorical" if score is not None and "value" in fields else kind
    judge = {"evaluator_name": "judge", "evaluator_version": version} if version else {}
    known = {"name": "quality", "data_type": kind, "score": score, "passed": passed}
    created = datetime(2026, 1, day, tzinfo=UTC)
    return known | judge | {"rationale_hash": "why", "created": created} | fields


def scores_of(*sessions):
    """Each argument is one session's row or rows."""
    return latest_scores(
        Evaluation(id=f"{index}-{position}", session_id=str(index), **fields)
        for index, rows in enumerate(sessions)
        for position, fields in enumerate(rows if isinstance(rows, list) else [rows])
    )


def judge(*sessions, evaluator=None, scale=None):
    """Returns the ruling, and each session's score or reason."""
    scores = scores_of(*sessions)
    ruling = decide(scores.values(), evaluator, scale)
    results = [
        score_session(
            Session(str(index), index, "completed", ""), scores.get(str(index), {}), ruling
        )
        for index in range(len(sessions))
    ]
    return ruling, [each.reason if isinstance(each, Drop) else each.score for each in results]
