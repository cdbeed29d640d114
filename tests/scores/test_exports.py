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
    "stars": (numbers(1, 4, 5), OUT_OF_RANGE, "1..5", [0, 0.75, 1]),
    "percent": (numbers(1, 62.5, 90), OUT_OF_RANGE, "0..100", [0.01, 0.625, 0.9]),
    "hallucination": (numbers(1, 0.7, 0), REFUSED, "1..0", [0, 0.3, 1]),
    "is_toxic": (numbers(True, False, False), REFUSED, "1..0", [0, 1, 1]),
    "resolved": (numbers(False, True, True), [0, 1, 1], "0..1", [0, 1, 1]),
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
        assert f"`--scale {scale}`" in cli.run(*export, "--min-traces", 0).stderr
        assert list(drops_in(snap).values()) == [unflagged] * 3
        assert f"--scale {scale}" in cli.run("show", "snap", unflagged).stdout.replace("\n", " ")
    else:
        cli.run(*export)
        assert scores_in(snap) == unflagged
    cli.run(*export, "--scale", scale)
    assert scores_in(snap) == scores
    stored = fingerprint_in(snap)
    assert stored["score_rule"]["scale"] == scale
    assert stored["judge_fingerprint"] == f"manual/{scale}".removesuffix("/0..1")

    _, *listed = shlex.split(cli.run("list", "--cohort", cohort).stdout.splitlines()[-1])
    cli.run(*listed, "--refresh")
    assert scores_in(snap) == scores


def test_list_shows_each_judge_and_recommends_a_real_one(cli, agent):
    judges = {name: JUDGES[name][0] for name in ("stars", "hallucination", "grade")}
    judges["cost"] = numbers(0.01, 0.02, 0.03)
    judges["terse"] = numbers(0.1, 0.2, 0.3, explanation="Fine.")
    judges["intent"] = labels("refund", "billing", "refund")
    cohort = cohort_judged(agent, judges)
    found = json.loads(cli.run("list", "--cohort", cohort, "--json").stdout)
    assert {
        each["evaluation"]: (each["lowest"], each["highest"], each["labels"], each["exportable"])
        for each in found["evaluations"]
    } == {
        "cost": (0.01, 0.03, [], 0),
        "grade": (None, None, ["bad", "ok", "good"], 3),
        "hallucination": (0, 1, [], 3),
        "intent": (None, None, ["billing", "refund"], 3),
        "stars": (1, 5, [], 3),
        "terse": (0.1, 0.3, [], 0),
    }
    assert "--evaluation grade --scale bad,ok,good" in found["export_command"]

    only = cohort_judged(agent, {name: judges[name] for name in ("cost", "terse", "intent")})
    said = cli.run("list", "--cohort", only).stdout
    assert "kitaru2tracegrad export" not in said and "reorder its labels" in said

    harm = cohort_judged(agent, {"hallucination": judges["hallucination"]})
    said = cli.run("list", "--cohort", harm).stdout
    assert "If lower is better, export it" in said and "`--scale 0..1` instead" in said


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
    judges = {"leaning": numbers(0.9, 0.8, 0.4, passed=False), "stars": numbers(1, 4, 5)}
    cohort = cohort_judged(agent, judges)

    def report(name, *flags):
        said = cli.export(cohort, "--refresh", "--min-traces", 0, "--evaluation", name, *flags)
        return " ".join(said.stderr.split())

    assert "most scores say the opposite" in report("leaning")
    assert "Is the declared range too wide?" in report("leaning", "--scale", "0..100")
    stars = report("stars")
    assert "the judge gives no verdicts" in stars and "Only verdicts count" not in stars
    assert "(evaluation stars)" in stars and "manual/passed" in stars


def test_list_says_that_a_positive_may_be_the_harm(cli, agent):
    cohort = cohort_judged(agent, {"toxicity": labels("positive", "negative", "negative")})
    said = " ".join(cli.run("list", "--cohort", cohort).stdout.split())
    assert "the name toxicity suggests harm" in said and "labels that the judge has not" in said
    assert said.endswith("--scale positive,negative -o snap/")


@pytest.mark.parametrize("text", ["zora{}@example.com", "Zora Smith{}", "zora{}"])
def test_free_text_is_neither_shown_nor_stored(cli, agent, snap, text):
    cohort = cohort_judged(agent, {"quality": labels(*map(text.format, "abc"))})
    listing, export = ("list", "--cohort", cohort), export_arguments(cohort, "--min-traces", 0)
    runs = [cli.run(*command, *form) for command in (listing, export) for form in ([], ["--json"])]
    assert "free text" in runs[0].stdout and len(drops_in(snap)) == 3
    assert "zora" not in f"{runs} {contents(snap)}".lower()


@pytest.mark.parametrize(
    ("evaluation", "fingerprint", "source", "is_refused"),
    [
        ("hallucination", "manual", "score", True),
        ("quality", "toxicity-judge@2+0123abcd", "score", True),
        ("tool_health", "kitaru/tool-health@1", "score", True),
        ("hallucination", "manual/passed", "passed", False),
        ("no_hallucination", "hallucination-judge@1", "score", False),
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
