"""Which rounds of a call's history are credited to the agent, under every turn rule but `own`."""

import re
from collections.abc import Sequence

from kitaru2tracegrad.mapping.model import NO_MODEL, Role, text_of
from kitaru2tracegrad.mapping.rules.agent import Agent
from kitaru2tracegrad.mapping.rules.history import Round
from kitaru2tracegrad.mapping.rules.prompts import Prompt
from kitaru2tracegrad.mapping.rules.steps import Step

# The OpenAI Agents SDK answers a handoff with `{"assistant": NAME}`, whatever the tool is called.
HANDOFF_RESULT = re.compile(r'\{"assistant": ?"[^"]*"\}')


def credit(rounds: Sequence[Round], step: Step, agent: Agent) -> None:
    """Mark each round as the agent's own, unless the record shows another author.

    A round's instructions show that, or else its author's name, or else the handoff before it.
    """
    system = [message for message in step.call.request if message.role is Role.SYSTEM]
    own_names = {each.author for each in step.rounds} - {None}
    has_names = bool(own_names) or len({each.author for each in rounds} - {None, NO_MODEL}) > 1
    handoffs = [""]
    for each in rounds:
        results = (result.value for result in each.results if isinstance(result.value, str))
        handoffs.append(next(filter(HANDOFF_RESULT.fullmatch, results), handoffs[-1]))
    for each, handoff in zip(rounds, handoffs, strict=False):
        if each.author == NO_MODEL or any(text_of(m) in agent.others_replies for m in each.said):
            each.is_own = False
        elif each.instructions:
            prompt = agent.prompts.of(system, each.instructions)
            each.is_own = isinstance(prompt, Prompt) and prompt.text == agent.prompt.text
        elif each.author and has_names:
            each.is_own = each.author in own_names
        else:
            each.is_own = handoff == handoffs[-1]
