"""A real server behind a proxy that misbehaves."""

import itertools
import json
import random
import signal
import threading
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.harness.cli import REASON, contents, export_arguments, traces_in
from tests.harness.proxy import RESET, Reply
from tests.harness.sessions import agent_run


def cut_short(request):
    reply = request.forward()
    reply.cut_short = True
    return reply


def half_the_json(request):
    body = request.forward().body
    return Reply(body=body[: len(body) // 2])


FAULTS = {
    "429": lambda _: Reply(429, headers={"Retry-After": "0.05"}),
    "500": lambda _: Reply(500),
    "502": lambda _: Reply(502, b"<html>Bad Gateway</html>", {"Content-Type": "text/html"}),
    "503": lambda _: Reply(503),
    "time-out": lambda _: time.sleep(3.5),
    "reset": lambda _: RESET,
    "cut short": cut_short,
    "half the JSON": half_the_json,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_one_request_in_ten_fails_and_the_bytes_are_the_same(cli, proxy, large, snap, fault):
    cli.export(large, "-o", "clean")
    clean_requests = len(proxy.paths)
    counter = itertools.count(random.Random(fault).randrange(10))
    proxy.reset(lambda request: FAULTS[fault](request) if next(counter) % 10 == 0 else None)
    cli.export(large, "--request-timeout", 3 if fault == "time-out" else 30)
    assert len(proxy.paths) >= clean_requests + 6
    assert contents(snap) == contents(cli.cwd / "clean")


def test_replies_in_another_order_give_the_same_bytes(cli, proxy, cohort, snap):
    cli.export(cohort, "-o", "in-order", "--jobs", 1)
    delays = iter([0.5, 0.4, 0.3, 0.2, 0.1, 0])
    proxy.reset(lambda request: time.sleep(next(delays)) if request.is_for_nodes else None)
    cli.export(cohort)
    assert contents(snap) == contents(cli.cwd / "in-order")


def test_retry_after_is_waited_out(cli, proxy, cohort):
    arrivals = []

    def meddle(_):
        arrivals.append(time.monotonic())
        return Reply(429, headers={"Retry-After": "2"}) if len(arrivals) == 2 else None

    proxy.reset(meddle)
    cli.export(cohort)
    assert arrivals[2] - arrivals[1] >= 2


def test_a_retry_after_past_the_limit_fails_at_once(cli, proxy, cohort):
    proxy.reset(lambda _: Reply(429, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}))
    assert "300 s" in cli.export_fails("server-error", 3, cohort)
    assert len(proxy.paths) == 1


def test_fewer_requests_are_in_flight_while_the_server_struggles(cli, proxy, large):
    crowds, all_came = [], threading.Event()

    def meddle(request):
        if not request.is_for_nodes:
            return None
        crowds.append(crowd := proxy.in_flight)
        if crowd == 16:
            all_came.set()
        all_came.wait(20)
        time.sleep(0.03)
        return Reply(503) if crowd > 3 else None

    proxy.reset(meddle)
    cli.export(large, "--jobs", 16)
    assert all_came.is_set() and max(crowds[-20:]) <= 8


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Reply(401), "not-authenticated"),
        (Reply(403), "not-authenticated"),
        (Reply(422, b'{"detail": "Invalid cursor"}'), "server-error"),
    ],
)
def test_a_refusal_stops_the_export_and_is_not_retried(cli, proxy, cohort, snap, reply, error):
    victim = cohort["members"][3]
    proxy.reset(lambda request: reply if f"{victim}/" in request.path else None)
    cli.export_fails(error, 3, cohort)
    assert proxy.node_requests.count(victim) == 1
    assert contents(snap) == {}


@pytest.mark.both_servers
def test_a_session_too_big_for_one_reply_is_read_in_pages(cli, proxy, agent, judged, snap):
    cohort = agent.add_cohort([judged(agent_run("Q", "A", tool_results=["found"] * 12))])

    def meddle(request):
        reply = request.forward()
        is_large = request.is_for_nodes and len(json.loads(reply.body)["items"]) > 10
        return Reply(503) if is_large else reply

    proxy.reset(meddle)
    cli.export(cohort)
    assert traces_in(snap)[0]["output"] == "A"
    assert any("cursor" in parse_qs(urlsplit(path).query) for path in proxy.paths)


def test_a_newer_server_with_more_fields_works(cli, proxy, cohort, snap):
    def edit(reply):
        reply.update(version="0.31.0") if "auth_scheme" in reply else None
        for row in reply.get("items", []):
            row["novelty"] = True

    proxy.reset(lambda request: request.forward().edited(edit))
    cli.export(cohort)
    assert len(traces_in(snap)) == 6


def test_a_url_that_is_not_kitarus_fails_at_once(cli, proxy):
    proxy.reset(lambda _: Reply(200, b"<html>Sign in</html>", {"Content-Type": "text/html"}))
    assert "own URL" in cli.fails("server-error", 3, "list")
    assert len(proxy.paths) == 1


@pytest.mark.parametrize("blow", ["HTTP 403", signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_export_resumes_with_only_the_sessions_that_it_lacks(
    cli, proxy, server, cohort, snap, blow
):
    halfway, released = threading.Event(), threading.Event()

    def meddle(request):
        if len(proxy.node_requests) <= 4:
            return None
        halfway.set()
        released.wait(60)
        return Reply(403)

    proxy.reset(meddle)
    with cli.start(*export_arguments(cohort, "--jobs", 1)) as process:
        assert halfway.wait(60)
        released.set() if blow == "HTTP 403" else process.send_signal(blow)
        stderr = process.communicate()[1]
    released.set()
    assert process.returncode == {"HTTP 403": 3, signal.SIGKILL: -9}.get(blow, 130)
    assert "Traceback" not in stderr and contents(snap) == {}

    touched, *_, fifth, sixth = cohort["members"]
    server.sql("UPDATE session SET updated = now() WHERE id = %s", [touched])
    journal = snap / ".kitaru2tracegrad/journal"
    journal.write_bytes(journal.read_bytes().replace(b'"A1"', b'"B1"') + b"torn")
    proxy.reset()
    cli.export(cohort)
    assert sorted(proxy.node_requests) == [touched, cohort["members"][1], fifth, sixth]
    cli.export(cohort, "-o", "unbroken")
    assert contents(snap) == contents(cli.cwd / "unbroken")
    assert not (snap / ".kitaru2tracegrad").exists()


def test_a_judge_that_is_still_at_work_does_not_stop_the_export(cli, proxy, agent, judged, snap):
    waiting = [agent.add_session(agent_run(f"Q{n}", "A")) for n in range(20)]
    cohort = agent.add_cohort([judged(agent_run("Q", "A")), *waiting])

    def judge_another(request):
        if "/evaluations" in request.path:
            agent.add_score(waiting.pop(), score=0.5, explanation=REASON)

    proxy.reset(judge_another)
    cli.export(cohort)
    assert len(traces_in(snap)) == 21 - len(waiting) > 1
