import gzip
import itertools
import json
import resource
from functools import partial

import pytest

from kitaru2tracegrad import limits
from tests.harness.cli import REASON, drops_in, traces_in
from tests.harness.proxy import Reply
from tests.harness.sessions import chat, llm, node, session

NUMBERS = itertools.count()


def cap_memory(mebibytes=500):
    resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * limits.MEBIBYTE,) * 2)


@pytest.mark.both_servers
def test_a_20_mb_answer_and_a_chain_3000_deep_map(cli, agent, judged, snap):
    answer = "twenty bytes of text" * 1_000_000
    chain = [node(f"n{depth}", parent=f"n{depth - 1}" if depth else None) for depth in range(3000)]
    deep = session(*chain, llm(answer="From below.", parent="n2999"))
    cohort = agent.add_cohort([judged(chat(answer=answer)), judged(deep)])
    cli.export(cohort, "--multi-turn", "collapse", preexec_fn=cap_memory)
    assert [trace["output"] for trace in traces_in(snap)] == [answer, "From below."]
    cli.export(cohort, "--refresh", preexec_fn=cap_memory)
    fitted, whole = (trace["output"] for trace in traces_in(snap))
    assert fitted.startswith(answer[:40]) and len(fitted) < 100_000 and whole == "From below."


def with_attributes(raw):
    def edit(reply):
        return Reply(body=reply.body.replace(b'"attributes":{}', b'"attributes":' + raw(), 1))

    return edit


def with_many_nodes(reply):
    """Full pages without end."""

    def multiply(page):
        page["items"] = [page["items"][0] | {"id": str(next(NUMBERS))} for _ in range(1000)]
        page["next_cursor"] = "more"

    return reply.edited(multiply)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (with_attributes(lambda: b'"' + b"x" * limits.SESSION_BYTES + b'"'), "session-too-large"),
        (with_attributes(lambda: b"[" * 100_000 + b"]" * 100_000), "session-too-large"),
        (with_many_nodes, "session-too-large"),
        (with_attributes(lambda: b'["\\ud800", NaN, 1' + b"0" * 5000 + b"]"), None),
        (lambda reply: Reply(body=reply.body.replace(b"A0", b"\\udfff")), "session-unreadable"),
        (lambda reply: Reply(body=reply.body.replace(b'"span"', b"7")), "session-unreadable"),
    ],
    ids=["bytes", "depth", "nodes", "odd values elsewhere", "a surrogate in the answer", "type"],
)
def test_one_outsize_or_odd_session_never_stops_the_rest(cli, proxy, cohort, snap, edit, reason):
    victim = cohort["members"][0]
    path = f"/api/v1/sessions/{victim}/nodes?include_payloads=true"
    proxy.reset(
        lambda request: edit(request.forward(path)) if f"{victim}/" in request.path else None
    )
    cli.export(cohort, preexec_fn=cap_memory)
    assert drops_in(snap) == ({victim: reason} if reason else {})
    assert len(traces_in(snap)) == (5 if reason else 6)


def test_payloads_that_kitaru_stores_but_cannot_send_drop_by_name(cli, hurried, agent, snap):
    members = [agent.add_session(chat(imported_from="in-house")) for _ in range(3)]
    # Past 20 kB a payload is stored as a blob, which takes what PostgreSQL's JSON would refuse.
    poisons = ["\ud800" + "x" * 30_000, json.loads("[" * 300 + "]" * 300)]
    for session_id, poison in zip(members, poisons, strict=False):
        body = json.dumps({"nodes": [node("odd", inputs=poison)]})
        headers = {"Content-Type": "application/json"}
        agent.server.call("POST", f"/sessions/{session_id}/nodes", content=body, headers=headers)
    for session_id in members:
        agent.add_score(session_id, score=0.5, explanation=REASON)
    hurried(cli).export(agent.add_cohort(members))
    assert drops_in(snap) == dict.fromkeys(members[:2], "server-cannot-send")
    assert [trace["trace_id"] for trace in traces_in(snap)] == members[2:]


@pytest.mark.both_servers
def test_a_time_at_the_end_of_the_calendar_is_unknown(cli, agent, judged, snap):
    times = ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z", "0001-01-01T05:00:00Z"]
    members = [
        judged(session(node("span", **{field: time}), llm(**{field: time})))
        for time in times
        for field in ("started_at", "ended_at")
    ]
    cli.export(agent.add_cohort(members))
    assert [trace["trace_id"] for trace in traces_in(snap)] == members


def in_large_pages(pages, request):
    """Answer for any session's nodes with pages of 3 MB."""
    if not request.is_for_nodes:
        return None
    path, _, cursor = request.path.partition("&cursor=")
    number = int(cursor.partition("&")[0] or 1)

    def pad(page):
        filler = {"id": str(number), "external_id": str(number), "inputs": ["x" * 1000] * 3000}
        page["items"] = [*(page["items"] if number == pages else []), page["items"][0] | filler]
        page["next_cursor"] = str(number + 1) if number < pages else None

    return request.forward(path).edited(pad)


def test_memory_does_not_grow_with_jobs(cli, proxy, large, snap):
    """These sixty sessions would take 700 MB if all were held at once."""

    def compressing(request):
        reply = in_large_pages(4, request)
        if reply and "gzip" in request.headers["Accept-Encoding"]:
            compressed.append(request.path)
            return Reply(
                200, gzip.compress(reply.body), reply.headers | {"Content-Encoding": "gzip"}
            )
        return reply

    compressed = []
    proxy.reset(compressing)
    cli.export(large, "--jobs", 64, preexec_fn=partial(cap_memory, 250))
    assert len(traces_in(snap)) == 60 and not compressed


@pytest.mark.parametrize("mebibytes", [80, 100, 130])
def test_running_out_of_memory_in_a_session_is_a_named_error(cli, proxy, cohort, snap, mebibytes):
    proxy.reset(partial(in_large_pages, 40))
    cli.export_fails("out-of-memory", 4, cohort, preexec_fn=partial(cap_memory, mebibytes))
    assert proxy.node_requests and not (snap / "traces.jsonl").exists()
