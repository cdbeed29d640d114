"""The benchmark's cohorts: a few sessions posted through the API, then copied in SQL."""

import json
import random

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
    """Return the name of a new cohort of `count` sessions."""
    agent = Agent(server)
    _, [judge] = add_evaluator(server)
    members = []
    for index, record in enumerate(records):
        original = agent.add_session(record)
        if index < judged_share * len(records):
            rationale = prose(300, f"rationale {index}")
            agent.add_score(original, judge=judge, score=index % 10 / 10, explanation=rationale)
        copies = len(range(index, count, len(records))) - 1
        members += [original, *agent.copy_session(original, copies)]
    cohort = agent.add_cohort(members)
    server.sql("VACUUM ANALYZE")
    return cohort["name"]
