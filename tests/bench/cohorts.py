"""The benchmark's cohorts: a few sessions posted through the API, then copied in SQL."""

import json
import random
from itertools import cycle

import jinja2

from tests.harness.programs import ROOT
from tests.harness.seed import Agent, add_evaluator
from tests.harness.sessions import agent_run, chat, llm, node, session

ORIGINALS = 10
# The sessions in one investigation. Kitaru's guides suggest 4 to 6 for a review.
REVIEWED_AT_ONCE = 6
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


def _jinja_section(index):
    def rules(count, kind):
        return "".join(f"- {prose(78, f'{kind} {index} {line}')}\n" for line in range(count))

    return (
        f"## Part {index}, for {{{{ customer }}}}\n{rules(17, 'fixed')}"
        f"{{% if plan == '{WORDS[index]}' %}}\n{rules(3, 'if')}"
        f"{{% else %}}\n{rules(3, 'else')}{{% endif %}}\n"
        "{% for order in orders %}\nOrder {{ order.id }} is {{ order.state }}.\n{% endfor %}\n"
    )


# 20 kB in ten parts, each with a branch and a loop. A rendering is small enough for Kitaru to keep
# it in the node's own row, where `number_the_renderings` can reach it.
JINJA_TEMPLATE = "".join(map(_jinja_section, range(10)))
NUMBER = "NUMBER-OF-THE-SESSION"


def jinja_chats():
    def rendering(index):
        orders = [{"id": f"{NUMBER}/{n}", "state": WORDS[n]} for n in range(index % 4 + 1)]
        values = {"customer": f"customer {NUMBER}", "plan": WORDS[index], "orders": orders}
        return jinja2.Template(JINJA_TEMPLATE).render(values)

    return [
        chat(prose(200, f"question {index}"), prose(600, f"answer {index}"), rendering(index))
        for index in range(ORIGINALS)
    ]


def number_the_renderings(server, agent_name):
    """Put each session's number in its prompt's values, so that no two prompts are the same."""
    changed = server.sql(
        "UPDATE session_node AS node"
        " SET inputs = replace(node.inputs::text, %s, session.number::text)::jsonb"
        " FROM session JOIN agent ON agent.id = session.agent_id"
        " WHERE session.id = node.session_id AND agent.name = %s"
        " RETURNING node.inputs IS NOT NULL",
        (NUMBER, agent_name),
    )
    assert all(is_in_row for [is_in_row] in changed)
    server.sql("VACUUM ANALYZE")


def huge_session(nodes, megabytes):
    # The server adds some 640 bytes of its own fields to each node.
    filler = prose(megabytes * 10**6 // nodes - 640, "filler")
    return session(*(node(f"step-{n}", outputs=filler) for n in range(nodes - 1)), llm())


def recorded():
    paths = sorted((ROOT / "fixtures/sessions").glob("*.json"))
    return [json.loads(path.read_text()) for path in paths]


def load(server, records, count, judged_share=1.0, criteria=("quality",), investigations=0):
    """Return the name of a new agent with `count` sessions, and of the cohort of them all."""
    agent = Agent(server)
    _, [judge] = add_evaluator(server)
    members = []
    for index, record in enumerate(records):
        original = agent.add_session(record)
        for name in criteria if index < judged_share * len(records) else ():
            result = {"score": index % 10 / 10, "explanation": prose(300, f"{name} {index}")}
            agent.add_score(original, name, judge, **result)
        copies = len(range(index, count, len(records))) - 1
        members += [original, *agent.copy_session(original, copies)]
    for index in range(investigations):
        chosen = random.Random(index).sample(members, REVIEWED_AT_ONCE)
        notes = {each: prose(100, f"note {index}") for each in chosen}
        agent.add_review(dict(zip(chosen, cycle(["problematic", "acceptable"]))), notes)
    cohort = agent.add_cohort(members[:MEMBERS_PER_REQUEST], agent.name)
    for start in range(MEMBERS_PER_REQUEST, count, MEMBERS_PER_REQUEST):
        agent.add_version(cohort, add=members[start : start + MEMBERS_PER_REQUEST])
    server.sql("VACUUM ANALYZE")
    return cohort["name"]
