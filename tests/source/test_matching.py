"""A reply that is not to our request is never data."""

import itertools
from functools import partial

import pytest

from kitaru2tracegrad.source.filters import that
from kitaru2tracegrad.source.matching import may_satisfy, why_not_asked_for
from tests.harness.cli import REASON, contents, traces_in
from tests.harness.proxy import RESET, Reply

PROBLEM = "application/problem+json"
ROW = {"name": "a", "task_id": None, "started_at": "2026-01-05T10:00:00Z"}
ROW["ended_at"] = "9999-12-31T23:59:59.999999"


TRUE, FALSE, UNKNOWN = that("name", "eq", "a"), that("name", "eq", "b"), that("tag", "eq", "a")


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        (TRUE, True),
        (FALSE, False),
        (UNKNOWN, True),
        (that("name", "ne", "a"), False),
        (that("name", "in", ["b", "a"]), True),
        (that("name", "in", ["ab"]), False),
        (that("task_id", "is_null", None), True),
        (that("name", "is_null", None), False),
        (that("task_id", "ge", "2026-01-05T10:00:00Z"), False),
        (that("started_at", "ge", "2026-01-05T12:00:00+02:00"), True),
        (that("started_at", "lt", "2026-01-05T12:00:00+02:00"), False),
        (that("started_at", "lt", "2026-01-05T10:00:00.000001Z"), True),
        (that("ended_at", "lt", "2026-01-05T10:00:00Z"), True),
        ({"and": [TRUE, UNKNOWN]}, True),
        ({"and": [FALSE, UNKNOWN]}, False),
        ({"or": [FALSE, UNKNOWN]}, True),
        ({"or": [TRUE, UNKNOWN]}, True),
        ({"or": [FALSE, {"and": [TRUE, FALSE]}]}, False),
    ],
)
def test_a_row_is_held_to_the_filter_as_far_as_it_can_tell(condition, verdict):
    assert may_satisfy(ROW, condition) is verdict


@pytest.mark.parametrize(
    ("path", "reply"),
    [
        ("/cohort-versions/{}", {"id": "x"}),
        ("/cohorts/{}/versions", {"items": [{"id": "v", "cohort_id": "x"}]}),
        ("/sessions/{}/nodes", {"items": [{"id": "n", "session_id": "x"}]}),
        ("/sessions/{}/full", {"nodes": [{"id": "n", "session_id": "x"}]}),
        ("/tasks/{}/spec", {"task_id": "x"}),
    ],
)
def test_a_reply_is_held_to_the_id_in_the_path(path, reply):
    assert why_not_asked_for(path.format("x"), {}, reply) is None
    assert why_not_asked_for(path.format("y"), {}, reply)


@pytest.mark.both_servers
def test_passing_mix_ups_change_no_byte(cli, proxy, agent, cohort, snap):
    first, second, third, fourth, *_ = cohort["members"]
    agent.add_score(first, "toxicity", score=0.9, explanation=REASON)
    other = agent.add_cohort([first])
    cli.export(cohort, "-o", "clean")
    swaps = {
        cohort["name"]: other["name"],
        f"{cohort['id']}/versions": f"{other['id']}/versions",
        "quality": "toxicity",
        f"{second}/nodes": f"{first}/nodes",
        f"{third}/nodes?include_payloads=true": f"{third}/nodes?include_payloads=false",
    }

    def meddle(request):
        if f"{fourth}/" in request.path and proxy.node_requests.count(fourth) == 1:
            return Reply(body=b'{"items": [], "next_cursor": null}')
        asked = next((text for text in list(swaps) if text in request.path), None)
        return asked and request.forward(request.path.replace(asked, swaps.pop(asked)))

    proxy.reset(meddle)
    cli.export(cohort)
    assert not swaps
    assert contents(snap) == contents(cli.cwd / "clean")


def once(is_meant, reply):
    """Answer the first such request with `reply(request)`."""
    count = itertools.count()
    return lambda request: reply(request) if is_meant(request) and not next(count) else None


def test_one_stray_reply_changes_no_byte(cli, together, agent, cohort):
    members = cohort["members"]
    wanted, sibling = agent.add_cohort(members[:3]), agent.add_cohort(members[::2])
    cli.export(wanted, "-o", "clean")

    def passes(is_meant, reply, faulty, proxy, snap):
        struck = []
        proxy.reset(once(is_meant, lambda request: struck.append(1) or reply(request)))
        faulty.export(wanted["version_id"], "--since", "9999d")
        assert struck and traces_in(snap) == traces_in(cli.cwd / "clean")

    def at(part):
        return lambda request: part in request.path

    def edited(edit):
        return lambda request: request.forward().edited(edit)

    def siblings(request):
        return request.forward(request.path.replace(wanted["version_id"], sibling["version_id"]))

    short = [edited(lambda page: page["items"].pop()), edited(lambda page: page["items"].clear())]
    huge = {"Content-Length": 200_000_000, "Content-Type": "application/json"}
    not_found = b'{"title": "Not Found", "detail": "No route matched"}'
    nodes = [
        lambda _: Reply(502, b"x", huge),
        lambda _: Reply(200, b"{", huge),
        edited(lambda page: page.update(items=None)),
        edited(lambda page: page["items"][0].update(node_type=7)),
        lambda _: Reply(302, b"", {"Location": "mailto:ops"}),
        lambda _: Reply(503, b"", {"Retry-After": "Wed, 21 Oct 99999999999 07:28:00 GMT"}),
    ]
    cases = [
        (at("/sessions?filter"), siblings),
        *((at(f"/{rows}?filter"), each) for rows in ("sessions", "evaluations") for each in short),
        *((at("/nodes"), reply) for reply in nodes),
        (at("/cohort-versions"), lambda _: Reply(404, not_found, {"Content-Type": PROBLEM})),
    ]
    together(*(partial(passes, *case) for case in cases))


def cache_of(collection):
    """A cache of one collection's good replies, which ignores the query string."""
    stored = {}

    def meddle(request):
        path = request.path.partition("?")[0]
        reply = stored.get(path) or request.forward()
        if reply.status == 200 and path.endswith(collection):
            stored[path] = reply
        return reply

    return meddle


def test_a_lasting_mix_up_ends_in_a_named_error(together, agent, cohort):
    members = cohort["members"]
    a, b = agent.add_cohort(members[:3]), agent.add_cohort(members[3:])
    for session_id in members:
        agent.add_score(session_id, "toxicity", score=0.9, explanation=REASON)

    def cached(collection, before, after, cli, proxy, snap):
        cache = cache_of(collection)
        proxy.reset(lambda request: None if "size=0" in request.path else cache(request))
        cli.export(*before, "-o", "other", code=None)
        proxy.reset(cache)
        assert "caching" in cli.export_fails("server-error", 3, *after)
        assert contents(snap) == {}

    def cached_after_a_blip(blip, cli, proxy, snap):
        cache, first_probe = (
            cache_of("/sessions"),
            once(lambda r: "size=0" in r.path, lambda _: blip),
        )
        proxy.reset(lambda request: first_probe(request) or cache(request))
        assert "caching" in cli.export_fails("server-error", 3, b)

    def lasting(error, meddle, cli, proxy, snap):
        proxy.reset(meddle)
        cli.export_fails(error, 3, cohort)
        assert contents(snap) == {}

    def other_nodes(request):
        return request.forward(request.path.replace(f"{members[1]}/", f"{members[0]}/"))

    def listing(edit, request):
        path = request.path.replace("&cursor=again", "")
        return request.forward(path).edited(edit) if request.is_for_sessions else None

    broken_listings = [
        lambda page: page["items"].pop(),
        lambda page: page["items"].__setitem__(0, page["items"][1]),
        lambda page: page.update(next_cursor="again"),
        lambda page: page.update(items=[], next_cursor="again"),
    ]
    together(
        partial(cached, "/cohorts", [a], [b]),
        partial(cached, "/sessions", [a], [b]),  # One agent and one size: the rows fit both.
        partial(cached, "/evaluations", [a, "--evaluation", "toxicity"], [a]),
        partial(cached, "/evaluations", [a], [cohort]),  # The rows fit, but half are missing.
        *(partial(cached_after_a_blip, blip) for blip in (Reply(502), RESET)),
        partial(lasting, "server-error", other_nodes),
        *(partial(lasting, "incomplete-cohort", partial(listing, e)) for e in broken_listings),
    )


def test_no_cache_leaves_no_erased_text_in_the_folder(cli, proxy, server, cohort, snap):
    def holders():
        return [p.name for p in snap.rglob("*") if p.is_file() and b"Q0" in p.read_bytes()]

    cli.export(cohort)
    # An export that fails halfway leaves the same text in its journal.
    count = itertools.count()
    proxy.reset(lambda request: Reply(403) if request.is_for_nodes and next(count) > 3 else None)
    cli.export_fails("not-authenticated", 3, cohort, "--refresh", "--no-cache", "--jobs", 1)
    assert sorted(holders()) == ["journal", "traces.jsonl"]

    erase = "UPDATE session_node SET inputs = replace(inputs::text, 'Q0', 'XX')::jsonb"
    server.sql(f"{erase} WHERE session_id = %s", [cohort["members"][0]])
    proxy.reset()
    cli.export(cohort, "--refresh", "--no-cache")
    assert holders() == []
    assert traces_in(snap)[0]["input"] == "XX"
    assert sorted(proxy.node_requests) == sorted(cohort["members"])
