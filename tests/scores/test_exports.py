"""Judges as teams write them, through the command and a real server."""

import json
import shlex
from datetime import UTC, datetime

import pytest

from kitaru2tracegrad.snapshot.format import fingerprint_checksum
from tests.harness.cli import (
    REASON,
    contents,
    drops_in,
    export_arguments,
    fingerprint_in,
    ingest,
    traces_in,
)
from tests.harness.seed import add_evaluator
from tests.harness.server import OLDEST
from tests.harness.sessions import chat
from tests.scores.judges import OUT_OF_RANGE, REFUSED, UNSUPPORTED


def numbers(*scores, **fields):
    return [{"score": score, **fields} for score in scores]


def labels(*values):
    return [{"value": value} for value in values]


# Each judge's results from worst to best, its outcome without a flag, its scale, and its scores.
JUDGES = {
    "quality": (numbers(0.1, 0.5, 0.9), [0.1, 0.5, 0.9], "0..1", [0.1, 0.5, 0.9]),
    "helpfulness": (numbers(1, 4, 5), OUT_OF_RANGE, "1..5", [0, 0.75, 1]),
    "needs_human": (numbers(1, 0.7, 0), REFUSED, "1..0", [0, 0.3, 1]),
    "is_toxic": (numbers(True, False, False), REFUSED, "1..0", [0, 1, 1]),
    "grade": (labels("BAD", "Ok", "good"), UNSUPPORTED, "bad,ok,good", [0, 0.5, 1]),
    "p_yes": (numbers(0.94, 0.92, 0.88, passed=False), [0, 0, 0], "passed", [0, 0, 0]),
}


def cohort_judged(agent, judges):
    members = [agent.add_session(chat(f"Q{n}")) for n in range(3)]
    for name, results in judges.items():
        for member, result in zip(members, results, strict=True):
            agent.add_score(member, name, **{"explanation": REASON} | result)
    return agent.add_cohort(members)["name"]


def scores_in(snap):
    return [trace["judge"]["score"] for trace in traces_in(snap)]


@pytest.mark.both_servers
@pytest.mark.parametrize("name", JUDGES)
def test_a_judge_with_and_without_its_scale(cli, proxy, agent, snap, name):
    results, unflagged, scale, scores = JUDGES[name]
    cohort = cohort_judged(agent, {name: results})
    export = ["export", "--cohort", cohort, "--evaluation", name, "-o", "snap", "--refresh"]
    if unflagged == REFUSED:
        said = cli.fails(REFUSED, 2, *export)
        assert "--scale 1..0" in said and "--scale 0..1" in said
        assert not any("/nodes" in path or "/full" in path for path in proxy.paths)
    elif isinstance(unflagged, str):
        assert f"--scale {scale}`" in cli.run(*export, "--min-traces", 0).stderr
        assert list(drops_in(snap).values()) == [unflagged] * 3
    else:
        cli.run(*export)
        assert scores_in(snap) == unflagged
    cli.run(*export, "--scale", scale)
    assert scores_in(snap) == scores
    stored = fingerprint_in(snap)
    assert stored["score_rule"]["scale"] == scale
    assert stored["judge_fingerprint"] == f"manual/{scale}".removesuffix("/0..1")


@pytest.mark.both_servers
def test_list_looks_into_a_window(cli, proxy, agent, judged):
    judged(chat(started_at="2020-01-01T00:00:00Z"), score=0.1)
    agent.copy_session(judged(chat(started_at=datetime.now(UTC).isoformat()), score=0.9), 249)
    window = ["--agent", agent.name, "--since", "7d"]
    found = json.loads(cli.run("list", *window, "--json").stdout)
    assert (found["cohort"], found["sessions"], found["versions"]) == (None, 250, [])
    [quality] = found["evaluations"]
    assert (quality["sessions"], quality["exportable"], quality["lowest"]) == (250, 250, 0.9)
    assert shlex.split(found["export_command"])[1:6] == ["export", *window]
    assert len(set(proxy.paths)) == len(proxy.paths)
    assert "There is no session in" in cli.run("list", *window, "--until", "6d").stdout
    cli.fails("usage", 2, "list", "--since", "7d")


@pytest.mark.both_servers
def test_a_score_belongs_to_the_text_that_was_judged(cli, server, agent, judged, snap):
    imported = {"origin": "imported", "imported_from": "somewhere"}
    replaced, extended, tagged, rejudged = (judged(chat(**imported)) for _ in range(4))
    recorded = judged(chat())
    late = agent.add_session(chat(**imported))
    other = chat(answer="Something else.")["nodes"]
    for session_id in (replaced, rejudged, late):
        agent.put_nodes(session_id, other)
    agent.put_nodes(extended, [*chat()["nodes"], other[0] | {"external_id": "second"}])
    agent.add_score(late, score=0.5, explanation=REASON)
    agent.add_score(tagged, "tone", score=0.5)
    tag = server.call("POST", "/tags", {"name": agent.name})
    link = {"resource_type": "session", "resource_id": tagged}
    server.call("POST", f"/tags/{tag['id']}/links", link)
    changed = [replaced, extended]
    if (
        server.version == OLDEST
    ):  # Only here can a score be overwritten, or an ended session edited.
        agent.add_score(rejudged, score=0.7, explanation=REASON)
        server.call("PATCH", f"/sessions/{recorded}", {"name": "new", "metadata": {"a": 1}})
    else:
        changed.append(rejudged)
    cohort = agent.add_cohort([replaced, extended, tagged, rejudged, recorded, late])
    cli.export(cohort)
    assert drops_in(snap) == dict.fromkeys(changed, "changed-after-judging")
    [listed] = json.loads(cli.run("list", "--cohort", cohort["name"], "--json").stdout)[
        "evaluations"
    ][:1]
    assert listed["exportable"] == 6 - len(changed)


def test_the_report_says_how_the_scores_were_read(cli, server, agent):
    _, [judge] = add_evaluator(server)
    stars = [{"score": n, "passed": n > 2, "judge": judge} for n in (1, 4, 5)]
    cohort = cohort_judged(agent, {"quality": stars})

    def report(*flags):
        return " ".join(cli.export(cohort, "--refresh", *flags).stderr.split())

    assert "Higher is better: 1 is read as 0, and 5 as 1." in report("--scale", "1..5")
    assert "wrong way round" in report("--scale", "5..1")
    inferred = report()
    assert "1 for passed and 0 for failed" in inferred
    assert "Passes and failures have the same rationale" in inferred


def test_the_report_doubts_what_does_not_fit(cli, agent):
    judges = {"quality": numbers(0.9, 0.8, 0.4, passed=False), "clarity": numbers(1, 4, 5)}
    cohort = cohort_judged(agent, judges)

    def report(name, *flags):
        said = cli.export(cohort, "--refresh", "--min-traces", 0, "--evaluation", name, *flags)
        return " ".join(said.stderr.split())

    assert "Is the declared range too wide?" in report("quality", "--scale", "0..100")
    stars = report("clarity")
    assert "the judge gives no verdicts" in stars and "Only verdicts count" not in stars
    assert "(evaluation clarity)" in stars and "manual/passed" in stars


def test_undeclared_labels_are_neither_logged_nor_stored(cli, agent, snap):
    cohort = cohort_judged(agent, {"quality": labels("zora", "good", "zora")})
    listing, export = ("list", "--cohort", cohort), export_arguments(cohort, "--min-traces", 0)
    runs = [cli.run(*command, *form) for command in (listing, export) for form in ([], ["--json"])]
    assert len(drops_in(snap)) == 3
    assert "zora" not in f"{runs} {contents(snap)}".lower()


@pytest.mark.parametrize(
    ("evaluation", "fingerprint", "source", "is_refused"),
    [
        ("hallucination", "manual", "score", True),
        ("needs_human", "judge@2+0123abcd", "score", True),
        ("tool_health", "kitaru/tool-health@1", "score", True),
        ("hallucination", "manual/passed", "passed", False),
        ("answer_relevancy", "judge@1", "score", False),
    ],
)
def test_a_first_release_snapshot_of_a_doubtful_judge_opens_but_is_not_reused(
    offline, stored, evaluation, fingerprint, source, is_refused
):
    made = fingerprint_in(stored) | {
        "evaluation_name": evaluation,
        "judge_fingerprint": fingerprint,
    }
    made["request"]["evaluation"], made["score_rule"]["source"] = evaluation, source
    made["checksum"] = fingerprint_checksum(made)
    (stored / "fingerprint.json").write_text(json.dumps(made))
    reuse = ("support-production", "--evaluation", evaluation, "--multi-turn", "collapse")
    if is_refused:
        assert "--refresh --scale 1..0" in offline.export_fails(REFUSED, 2, *reuse)
    else:
        offline.export(*reuse)
    for command in ("show", "cat", "verify"):
        offline.run(command, "snap")


def test_a_skewed_batch_is_refused_before_any_nodes_are_fetched(
    cli, offline, proxy, agent, judged, snap
):
    passing = judged(chat(), score=True, passed=True, explanation="No violations.")
    failing = judged(chat(), score=False, passed=False)
    cohort = agent.add_cohort([passing, failing, *agent.copy_session(passing, 3)])
    said = " ".join(cli.export_fails("batch-skewed", 1, cohort).split())
    assert "0.80 with them and 0.00 without" in said and "--label-rationales" in said
    assert proxy.node_requests == []
    said = " ".join(cli.export(cohort, "--max-skew", 1).stderr.split())
    assert "0.00 in the batch, and 0.80 over 5 judged" in said and "--label-rationales" in said
    before = contents(snap)
    offline.export_fails("batch-skewed", 1, cohort)
    cli.export_fails("batch-skewed", 1, cohort, "--refresh")
    assert contents(snap) == before
    cli.export(cohort, "--refresh", "--label-rationales")
    assert len(ingest(traces_in(snap))) == 5


def test_scores_outside_an_undeclared_scale_skew_a_batch(cli, agent, judged, snap):
    cohort = agent.add_cohort([judged(chat(), score=score) for score in [-1, 0.5] * 4 + [0.5]])
    said = " ".join(cli.export_fails("batch-skewed", 1, cohort).split())
    assert all(fact in said for fact in ("4 of 9", "`--scale -1..1`", "0.50", "0.42"))
    cli.export(cohort, "--scale", "0..1")
    assert fingerprint_in(snap)["score_rule"]["inferred"] is None
    cli.export_fails("batch-skewed", 1, cohort, "--scale", "0..1", "--refresh", *LEDGER)
    cli.export(cohort, "--scale", "-1..1", "--refresh")
    assert len(traces_in(snap)) == 9


def test_imported_sessions_without_scores_are_told_why(cli, agent):
    member = agent.add_session(chat(origin="imported", imported_from="langfuse"))
    cohort = agent.add_cohort([member])
    cli.fails(
        "evaluation-not-found", 2, "export", "--cohort", cohort["name"], "--reviews", "-o", "snap"
    )
    agent.add_review({member: "problematic"})
    said = " ".join(cli.export_fails("evaluation-not-found", 2, cohort).split())
    assert "scores behind" in said and "`--reviews`" in said


@pytest.mark.both_servers
def test_a_verdict_overrules_or_corrects_and_a_refresh_sees_it_edited(cli, agent, judged, snap):
    reviewed, other = judged(chat(), score=0.9), judged(chat(), score=0.8)
    cohort = agent.add_cohort([reviewed, other])
    investigation = agent.add_review({reviewed: "problematic"}, {reviewed: "wrong refund"})
    assert "disagree on 1 of 1" in " ".join(cli.export(cohort).stderr.split())
    assert drops_in(snap) == {reviewed: "overruled-by-review"}
    said = cli.export(cohort, "--refresh", "--reviews").stderr
    assert "no uniform sample" in " ".join(said.split()) and "wrong refund" not in said
    assert (scores_in(snap), fingerprint_in(snap)["judge_fingerprint"]) == ([0, 0.8], "manual")
    assert traces_in(snap)[0]["judge"]["rationale"].endswith("Answer: wrong refund")
    assert investigation["reviews"][reviewed] in cli.run("show", "snap", reviewed).stdout
    agent.set_verdict(investigation, reviewed, "acceptable")
    cli.export(cohort, "--refresh", "--reviews")
    assert scores_in(snap) == [1, 0.8]


LEDGER = ("--ledger", "ledger.jsonl")


def night(agent, *flags):
    window = ["--agent", agent.name, "--since", "1d"]
    return ["export", *window, "-o", "snap", "--refresh", *LEDGER, *flags]


def test_a_ledger_goes_on_under_several_criteria_and_past_stray_manual_scores(
    cli, server, agent, snap
):
    name, (judge, successor) = add_evaluator(server, versions=2)

    def add(tone_by=judge):
        member = agent.add_session(chat())
        agent.add_score(member, score=0.9, explanation=REASON, judge=judge)
        agent.add_score(member, "tone", score=2, explanation=REASON, judge=tone_by)
        return member

    export = night(agent, "--evaluation", "tone", "--evaluation", "quality", "--scale", "tone=1..5")
    for _ in range(2):
        members, stray = [add(), add()], add(tone_by=None)
        cli.run(*export)
        assert (ingest(traces_in(snap)), scores_in(snap)) == (members, [0.25, 0.25])
        assert drops_in(snap)[stray] == "judge-score-unavailable"
        cli.run("done", "snap", *LEDGER)
    held = f"lowest(quality={name}@1, tone={name}@1/1..5)"
    assert fingerprint_in(snap)["judge_fingerprint"] == held
    cli.fails("judge-fingerprint-conflict", 2, *export, "--combine", "mean")
    add(tone_by=successor)
    said = cli.fails("judge-fingerprint-conflict", 2, *export)
    assert f"--evaluator tone={name}@1/1..5" in said


def test_a_ledger_of_reviews(cli, agent, snap):
    export = night(agent, "--reviews")
    assert "no sessions" in cli.fails("pipeline-stalled", 1, *export)
    for verdict in ("problematic", "acceptable"):
        member = agent.add_session(chat())
        agent.add_review({member: verdict})
        cli.run(*export)
        assert ingest(traces_in(snap)) == [member]
        cli.run("done", "snap", *LEDGER)
    assert fingerprint_in(snap)["judge_fingerprint"] == "reviews"


def test_a_renamed_evaluation_or_a_stopped_judge_stalls_a_job(cli, server, agent, judged):
    _, [judge] = add_evaluator(server)
    finished = judged(chat(), judge=judge)
    export = night(agent, "--evaluation", "quality")
    cli.run(*export)
    cli.run("done", "snap", *LEDGER)
    server.sql("DELETE FROM evaluation WHERE session_id = %s", [finished])
    judged(chat(), name="overall", judge=judge)
    assert "overall" in cli.fails("pipeline-stalled", 1, *export)
    judged(chat())
    assert "ledger's judge" in " ".join(cli.fails("pipeline-stalled", 1, *export).split())
