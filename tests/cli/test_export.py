import hashlib
import json

import pytest

from tests.harness.cli import REASON, contents, drops_in, fingerprint_in, hash_of, ingest, traces_in
from tests.harness.seed import Agent, add_evaluator
from tests.harness.server import NEWEST
from tests.harness.sessions import PROMPT, agent_run, chat, llm, node, session

SUBAGENT = [
    node("helper", "subagent_call"),
    llm("inner", "q", "a", "p", links=[{"external_id": "helper", "kind": "parent"}]),
]
KEPT = [
    (chat("Line\u2028break", "A\x85"), {"score": 0.25}, ("Line\u2028break", "A\x85", 0.25)),
    (session(llm("a", "Q", "A"), *SUBAGENT), {"score": True}, ("Q", "A", 1.0)),
    (
        session(llm("a", "Q1", "A1"), llm("b", "Q2", "A2")),
        {"value": "bad", "passed": False},
        ("[turn 1] Q1\n[turn 2] Q2", "[turn 1] A1\n[turn 2] A2", 0.0),
    ),
]
GOOD = {"score": 0.5}
DROPPED = {
    "session-not-completed": (chat(status="failed"), GOOD),
    "judge-score-unavailable": (chat(), GOOD | {"name": "tone"}),
    "ambiguous-evaluation": (chat(), GOOD),
    "judge-score-unsupported": (chat(), {"value": "fine"}),
    "judge-score-out-of-range": (chat(), {"score": 1.5}),
    "judge-rationale-missing": (chat(), GOOD | {"explanation": None}),
    "root-llm-unavailable": (session(*SUBAGENT), GOOD),
    "payload-truncated": (
        chat(framework="langgraph") | {"nodes": [llm(inputs={"__kitaru_capture__": "cut"})]},
        GOOD,
    ),
    "system-prompt-unavailable": (chat(prompt=None), GOOD),
    "multiple-system-prompts": (session(llm("a"), llm("b", prompt="Other.")), GOOD),
    "input-unavailable": (chat(question=None), GOOD),
    "output-unavailable": (chat(answer=None), GOOD),
    "rationale-below-quality-floor": (chat(), GOOD | {"explanation": "Fine."}),
    "prompt-hash-partition": (chat(prompt="Older."), GOOD),
}


@pytest.mark.both_servers
def test_one_session_for_each_rule(cli, proxy, server, agent, snap):
    judge_name, [judge] = add_evaluator(server)

    def add(record, result):
        session_id = agent.add_session(record)
        agent.add_score(session_id, **{"judge": judge, "explanation": REASON} | result)
        return session_id

    kept = {add(record, result): expected for record, result, expected in KEPT}
    dropped = {reason: add(*case) for reason, case in DROPPED.items()}
    if server.version == NEWEST:  # On 0.22 only a worker can add a second row of one name.
        agent.add_score(dropped["ambiguous-evaluation"], score=0.1)
    else:
        del dropped["ambiguous-evaluation"]
    cohort = agent.add_cohort([*kept, *dropped.values()])

    done = cli.export(cohort, "--json")

    selected = len(kept) + len(dropped)
    assert traces_in(snap)[:3] == [
        {
            "trace_id": session_id,
            "input": question,
            "output": answer,
            "judge": {"score": score, "rationale": REASON},
            "prompt_hash": hash_of(PROMPT),
            "meta": {"model": "small"},
        }
        for session_id, (question, answer, score) in kept.items()
    ]
    assert drops_in(snap) | drops_in(snap, "batch") == {id: why for why, id in dropped.items()}
    assert drops_in(snap, "losses") == {}
    assert ingest(traces_in(snap)) == list(kept)
    assert len(proxy.node_requests) == 11
    assert (
        f"Sessions selected:                  {selected}\nTraces mapped:                       5\n"
        in done.stderr
    )
    assert (
        "In batch:                            3\n  rationale-below-quality-floor      1\n"
        in done.stderr
    )
    checksum = hashlib.sha256(contents(snap)["traces.jsonl"]).hexdigest()
    counts = {"sessions_selected": selected, "traces_mapped": 5, "in_batch": 3, "reused": False}
    assert json.loads(done.stdout).items() >= (counts | {"traces_sha256": checksum}).items()
    evaluators = server.call("GET", "/evaluators?size=1000")["items"]
    assert (
        fingerprint_in(snap).items()
        >= {
            "source": "kitaru",
            "cohort_id": cohort["id"],
            "cohort_version_id": cohort["version_id"],
            "agent_id": agent.id,
            "evaluation_name": "quality",
            "evaluator_id": next(each["id"] for each in evaluators if each["name"] == judge_name),
            "evaluator_version": 1,
            "judge_fingerprint": f"{judge_name}@1",
        }.items()
    )


@pytest.mark.both_servers
def test_more_than_one_page_with_a_version_added_mid_export(cli, proxy, agent, cohort, snap):
    unjudged = agent.copy_session(agent.add_session(chat()), 1100)
    version = agent.add_version(cohort, add=unjudged)
    added = []

    def add_a_version(request):
        if request.is_for_sessions:
            added.append(agent.add_version(cohort, remove=[unjudged[len(added)]]))

    proxy.reset(add_a_version)
    cli.export(cohort)
    assert len(added) > 1
    assert [trace["trace_id"] for trace in traces_in(snap)] == cohort["members"]
    assert list(drops_in(snap)) == unjudged
    assert fingerprint_in(snap)["cohort_version_id"] == version["id"]
    assert sorted(proxy.node_requests) == cohort["members"]
    assert sum("/evaluations?" in path and "size=1000" in path for path in proxy.paths) == 1


@pytest.mark.both_servers
def test_a_cohort_by_name_version_or_id(cli, server, agent, cohort, snap):
    agent.add_version(cohort, remove=cohort["members"][:2])
    deleted = agent.add_version(cohort, remove=cohort["members"][2:4])
    server.call("DELETE", f"/cohort-versions/{deleted['id']}")
    for reference, size in (
        (cohort["name"], 4),
        (f"{cohort['name']}@1", 6),
        (cohort["version_id"], 6),
    ):
        cli.export(reference, "--refresh", "--agent", agent.name)
        assert len(traces_in(snap)) == size
    assert "2, 1" in cli.export_fails("cohort-not-found", 2, f"{cohort['name']}@3", "--refresh")


def test_tool_calls_are_fetched_only_where_a_node_hangs_below_one(cli, proxy, agent, judged, snap):
    plain, delegating = (agent_run("Q", "A", tool_results=["found"]) for _ in range(2))
    delegating["nodes"].append(llm("inner", "q", "a", "p", parent="tool-0"))
    members = [judged(plain), judged(delegating)]
    cli.export(agent.add_cohort(members))
    assert [trace["output"] for trace in traces_in(snap)] == ["A", "A"]
    assert sorted(proxy.node_requests) == [*members, members[1]]


def test_two_cohorts_of_one_name_need_an_agent(cli, server, agent, cohort, snap):
    Agent(server).add_cohort([], cohort["name"])
    assert f"--agent {agent.name}" in cli.export_fails("ambiguous-cohort", 2, cohort)
    cli.export(cohort, "--agent", agent.name)
    assert len(traces_in(snap)) == 6


@pytest.mark.both_servers
def test_refusals_name_the_next_step_and_write_nothing(cli, agent, cohort, tmp_path):
    name = cohort["name"]
    assert f"Did you mean {name}" in cli.export_fails("cohort-not-found", 2, name[:-1])
    assert "no agent" in cli.export_fails("cohort-not-found", 2, name, "--agent", "nobody")
    assert "no versions" in cli.export_fails("cohort-not-found", 2, agent.add_cohort())
    assert "mean quality?" in cli.export_fails(
        "evaluation-not-found", 2, name, "--evaluation", "qualty"
    )
    assert "--evaluator manual" in cli.export_fails(
        "evaluation-not-found", 2, name, "--evaluator", "x"
    )
    assert "has no sessions" in cli.export_fails("too-few-traces", 1, agent.add_cohort([]))
    assert list(tmp_path.iterdir()) == []


def test_two_versions_of_an_evaluator_are_refused_before_any_nodes(
    cli, proxy, server, agent, judged
):
    name, versions = add_evaluator(server, versions=2)
    cohort = agent.add_cohort([judged(chat(), judge=version) for version in versions])
    assert f"--evaluator {name}@2" in cli.export_fails("ambiguous-evaluation", 2, cohort)
    assert proxy.node_requests == []


def test_a_second_judge_on_a_later_page_is_refused_before_any_nodes(
    cli, proxy, server, agent, judged
):
    _, [judge] = add_evaluator(server)
    oldest, manual = judged(chat(), judge=judge), judged(chat())
    cohort = agent.add_cohort([oldest, manual, *agent.copy_session(manual, 1000)])
    cli.export_fails("ambiguous-evaluation", 2, cohort)
    assert proxy.node_requests == []


def test_limit_takes_the_newest_but_judges_the_scale_on_all(cli, proxy, agent, judged, snap):
    stars = [judged(chat(), score=score, passed=score > 2) for score in (5.0, 4.0, 1.0)]
    cli.export(agent.add_cohort(stars), "--limit", 1)
    assert [(t["trace_id"], t["judge"]["score"]) for t in traces_in(snap)] == [(stars[2], 0.0)]
    assert proxy.node_requests == stars[2:]


@pytest.mark.both_servers
def test_an_empty_result_fails_the_gate_unless_it_is_asked_for(cli, agent, judged, snap):
    cohort = agent.add_cohort([judged(chat(answer=None))])
    assert "output-unavailable" in cli.export_fails("too-few-traces", 1, cohort)
    assert contents(snap) == {}
    cli.export(cohort, "--min-traces", 0)
    assert traces_in(snap) == []
    cli.fails("too-few-traces", 1, "init", snap)


def test_a_bad_night_does_not_replace_a_good_snapshot(cli, agent, cohort, snap):
    cli.export(cohort)
    before = contents(snap)
    agent.add_version(cohort, add=[agent.add_session(chat()) for _ in range(2)])
    gate = ["--refresh", "--quiet", "--max-drop-rate"]
    assert "judge-score-unavailable" in cli.export_fails(
        "drop-rate-exceeded", 1, cohort, *gate, 0.24
    )
    failed = json.loads(cli.export(cohort, "--min-traces", 7, "--json", code=1).stdout)
    assert (failed["error"]["name"], failed["in_batch"]) == ("too-few-traces", 6)
    assert contents(snap) == before
    assert cli.export(cohort, *gate, 0.25).stderr == ""


def test_to_standard_output_only_when_whole_and_with_no_stray_copy(cli, cohort, snap, tmp_path):
    (tmp_path / "temp").mkdir()
    cli = cli.but(TMPDIR=str(tmp_path / "temp"))
    printed = cli.export(cohort, "-o", "-").stdout
    assert cli.export(cohort, "-o", "-", "--min-traces", 7, code=1).stdout == ""
    assert list(tmp_path.rglob("*")) == [tmp_path / "temp"]
    cli.export(cohort)
    assert printed == (snap / "traces.jsonl").read_text()


def test_prompts_that_vary_per_request_are_pointed_out(cli, agent, judged):
    prompts = [f"{PROMPT}\nToday is day {day}.\nBe kind." for day in range(4)]
    report = cli.export(agent.add_cohort([judged(agent_run("Q", "A", p)) for p in prompts])).stderr
    assert "The prompt varies" in report and "Today is" not in report
    assert "Next:\n  kitaru2tracegrad init snap\n" in report
    mostly_one = [judged(agent_run("Q", "A", p)) for p in (PROMPT, PROMPT, prompts[0])]
    assert "The prompt varies" not in cli.export(agent.add_cohort(mostly_one), "--refresh").stderr


def test_a_template_that_fits_no_trace_shows_where_it_differs(cli, cohort):
    (cli.cwd / "prompt.md").write_text("You are a support agent.\nBe {tone} and thorough.")
    assert "line 2" in cli.export_fails("too-few-traces", 1, cohort, "--template", "prompt.md")


def test_a_sessions_control_characters_never_reach_the_terminal(cli, agent, judged):
    evil = "\x1b]0;title\x07\x9b2J\u202e\r\n::error::forged"
    members = [
        judged(agent_run(evil, evil, f"{evil}{n}", model=evil), explanation=REASON + evil)
        for n in range(2)
    ]
    cohort = agent.add_cohort([*members, judged(chat(answer=[evil]))])
    runs = [cli.export(cohort, "--json"), cli.run("cat", "snap")]
    runs += [cli.run("show", "snap", *what) for what in (["1"], ["2", "--json"], ["3"])]
    lines = "".join(run.stdout + run.stderr for run in runs).split("\n")
    assert all(line.isprintable() and not line.lstrip().startswith("::") for line in lines)
    assert any("\\x1b]0;title" in line for line in lines)
