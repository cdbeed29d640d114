"""`list` against a real server, and the commands that it tells the user to run next."""

import json
import shlex

import pytest

from kitaru2tracegrad.export.survey import SAMPLE, WHOLE_WINDOW
from tests.harness.cli import ingest, traces_in
from tests.harness.proxy import Reply
from tests.harness.seed import Agent
from tests.harness.sessions import chat, session

LONG_AGO = "2020-03-01T00:00:00Z"


def last_command(listed):
    return shlex.split(listed.stdout.splitlines()[-1])[1:]


def failed(name):
    """Whether a record's evaluation of this name is a failure."""
    return lambda record: {e["name"]: e.get("score") for e in record["evaluations"]}[name] < 0.5


def by_review(record):
    return {"problematic": True, "acceptable": False}.get(record["review"]["verdict"])


# For each cohort: the flags that its text needs, and whether a session failed (None if unknown).
TEAMS = {
    "jinja-prompt": (["--template", "prompt.j2"], failed("policy")),
    "judged-per-turn": ([], failed("quality")),
    "long-chats": ([], failed("quality")),
    "retrieval-chats": ([], lambda record: record["truth"]["bad"]),
    "reviewed-by-people": ([], by_review),
}


@pytest.mark.both_servers
@pytest.mark.parametrize("team", TEAMS)
def test_the_export_line_gives_a_whole_batch_with_the_true_failures(cli, agent, snap, team):
    flags, has_failed = TEAMS[team]
    cohort = agent.add_team(team)
    (cli.cwd / "prompt.j2").write_text(cohort["prompt"])
    cli.run(*last_command(cli.run("list", "--cohort", cohort["name"])), *flags)
    records = zip(cohort["members"], cohort["records"], strict=True)
    truth = {key: has_failed(record) for key, record in records if record["truth"]["belongs"]}
    traces = {trace["trace_id"]: trace for trace in traces_in(snap)}
    batch = {key: traces[key]["judge"]["score"] < 0.5 for key in ingest(traces.values())}
    assert batch == {key: failure for key, failure in truth.items() if failure is not None}


@pytest.mark.both_servers
def test_an_agent_without_a_cohort_is_listed_with_the_command_that_finds_its_sessions(
    cli, server, agent, judged
):
    def listed(name):
        [found] = json.loads(cli.run("list", "--agent", name, "--json").stdout)["agents"]
        following = last_command(cli.run("list", "--agent", name))
        sessions = json.loads(cli.run(*following, "--json").stdout)["sessions"]
        return found["recent_sessions"], found["has_more"], sessions

    judged(chat(started_at=LONG_AGO))
    assert listed(agent.name) == (0, False, 1)
    recent = judged(chat())
    assert listed(agent.name) == (1, False, 1)
    agent.copy_session(recent, 100)
    assert listed(agent.name) == (100, True, 101)
    assert listed(Agent(server).name) == (0, False, 0)

    assert agent.name in cli.run("list").stdout
    refusal = cli.fails("cohort-not-found", 2, "list", "--cohort", agent.name)
    assert f"`--agent {agent.name} --since 7d`" in refusal
    agent.add_cohort([recent])
    assert json.loads(cli.run("list", "--agent", agent.name, "--json").stdout)["agents"] == []


@pytest.mark.both_servers
def test_a_large_window_is_sampled_and_says_so(cli, agent, judged):
    reviewed, outside = agent.add_session(chat()), agent.add_session(chat(started_at=LONG_AGO))
    agent.add_review({reviewed: "acceptable", outside: "acceptable"})
    agent.add_review({reviewed: "problematic"})
    agent.copy_session(judged(chat()), SAMPLE + 99)
    agent.copy_session(agent.add_session(session()), WHOLE_WINDOW - SAMPLE - 102)
    listing = ("list", "--agent", agent.name, "--since", "7d")

    def counts():
        found = json.loads(cli.run(*listing, "--json").stdout)
        assert found["reviews"] == {"problematic": 1}
        return found["sessions"], found["sampled"], found["evaluations"][0]["sessions"]

    assert counts() == (WHOLE_WINDOW, None, SAMPLE + 100)
    agent.add_session(chat())
    assert counts() == (None, SAMPLE, SAMPLE)
    assert f"a sample: the newest {SAMPLE:,}" in " ".join(cli.run(*listing).stdout.split())


def test_a_key_that_may_not_read_reviews_is_not_taken_for_no_reviews(cli, proxy, cohort):
    proxy.reset(lambda request: Reply(403) if "/investigations" in request.path else None)
    assert "reviews" in cli.export_fails("not-authenticated", 3, cohort)
    assert "reviews" in cli.fails("not-authenticated", 3, "list", "--cohort", cohort["name"])


def test_an_agent_whose_sessions_cannot_be_listed_is_shown_without_a_count(cli, proxy, agent):
    refusal = Reply(422, b'{"detail": "no"}')
    proxy.reset(lambda request: refusal if request.is_for_sessions else None)
    assert f"{agent.name} unknown" in " ".join(
        cli.run("list", "--agent", agent.name).stdout.split()
    )
