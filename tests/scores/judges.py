"""Evaluations as judges write them, and what one criterion makes of them."""

from datetime import UTC, datetime

from kitaru2tracegrad.reasons import Drop
from kitaru2tracegrad.records import Evaluation, Session
from kitaru2tracegrad.scores.identity import split_fingerprint
from kitaru2tracegrad.scores.judge import Criterion, latest_scores
from kitaru2tracegrad.scores.scale import Scale

OUT_OF_RANGE, UNSUPPORTED = "judge-score-out-of-range", "judge-score-unsupported"
REFUSED = "score-direction-unknown"


def rows_of(*results, **fields):
    """A row for each number, boolean or label, which may come in a pair with its verdict."""
    pairs = (each if isinstance(each, tuple) else (each, None) for each in results)
    return [
        row(None, passed, value=result, **fields)
        if isinstance(result, str)
        else row(result if isinstance(result, bool) else float(result), passed, **fields)
        for result, passed in pairs
    ]


def row(score=None, passed=None, *, version=1, day=1, **fields):
    kind = {bool: "bool", float: "float", type(None): "str"}[type(score)]
    kind = "categorical" if score is not None and "value" in fields else kind
    judge = {"evaluator_name": "judge", "evaluator_version": version} if version else {}
    known = {"name": "quality", "data_type": kind, "score": score, "passed": passed}
    created = datetime(2026, 1, day, tzinfo=UTC)
    return known | judge | {"rationale_hash": "why", "created": created} | fields


def evaluations_of(*sessions):
    """Each argument is one session's row or rows."""
    return [
        Evaluation(id=f"{index}-{position}", session_id=str(index), **fields)
        for index, rows in enumerate(sessions)
        for position, fields in enumerate(rows if isinstance(rows, list) else [rows])
    ]


def session(index, **fields):
    return Session(
        **{"id": str(index), "number": index, "status": "completed", "updated": ""} | fields
    )


def judge(*sessions, evaluator=None, scale=None):
    """Returns the criterion, and each session's score or reason. The rationale `crash` is one."""
    wanted, its_scale = split_fingerprint(evaluator) if evaluator else (None, None)
    declared = Scale.parse(text) if (text := scale or its_scale) else None
    scores = latest_scores(evaluations_of(*sessions))
    criterion = Criterion(scores, wanted, declared, {"crash"}, "", people_correct=False)
    grades = [criterion.grade(session(index)) for index in range(len(sessions))]
    return criterion, [each.reason if isinstance(each, Drop) else each.score for each in grades]
