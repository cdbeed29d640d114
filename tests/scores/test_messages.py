"""The words and facts of each refusal and drop that a score can cause."""

from datetime import UTC, datetime

import pytest

from kitaru2tracegrad.errors import CommandFailed
from kitaru2tracegrad.reasons import Drop
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.scores.judge import SessionScore, decide, score_session
from kitaru2tracegrad.scores.stored import ScoreRule
from tests.scores.judges import judge, row, scores_of

CHOOSE = "Add one of these flags."
DIRECTION = f"{CHOOSE} A scale goes from the worst score to the best."
SPELL = "Give it worst first: `1..5`, `1..0` (lower is better), `bad,ok,good` or `passed`."
JUDGES = [row(0.5), row(0.5, version=2), row(0.5, version=2), row(0.5, evaluator_name="a b")]
FLAGS = [
    "--evaluator judge@2  (sessions: 2)",
    "--evaluator 'a b@1'  (sessions: 1)",
    "--evaluator judge@1  (sessions: 1)",
]
UNSEEN = ". Add the labels that the judge has not given yet, each in its place"
FEBRUARY = datetime(2026, 2, 1, tzinfo=UTC)


def misspelt(scale, problem):
    return [row(0.5)], {"scale": scale}, ["usage", f"--scale '{scale}' {problem}", SPELL]


@pytest.mark.parametrize(
    ("rows", "flags", "expected"),
    [
        (JUDGES, {}, ["ambiguous-evaluation", "the scores come from 3 judges:", *FLAGS, CHOOSE]),
        (
            JUDGES,
            {"evaluator": "x"},
            [
                "evaluation-not-found",
                "the judge x scored no session; these judges did:",
                *FLAGS,
                CHOOSE,
            ],
        ),
        (
            [row(0.25, name="bias"), row(1.0, name="bias")],
            {},
            [
                "score-direction-unknown",
                "a high bias may be good or bad: the name bias suggests harm",
                "Of 2 scores, the lowest is 0.25 and the highest 1.",
                "--scale 1..0  if lower is better",
                "--scale 0..1  if higher is better",
                DIRECTION,
            ],
        ),
        (
            [row(True, name="bias"), row(False, name="bias")],
            {},
            [
                "score-direction-unknown",
                "a high bias may be good or bad: the name bias suggests harm",
                "Of 2 scores, the lowest is false and the highest true.",
                "--scale 1..0  if false is better",
                "--scale 0..1  if true is better",
                DIRECTION,
            ],
        ),
        misspelt("1..1.0", "has the same number at both ends"),
        misspelt("good", "is not a range, a list of labels or `passed`"),
        misspelt("1,5..2,5", "is not a range, a list of labels or `passed`"),
        misspelt("bad,,good", "has an empty label"),
        misspelt("bad,Bad", "has a label twice"),
    ],
)
def test_a_refusal(rows, flags, expected):
    with pytest.raises(CommandFailed) as refusal:
        judge(*rows, **flags)
    found = refusal.value
    assert [found.error.label, found.message, *found.evidence, found.remedy] == expected


def ruled(rows, scale=None, **fields):
    """The verdict on a session with these rows, beside one with a pass from `judge@1`."""
    scores = scores_of(rows, row(1.0, True))
    ruling = decide([scores["1"], scores["0"]], "judge", scale)
    session = Session(**{"id": "0", "number": 0, "status": "completed", "updated": ""} | fields)
    found = score_session(session, scores["0"], ruling)
    return (found.reason, found.detail) if isinstance(found, Drop) else found


IMPORTED = {"origin": "imported", "updated": FEBRUARY.isoformat()}
NO_LABEL = {"data_type": "str", "score": None, "passed": None}


@pytest.mark.parametrize(
    ("rows", "how", "expected"),
    [
        (row(0.5), {}, SessionScore(0.5, "why", "0-0")),
        ([row(0.25, day=2), row(0.5)], {}, SessionScore(0.25, "why", "0-0")),
        (row(0.5), {"status": "failed"}, ("session-not-completed", {"status": "failed"})),
        (row(0.5, version=None), {}, ("judge-score-unavailable", {"other_judges": ["manual"]})),
        (
            [row(0.5), row(0.5, version=2)],
            {},
            ("ambiguous-evaluation", {"judges": ["judge@1", "judge@2"]}),
        ),
        (row(0.5, rationale_hash=None), {}, ("judge-rationale-missing", {"evaluation_id": "0-0"})),
        (
            row(0.5),
            IMPORTED,
            (
                "changed-after-judging",
                {
                    "problem": "changed after its evaluation was written",
                    "judged": "2026-01-01T00:00:00+00:00",
                    "changed": "2026-02-01T00:00:00+00:00",
                },
            ),
        ),
        (row(0.5, updated=FEBRUARY), IMPORTED, SessionScore(0.5, "why", "0-0")),
        (
            row(7.0),
            {"scale": "1..5"},
            (
                "judge-score-out-of-range",
                {"data_type": "float", "score": 7, "passed": None, "scale": "1..5"}
                | {"problem": "not on the scale; `--scale 1..10` fits the results"},
            ),
        ),
        (
            row(value="7"),
            {"scale": "1..5"},
            (
                "judge-score-out-of-range",
                {"data_type": "str", "score": 7, "passed": None, "scale": "1..5"}
                | {"problem": "not on the scale; `--scale 1..10` fits the results"},
            ),
        ),
        (
            row(value="Good"),
            {"scale": "passed"},
            (
                "judge-score-unsupported",
                NO_LABEL
                | {"label": "good", "scale": "passed"}
                | {"problem": "not on the scale; `--scale 0..1` fits the results"},
            ),
        ),
    ],
)
def test_a_verdict(rows, how, expected):
    assert ruled(rows, **how) == expected


@pytest.mark.parametrize(
    ("rows", "scale", "expected"),
    [
        ([row(0.5)], None, {"source": "score"}),
        (
            [row(0.5, True)],
            "passed",
            {"source": "passed", "scale": "passed", "reason": "the scale is declared as passed"},
        ),
        (
            [row(value="no"), row(value="yes")],
            None,
            {
                "source": "score",
                "advice": "`--scale no,yes` fits the results if 'yes' is better, "
                "and `--scale yes,no` if 'no' is better" + UNSEEN,
            },
        ),
        (
            [row(value="bad"), row(value="good")],
            None,
            {"source": "score", "advice": "`--scale bad,good` fits the results" + UNSEEN},
        ),
    ],
)
def test_how_the_scores_were_read(rows, scale, expected):
    ruling, _ = judge(*rows, scale=scale)
    assert (ruling.judge, ruling.evaluator_name, ruling.evaluator_version) == (
        "judge@1",
        "judge",
        1,
    )
    assert ruling.rule == ScoreRule(**{"reason": None} | expected)
