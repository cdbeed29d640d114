"""The walk-through's commands give the output that it shows, and the README's are the same."""

import re
import shlex
import subprocess

from tests.demo import load_support_cohort
from tests.harness import tracegrad
from tests.harness.cli import PROGRAM, REASON
from tests.harness.programs import ROOT
from tests.harness.server import kitaru_server
from tests.harness.sessions import agent_run

BLOCKS = re.findall(r"(?s)```console\n(.*?)```", (ROOT / "docs/walkthrough.md").read_text())
STEPS = [step.split("\n", 1) for block in BLOCKS for step in re.split(r"(?m)^\$ ", block)[1:]]


def test_each_step_prints_what_the_page_shows(postgres_port, tmp_path):
    # The page has fixed names, so it gets a server of its own.
    with kitaru_server(postgres_port) as server:
        agent, judge, _ = load_support_cohort(server)
        environment = server.environment()
        path = f"{PROGRAM.parent}:{environment['PATH']}"
        environment["PATH"] = tracegrad.install(tmp_path / "bin", path)
        options = {"cwd": tmp_path, "env": environment, "stderr": subprocess.STDOUT, "text": True}
        for command, shown in STEPS:
            printed = subprocess.check_output(shlex.split(command), **options)
            lines = ("(?:.*\n)*" if s == "..." else re.escape(f"{s}\n") for s in shown.splitlines())
            assert re.fullmatch("".join(lines), printed), f"{command}\n{printed}"
            if command.startswith("tracegrad apply"):
                edited = (tmp_path / "prompt.md").read_text()
                for number in range(12):
                    session_id = agent.add_session(agent_run(f"Q{number}", "A", edited))
                    score = float(number > 1)
                    agent.add_score(session_id, judge=judge, score=score, explanation=REASON)


def test_the_quick_start_is_the_walkthroughs_four_commands():
    quick_start = re.findall(
        r"(?m)^(kitaru2tracegrad .*?)(?: +#.*)?$", (ROOT / "README.md").read_text()
    )
    assert [command.split()[1] for command in quick_start] == ["list", "export", "init", "run"]
    assert set(quick_start) <= {command for command, _ in STEPS}
