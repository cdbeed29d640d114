"""`make demo`: export two cohorts from a throwaway Kitaru server, then try it in a shell."""

import os
import shutil
import subprocess
import sys
from itertools import cycle, islice, product
from pathlib import Path

from fixtures import chat_cohort as chats
from fixtures import support_cohort as data
from tests.harness import tracegrad
from tests.harness.postgres import postgres
from tests.harness.programs import ROOT
from tests.harness.seed import Agent, add_evaluator
from tests.harness.server import kitaru_server
from tests.harness.sessions import agent_run

DEMO = ROOT / "demo"


def load_support_cohort(server, name="support-production"):
    """Return the agent, its judge's version id and the cohort."""
    agent = Agent(server, name.removesuffix("-production"))
    _, [judge] = add_evaluator(server, f"{name}-judge")
    members = []

    def add(record, score=None, rationale=None):
        members.append(agent.add_session(record))
        if score is not None:
            agent.add_score(members[-1], judge=judge, score=score, explanation=rationale)

    for prompt, rows in (
        (data.OLD_PROMPT, data.JUDGED_ON_OLD_PROMPT),
        (data.PROMPT, [*data.JUDGED, data.TERSELY_JUDGED]),
    ):
        for question, lookup, answer, score, rationale in rows:
            add(agent_run(question, answer, prompt, [lookup] if lookup else []), score, rationale)
    for question, answer in data.UNJUDGED:
        add(agent_run(question, answer, data.PROMPT))
    add(
        agent_run(prompt=data.PROMPT, **data.FOLLOW_UP), 0.9, "Keeps track of the size in question."
    )
    add(
        agent_run("Is 8500 paid?", None, data.PROMPT, ["paid"]), 0.0, "The run ended with no reply."
    )
    add(agent_run("Hello?", "Hello!", None), 0.5, "Polite, but it does not offer any help.")
    add(agent_run("Do you sell locks?", "Yes, under Parts.", data.PROMPT), 0.8)
    failed = agent_run("Where is 9001?", None, data.PROMPT, ["timeout"])
    failed["session"]["status"] = "failed"
    add(failed)
    return agent, judge, agent.add_cohort(members, name)


def load_chat_cohort(server, name="chat-production", count=24):
    """Each customer gets another rendering of the prompt."""
    agent = Agent(server, name.removesuffix("-production"))
    members = []
    for index, (plan, ending) in enumerate(
        islice(cycle(product(chats.PLANS, chats.ENDINGS)), count)
    ):
        lookup, answer, score, rationale = ending
        prompt = chats.TEMPLATE.format(customer=f"C{1000 + 317 * index}", plan=plan)
        run = agent_run(f"It is {7100 + index}.", answer, prompt, [lookup], [chats.OPENING])
        members.append(agent.add_session(run))
        agent.add_score(members[-1], score=score, explanation=rationale)
    return agent.add_cohort(members, name)


CHAT_STEPS = (
    "export --cohort chat-production --evaluation quality --with-tools -o snap",
    "init snap",
    "export --refresh",
    "show snap 2",
)
WELCOME = """
This shell is in demo/try, and is logged in to the demo's server. Start with:
  kitaru2tracegrad list
{tracegrad}`exit` stops the server."""
STAND_IN = "tracegrad is not installed, so a stand-in that asks no model takes its place.\n"


def open_shell(server, command):
    """Run `command` where the quick start works as the README has it."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    is_installed = shutil.which("tracegrad", path=path)
    if not is_installed:
        path = tracegrad.install(DEMO / "bin", path)
    print(WELCOME.format(tracegrad="" if is_installed else STAND_IN), file=sys.stderr)
    environment = server.environment() | {"PATH": path}
    subprocess.run(command, cwd=DEMO / "try", env=environment, check=False)


def main():
    print("Starting PostgreSQL and Kitaru on loopback", file=sys.stderr)
    for folder in ("snap", "chat", "try", "bin"):
        shutil.rmtree(DEMO / folder, ignore_errors=True)
    for folder in ("chat", "try"):
        (DEMO / folder).mkdir(parents=True)
    with postgres() as port, kitaru_server(port) as server:

        def run(words, cwd):
            print(f"\n$ kitaru2tracegrad {words}", file=sys.stderr)
            command = [sys.executable, "-m", "kitaru2tracegrad", *words.split()]
            subprocess.run(command, cwd=cwd, env=server.environment(), check=True)

        load_support_cohort(server)
        load_chat_cohort(server)
        run("export --cohort support-production --evaluation quality -o demo/snap", ROOT)
        print("\nA chat agent with tools, whose prompt is a template:", file=sys.stderr)
        print("\n$ cd demo/chat", file=sys.stderr)
        for step in CHAT_STEPS:
            run(step, DEMO / "chat")
        if sys.argv[1:] or sys.stdin.isatty():
            open_shell(server, sys.argv[1:] or [os.environ.get("SHELL", "sh")])
    print("\nThe servers are stopped. To go on, first run: . .venv/bin/activate", file=sys.stderr)


if __name__ == "__main__":
    main()
