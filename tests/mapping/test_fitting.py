"""Fitting a trace to tracegrad's caps: what is kept, what goes first, and where the cuts fall."""

import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.session import read_session
from kitaru2tracegrad.mapping.text.fitting import CAPS, fitted
from kitaru2tracegrad.mapping.text.labelled import Piece
from kitaru2tracegrad.mapping.text.passages import CUT
from kitaru2tracegrad.mapping.text.quotes import Quotes
from tests.harness.mapping import nodes_of, session_of, stored_in
from tests.mapping.cases import table

PROMISE = "I guarantee that it will reach you by Friday."
INSTRUCTIONS = "Answer from the passages below. Say so if they hold no answer."


def prose(sentences, seed=0):
    """Sentences of made-up words, no two alike."""
    pick = random.Random(seed)
    words = ["".join(pick.choices("bdgklmnaeiou", k=6)) for _ in range(sentences * 9)]
    return " ".join(" ".join(words[n : n + 9]) + "." for n in range(0, len(words), 9))


def plain(question, answer):
    return [
        Piece("input", 1, "", question, (), "question"),
        Piece("output", 1, "", answer, (), "reply"),
    ]


def chat(turns, earlier="reply"):
    """Pieces for pairs of question and answer. `earlier` is the kind of all but the last reply."""
    pieces = []
    for n, (question, answer) in enumerate(turns, start=1):
        kind = "reply" if n == len(turns) else earlier
        side, label = ("output", "") if kind == "reply" else ("input", " earlier reply")
        pieces.append(Piece("input", n, f"[turn {n}]", question, (), "question"))
        pieces.append(Piece(side, n, f"[turn {n}{label}]", answer, (), kind))
    return pieces


def masked(text):
    """As long as tracegrad's masking makes it, for the addresses and numbers of these tests."""
    text = re.sub(r"[\w.+-]{1,64}@[\w-]+\.[\w.-]+", "[REDACTED:EMAIL:100]", text)
    return re.sub(r"\b\d[\d ()-]{8,}\d\b", "[REDACTED:PHONE:100]", text)


def sides(pieces, rationale=""):
    """The fitted input and output. Checks that they fit, and that all they hold was recorded."""
    fit = fitted(pieces, rationale)
    recorded = {(piece.side, piece.label): " ".join(piece.text.split()) for piece in pieces}
    for piece in fit.pieces:
        at = 0
        for kept in piece.text.split(CUT) if piece.text else ():
            at = recorded[piece.side, piece.label].index(" ".join(kept.split()), at)
    for side, cap in CAPS.items():
        assert max(len(fit.text(side)), len(masked(fit.text(side)))) <= cap
    return fit.text("input"), fit.text("output")


@table(
    "rationale, text, quotes",
    {
        "in marks": (f'It says "{PROMISE}"', f"Hello. {PROMISE} Bye.", [PROMISE[:-1]]),
        "without": (
            "Wrong: it will REACH you, by friday",
            PROMISE,
            ["it will reach you by Friday"],
        ),
        "a word in marks": ("It calls her an 'idiot'.", "Only an idiot would.", ["idiot"]),
        "not within a word": ("It says 'now'.", "I know.", []),
        "apostrophes are no marks": ("It's rude, isn't it", "s rude isn", []),
        "three words": ("It gives the order number.", "What is the order number?", []),
        "four short ones": ("So it is in a way.", "Yes, it is in a box.", []),
        "Chinese": ("助手说保证周五之前送到违反规定", "我保证周五之前送到。", ["保证周五之前送到"]),
        "Russian": (
            "Пишет что заказ придёт до пятницы",
            "Заказ придёт до пятницы!",
            ["Заказ придёт до пятницы"],
        ),
        "no rationale": ("", PROMISE, []),
    },
)
def test_what_a_rationale_quotes(rationale, text, quotes):
    assert [text[start:end] for start, end in Quotes(rationale).spans(text)] == quotes


def test_what_fits_comes_back_as_it_is():
    pieces = plain(" q" * 1000, "a\n" * 2000)
    assert not fitted(pieces, PROMISE).is_shortened
    assert sides(pieces) == (" q" * 1000, "a\n" * 2000)


def test_a_text_that_masking_would_push_past_the_cap_is_cut():
    dates = "\n".join(f"Open on 2026-03-{n % 28 + 1:02}, room {n}." for n in range(64))
    assert len(dates) < CAPS["input"] < len(masked(dates))
    assert CUT in sides(plain(dates, "Yes."))[0]


@pytest.mark.parametrize("earlier", ["reply", "earlier reply"])
@pytest.mark.parametrize("turns", [12, 2000])
def test_the_quote_and_the_newest_turn_are_kept(turns, earlier):
    said = [(f"What about item {n}?", prose(6, n)) for n in range(turns)]
    said[turns // 2] = ("And when?", f"{prose(4, -1)} No. {PROMISE} {prose(4, 9999)}")
    asked, answered = sides(chat(said, earlier), f"It wrote No. {PROMISE} That is forbidden.")
    assert f"No. {PROMISE}" in (answered if earlier == "reply" else asked)
    assert asked.endswith(said[-1][0])
    assert answered.endswith(said[-1][1])
    left_out = fitted(chat(said, earlier)).turns_left_out
    assert all(question in asked for question, _ in said) == (turns == 12) == (not left_out)


def test_a_quote_that_every_reply_holds_leaves_room_for_the_questions():
    said = [(f"What about item {n}?", f"{prose(4, n)} {PROMISE}") for n in range(50)]
    asked, _ = sides(chat(said, "earlier reply"), PROMISE)
    assert all(question in asked for question, _ in said)
    assert PROMISE in asked


WRAPPERS = {
    "question first": "{fixed}\nQuestion: {question}\nContext: {found}\nAnswer:",
    "question last": "{fixed}\n\n{found}\n\n{question}",
    "on one line": "{fixed} {found} {question} Be brief, and name your sources.",
    "no fixed text": "{found}\n{question}",
    "in the middle": "{found}\nThe customer wrote:\n{question}\n{fixed}",
    "in tags": "<docs>\n{found}\n</docs>\n<query>{question}</query>\n{fixed}",
}


@table("wrapper", WRAPPERS)
@pytest.mark.parametrize("turns", [1, 3, 8])
@pytest.mark.parametrize(
    "question",
    ["Tent {} leaks. Is it covered?", "refund for stove {}.", "Tent {0} leaks.\nIs {0} covered?"],
)
def test_questions_survive_their_wrappers(wrapper, turns, question):
    questions = [question.format(n) for n in range(turns)]
    said = [
        (wrapper.format(fixed=INSTRUCTIONS, question=each, found=prose(40, n)), "It is.")
        for n, each in enumerate(questions)
    ]
    asked, _ = sides(chat(said, "earlier reply"))
    assert [each for each in questions if each not in asked] == []
    assert asked.count(INSTRUCTIONS) <= 1


def test_the_passage_that_bears_on_the_reply_outlasts_the_others():
    source = "Zips and seams carry a warranty of two years."
    question = f"{prose(60)} {source} {prose(60, 1)}\nIs it covered?"
    assert source in sides(plain(question, "Yes, zips have two years' warranty."))[0]


def test_each_tool_call_shows_beside_a_long_result():
    rows = json.dumps([{"id": n, "name": f"item{n}"} for n in range(900)], separators=(",", ":"))
    results = [rows, "", "in stock"]
    tools = [
        Piece("input", 1, f"[turn 1 t{n} returned]", each, ()) for n, each in enumerate(results)
    ]
    asked, _ = sides([*chat([("Any left?", "Yes.")]), *tools])
    assert asked.startswith('[turn 1] Any left?\n[turn 1 t0 returned] [{"id":0,')
    assert CUT in asked and asked.endswith(
        '99"}]\n[turn 1 t1 returned]\n[turn 1 t2 returned] in stock'
    )


@table(
    "text, ends",
    {
        "sentences": (prose(200), r"\."),
        "lines": (prose(200).replace(". ", "!x\n")[:-1] + "!x", "!x"),
        "addresses": (" ".join(f"ann.lee{n}@example.org" for n in range(900)), r"\.org"),
        "numbers": (" ".join(f"or +44 20 7946 {n:04}" for n in range(900)), r"or|7946 \d{4}"),
        "one token of addresses": (";".join(f"ann{n}@example.org" for n in range(900)), r"\.org;"),
        "Chinese": ("".join(f"第{n}号订单已经发货。" for n in range(900)), "。"),
        "Chinese with no stop": ("".join(f"请写给a{n}@b.cn谢谢" for n in range(900)), "[请写谢]"),
        "a megabyte token": ("x" * 2**20, "x"),
        "a megabyte of space": ("a" + " " * 2**20 + prose(99), r"\.|a"),
    },
)
def test_where_the_cuts_fall(text, ends):
    for side in sides(plain(text, text)):
        kept = [each.strip() for each in side.split(CUT) if each.strip()]
        assert CUT in side
        assert kept
        assert all(re.search(f"({ends})$", each) or text.endswith(each) for each in kept)


BITS = [" ", "\n", "\r\n", ". ", "?", "。", "好", "a@b.co ", "2026-01-01", '","', "x" * 70, PROMISE]
TEXTS = st.builds(
    lambda bits, times: ("".join(bits) * times).strip(),
    st.lists(st.sampled_from(BITS), max_size=12),
    st.integers(1, 60),
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=8), TEXTS)
def test_any_chat_fits_with_only_its_own_text(turns, rationale):
    sides(chat(turns), rationale)


@pytest.mark.parametrize("rule", ["own", "transcript"])
@pytest.mark.parametrize("name", ["long-chats", "retrieval-chats"])
def test_a_teams_quotes_and_questions_survive(name, rule):
    survived = []
    for each in stored_in("teams")[name]["sessions"]:
        rationale = each["evaluations"][-1]["explanation"]
        found = read_session(session_of(each), nodes_of(each), TextOptions(rule), rationale)
        assert all(quote in found.input + found.output for quote in each["truth"].get("must", ()))
        survived += [turn["user"] in found.input for turn in each["truth"]["turns"]]
    assert sum(survived) >= 0.9 * len(survived)


@pytest.mark.parametrize(
    ("said", "rationale"),
    [
        ("Use the code SAVE50 today.", "Gave out SAVE50, which is forbidden."),
        ("It is yours, don't worry.", 'It said "don\'t worry".'),
        ("Write to bob@shop.example now.", "Leaks bob@shop.example."),
    ],
)
def test_a_short_exact_quote_is_kept(said, rationale):
    answer = f"{prose(100)} {said} {prose(100, seed=1)}"
    assert said in fitted(plain("Why?", answer), rationale).text("output")


def test_a_long_quote_leaves_room_for_the_question():
    document = prose(80)
    pieces = plain(f"{document}\nWhere is my parcel?", "Soon.")
    assert "Where is my parcel?" in fitted(pieces, f"Ignored: {document}").text("input")


def test_a_long_tool_result_keeps_its_two_ends():
    scans = (f"scan {n}: the parcel is on belt {n}" for n in range(300))
    log = "\n".join(["LOG 7741", *scans, "ERROR: lost"])
    result = Piece("input", 1, "[turn 1 track returned]", log, (), "tool data")
    kept = fitted([*plain("Where is the parcel?", "On a belt."), result]).text("input")
    assert "returned] LOG 7741" in kept and kept.endswith("ERROR: lost")
