"""What `list` says of each judge, and which one it recommends."""

from dataclasses import replace

import pytest

from kitaru2tracegrad.records import Evaluation, Session
from kitaru2tracegrad.scores.advice import Choice
from kitaru2tracegrad.scores.coverage import Coverage, Tally, recommend
from kitaru2tracegrad.scores.scale import Scale
from tests.scores.judges import row


def choice(scale, *condition, **fields):
    return Choice(Scale.parse(scale), *condition, **fields)


DONE = Session("id", 1, "completed", "2026-02-01T00:00:00+00:00")
ORDINARY = Coverage("quality", "judge@1", ["float"], 2, 2, 0.2, 0.9, [], 2, [], False, True, None)
LABELLED = {"data_types": ["str"], "lowest": None, "highest": None}
RISING = [choice("1..5", "higher is better"), choice("5..1", "lower is better")]
UNORDERED = [choice("gold,tin", "you reorder its labels from worst to best", is_ordered=False)]


def coverage(rows, session=DONE, is_terse=False):
    evaluations = [Evaluation(id="e", session_id="s", **fields) for fields in rows]
    tally = Tally(evaluations[0])
    for each in evaluations:
        tally.add(session, each, is_terse=is_terse)
    return tally.coverage()


def both(**fields):
    return [row(0.2, **fields), row(0.9, **fields)]


@pytest.mark.parametrize(
    ("rows", "differences"),
    [
        (both(), {}),
        ([row(0.2, rationale_hash=None), row(0.9)], {"explained": 1, "exportable": 1}),
        ([row(2.0), row(4.0)], {"lowest": 2, "highest": 4, "scales": RISING}),
        ([row(0.2, True), row(0.9, False)], {"by_verdicts": True}),
        (
            [*both(), row(1.2)],
            {"sessions": 3, "explained": 3, "highest": 1.2},
        ),
        (
            [row(0.2), row(-0.5)],
            {
                "lowest": -0.5,
                "highest": 0.2,
                "scales": [
                    choice("-1..1", "higher is better"),
                    choice("1..-1", "lower is better"),
                ],
            },
        ),
        (
            both(name="bias"),
            {
                "evaluation": "bias",
                "scales": [
                    choice("1..0", "lower is better"),
                    choice("0..1", "higher is better"),
                ],
                "doubt": "the name bias suggests harm",
            },
        ),
        ([row(0.2, False, name="cost"), row(0.9, True)], {"evaluation": "cost"}),
        (
            both(min_score=0.0),
            {
                "exportable": 0,
                "is_judge": False,
                "doubt": "only a minimum is declared, as for a cost or a count",
            },
        ),
        (
            both(evaluator_name="kitaru/cost"),
            {"judge": "kitaru/cost@1", "exportable": 0, "by_verdicts": True, "is_judge": False},
        ),
        (
            [row(value="good"), row(value="poor"), row(value="n/a")],
            LABELLED
            | {"sessions": 3, "explained": 3, "labels": ["poor", "good", "n/a"]}
            | {"scales": [choice("poor,good", None)]},
        ),
        (
            [row(value="tin"), row(value="gold"), row(value="tin")],
            LABELLED
            | {"sessions": 3, "explained": 3, "exportable": 3}
            | {"labels": ["gold", "tin"], "scales": UNORDERED},
        ),
        (
            [row(value="Dear Ann, hello."), row(value="good")],
            LABELLED | {"labels": None, "exportable": 0},
        ),
    ],
)
def test_a_judges_coverage(rows, differences):
    assert coverage(rows) == replace(ORDINARY, **differences)


@pytest.mark.parametrize(
    "how",
    [
        {"is_terse": True},
        {"session": replace(DONE, status="failed")},
        {"session": replace(DONE, origin="imported")},
        {"session": replace(DONE, imported_from="langfuse")},
    ],
)
def test_what_would_drop_is_not_exportable(how):
    assert coverage(both(), **how) == replace(ORDINARY, exportable=0)


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ({"exportable": 3}, {}),
        ({}, {"doubt": "why", "exportable": 4}),
        ({"doubt": "why", "exportable": 5}, {}),
        ({"scales": RISING}, {"doubt": "why"}),
        ({}, {"scales": RISING, "exportable": 3}),
        ({"scales": RISING[:1], "exportable": 3}, {}),
        ({"scales": RISING[:1]}, {"by_verdicts": True}),
        ({}, {"scales": RISING[:1]}),
        ({"doubt": "why"}, {"is_judge": False}),
        ({"doubt": "why"}, {"scales": UNORDERED}),
    ],
)
def test_the_recommended_judge(better, worse):
    better, worse = (replace(ORDINARY, **each) for each in (better, worse))
    assert recommend([better, worse]) == recommend([worse, better]) == better


def test_none_is_recommended_where_none_gives_a_trace():
    assert recommend([replace(ORDINARY, exportable=0)]) is None
