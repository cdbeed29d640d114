import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.export.when import window_of
from tests.harness.cli import contents, drops_in, fingerprint_in, traces_in
from tests.harness.seed import Agent
from tests.harness.sessions import chat


def ago(**age):
    return (datetime.now(UTC) - timedelta(**age)).isoformat()


def ids_in(folder):
    return [trace["trace_id"] for trace in traces_in(folder)]


def evaluation_requests(proxy):
    """Those for whole pages, without the short ones that confirm a listing's end."""
    return [path for path in proxy.paths if "/evaluations?" in path and "size=1000" in path]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2026-03-01", "2026-03-01T00:00:00+00:00"),
        ("2026-03-01 08:00", "2026-03-01T08:00:00+00:00"),
        ("2026-03-01t08:00:05z", "2026-03-01T08:00:05+00:00"),
        ("2026-03-01T00:30+01:00", "2026-02-28T23:30:00+00:00"),
    ],
)
def test_a_time_is_in_utc_unless_it_says_otherwise(text, moment):
    assert window_of(text, None, None).since.isoformat() == moment


def test_both_ages_count_from_one_moment():
    window = window_of("2W", "24h", None)
    assert window.until - window.since == timedelta(days=13)
    window = window_of("90m", "1h", None)
    assert window.until - window.since == timedelta(minutes=30)


@pytest.mark.parametrize(
    "since",
    ["7", "3M", "-7d", "yesterday", "2026-02-30", "2026-03-01+02:00", "9999999999d", "1h"],
)
def test_what_is_no_time_or_no_window_is_refused(since):
    with pytest.raises(CommandFailed) as refused:
        window_of(since, "2h", None)
    assert refused.value.error is UserError.USAGE


@pytest.mark.parametrize("flags", ["", "--agent a", "--since 7d", "--agent a --tag t"])
def test_a_window_needs_an_agent_and_a_start(offline, flags):
    offline.fails("usage", 2, "export", "--evaluation", "quality", "-o", "snap", *flags.split())


@pytest.mark.both_servers
def test_a_sessions_time_is_its_start_or_else_its_creation(
    cli, server, agent, judged, window, snap
):
    start, end = "2026-03-01T00:00:00Z", "2026-03-08T00:00:00Z"

    def add(started_at, created, **fields):
        session_id = judged(chat(started_at=started_at, **fields))
        server.sql("UPDATE session SET created = %s WHERE id = %s", [created, session_id])
        return session_id

    inside = [add(start, end), add(None, start), add("2026-03-07T23:59:59.999999Z", "2026-01-01")]
    outside = [add(end, start), add(None, end), add("2026-02-28T23:59:59Z", start)]
    for no_time in ("0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"):
        inside.append(add(no_time, start))
        outside.append(add(no_time, end))
    replay = add(start, start)
    server.sql("UPDATE session SET origin = 'replay' WHERE id = %s", [replay])
    Agent(server).add_session(chat(started_at=start))
    bounds = ["--since", "2026-03-01", "--until", "2026-03-08", "--refresh"]

    done = cli.but(TZ="Asia/Tokyo").run(*window(*bounds, "--json"))
    assert (ids_in(snap), drops_in(snap)) == (inside, {})
    made, summary = fingerprint_in(snap), json.loads(done.stdout)
    assert made["window"] == summary["window"] == {"since": start, "until": end, "tag": None}
    assert {value for key, value in made.items() if key.startswith("cohort")} == {None}
    assert f"{agent.name} since {start}" in cli.run("show", snap).stdout

    shutil.copytree(snap, cli.cwd / "before")
    tag = agent.add_tag([inside[1], outside[0]])
    cli.run(*window(*bounds, "--tag", tag))
    assert ids_in(snap) == [inside[1]]
    assert f"tagged {tag}" in cli.run("diff", "before", snap, code=1).stdout

    cohort = agent.add_cohort([inside[0], *outside, replay])
    cli.export(cohort, *bounds)
    assert ids_in(snap) == [inside[0], replay]
    cli.export(cohort, "--refresh", "--tag", tag)
    assert ids_in(snap) == [outside[0]]


@pytest.mark.both_servers
def test_sessions_that_arrive_mid_export_change_nothing(cli, proxy, agent, judged, window, snap):
    judged(chat(started_at=ago(hours=1)))
    agent.copy_session(agent.add_session(chat()), 1100)
    cli.run(*window("--since", "2020-01-01", "-o", "calm"))

    def add_a_session(request):
        if request.is_for_sessions:
            judged(chat(started_at=ago(hours=1)))

    proxy.reset(add_a_session)
    cli.run(*window("--since", "2020-01-01"))
    assert contents(snap) == contents(cli.cwd / "calm")


def test_an_age_is_reused_as_typed(cli, offline, judged, window, snap):
    members = [judged(chat(started_at=ago(days=days))) for days in (6.9, 7.1)]
    cli.run(*window())
    assert ids_in(snap) == members[:1]
    assert fingerprint_in(snap)["window"]["since"] in offline.run(*window()).stderr
    assert "--since was 7d" in offline.fails("snapshot-mismatch", 2, *window("--since", "8d"))


@pytest.mark.both_servers
def test_a_quiet_night_is_told_from_a_mistake(cli, agent, judged, window):
    cli.fails("too-few-traces", 1, *window())
    agent.add_session(chat())
    cli.fails("evaluation-not-found", 2, *window())
    cli.fails("pipeline-stalled", 1, *window("--ledger", "ledger.jsonl"))
    judged(chat(started_at=ago(days=30)))
    assert "none with the evaluation" in cli.fails("too-few-traces", 1, *window())
    assert "no sessions" in cli.fails("too-few-traces", 1, *window("--until", "1d"))
    for flags in (["--ledger", "ledger.jsonl"], ["--until", "1d"]):
        mistyped = window("--evaluation", "qualty", *flags)
        assert "mean quality?" in cli.fails("evaluation-not-found", 2, *mistyped)
    assert agent.name in cli.fails("cohort-not-found", 2, *window("--agent", agent.name[:-1]))
    tag = agent.add_tag([])
    cli.fails("too-few-traces", 1, *window("--tag", tag))
    assert tag in cli.fails("cohort-not-found", 2, *window("--tag", tag[:-1]))


@pytest.mark.both_servers
def test_old_evaluations_are_not_paged_through(cli, proxy, server, agent, judged, window, snap):
    def add(count, days):
        first = judged(chat(started_at=ago(days=days)))
        statement = "UPDATE evaluation SET created = %s WHERE session_id = %s"
        server.sql(statement, [ago(days=days), first])
        return [first, *agent.copy_session(first, count - 1)]

    def export(count, *flags):
        """A scale that no score fits shows that each session has one, and fetches no nodes."""
        proxy.reset()
        flags = ["--refresh", "--scale", "0.6..1", "--min-traces", 0, *flags]
        cli.run(*window(*flags))
        assert list(drops_in(snap).values()) == ["judge-score-out-of-range"] * count
        return len(evaluation_requests(proxy))

    add(400, days=60)
    add(3000, days=30)
    add(1100, days=1)
    assert export(1100) == 2
    assert export(400, "--since", "90d", "--until", "45d") == 1 + 4
    assert export(4500, "--since", "90d") == 5


def test_a_cache_that_ignores_the_query_cannot_swap_tags(cli, proxy, agent, judged, window, snap):
    tags = [agent.add_tag([judged(chat())]) for _ in range(2)]
    stored = {}
    proxy.reset(lambda request: stored.get(request.path.partition("?")[0]))

    def remember(request):
        if request.is_for_sessions and "filter" in request.path:
            stored["/api/v1/sessions"] = request.forward()

    serve, proxy.meddle = proxy.meddle, remember
    cli.run(*window("--tag", tags[0], "-o", "first"))
    proxy.meddle = serve
    cli.run(*window("--tag", tags[1]), code=3)
    assert contents(snap) == {}
