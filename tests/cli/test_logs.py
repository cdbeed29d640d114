"""No recorded text reaches a log: a marker goes into the record, and is looked for in output."""

import io
import json
import re
from pathlib import Path

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.session import read_session
from kitaru2tracegrad.reasons import TABLES, Drop
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.report.lookup import look_up
from kitaru2tracegrad.report.overview import overview
from kitaru2tracegrad.scores.scored import Scored
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.summary import summarise
from kitaru2tracegrad.snapshot.verify import verified
from kitaru2tracegrad.snapshot.write import Mapped, Outcome, write_snapshot
from tests.harness.cli import REASON, export_arguments
from tests.harness.mapping import FIXTURES, nodes_of, session_of
from tests.harness.sessions import agent_run, chat
from tests.snapshot.test_write import PROVENANCE

MARKER = "zq7marker"
REASONS = sorted({str(reason) for table in TABLES.values() for reason in table})
# A tool's name is the application's own, and a loss lists it.
NAMES = {"name", "tool_name", "toolName"}


def marked(value, is_chosen):
    """The payload with the marker at the end of each chosen string."""
    if isinstance(value, dict):
        return {k: v if k in NAMES else marked(v, is_chosen) for k, v in value.items()}
    if isinstance(value, list):
        return [marked(item, is_chosen) for item in value]
    return f"{value} {MARKER}" if isinstance(value, str) and is_chosen(value) else value


def logged(results):
    """All that the report, `--json`, `show REASON` and drops.json say of these results."""
    files = {name: io.BytesIO() for name in format.ALL_FILES}
    outcomes = (Outcome(Session(f"s{n}", n, "", ""), each, True) for n, each in enumerate(results))
    write_snapshot(files, PROVENANCE, outcomes)
    snapshot = verified(files, "memory")
    summary = summarise(snapshot)
    lines = [line for reason in REASONS for line in look_up(snapshot, reason).lines()]
    return repr([summary, overview(summary, Path("snap")), lines, snapshot.drops])


@settings(max_examples=25, phases=[Phase.generate])
@given(st.randoms(use_true_random=True), st.sampled_from([0, 0.02, 0.2, 1]), st.booleans())
def test_no_marked_string_reaches_a_report(random, share, with_tools):
    """Prose is always marked. So is a `share` of the rest, which damages roles and types."""

    def is_chosen(text):
        return (" " in text and text[0] not in "[{") or random.random() < share

    results = []
    for record in random.sample(list(FIXTURES.values()), 40):
        payloads = ("inputs", "outputs", "attributes", "metadata", "error")
        nodes = [
            node | {key: marked(node.get(key), is_chosen) for key in payloads if key in node}
            for node in record["nodes"]
        ]
        rationale, options = f"{REASON} {MARKER}", TextOptions(with_tools=with_tools)
        read = read_session(session_of(record), nodes_of({"nodes": nodes}), options, rationale)
        results.append(read if isinstance(read, Drop) else Mapped(read, Scored(1, rationale, ())))
    assert share or any(MARKER in each.reading.output for each in results if type(each) is Mapped)
    assert re.findall(f".{{0,150}}{MARKER}", logged(results)) == []


def test_no_command_logs_a_prompt_a_conversation_a_rationale_or_a_label(cli, agent, judged):
    rules = "".join(f"Rule {number} of the shop is to be kept.\n" for number in range(10))
    members = [judged(chat(f"Q {MARKER}", None, f"{MARKER}\n{rules}"))]
    for number in range(12):
        memory = f"{MARKER}{number % 4}x remembers {'abcd'[number % 4] * 9}"
        texts = (f"Q {MARKER}", f"A {MARKER}", f"{memory}\n{rules}", [MARKER])
        run = agent_run(*texts, history=[(MARKER, MARKER)])
        members.append(judged(run, explanation=f"{REASON} {MARKER}"))
        agent.add_score(members[-1], "mood", value=f"{MARKER}{number % 2}", explanation=MARKER)
    cohort = agent.add_cohort(members)
    (cli.cwd / "own.md").write_text(f"{rules}Be kind.")
    (cli.cwd / "own.j2").write_text(f"{{{{ memory }}}}\nBe kind.\n{rules}Goodbye.")
    manifest = {"template_file": "own.md", "judge_fingerprint": "manual"}
    (cli.cwd / "own.json").write_text(json.dumps(manifest))

    other = ("-o", "other", "--refresh")
    commands = [
        ["list", "--cohort", cohort["name"]],
        export_arguments(cohort, "--with-tools"),
        export_arguments(cohort, "--with-tools", "--manifest", "own.json"),
        export_arguments(cohort, *other, "--prompt", "own.md"),
        export_arguments(cohort, *other, "--template", "own.j2", "--ledger", "ledger.jsonl"),
        export_arguments(cohort, *other, "--evaluation", "mood"),
        export_arguments(cohort, *other, "--evaluation", "mood", "--min-traces", 0),
        export_arguments(
            cohort, *other, "--evaluation", "mood", "--scale", "a,b", "--min-traces", 0
        ),
        *(["show", folder] for folder in ("snap", "other")),
        ["show", "snap", "output-unavailable"],
        ["show", "other", "judge-score-unsupported"],
        ["diff", "snap", "other"],
    ]
    for arguments in commands:
        done = cli.run(*arguments, "--json", code=None)
        assert "usage" not in done.stderr and MARKER not in done.stdout + done.stderr, arguments
        done = cli.run(*arguments, code=None)
        assert MARKER not in done.stdout + done.stderr, arguments
    assert MARKER not in cli.run("init", "snap").stderr
    assert MARKER in cli.run("show", "snap", "batch").stdout
