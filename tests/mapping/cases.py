"""Small made-up sessions, and their outcomes in a form that a table can state."""

import json
from typing import NamedTuple

import pytest

from kitaru2tracegrad.reasons import Drop, Loss
from tests.harness.mapping import at_origin, mapped
from tests.harness.sessions import node, session

P, Q, A = "You run the library desk.", "When is my book due?", "It is due on Friday."
Q2, A2 = "Can I renew it?", "Yes, for two more weeks."
OTHER = "You handle fines."


class Trace(NamedTuple):
    input: str = Q
    output: str = A
    losses: str = ""
    prompt: str = P


def no_prompt(problem):
    return "system-prompt-unavailable", problem


def no_input(problem):
    return "input-unavailable", problem


def no_answer(problem):
    return "output-unavailable", problem


def many_prompts(problem):
    return "multiple-system-prompts", problem


def cut(field):
    return "payload-truncated", f"the recorder cut the {field}"


PLAIN, CUT_OFF = Trace(), Trace(losses="reply-cut-off")
AFTER_TOOLS = Trace(losses="tools-left-out")
FAILED = no_answer("the last call failed or did not complete")
WANTS_TOOL = no_answer("the last call ends in a tool call")
NOT_RETURNED = no_answer("the run returned something else than the last call's reply")
UNREAD_REPLY = no_answer("the output is in no format that is read")
EMPTY_REPLY = no_answer("the call records no text for the output")
UNREAD_PROMPT = no_prompt("the prompt is in no format that is read")
NO_SYSTEM = no_prompt("the call records no system message")
NO_REQUEST = no_prompt("the call records no request in any place that is read")
UNREAD_INPUT = no_input("the input is in no format that is read")
EMPTY_INPUT = no_input("the call records no text for the input")


def table(names, rows):
    """Parameters from a dictionary, whose keys say what each row shows."""
    return pytest.mark.parametrize(names, list(rows.values()), ids=list(rows))


def outcome(record, multi_turn="transcript", **options):
    """A `Trace`, or a drop's reason and problem. Checks on the way that all pointers are true."""
    found = mapped(record, multi_turn, **options)
    if isinstance(found, Drop):
        if found.reason != "session-unreadable" and "node" in found.detail:
            at_origin(record, found.detail["node"], found.detail.get("pointer", ""))
        return found.reason, found.detail["problem"]
    for field, origins in found.origins.items():
        pieces = [at_origin(record, *origin) for origin in origins]
        texts = [piece if isinstance(piece, str) else compact(piece) for piece in pieces]
        if field in ("input", "output", "model") or not (" " in field or options.get("template")):
            assert ("" if field == "output" else "\n\n").join(texts) == getattr(found, field)
    losses = " ".join(loss for loss in Loss if loss in found.losses)
    return Trace(found.input, found.output, losses, found.prompt)


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def lines(*each):
    return "\n".join(each)


def said(role, content=None, **fields):
    return {"role": role, "content": content, **fields}


def system(content=P):
    return said("system", content)


def user(content=Q):
    return said("user", content)


def bot(content=A, **fields):
    return said("assistant", content, **fields)


def text(words, kind="text", **fields):
    return {"type": kind, "text": words, **fields}


def uses(name="loans", arguments='{"card":7}', call_id="c1", remark=None):
    function = {"name": name, "arguments": arguments}
    return bot(remark, tool_calls=[{"id": call_id, "type": "function", "function": function}])


def gave(result="due 3 May", call_id="c1"):
    return said("tool", result, tool_call_id=call_id)


ASKED = [system(), user()]


def call(inputs=ASKED, outputs=A, name="call", parent=None, **fields):
    return node(name, "llm_call", parent, inputs=inputs, outputs=outputs, **fields)


def tool(name="loans", parent=None, inputs=None, outputs="due 3 May", **fields):
    return node(name, "tool_call", parent, inputs=inputs, outputs=outputs, **fields)


def during(start, end):
    """A node's times, in seconds, where it does not simply follow the one before."""
    moment = "2026-01-05T00:00:{:02}+00:00".format
    return {"started_at": moment(start), "ended_at": moment(end)}


def imported(*nodes, by="langfuse"):
    return session(*nodes, imported_from=by, origin="imported")


def run(result, *nodes, name="run", given=None):
    """A span that returned `result`, and the nodes within it."""
    within = [each | {"parent_external_id": each["parent_external_id"] or name} for each in nodes]
    return [node(name, inputs=given, outputs=result), *within]


def with_attributes(attributes, by="logfire", **fields):
    """A call whose payloads are in its OpenTelemetry attributes."""
    written = {k: v if isinstance(v, str) else json.dumps(v) for k, v in attributes.items()}
    payloads = {"inputs": None, "outputs": None, "attributes": {f"{by}.attributes": written}}
    return imported(call(**payloads | fields), by=by)


def numbered(prefix, *messages, start=0):
    """Messages flattened into attributes, as `prefix.0.role` and so on."""
    items = enumerate(messages, start)
    return {f"{prefix}.{n}.{key}": value for n, each in items for key, value in each.items()}


class Earlier(str):
    """A reply that is context, and so stands in the input."""


def transcript(*turns, losses=""):
    """The trace of a chat whose turns are a question and its replies. None is left out."""
    asked, said = [], []
    for n, (question, *replies) in enumerate(turns, start=1):
        asked += [f"[turn {n}] {question}"] * bool(question)
        asked += [f"[turn {n} earlier reply] {each}" for each in replies if type(each) is Earlier]
        said += [f"[turn {n}] {each}" for each in replies if type(each) is str]
    return Trace(lines(*asked), lines(*said), losses)


CHAT = transcript((Q, A), (Q2, A2))
