"""Scores that a real Kitaru worker wrote."""

import json
import os
import re
import subprocess
from collections import defaultdict

import pytest

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.source.filters import where
from tests.harness.cli import REASON, fingerprint_in, traces_in
from tests.harness.programs import CACHE, python_environment
from tests.harness.seed import add_evaluator
from tests.harness.sessions import chat, llm, node, session
from tests.scores.judges import judge, row

RESULT_FIELDS = (
    "name",
    "evaluator_name",
    "data_type",
    "score",
    "value",
    "passed",
    "min_score",
    "max_score",
)

# Like Kitaru's built-in checks, it counts faults, so 0 passes.
EVALUATOR = b"""
from kitaru.api_models.v1.evaluation import EvaluationResult

def evaluate(session, banned):
    faults = session.nodes[0].outputs["text"].count(banned)
    why = f"The answer uses the word {banned} {faults} times."
    return EvaluationResult(name="quality", score=float(faults), passed=not faults, explanation=why)
"""


# The parameters under which one session passes every check, and the other fails it.
CHECKS = {
    "kitaru/output-contract": {"expected": {"answer": "Yes."}, "required_paths": ["/answer"]},
    "kitaru/resource-budget": {"max_nodes": 3},
    "kitaru/tool-policy": {"required_tools": ["lookup"], "forbidden_tools": ["refund"]},
    "kitaru/model-policy": {"allowed_models": ["small"]},
    "kitaru/workflow-conformance": {"expected_tools": ["lookup"]},
}


def run_worker(server, members, evaluators, home, **variables):
    body = {"input_session_ids": members, "evaluators": evaluators}
    job = server.call("POST", "/evaluations", body)
    options = ["--job-id", job["id"], "--poll-interval", "0.2", "--timeout", "600"]
    environment = server.environment() | {"HOME": home, "XDG_CACHE_HOME": home} | variables
    command = [server.bin / "kitaru", "worker", "start", *options, "--concurrency", "2"]
    subprocess.run(command, env=environment, cwd=home, check=True)


@pytest.mark.both_servers
def test_no_built_in_evaluator_exports_a_misleading_score(
    cli, server, agent, snap, tmp_path_factory
):
    def tool(key, name, **fields):
        return node(key, "tool_call", name=name, tool_name=name, inputs={}, **fields)

    healthy = session(
        tool("a", "lookup", outputs="found"), llm(cost="0.01"), outputs={"answer": "Yes."}
    )
    faults = [tool(key, "refund", status="failed", error="denied") for key in "abc"]
    faulty = session(*faults, llm(model="large", cost="0.9"), outputs={"other": 1})
    members = [agent.add_session(record) for record in (healthy, faulty)]
    cohort = agent.add_cohort(members)["name"]
    listed = server.call("GET", "/evaluators", params={"size": 1000})["items"]
    built_in = {each["name"] for each in listed if each["name"].startswith("kitaru/")}
    assert built_in > CHECKS.keys()
    # The worker installs the evaluators' package with uv.
    path = os.pathsep.join([str(python_environment("uv", "uv")), os.environ["PATH"]])
    evaluators = [{"evaluator": name, "params": CHECKS.get(name, {})} for name in built_in]
    home = tmp_path_factory.mktemp("worker")
    run_worker(server, members, evaluators, home, PATH=path, UV_CACHE_DIR=CACHE / "uv-downloads")

    by_result = defaultdict(list)
    for member in members:
        for stored in server.call(
            "GET", "/evaluations", params=where(session_id=member) | {"size": 1000}
        )["items"]:
            by_result[stored["evaluator_name"], stored["name"]].append(stored)
    assert {evaluator for evaluator, _ in by_result} == built_in
    for rows in by_result.values():
        records = [{key: each[key] for key in RESULT_FIELDS if key in each} for each in rows]
        # Also alone, as in a cohort of failures, where no comparison shows the direction.
        for some in (records, records[:1], records[1:]):
            try:
                _, found = judge(*(row() | each for each in some))
            except CommandFailed as refusal:
                assert refusal.error is UserError.SCORE_DIRECTION_UNKNOWN
                found = [None] * len(some)
            scores = [each if isinstance(each, float) else None for each in found]
            assert scores == [each["passed"] for each in some], some

    for evaluator, name in (("kitaru/cost", "cost"), ("kitaru/tool-health", "failed_calls")):
        # Older built-ins write this count as text, so each session drops and the batch is empty.
        is_text = by_result[evaluator, name][0]["data_type"] == "str"
        error = ("too-few-traces", 1) if is_text else ("score-direction-unknown", 2)
        cli.export_fails(*error, cohort, "--evaluator", evaluator, "--evaluation", name)
    flags = ["--evaluator", "kitaru/tool-policy", "--evaluation", "required_tools"]
    report = " ".join(cli.export(cohort, *flags).stderr.split())
    assert [trace["judge"]["score"] for trace in traces_in(snap)] == [1.0, 0.0]
    assert "Passes and failures have the same rationale" in report
    assert (
        json.loads(cli.run("list", "--cohort", cohort, "--json").stdout)["export_command"] is None
    )


@pytest.mark.both_servers
def test_a_workers_scores_reruns_and_parameters(cli, proxy, server, agent, snap, tmp_path_factory):
    name, _ = add_evaluator(server, script=EVALUATOR)
    members = [agent.add_session(chat(answer=answer)) for answer in ("Yes.", "Sorry, no.")]
    cohort = agent.add_cohort(members)

    def evaluate(banned):
        evaluators = [{"evaluator": name, "params": {"banned": banned}}]
        run_worker(server, members, evaluators, tmp_path_factory.mktemp("worker"))

    evaluate("Sorry")
    evaluate("Sorry")
    report = " ".join(cli.export(cohort).stderr.split())
    assert [trace["judge"]["score"] for trace in traces_in(snap)] == [1.0, 0.0]
    assert "passing scores average below failing ones" in report
    first = fingerprint_in(snap)["judge_fingerprint"]
    assert re.fullmatch(rf"{name}@1\+[0-9a-f]{{8}}/passed", first)
    assert sum("/spec" in path for path in proxy.paths) <= 2

    evaluate("Yes")
    refusal = cli.export_fails("ambiguous-evaluation", 2, cohort, "--refresh")
    [second] = set(re.findall(r"--evaluator (\S+)", refusal)) - {first.removesuffix("/passed")}
    cli.export(cohort, "--refresh", "--evaluator", second)
    assert [trace["judge"]["score"] for trace in traces_in(snap)] == [0.0, 1.0]


@pytest.mark.parametrize("server", ["oldest"], indirect=True)
def test_a_deleted_evaluators_rows_are_not_manual(cli, server, agent, tmp_path_factory):
    members = [agent.add_session(chat())]
    names = [add_evaluator(server, script=EVALUATOR)[0] for _ in range(2)]
    evaluators = [{"evaluator": name, "params": {"banned": "Sorry"}} for name in names]
    run_worker(server, members, evaluators, tmp_path_factory.mktemp("worker"))
    # Kitaru 0.24 does this when an evaluator is deleted. The schema of 0.27 would not allow it.
    server.sql("UPDATE evaluation SET evaluator_version_id = NULL WHERE session_id = %s", members)
    agent.add_score(members[0], score=0.5, explanation=REASON)
    refusal = cli.export_fails("ambiguous-evaluation", 2, agent.add_cohort(members))
    assert refusal.count("--evaluator deleted@") == 2 and "--evaluator manual " in refusal
