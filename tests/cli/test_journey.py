import json
import shlex
import shutil

from fixtures.support_cohort import PROMPT
from tests.demo import load_support_cohort
from tests.harness.cli import REASON, traces_in
from tests.harness.seed import unique
from tests.harness.sessions import agent_run
from tests.templates.test_commands import TEMPLATE, names_in
from tests.templates.test_drafting import rendered


def test_from_a_server_to_the_second_round(cli, server, snap, tmp_path):
    name = unique("support")
    agent, judge, cohort = load_support_cohort(server, name)

    assert name in cli.run("list").stdout
    listing = cli.run("list", "--cohort", name).stdout
    assert "32/36 (88%)" in listing and f"{name}-judge@1" in listing
    _, *export = shlex.split(listing.splitlines()[-1])

    report = cli.run(*export).stderr
    assert max(map(len, report.splitlines())) <= 80
    assert cli.run("show", "snap").stdout in report
    assert "#29" in cli.run("show", "snap", "judge-score-unavailable").stdout
    shown = cli.run("show", "snap", "#6").stdout
    assert "from node answer at /outputs/parts/0/content" in shown
    assert f"{server.url}/sessions/{traces_in(snap)[5]['trace_id']}" in shown

    cli.run("init", "snap")
    export += ["--manifest", "manifest.json"]
    cli.run(*export)
    shutil.copytree(snap, tmp_path / "before")
    cli.run("diff", "before", "snap")

    edited = PROMPT + "Never promise a date that you have not looked up.\n"
    (tmp_path / "prompt.md").write_text(edited)
    cli.fails("prompt-mismatch", 2, *export)
    too_soon = cli.fails("too-few-traces", 1, *export, "--refresh", "--prompt", "prompt.md")
    assert "No trace ran with" in too_soon and '+ "Never promise' in too_soon
    fresh = [agent.add_session(agent_run(f"Q{n}", "A", edited, model="gpt-6")) for n in range(3)]
    for session_id in fresh:
        agent.add_score(session_id, judge=judge, score=1.0, explanation=REASON)
    first, second, third = (trace["trace_id"] for trace in traces_in(snap)[:3])
    agent.add_version(cohort, add=fresh, remove=[first])
    agent.add_score(second, judge=judge, score=0.0, explanation=REASON)
    agent.add_score(third, judge=judge, score=0.0)
    assert "--prompt prompt.md" in cli.fails("prompt-mismatch", 2, *export, "--refresh")
    cli.run(*export, "--refresh", "--prompt", "prompt.md")
    assert [trace["trace_id"] for trace in traces_in(snap)] == fresh

    moved = json.loads(cli.run("diff", "before", "snap", "--json", code=1).stdout)
    ids = {kind: [row["session_id"] for row in rows] for kind, rows in moved["sessions"].items()}
    assert (ids["added"], ids["removed"]) == (fresh, [first])
    assert (ids["rescored"], ids["newly_dropped"]) == ([second], [third])
    assert (moved["judges_comparable"], moved["prompts_comparable"]) == (True, False)
    text = cli.run("diff", "before", "snap", code=1).stdout
    assert "gpt-5-mini -> gpt-6" in text and "0.4 -> 0.0" in text


def test_from_a_batch_of_one_to_a_template(cli, agent, judged, snap, tmp_path):
    older = rendered(TEMPLATE.replace("80", "60"), 2, start=6)
    members = [judged(agent_run("Q", "A", prompt)) for prompt in rendered(TEMPLATE, 6) + older]
    report = cli.export(agent.add_cohort(members), "--with-tools").stderr
    assert "The prompt varies" in report and names_in(report) == []

    advice = cli.run("init", "snap").stderr.splitlines()
    _, *export = shlex.split(next(line for line in advice if "kitaru2tracegrad export" in line))
    report = cli.run(*export).stderr
    assert [trace["trace_id"] for trace in traces_in(snap)] == members[:6]
    assert "Maya Okafor" in traces_in(snap)[0]["input"] and names_in(report) == []

    drafted = (tmp_path / "prompt.md").read_text("utf-8")
    (tmp_path / "copy.md").write_text(drafted, "utf-8")
    (tmp_path / "prompt.md").write_text(drafted.replace("brief", "kind"), "utf-8")
    other_file = cli.fails("prompt-mismatch", 2, *export_with(export, "--template", "copy.md"))
    assert '+ "1. Be kind."' in other_file and "--template prompt.md" in other_file
    too_soon = cli.fails("too-few-traces", 1, *export)
    assert "No trace ran with a rendering" in too_soon and names_in(too_soon) == []


def test_two_versions_that_one_template_would_merge(cli, agent, judged, snap, tmp_path):
    ruled = "You are the support agent.\nCustomer: {name}\nNever promise a refund.\nBe brief."
    plain = ruled.replace("Never promise a refund.\n", "")
    prompts = rendered(ruled, 3) + rendered(plain, 5, start=3)
    members = [judged(agent_run("Q", "A", prompt)) for prompt in prompts]
    cli.export(agent.add_cohort(members))

    advice = cli.run("init", "snap").stderr.splitlines()
    _, *export = shlex.split(next(line for line in advice if "kitaru2tracegrad export" in line))
    assert "two versions" not in cli.run(*export).stderr
    assert [trace["trace_id"] for trace in traces_in(snap)] == members[:3]

    (tmp_path / "prompt.md").write_text(plain)
    report = " ".join(cli.run(*export).stderr.split())
    assert "{name} ends in the same extra line in 3 of 8 traces" in report
    assert names_in(report) == [] and "refund" not in report


def export_with(arguments, flag, value):
    index = arguments.index(flag) + 1
    return [*arguments[:index], value, *arguments[index + 1 :]]
