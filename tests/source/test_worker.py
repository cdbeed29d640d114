"""Scores that a real Kitaru worker wrote."""

import re
import subprocess

import pytest

from tests.harness.cli import fingerprint_in, traces_in
from tests.harness.seed import add_evaluator
from tests.harness.sessions import chat

# Like Kitaru's built-in checks, it counts faults, so 0 passes.
EVALUATOR = b"""
from kitaru.api_models.v1.evaluation import EvaluationResult

def evaluate(session, banned):
    faults = session.nodes[0].outputs["text"].count(banned)
    why = f"The answer uses the word {banned} {faults} times."
    return EvaluationResult(name="quality", score=float(faults), passed=not faults, explanation=why)
"""


@pytest.mark.both_servers
def test_a_workers_scores_reruns_and_parameters(cli, proxy, server, agent, snap, tmp_path_factory):
    name, _ = add_evaluator(server, script=EVALUATOR)
    members = [agent.add_session(chat(answer=answer)) for answer in ("Yes.", "Sorry, no.")]
    cohort = agent.add_cohort(members)

    def evaluate(banned):
        evaluators = [{"evaluator": name, "params": {"banned": banned}}]
        job = server.call(
            "POST", "/evaluations", {"input_session_ids": members, "evaluators": evaluators}
        )
        home = str(tmp_path_factory.mktemp("worker"))
        options = ["--job-id", job["id"], "--poll-interval", "0.2", "--timeout", "120"]
        environment = server.environment() | {"HOME": home, "XDG_CACHE_HOME": home}
        command = [server.bin / "kitaru", "worker", "start", *options]
        subprocess.run(command, env=environment, cwd=home, check=True)

    evaluate("Sorry")
    evaluate("Sorry")
    report = cli.export(cohort).stderr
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
