"""Every recorded session and cohort, through a real server and the installed command."""

import json

import pytest

from tests.harness.cli import drops_in, hash_of, ingest, traces_in
from tests.harness.labels import against_label, against_truth
from tests.harness.mapping import DEPLOYMENTS, FIXTURES


@pytest.mark.both_servers
def test_each_recorded_session_gives_its_label(cli, agent, judged, snap):
    ids = {name: judged(record) for name, record in FIXTURES.items()}
    cli.export(agent.add_cohort(ids.values()), "--multi-turn", "last-turn")
    traces, drops = {trace["trace_id"]: trace for trace in traces_in(snap)}, drops_in(snap)
    losses = json.loads((snap / "drops.json").read_text())["losses"]
    prompts = {hash_of(p := r["expected"].get("system_prompt", "")): p for r in FIXTURES.values()}

    def outcome(session_id):
        if (trace := traces.get(session_id)) is None:
            return {"reason": drops[session_id]}
        return {
            "input": trace["input"],
            "output": trace["output"],
            "system_prompt": prompts.get(trace["prompt_hash"]),
            "model": trace.get("meta", {}).get("model"),
            "losses": [row["reason"] for row in losses if row["session_id"] == session_id],
        }

    wrong = {name: against_label(name, FIXTURES[name], **outcome(ids[name])) for name in ids}
    assert {name: what for name, what in wrong.items() if what} == {}


@pytest.mark.both_servers
@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("chat", ["--prompt", "prompt.md"]),
        ("tools", ["--prompt", "prompt.md"]),
        ("template", ["--template", "prompt.md"]),
        ("handoff", ["--prompt", "prompt.md", "--multi-prompt", "answering"]),
    ],
)
def test_each_deployment_gives_its_truth(cli, agent, judged, snap, kind, flags):
    cohorts = [cohort for name, cohort in DEPLOYMENTS.items() if name.startswith(kind)]
    [prompt] = {cohort["prompt"] for cohort in cohorts}
    (cli.cwd / "prompt.md").write_text(prompt + "\n")
    truths = {judged(each): each["truth"] for cohort in cohorts for each in cohort["sessions"]}
    cli.export(agent.add_cohort(truths), "--with-tools", "--multi-turn", "transcript", *flags)
    traces = traces_in(snap)
    assert ingest(traces) == [key for key, truth in truths.items() if truth["belongs"]]
    for trace in traces:
        assert trace["prompt_hash"] == hash_of(prompt)
        truth = truths[trace["trace_id"]]
        assert against_truth(truth, trace["input"], trace["output"], with_tools=True) == {}
