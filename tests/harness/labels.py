"""Set a trace against a fixture's label, apart from the product's own code."""

import json
import re

IN_A_TURN = r" calls \S+| \S+ returned| earlier reply| earlier call \S+"
LABEL = re.compile(rf"^\[(prompt value [^\]\n]+|turn \d+(?:{IN_A_TURN})?)\] ?", re.MULTILINE)


def pieces_of(text):
    """The labelled form as pairs of label and text."""
    _, *rest = LABEL.split(text)
    return [(label, piece.rstrip("\n")) for label, piece in zip(rest[::2], rest[1::2], strict=True)]


# Disputed sessions that drop, each under the reason that it must give.
SAFE_DROPS = {"langsmith-gemini-tool-loop": "output-unavailable"}


def against_label(name, record, *, reason=None, losses=(), **trace):
    """What differs from a session's label under `--multi-turn last-turn`.

    `trace` has `input`, `output`, `system_prompt` and `model`. No label says which tools ran,
    or that a text is over tracegrad's cap.

    """
    expected = record["expected"]
    if reason:
        return {} if reason == expected.get("drop", SAFE_DROPS.get(name)) else {"drop": reason}
    if "drop" in expected:
        return {"drop": None}
    if "output_json" in expected:
        trace["output_json"] = json.loads(trace.pop("output"))
    trace["losses"] = sorted(set(losses) - {"tools-left-out", "shortened"})
    losses = {*expected.get("losses", []), *["multi-turn"] * (expected.get("turns", 1) > 1)}
    due = {"model": trace["model"]} | expected | {"losses": sorted(losses)}
    return {key: value for key, value in trace.items() if value != due.get(key)}


def against_truth(truth, question, answer, *, with_tools):
    """What differs from a deployment's truth, for a trace in the labelled form."""
    asked, said = pieces_of(question), pieces_of(answer)
    turns = list(enumerate(truth["turns"], start=1))
    wrong = {}
    words = [piece for piece in asked if re.fullmatch(r"turn \d+", piece[0])]
    if words != [(f"turn {n}", turn["user"]) for n, turn in turns]:
        wrong["questions"] = words
    last_words = {label: text for label, text in said if re.fullmatch(r"turn \d+", label)}
    if list(last_words.items()) != [(f"turn {n}", turn["assistant"]) for n, turn in turns]:
        wrong["answers"] = last_words
    tools = [(n, tool) for n, turn in turns for tool in turn["tools"] if with_tools]
    calls = [label for label, _ in said if " calls " in label and "transfer" not in label]
    if calls != [f"turn {n} calls {tool['name']}" for n, tool in tools]:
        wrong["calls"] = calls
    results = [p for p in asked if p[0].endswith(" returned") and "transfer" not in p[0]]
    if len(results) != len(tools) or not all(
        label == f"turn {n} {tool['name']} returned" and tool["marker"] in text
        for (n, tool), (label, text) in zip(tools, results, strict=True)
    ):
        wrong["results"] = results
    for name, value in truth.get("values", {}).items():
        if (f"prompt value {name}", value.strip()) not in asked:
            wrong[name] = asked
    markers = {tool["marker"] for _, tool in tools}
    for token in truth["never"]:
        if token in answer or (token in question and token not in markers and not with_tools):
            wrong["never"] = token
    return wrong
