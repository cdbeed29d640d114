"""Builders of session records, in the form that `Agent.add_session` takes."""

from datetime import UTC, datetime, timedelta

PROMPT = "You are a support agent.\nBe brief."
START = datetime(2026, 1, 5, tzinfo=UTC)


def node(external_id, node_type="span", parent=None, **fields):
    return {
        "external_id": external_id,
        "parent_external_id": parent,
        "node_type": node_type,
        "name": external_id,
        "status": "completed",
        "inputs": None,
        "outputs": None,
        "attributes": {},
    } | fields


def llm(external_id="call", question="Where is it?", answer="On its way.", prompt=PROMPT, **fields):
    """A model call of an unknown producer, with a selector for each text that it has."""
    texts = {
        "system_prompt_selector": (prompt, "/system"),
        "input_text_selector": (question, "/user"),
    }
    texts["output_text_selector"] = (answer, "/text")
    selectors = {name: pointer for name, (text, pointer) in texts.items() if text is not None}
    payloads = {"inputs": {"system": prompt, "user": question}, "outputs": {"text": answer}}
    return node(external_id, "llm_call", **({"model": "small"} | selectors | payloads | fields))


def session(*nodes, **fields):
    """A session whose nodes ran one after the other, in the order given."""
    moments = [(START + timedelta(seconds=step)).isoformat() for step in range(2 * len(nodes))]
    timed = [
        {"started_at": moments[2 * index], "ended_at": moments[2 * index + 1]} | each
        for index, each in enumerate(nodes)
    ]
    return {"session": fields, "nodes": timed}


def chat(question="Where is it?", answer="On its way.", prompt=PROMPT, **fields):
    return session(llm("call", question, answer, prompt), **fields)


def agent_run(question, answer, prompt=PROMPT, tool_results=(), history=(), model="gpt-5-mini"):
    """A run as Kitaru's pydantic-ai adapter records it: each call carries all that came before."""

    def request(part_kind, content):
        part = {"part_kind": part_kind, "content": content, "timestamp": START.isoformat()}
        return {"kind": "request", "parts": [part], "instructions": prompt, "state": "complete"}

    def response(*parts):
        return {"kind": "response", "parts": list(parts), "model_name": model, "state": "complete"}

    def call(name, outputs):
        payloads = {"inputs": list(messages), "outputs": outputs}
        return node(name, "llm_call", "root", model=model, **payloads)

    messages = []
    for asked, replied in history:
        messages += [
            request("user-prompt", asked),
            response({"part_kind": "text", "content": replied}),
        ]
    messages.append(request("user-prompt", question))
    nodes = [node("root", inputs=question, outputs=answer)]
    for index, result in enumerate(tool_results):
        arguments = {"query": question, "page": index}
        reply = response(
            {"part_kind": "text", "content": "Let me check."},
            {"part_kind": "tool-call", "tool_name": "lookup", "args": arguments},
        )
        nodes.append(call(f"call-{index}", reply))
        tool = {"name": "lookup", "tool_name": "lookup", "inputs": arguments, "outputs": result}
        nodes.append(node(f"tool-{index}", "tool_call", f"call-{index}", **tool))
        messages += [reply, request("tool-return", result)]
    if answer is not None:
        nodes.append(call("answer", response({"part_kind": "text", "content": answer})))
    return session(*nodes, framework="pydantic_ai", inputs=question, outputs=answer)
