"""What an export is handed of a real server: sessions, evaluations, verdicts and notes."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from kitaru2tracegrad.export.scope import contents, resolve
from kitaru2tracegrad.export.when import window_of
from kitaru2tracegrad.source.access import Access
from kitaru2tracegrad.source.connection import connect
from kitaru2tracegrad.source.evaluations import Evaluations
from tests.harness.seed import QUESTION
from tests.harness.sessions import chat


@pytest.fixture
def read(server, proxy, agent, monkeypatch):
    """The contents of a cohort or a window. With `keep_note=str`, a note's hash is its text."""
    for name, value in server.environment().items():
        monkeypatch.setenv(name, value)

    async def run(cohort, window, names, keep_note):
        async with connect(Access(proxy.url, None, None)) as connection:
            scope = await resolve(connection, cohort and cohort["name"], agent.name, window)
            return await contents(connection, scope, Evaluations(connection), names, keep_note)

    def read(cohort=None, window=None, names=(), keep_note=None):
        proxy.reset()
        return asyncio.run(run(cohort, window, names, keep_note))

    return read


def requests(proxy, *words):
    return [path for path in proxy.paths if any(word in path for word in words)]


@pytest.mark.both_servers
def test_verdicts_and_notes_are_those_of_people_on_members(agent, proxy, read):
    first, second, skipped, outsider = (agent.add_session(chat()) for _ in range(4))
    cohort = agent.add_cohort([first, second, skipped])
    assert read(cohort).reviews == []
    assert len(requests(proxy, "/investigations", "/annotations", "/evaluations")) == 1

    verdicts = {first: "problematic", second: "acceptable", skipped: None, outsider: "problematic"}
    answers = {first: "Withdrawn.", second: "Cleared.", skipped: "Skipped.", outsider: "Outside."}
    review = agent.add_review(verdicts, answers)
    agent.add_note(first, "Wrong amount.", review)
    agent.add_note(first, "Agent observation: it looked the order up.", review)
    agent.add_note(second, "", review)
    agent.add_review({first: "uncertain"})
    agent.add_review({second: None}, {second: False}, question="Was it rude?")
    for value in (None, " ", {"model_swap": {"verdict": "both_wrong"}}, {"issue": "tone"}):
        agent.add_note(first, value)

    found = read(cohort)
    assert sorted((each.session_id, each.verdict) for each in found.reviews) == [
        (first, "problematic"),
        (first, "uncertain"),
        (second, "acceptable"),
    ]
    assert found.notes == requests(proxy, "/annotations") == []
    notes = read(cohort, keep_note=str).notes
    assert [(each.session_id, each.question_hash, each.text_hash) for each in notes] == [
        (first, QUESTION, "Wrong amount."),
        (second, "Was it rude?", "false"),
        (first, None, '{"issue":"tone"}'),
    ]
    assert notes[0].review_id == review["reviews"][first]


@pytest.mark.both_servers
def test_several_criteria_come_in_a_listing_each(agent, proxy, read):
    original = agent.add_session(chat())
    for name in ("quality", "policy", "tone", "cost"):
        agent.add_score(original, name, score=0.5)
    members = agent.copy_session(original, 400)
    names = ["quality", "policy", "tone"]
    found = read(agent.add_cohort(members), names=names)
    assert sorted((row.session_id, row.name) for row in found.evaluations) == sorted(
        (member, name) for member in members for name in names
    )
    assert len(requests(proxy, "/evaluations?filter")) == 2 * len(names)  # Each is confirmed.


@pytest.mark.both_servers
def test_a_window_can_take_what_arrived_late(server, agent, judged, read):
    now = datetime.now(UTC)

    def add(started, received):
        session_id = judged(chat(started_at=(now - timedelta(days=started)).isoformat()))
        for table, key in (("session", "id"), ("evaluation", "session_id")):
            statement = f"UPDATE {table} SET created = %s WHERE {key} = %s"
            server.sql(statement, [now - timedelta(days=received), session_id])
        return session_id

    def scored(*bounds, **options):
        found = read(window=window_of(*bounds, None, **options), names=["quality"])
        assert {row.session_id for row in found.evaluations} == {s.id for s in found.sessions}
        return [session.id for session in found.sessions]

    # Enough on both sides of the window's start for the bulk listing to stop early.
    agent.copy_session(add(started=40, received=40), 1000)
    late = add(started=30, received=3)
    late = [late, *agent.copy_session(late, 1000)]
    on_time, just_in = add(started=2, received=2), add(started=30, received=0)
    assert scored("7d", None) == [on_time]
    assert scored("7d", None, late_arrivals=True) == [*late, on_time, just_in]
    assert scored("7d", "1d", late_arrivals=True) == [*late, on_time]


def test_a_session_without_a_start_has_the_time_it_was_received(agent, read):
    members = [agent.add_session(chat(started_at=t)) for t in ("2026-03-01T00:30+01:00", None)]
    dated, undated = read(agent.add_cohort(members)).sessions
    assert dated.started == "2026-02-28T23:30:00+00:00"
    assert datetime.now(UTC) - datetime.fromisoformat(undated.started) < timedelta(hours=1)
