"""Run the installed command as a user does, and read what it wrote as tracegrad does."""

import hashlib
import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("kitaru2tracegrad")
REASON = "The answer is accurate and gives the next step."


@dataclass
class Cli:
    cwd: Path
    environment: dict
    program: tuple = (PROGRAM,)

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        command = [*self.program, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.cwd, env=self.environment, **pipes | options)

    def run(self, *arguments, code=0, **options):
        """`code` is the exit code to expect, or None for any."""
        with self.start(*arguments, **options) as process:
            output = process.communicate(timeout=300)
        done = subprocess.CompletedProcess(arguments, process.returncode, *output)
        assert "Traceback" not in str(done.stderr), done.stderr
        assert code in (None, done.returncode), done.stderr
        return done

    def export(self, cohort, *flags, **options):
        return self.run(*export_arguments(cohort, *flags), **options)

    def fails(self, name, code, *arguments, **options):
        """Expect one named error with a next step, and return all of standard error."""
        stderr = self.run(*arguments, code=code, **options).stderr
        assert f"error: {name}: " in stderr, stderr
        assert not stderr.splitlines()[-1].startswith("error: ")
        return stderr

    def export_fails(self, name, code, cohort, *flags, **options):
        return self.fails(name, code, *export_arguments(cohort, *flags), **options)

    def but(self, **variables):
        """The same, with these variables set, or unset where None."""
        merged = (self.environment | variables).items()
        return Cli(self.cwd, {k: v for k, v in merged if v is not None}, self.program)

    def sabotaged(self, blow, step):
        """The same, under `sabotage.py`."""
        script = Path(__file__).with_name("sabotage.py")
        return replace(self, program=(sys.executable, script, blow, str(step)))

    def under(self, *wrapper):
        """The same, started by another program."""
        return replace(self, program=(*wrapper, *self.program))


def export_arguments(cohort, *flags):
    """A default is left out where `flags` has its flag, since none may be given twice."""
    name = cohort["name"] if isinstance(cohort, dict) else cohort
    given = {str(flag).partition("=")[0].replace("--output", "-o") for flag in flags}
    defaults = {"--cohort": name, "--evaluation": "quality", "-o": "snap"}
    kept = [word for pair in defaults.items() if pair[0] not in given for word in pair]
    return ["export", *kept, *flags]


def contents(folder):
    """The visible files, or nothing where there is no folder."""
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


def traces_in(folder):
    text = (Path(folder) / "traces.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()]


def drops_in(folder, table="source"):
    rows = json.loads((Path(folder) / "drops.json").read_text())[table]
    return {row["session_id"]: row["reason"] for row in rows}


def fingerprint_in(folder):
    return json.loads((Path(folder) / "fingerprint.json").read_text())


def hash_of(prompt):
    return f"sha256:{hashlib.sha256(prompt.encode()).hexdigest()}"


def ingest(traces):
    """tracegrad's batch, worked out apart from the product's own prediction."""
    rationales = [trace["judge"]["rationale"].strip() for trace in traces]
    usable = [
        trace
        for trace, rationale in zip(traces, rationales, strict=True)
        if len(rationale) > 23 and any(letter.isalpha() for letter in rationale)
    ]
    votes = Counter(trace["prompt_hash"] for trace in usable)
    ranked = sorted(votes, key=lambda prompt_hash: (-votes[prompt_hash], prompt_hash))
    return [trace["trace_id"] for trace in usable if trace["prompt_hash"] == ranked[0]]
