import asyncio
import hashlib
import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitaru2tracegrad.export.sampling import sample
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.tracegrad.trends import detectable_change
from tests.harness.cli import contents, drops_in, ingest, traces_in
from tests.harness.sessions import chat

UNJUDGED, DROPPED = "unjudged", "dropped"


def in_hash_order(ids):
    return sorted(ids, key=lambda each: hashlib.sha256(each.encode()).hexdigest())


def sampled(fates, size):
    """`fates` has each session's prompt, or why it has none. Returns who is reached, and rounds."""
    rounds, known = [], {}

    async def read(sessions):
        rounds.append(len(sessions))
        known.update({s.id: None if fates[s.id] == DROPPED else fates[s.id] for s in sessions})

    sessions = [Session(each, 0, "", "") for each in fates]
    work = sample(sessions, size, lambda s: fates[s.id] != UNJUDGED, read, lambda s: known[s.id])
    return [session.id for session in asyncio.run(work)], rounds


@given(
    st.lists(st.sampled_from(["P", "P", "Q", UNJUDGED, DROPPED]), max_size=80), st.integers(1, 20)
)
def test_rounds_reach_what_taking_one_at_a_time_would(kinds, size):
    fates = {f"s{number}": kind for number, kind in enumerate(kinds)}
    counts, expected = Counter(), set()
    for each in in_hash_order(fates):
        if size not in (counts["P"], counts["Q"]):
            counts[fates[each]] += 1
            expected.add(each)
    assert sampled(fates, size)[0] == [each for each in fates if each in expected]


@pytest.mark.parametrize("one_in", [1, 2, 10, 50, 20_000])
def test_little_is_fetched_in_vain_and_rounds_are_few(one_in):
    fates = {f"s{number}": DROPPED if number % one_in else "P" for number in range(20_000)}
    reached, rounds = sampled(fates, 200)
    assert sum(rounds) <= 1.02 * len(reached)
    assert len(rounds) < 30


def test_the_change_that_a_batch_can_show():
    assert [round(100 * detectable_change(n)) for n in (20, 100, 200, 1000)] == [35, 16, 11, 5]


@pytest.mark.both_servers
def test_a_sample_fills_tracegrads_batch_exactly(cli, proxy, agent, judged, window, snap):
    def many(first, count):
        return [first, *agent.copy_session(first, count - 1)]

    good = many(judged(chat()), 60)
    unjudged = many(agent.add_session(chat()), 60)
    others = many(judged(chat(), explanation="Fine."), 20) + many(judged(chat(answer=None)), 20)
    others += many(judged(chat(prompt="Older.")), 10)
    order = in_hash_order(good + unjudged + others)
    batch = [each for each in order if each in good][:20]
    reached = order[: order.index(batch[-1]) + 1]

    done = cli.run(*window("--since", "2020-01-01", "--sample", 20, "--jobs", 1, "--json"))
    assert sorted(ingest(traces_in(snap))) == sorted(batch)
    assert {*drops_in(snap), *drops_in(snap, "batch"), *batch} == set(reached)
    assert len(set(proxy.node_requests) - set(reached)) <= 3
    assert f"reached {len(reached)} of 170 sessions" in done.stderr
    assert "about 35 points" in done.stderr
    assert json.loads(done.stdout)["sessions_available"] == 170

    cli.run(*window("--since", "2020-01-01", "--sample", 20, "--jobs", 32, "-o", "other"))
    assert contents(snap) == contents(cli.cwd / "other")

    assert "too few for --sample 171" in cli.run(*window("--sample", 171, "--refresh")).stderr
    short = cli.run(*window("--sample", 61, "--refresh")).stderr
    assert "above all judge-score-unavailable" in short and "too few" not in short
    assert ingest(traces_in(snap)) == good
    cli.run(*window("--limit", 10, "--sample", 4, "--refresh", "--max-drop-rate", 0))
    assert sorted(ingest(traces_in(snap))) == sorted(in_hash_order(others[-10:])[:4])


def test_a_sample_below_min_traces_is_refused(offline, window):
    offline.fails("usage", 2, *window("--sample", 5, "--min-traces", 6))
