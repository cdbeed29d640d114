import itertools
import json
import resource

import pytest

from kitaru2tracegrad import limits
from tests.harness.cli import drops_in, traces_in
from tests.harness.proxy import Reply
from tests.harness.sessions import chat, llm, node, session

NUMBERS = itertools.count()


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (500 * limits.MEBIBYTE,) * 2)


@pytest.mark.both_servers
def test_a_20_mb_answer_and_a_chain_3000_deep_map(cli, agent, judged, snap):
    answer = "twenty bytes of text" * 1_000_000
    chain = [node(f"n{depth}", parent=f"n{depth - 1}" if depth else None) for depth in range(3000)]
    deep = session(*chain, llm(answer="From below.", parent="n2999"))
    cli.export(agent.add_cohort([judged(chat(answer=answer)), judged(deep)]), preexec_fn=cap_memory)
    assert [trace["output"] for trace in traces_in(snap)] == [answer, "From below."]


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
    ],
    ids=["bytes", "depth", "nodes", "odd values elsewhere", "a lone surrogate in the answer"],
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


def test_payloads_that_kitaru_stores_but_cannot_send_drop_by_name(cli, server, agent, judged, snap):
    members = [judged(chat(imported_from="in-house")) for _ in range(3)]
    # Past 20 kB a payload is stored as a blob, which takes what PostgreSQL's JSON would refuse.
    poisons = ["\ud800" + "x" * 30_000, json.loads("[" * 300 + "]" * 300)]
    for session_id, poison in zip(members, poisons, strict=False):
        body = json.dumps({"nodes": [node("odd", inputs=poison)]})
        headers = {"Content-Type": "application/json"}
        server.call("POST", f"/sessions/{session_id}/nodes", content=body, headers=headers)
    cli.export(agent.add_cohort(members))
    assert drops_in(snap) == dict.fromkeys(members[:2], "session-unreadable")
    assert [trace["trace_id"] for trace in traces_in(snap)] == members[2:]


def test_a_server_that_can_send_no_payloads_is_a_failure(cli, proxy, cohort):
    proxy.reset(lambda request: Reply(500) if "include_payloads" in request.path else None)
    assert "cannot send" in cli.export_fails("server-error", 3, cohort)
