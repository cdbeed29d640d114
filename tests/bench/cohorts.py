"""The benchmark's cohorts: a few sessions posted through the API, then copied in SQL."""

import json
import random

from tests.harness.programs import ROOT
from tests.harness.seed import Agent, add_evaluator
from tests.harness.sessions import agent_run, llm, node, session

ORIGINALS = 10
MEMBERS_PER_REQUEST = 10_000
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


TEMPLATE = f"You serve {{name}}, who is on the {{plan}} plan.\n{prose(1500, 'prompt')}"


def templated_chats():
    """Each has its own rendering of `TEMPLATE`, three earlier turns and two tool rounds."""
    return [
        agent_run(
            prose(200, f"question {index}"),
            prose(600, f"answer {index}"),
            TEMPLATE.format(name=prose(16, index), plan=WORDS[index]),
            [prose(1500, f"result {index} {step}") for step in range(2)],
            [(prose(200, f"{index} {turn}"), prose(600, f"{turn} {index}")) for turn in range(3)],
        )
        for index in range(ORIGINALS)
    ]


def huge_session(nodes, megabytes):
    # The server adds some 640 bytes of its own fields to each node.
    filler = prose(megabytes * 10**6 // nodes - 640, "filler")
    return session(*(node(f"step-{n}", outputs=filler) for n in range(nodes - 1)), llm())


def recorded(pattern):
    return [
        json.loads(path.read_text()) for path in sorted((ROOT / "fixtures/sessions").glob(pattern))
    ]


def load(server, records, count, judged_share=1.0):
    """Return the name of a new agent with `count` sessions, and of the cohort of them all."""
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
    cohort = agent.add_cohort(members[:MEMBERS_PER_REQUEST], agent.name)
    for start in range(MEMBERS_PER_REQUEST, count, MEMBERS_PER_REQUEST):
        agent.add_version(cohort, add=members[start : start + MEMBERS_PER_REQUEST])
    server.sql("VACUUM ANALYZE")
    return cohort["name"]
