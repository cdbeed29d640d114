"""Which rounds of a call's history the agent under study wrote, and which another did."""

import re
from collections.abc import Sequence

from kitaru2tracegrad.mapping.model import Messages, Role, Unmappable
from kitaru2tracegrad.mapping.rules.agent import Agent
from kitaru2tracegrad.mapping.rules.history import Asked, Round
from kitaru2tracegrad.mapping.rules.prompts import Prompt, Prompts, prompt_parts
from kitaru2tracegrad.mapping.rules.steps import Step

# How the OpenAI Agents SDK, LangGraph's supervisor and swarm, and Google ADK name a handoff.
TRANSFER = re.compile(r"transfer_(?:back_)?to_(?!human|live|operator)")


class Authors:
    def __init__(self, agent: Agent, prompts: Prompts) -> None:
        self._agent = agent
        self._prompts = prompts
        others = [step for step in agent.steps if step.agent != agent.prompt.text]
        self._others_texts = {each.text for step in others for each in step.rounds} - {""}
        before = agent.steps[: agent.steps.index(agent.own[0])]
        # An agent that was handed a conversation may have written none of it.
        self._was_handed_history = any(len(step.history.turns) > 1 for step in before)
        self.renderings: list[Prompt] = []

    def own_rounds(self, step: Step, turns: Sequence[Asked]) -> set[int]:
        """The ids of the rounds in `turns` that are the agent's. `step` carries them."""
        holders: list[tuple[Round, str | None]] = []
        holder = None
        for turn in turns:
            if self._was_handed_history:
                holder = None
            for each in turn.rounds:
                holders.append((each, holder))
                holder = handed_to(each) or holder
        system = [message for message in step.call.request if message.role is Role.SYSTEM]
        return {
            id(each)
            for each, held_by in holders
            if each.text not in self._others_texts and self._is_own(system, each, held_by, holder)
        }

    def _is_own(
        self, system: Messages, written: Round, held_by: str | None, holder: str | None
    ) -> bool:
        """pydantic-ai keeps each round's instructions. Elsewhere, only handoffs show an author."""
        if not written.instructions:
            return held_by == holder and not (self._was_handed_history and holder is None)
        try:
            prompt = self._prompts.of(prompt_parts(system, written.instructions))
        except Unmappable:
            return False
        if prompt.text == self._agent.prompt.text:
            self.renderings.append(prompt)
        return prompt.text == self._agent.prompt.text


def handed_to(written: Round) -> str | None:
    for call in written.tool_calls:
        if call.tool and TRANSFER.match(call.tool):
            target = call.value.get("agent_name") if isinstance(call.value, dict) else None
            return TRANSFER.sub("", call.tool) + str(target or "")
    return None
