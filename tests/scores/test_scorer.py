"""A session's score and rationale, from several criteria and from people's reviews."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitaru2tracegrad.reasons import Drop
from kitaru2tracegrad.records import Note, Review
from kitaru2tracegrad.scores.judge import Criterion, latest_scores
from kitaru2tracegrad.scores.rationale import Texts
from kitaru2tracegrad.scores.scale import Scale
from kitaru2tracegrad.scores.scorer import ScoreOptions, Scorer
from kitaru2tracegrad.scores.skew import skewed_by_rationales, skewed_by_scale
from kitaru2tracegrad.tracegrad.contract import passes_quality_floor
from tests.scores.judges import OUT_OF_RANGE, evaluations_of, row, session

GOOD, BAD = "The reply is right and is polite.", "The reply refunds the wrong amount."
OVERRULED, UNAVAILABLE = "overruled-by-review", "judge-score-unavailable"
QUESTION = {"questions": {"quality": {"instructions": "Is it right?", "pass_when": "yes"}}}


def said(score=None, why=None, passed=None, **fields):
    return row(score, passed, rationale_hash=why, **fields)


def manual(score=None, why=None, **fields):
    return said(score, why, version=None, **fields)


def scored(*sessions, verdicts=(), notes=(), scales=None, evaluator=None, **options):
    """The facts, and each session's result. The verdicts and notes are on the first session.

    A text is its own hash here. A note is its text, its question and its verdict's index.
    """
    texts, rows = Texts(str, str), evaluations_of(*sessions)
    for each in rows:
        texts.keep(each.rationale_hash or "")
    names = sorted({each.name for each in rows})
    criteria = [
        Criterion(
            latest_scores(each for each in rows if each.name == name),
            evaluator,
            Scale.parse(scales[name]) if name in (scales or {}) else None,
            texts.crashes,
            f"{name}=" * (len(names) > 1),
            people_correct=options.get("reviews", False),
        )
        for name in names
    ]
    reviews = [Review(f"r{n}", "0", f"i{n}", verdict) for n, verdict in enumerate(verdicts)]
    written = [
        Note(f"n{n}", "0", datetime(2026, 1, 1, tzinfo=UTC), text, asked, asked and f"r{review}")
        for n, (text, asked, review) in enumerate(notes)
    ]
    members = [session(index) for index in range(len(sessions))]
    scorer = Scorer(members, criteria, reviews, written, texts, ScoreOptions(**options))
    return scorer.facts, [scorer.of(member) for member in members]


def first(*sessions, **how):
    result = scored(*sessions, **how)[1][0]
    return result.reason if isinstance(result, Drop) else (result.score, result.rationale)


def test_without_the_flag_a_rationale_is_word_for_word():
    assert first(said(0.2, " no\n")) == (0.2, " no\n")
    assert first(said(0.2)) == "judge-rationale-missing"


@pytest.mark.parametrize(
    ("result", "scale", "rationale"),
    [
        (said(False, "wrong sum", False), None, "[quality: failed, score 0 of 1] wrong sum"),
        (said(2.0, "curt"), "1..5", "[quality: score 2 of 5] curt"),
        (said(why="curt", value="2"), "1..5", "[quality: score 2 of 5] curt"),
        (said(0.9, "rude"), "1..0", "[quality: score 0.9 of 1, lower is better] rude"),
        (said(7.0, "slow", False), None, "[quality: failed, score 7] slow"),
        (said(value="Down"), "down,up", "[quality: Down] The judge gave no reason."),
        (said(0.8, "hm", False, value="rude"), None, "[quality: failed, rude] hm"),
        (said(None, None, False, value=BAD * 3), None, f"[quality: failed] {BAD * 3}"),
        (said(why="ok", value="up"), "down,up", "[quality: up] ok (no more was said)"),
        (
            said(0.99, "p(yes)=0.99", True, evaluator_params=QUESTION),
            None,
            "[quality: passed, score 0.99 of 1] Question: Is it right? Answer: p(yes)=0.99",
        ),
    ],
)
def test_a_labelled_rationale_has_the_result_as_it_was_given(result, scale, rationale):
    scales = scale and {"quality": scale}
    assert first(result, scales=scales, label_rationales=True)[1] == rationale
    assert passes_quality_floor(rationale)


def test_only_a_judges_own_crash_is_dropped():
    assert first(said(0.0, "Evaluator error: timed out", False), said(0.9, GOOD)) == "judge-failed"
    for why in ("An error occurred: the agent raised.", "The agent said 'Evaluator error: x'."):
        assert first(said(0.0, why)) == (0, why)


def test_several_criteria_give_the_lowest_or_the_mean_and_the_worst_comes_first():
    rows = [said(0.9, GOOD, name="accuracy"), said(2.0, BAD, name="tone")]
    rationale = f"[tone: score 2 of 5] {BAD}\n[accuracy: score 0.9 of 1] {GOOD}"
    assert first(rows, scales={"tone": "1..5"}) == (0.25, rationale)
    assert first(rows, scales={"tone": "1..5"}, combine="mean") == (0.575, rationale)
    _, (whole, lacking) = scored(rows, rows[:1], scales={"tone": "1..5"})
    assert [(s.criterion, s.score) for s in whole.sources] == [("accuracy", 0.9), ("tone", 0.25)]
    assert (lacking.reason, lacking.detail["criterion"]) == (UNAVAILABLE, "tone")


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 700)), min_size=2, max_size=8))
def test_several_criteria_fit_the_cap_with_failures_whole_first(results):
    reasons = [" ".join([f"w{n}rd"] * words) + "." for n, (_, words) in enumerate(results)]
    rows = [said(ok, reasons[n], ok, name=f"c{n}") for n, (ok, _) in enumerate(results)]
    [result] = scored(rows)[1]
    lines = result.rationale.split("\n")
    assert len(result.rationale) <= 2000 and len(lines) == len(rows)
    assert ["passed" in line for line in lines] == sorted(ok for ok, _ in results)
    failures = [why for why, (ok, _) in zip(reasons, results, strict=True) if not ok]
    if sum(map(len, failures)) < 1700:
        assert all(why in result.rationale for why in failures)
    assert bool(result.characters_cut) == ("…" in result.rationale)
    assert not result.characters_cut or len(result.rationale) > 1900


@pytest.mark.parametrize(
    ("verdicts", "result"),
    [
        (["acceptable"], (1, "[review: acceptable] The reviewer gave no reason.")),
        (["problematic"], (0, "[review: problematic] The reviewer gave no reason.")),
        (["uncertain"], UNAVAILABLE),
        (["acceptable", "uncertain"], UNAVAILABLE),
        ([], UNAVAILABLE),
    ],
)
def test_reviews_alone(verdicts, result):
    assert first([], verdicts=verdicts, reviews=True) == result


def test_the_worst_verdict_holds_and_each_note_stays_with_its_own():
    notes = [("Yes", "Polite?", 0), ("No", "Right sum?", 1), ("See the invoice.", None, None)]
    _, [result] = scored([], verdicts=["acceptable", "problematic"], notes=notes, reviews=True)
    assert result.score == 0
    assert result.rationale.split("\n") == [
        "[review: problematic] Question: Right sum? Answer: No",
        "See the invoice.",
        "[review: acceptable] Question: Polite? Answer: Yes",
    ]
    assert [source.id for source in result.sources] == ["r1", "n1", "n2", "r0", "n0"]


BARE = "[review: {}] The reviewer gave no reason."
CORRECTED = "[quality, corrected by a reviewer: {}] no"


@pytest.mark.parametrize(
    ("rows", "verdict", "without", "with_reviews", "disagreed"),
    [
        ([said(0.9, GOOD)], "problematic", OVERRULED, (0, BARE.format("problematic")), 1),
        ([said(0.2, BAD)], "acceptable", (0.2, BAD), (1, BARE.format("acceptable")), 1),
        (
            [said(0.5, BAD)],
            "problematic",
            (0.5, BAD),
            (0, f"{BARE.format('problematic')}\n[quality: score 0.5 of 1] {BAD}"),
            0,
        ),
        ([said(0.9, GOOD)], "uncertain", (0.9, GOOD), (0.9, GOOD), 0),
        ([], "problematic", UNAVAILABLE, (0, BARE.format("problematic")), 0),
        (
            [said(0.9, GOOD), manual(0.1, "no")],
            None,
            OVERRULED,
            (0.1, CORRECTED.format("score 0.1 of 1")),
            1,
        ),
        (
            [said(0.1, BAD), manual(0.9, "no")],
            None,
            OVERRULED,
            (0.9, CORRECTED.format("score 0.9 of 1")),
            1,
        ),
        (
            [said(0.9, GOOD), manual(0.7, "no")],
            None,
            (0.9, GOOD),
            (0.7, CORRECTED.format("score 0.7 of 1")),
            0,
        ),
        (
            [said(0.9, GOOD), manual(why="no", value="bad", passed=False)],
            None,
            OVERRULED,
            (0, CORRECTED.format("failed, bad")),
            1,
        ),
        ([said(0.9, GOOD), manual(4.0)], None, OUT_OF_RANGE, OUT_OF_RANGE, 0),
        (
            [said(0.7, BAD, False)],
            "problematic",
            OVERRULED,
            (0, f"{BARE.format('problematic')}\n[quality: failed, score 0.7 of 1] {BAD}"),
            0,
        ),
    ],
)
def test_a_person_and_the_judge(rows, verdict, without, with_reviews, disagreed):
    sessions, verdicts = (rows, said(0.8, GOOD, True)), [verdict] if verdict else []
    assert first(*sessions, verdicts=verdicts, evaluator="judge") == without
    assert first(*sessions, verdicts=verdicts, reviews=True) == with_reviews
    facts, results = scored(*sessions, verdicts=verdicts, reviews=True)
    assert (facts.disagreed, results[1].rationale) == (disagreed, GOOD)


def test_a_manual_score_is_read_on_the_judges_scale():
    rows = [said(0.1, GOOD, name="harm"), manual(0.8, BAD, name="harm")]
    assert first(rows, scales={"harm": "1..0"}, reviews=True)[0] == 0.2


def test_a_manual_scores_own_verdict_outweighs_the_judges_scale():
    rows = [said(0.1, GOOD), manual(0.0, BAD, passed=False)]
    facts, [result] = scored(rows, scales={"quality": "1..0"}, reviews=True)
    assert (result.score, facts.disagreed) == (0, 1)
    rows = [said(2.0, BAD), manual(1.0, GOOD, passed=True)]
    assert first(rows, scales={"quality": "1..5"}, reviews=True)[0] == 1


def test_manual_scores_alone_are_the_judge_and_no_correction():
    assert first(manual(0.2, BAD), reviews=True) == (0.2, BAD)


@pytest.mark.parametrize(
    ("terse", "explained", "max_skew", "is_skewed"),
    [(26, 14, 0.2, True), (4, 4, 0.2, True), (3, 1, 0.2, False), (4, 16, 0.2, False),
     (4, 16, 0.19, True), (26, 14, 1, False), (5, 0, 0.2, False)],
)  # fmt: skip
def test_when_lost_rationales_skew_a_batch(terse, explained, max_skew, is_skewed):
    passes = [said(1.0, "No violations." if n % 2 else None) for n in range(terse)]
    sessions = passes + [said(0.0, BAD)] * explained
    assert skewed_by_rationales(scored(*sessions)[0], max_skew) is is_skewed
    assert scored(*sessions, label_rationales=True)[0].unexplained == 0


def test_when_scores_outside_the_scale_skew_a_batch():
    counts = [(4, 39), (4, 40), (3, 3), (4, 4)]
    assert [skewed_by_scale(*each) for each in counts] == [True, False, False, True]
