"""A project that is set up for `run`, with the stand-in for tracegrad and an agent to study."""

import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from tests.harness import tracegrad
from tests.harness.cli import REASON
from tests.harness.seed import add_evaluator, unique
from tests.harness.sessions import chat

TEMPLATE = "You are the support agent of a bicycle shop.\nCustomer: {customer}\nBe brief.\n"
EDITED = f"{TEMPLATE}{tracegrad.RULE}\n"


class Job:
    def __init__(self, cli, agent):
        self.home, self.agent = cli.cwd, agent
        self.cli = cli.but(PATH=tracegrad.install(self.home / "bin", cli.environment["PATH"]))
        name, [self.judge] = add_evaluator(agent.server)
        manifest = {"template_file": "prompt.md", "judge_fingerprint": f"{name}@1"}
        (self.home / "manifest.json").write_text(json.dumps(manifest))
        (self.home / "prompt.md").write_text(TEMPLATE)
        self.settings = self.home / "kitaru2tracegrad.toml"
        self.settings.write_text(
            f'agent = "{agent.name}"\nsince = "7d"\nevaluation = "quality"\noutput = "snap"\n'
            'template = "prompt.md"\nmanifest = "manifest.json"\nledger = "ledger.jsonl"\n'
        )

    def sessions(self, count, template=TEMPLATE, evaluation="quality", age=0, **fields):
        """Add sessions that started `age` days ago. Without `evaluation` they are not judged."""
        started = (datetime.now(UTC) - timedelta(days=age)).isoformat()
        prompt = template.format(customer=unique("customer"))
        first = self.agent.add_session(chat(prompt=prompt, started_at=started, **fields))
        if evaluation:
            self.score([first], evaluation)
        return {first, *(self.agent.copy_session(first, count - 1) if count > 1 else ())}

    def score(self, session_ids, evaluation="quality"):
        for each in session_ids:
            self.agent.add_score(each, evaluation, self.judge, score=0.2, explanation=REASON)

    def days_pass(self, days):
        """Make all of the agent's sessions that much older."""
        older = ", ".join(f"{at} = {at} - %(by)s" for at in ("started_at", "created"))
        values = {"by": timedelta(days=days), "agent": self.agent.id}
        self.agent.server.sql(f"UPDATE session SET {older} WHERE agent_id = %(agent)s", values)

    def night(self, *flags):
        """Run a night that succeeds. Return the sessions of the runs that it finished."""
        before = tracegrad.finished(self.home)
        self.said = self.cli.run("run", *flags)
        self.check()
        new = [ids for run, ids in tracegrad.finished(self.home).items() if run not in before]
        assert ("A quiet night" in self.said.stderr) == (not new)
        return set().union(*new)

    def failed_night(self, *flags, fault="fail"):
        before = self.recorded()
        self.cli.but(STAND_IN=fault).fails("tracegrad-failed", 5, "run", *flags)
        assert self.recorded() == before

    def start_night(self):
        """Start a night and wait until tracegrad has read the batch. Return it and its child."""
        (self.home / "go-on").unlink(missing_ok=True)
        process = self.cli.but(STAND_IN="wait").start("run")
        line = process.stdout.readline()
        assert line.startswith("waiting as "), process.communicate()
        return process, int(line.split()[-1])

    def let_finish(self, process):
        """Let a waiting tracegrad go on, and wait until it and `run` have both ended."""
        (self.home / "go-on").touch()
        return process.communicate(timeout=120)

    def by_hand(self, flags="", fault=None):
        """Run tracegrad on the snapshot without `run`."""
        command = "tracegrad run --traces snap/traces.jsonl --manifest manifest.json"
        self.cli.but(STAND_IN=fault).under("sh", "-c", f"{command} {flags}").run(code=bool(fault))

    def recorded(self):
        ledger = self.home / "ledger.jsonl"
        lines = ledger.read_text().splitlines() if ledger.exists() else []
        return {each for line in lines for each in json.loads(line)["session_ids"]}

    def check(self):
        """No session was read under two run ids, and a finished run read each recorded one."""
        run_ids = defaultdict(set)
        for run_id, session_ids in tracegrad.readings(self.home):
            for each in session_ids:
                run_ids[each].add(run_id)
        assert {len(ids) for ids in run_ids.values()} <= {1}
        assert self.recorded() <= set().union(*tracegrad.finished(self.home).values())
