"""Each recorded team's cohort gives a batch with the failure rate that its script had."""

import json

import pytest

from tests.harness.cli import ingest, traces_in
from tests.harness.seed import TEAMS

LABELLED_POLICY = "--evaluation policy --label-rationales"
FLAGS = {
    "judged-per-turn": ["--evaluation quality"],
    "long-chats": ["--evaluation quality"],
    "retrieval-chats": [
        "--evaluation quality",
        "--evaluation human_takeover --scale 1..0",
        LABELLED_POLICY,
        "--evaluation policy --evaluation quality --combine mean",
    ],
    "reviewed-by-people": ["--reviews"],
    "jinja-prompt": [
        LABELLED_POLICY,
        "--evaluation policy --evaluation escalations --scale escalations=1..0",
    ],
}


def is_failure(record):
    """What the script made of the session, or None where its reviewer could not tell."""
    if "review" in record:
        return {"problematic": True, "acceptable": False}.get(record["review"]["verdict"])
    scores = {each["name"]: each.get("score") for each in record["evaluations"]}
    return record["truth"].get("bad", scores.get("policy", scores.get("quality")) < 0.5)


@pytest.mark.both_servers
@pytest.mark.parametrize("team", FLAGS)
def test_a_batch_has_the_true_failure_rate(cli, agent, snap, team):
    cohort = agent.add_team(team)
    (cli.cwd / "prompt.j2").write_text(json.loads((TEAMS / f"{team}.json").read_text())["prompt"])
    template = ["--template", "prompt.j2"] if team == "jinja-prompt" else []
    truth = {
        member: is_failure(record)
        for member, record in zip(cohort["members"], cohort["records"], strict=True)
        if record["truth"]["belongs"] and is_failure(record) is not None
    }
    assert set(truth.values()) == {True, False}
    for flags in FLAGS[team]:
        cli.run(
            "export",
            "--cohort",
            cohort["name"],
            *flags.split(),
            *template,
            "-o",
            "snap",
            "--refresh",
        )
        traces = traces_in(snap)
        failed = {trace["trace_id"]: trace["judge"]["score"] < 0.5 for trace in traces}
        assert {member: failed[member] for member in ingest(traces)} == truth, flags


def test_a_teams_misleading_judges_are_refused(cli, agent):
    cohort = agent.add_team("jinja-prompt")
    for name in ("policy", "helpfulness"):
        cli.export_fails("batch-skewed", 1, cohort, "--evaluation", name)
    for name in ("escalations", "edit_distance"):
        cli.export_fails("score-direction-unknown", 2, cohort, "--evaluation", name)
