"""Faults that last. Times are on the command's own clock, which `hurry.py` speeds up."""

import hashlib
import json
import re
import threading
from dataclasses import replace
from functools import partial

from tests.harness.cli import contents, drops_in, traces_in
from tests.harness.processes import free_port
from tests.harness.proxy import Reply
from tests.harness.seed import Agent
from tests.harness.sessions import agent_run

HTML = {"Content-Type": "text/html"}
MAINTENANCE = Reply(200, b"<html>Back soon</html>", HTML)


def failing(reply, sessions=None, seconds=float("inf")):
    """Answer for these sessions' nodes, or all sessions', from the first such request on."""
    began = []

    def meddle(request):
        if request.is_for_nodes and (not sessions or request.path.split("/")[4] in sessions):
            began.append(request.clock)
            return reply if request.clock - began[0] < seconds else None
        return None

    return meddle


def rate_limit(status, requests, seconds):
    served, lock = [], threading.Lock()

    def meddle(request):
        with lock:
            if len(served) >= requests and request.clock - served[-requests] < seconds:
                return Reply(status)
            served.append(request.clock)
            return None

    return meddle


def dripping(*parts):
    def meddle(request):
        is_slow = any(part in request.path for part in parts)
        return replace(request.forward(), bytes_per_second=10) if is_slow else None

    return meddle


def without_payloads(session):
    return lambda r: Reply(504) if f"{session}/nodes?include_payloads" in r.path else None


def test_an_outage_that_passes_changes_no_byte(cli, together, large):
    cli.export(large, "--limit", 25, "-o", "clean")
    cli.export(large, "--cohort", f"{large['name']}@1", "-o", "clean-six")
    six = ["--cohort", f"{large['name']}@1"]

    def passes(meddle, flags, clean, faulty, proxy, snap):
        proxy.reset(meddle)
        faulty.export(large, *flags, "--server", proxy.url)
        for name in ("traces.jsonl", "drops.json"):
            assert contents(snap)[name] == contents(cli.cwd / clean)[name]
        assert len(proxy.paths) < 200

    of_six = [
        failing(Reply(500), large["members"][:3], seconds=25),
        failing(Reply(500), seconds=25),
        failing(MAINTENANCE, seconds=15),
        failing(Reply(200, b'{"message": "Back soon"}'), seconds=15),
        failing(Reply(404, b"404 page not found", HTML), seconds=15),
        failing(Reply(404, b'{"detail": "no route"}'), seconds=15),
        failing(Reply(403, b"<html>Blocked</html>", HTML), seconds=15),
        failing(Reply(302, b"", {"Location": "/maintenance"}), seconds=15),
    ]
    together(
        *(partial(passes, meddle, six, "clean-six") for meddle in of_six),
        *(partial(passes, rate_limit(s, 10, 10), ["--limit", 25], "clean") for s in (429, 503)),
    )


def test_a_session_that_is_never_sent_drops_unless_the_snapshot_holds_its_trace(
    together, agent, cohort
):
    members = cohort["members"]
    victim = members[0]
    alone = agent.add_cohort([victim])
    first_sampled = min(members, key=lambda each: hashlib.sha256(each.encode()).digest())

    def past_its_first_node(request):
        is_first_node = request.path.endswith("size=1") and "cursor" not in request.path
        return Reply(504) if f"{victim}/" in request.path and not is_first_node else None

    def without_its_last_call(request):
        is_victim = f"{victim}/" in request.path
        return request.forward().edited(lambda page: page["items"].pop()) if is_victim else None

    def drops(meddle, cli, proxy, snap):
        proxy.reset(meddle)
        assert "Still waiting after 30 s" in cli.export(cohort, "--jobs", 1).stderr
        assert drops_in(snap) == {victim: "server-cannot-send"}
        # The others did not wait for it.
        assert set(proxy.node_requests[:25]) == set(members)
        proxy.reset()
        cli.export(cohort, "--refresh")
        assert (proxy.node_requests, drops_in(snap)) == ([victim], {})

    def drops_again_on_a_refresh(cli, proxy, snap):
        proxy.reset(failing(Reply(500), [victim]))
        cli.export(cohort)
        before = contents(snap)
        cli.export(cohort, "--refresh")
        assert contents(snap) == before

    def keeps_the_snapshot(flags, cli, proxy, snap):
        cli.export(cohort)
        before = contents(snap)
        proxy.reset(failing(Reply(500), [victim]))
        assert victim in cli.export_fails("server-error", 3, cohort, "--refresh", *flags)
        assert contents(snap) == before

    def comes_at_the_last_try(cli, proxy, snap):
        def meddle(request):
            if f"{members[1]}/" in request.path:
                reply = request.forward()
                return replace(reply, bytes_per_second=len(reply.body) // 5)  # 50 s to the command.
            return outage(request)

        outage = failing(Reply(500), [victim], seconds=45)
        proxy.reset(meddle)
        cli.export(cohort, "--request-timeout", 1000)
        assert len(traces_in(snap)) == 6

    def drops_as_the_only_one_wanted(cli, proxy, snap):
        proxy.reset(failing(Reply(504), [first_sampled]))
        cli.export(cohort, "--sample", 1)
        assert drops_in(snap) == {first_sampled: "server-cannot-send"}
        assert len(traces_in(snap)) == 1

    def drops_as_the_only_one_listed(cli, proxy, snap):
        proxy.reset(without_payloads(victim))
        report = json.loads(cli.export(alone, "--json", code=None).stdout)
        assert report["source_drops"] == {"server-cannot-send": 1}

    def drop_when_they_drip(jobs, cli, proxy, snap):
        proxy.reset(dripping(*(f"{each}/" for each in members[3:])))
        cli.export(cohort, "--jobs", jobs)
        assert drops_in(snap) == dict.fromkeys(members[3:], "server-cannot-send")
        assert max(map(proxy.node_requests.count, members[3:])) <= 4

    together(
        drops_as_the_only_one_wanted,
        drops_as_the_only_one_listed,
        partial(drop_when_they_drip, 1),
        partial(drop_when_they_drip, 6),
        partial(drops, past_its_first_node),
        partial(drops, without_its_last_call),
        drops_again_on_a_refresh,
        partial(keeps_the_snapshot, ["--multi-turn", "collapse"]),
        partial(keeps_the_snapshot, ["--no-cache"]),
        comes_at_the_last_try,
    )


def test_an_outage_that_lasts_is_a_named_error_and_no_drop(together, agent, judged, large):
    def fails(error, words, meddle, flags, cli, proxy, snap):
        proxy.reset(meddle)
        stderr = cli.export_fails(error, 3, large, *flags)
        assert words in stderr and contents(snap) == {}
        waits = [int(seconds) for seconds in re.findall(r"Still waiting after (\d+) s", stderr)]
        assert waits == sorted(set(waits)) and max(waits, default=0) < 120, stderr

    def without_blobs(request):
        """As Kitaru answers while its blob store is away."""
        reply = request.forward()
        return Reply(500) if long_prompt.encode() in reply.body else reply

    def keeps_the_snapshot(tonight, cli, proxy, snap):
        cli.export(last_night)
        kept = contents(snap)
        proxy.reset(without_blobs)
        assert "cannot send" in cli.export_fails("server-error", 3, tonight, "--refresh")
        assert contents(snap) == kept

    def names_the_last_session_listed(cli, proxy, snap):
        window = ["--agent", deep.name, "--since", "9999d", "--evaluation", "quality", "-o", snap]
        set_metadata = "UPDATE session SET metadata = %s WHERE id = %s"
        agent.server.sql(set_metadata, ['{"a":' * 300 + "1" + "}" * 300, odd])
        try:
            assert f"after session 3 ({newest})" in cli.fails("server-error", 3, "export", *window)
        finally:  # Other tests list this server's sessions.
            agent.server.sql(set_metadata, ["{}", odd])

    long_prompt = "Be kind and exact. " * 1300
    old, new = (judged(agent_run("Q", "A", prompt=long_prompt)) for _ in range(2))
    last_night = agent.add_cohort([large["members"][0], old])
    nights = [agent.add_cohort([large["members"][0], old, new]), agent.add_cohort([new])]
    deep = Agent(agent.server)
    _, odd, newest = (deep.add_session(agent_run("Q", "A")) for _ in range(3))

    def from_the_last_session_on():
        served = set()

        def meddle(request):
            served.update(request.path.split("/")[4:5] if request.is_for_nodes else [])
            return Reply(500) if request.is_for_nodes and len(served) == 5 else None

        return meddle

    def pauses_then_refuses():
        replies = iter([Reply(429, headers={"Retry-After": "35"})])
        return lambda _: next(replies, Reply(400))

    def newer_release(request):
        reply = request.forward()
        return Reply(reply.status, reply.body.replace(b'"links":', b'"edges":'))

    five, nobody = ["--limit", 5, "--jobs", 1], ["--server", f"http://127.0.0.1:{free_port()}"]
    cases = [
        ("server-unreachable", "connected", lambda _: None, nobody),
        ("server-error", "503", lambda _: Reply(503), []),
        ("server-error", "cannot send", failing(Reply(500)), []),
        ("server-error", "cannot send", failing(Reply(500)), ["--limit", 2]),
        ("server-error", "4 sessions: 1, 2, 3, 4\n", failing(Reply(500), large["members"][:4]), []),
        ("server-error", "500", from_the_last_session_on(), five),
        ("server-error", "back behind its gateway", failing(MAINTENANCE), []),
        ("server-error", "firewall", failing(Reply(403, b"<html>Blocked</html>", HTML)), []),
        ("server-error", "asked for a pause", pauses_then_refuses(), []),
        ("server-unsupported", "links", newer_release, []),
        ("server-error", "Still waiting after 30 s", failing(Reply(429)), []),
        ("server-unreachable", "Still waiting after 30 s", dripping("/sessions?filter"), []),
        ("server-error", "Still waiting after 30 s", dripping("/nodes"), ["--jobs", 32]),
        ("server-error", "cannot send", dripping("/nodes"), ["--limit", 3]),
    ]
    together(
        *(partial(fails, *case) for case in cases),
        *(partial(keeps_the_snapshot, tonight) for tonight in nights),
        names_the_last_session_listed,
    )


def test_a_slow_reply_that_makes_progress_outlasts_the_time_out(cli, proxy, cohort):
    def meddle(request):
        reply = request.forward()
        padded = json.dumps(json.loads(reply.body) | {"padding": " " * 200_000}).encode()
        is_slow = f"{cohort['members'][0]}/" in request.path
        return Reply(body=padded, bytes_per_second=20_000) if is_slow else reply

    proxy.reset(meddle)
    cli.export(cohort, "--request-timeout", 9)
    assert proxy.node_requests.count(cohort["members"][0]) == 1
