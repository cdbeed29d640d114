"""The benchmark's cohorts: a few sessions posted through the API, then copied in SQL."""

import json
import random
from dataclasses import dataclass

from tests.harness.programs import ROOT
from tests.harness.seed import Agent, add_evaluator
from tests.harness.sessions import agent_run

ORIGINALS = 10
WORDS = [
    "order",
    "parcel",
    "refund",
    "frame",
    "wheel",
    "depot",
    "courier",
    "invoice",
    "size",
    "stock",
    "delay",
    "label",
]


@dataclass
class Cohort:
    name: str
    judged: list[str]


def prose(characters, seed):
    chance = random.Random(seed)
    words = (f"{chance.choice(WORDS)}-{chance.randrange(10**4)}" for _ in range(characters // 8))
    return " ".join(words)[:characters]


def runs(rounds, result_characters):
    return [
        agent_run(
            prose(200, f"question {index}"),
            prose(600, f"answer {index}"),
            prose(1500, "prompt"),
            [prose(result_characters, f"result {index} {step}") for step in range(rounds)],
        )
        for index in range(ORIGINALS)
    ]


def recorded(pattern):
    return [
        json.loads(path.read_text()) for path in sorted((ROOT / "fixtures/sessions").glob(pattern))
    ]


def load(server, records, count, judged_share=1.0):
    agent = Agent(server)
    _, [judge] = add_evaluator(server)
    members, judged = [], []
    for index, record in enumerate(records):
        original = agent.add_session(record)
        is_judged = index < judged_share * len(records)
        if is_judged:
            rationale = prose(300, f"rationale {index}")
            agent.add_score(original, judge=judge, score=index % 10 / 10, explanation=rationale)
        copies = len(range(index, count, len(records))) - 1
        group = [original, *agent.copy_session(original, copies)]
        members += group
        judged += group * is_judged
    cohort = agent.add_cohort(members)
    server.sql("VACUUM ANALYZE")
    return Cohort(cohort["name"], judged)
