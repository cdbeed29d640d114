"""Which rounds of a call's history the agent under study wrote, and which another did."""

import re
from collections.abc import Sequence

from kitaru2tracegrad.mapping.model import NO_MODEL, Messages, Role, Unmappable
from kitaru2tracegrad.mapping.payloads import decoded, member
from kitaru2tracegrad.mapping.rules.agent import Agent
from kitaru2tracegrad.mapping.rules.history import Asked, Round
from kitaru2tracegrad.mapping.rules.prompts import Prompt, Prompts, prompt_parts
from kitaru2tracegrad.mapping.rules.steps import Step

# How the OpenAI Agents SDK, LangGraph's supervisor and swarm, and Google ADK name a handoff.
TRANSFER = re.compile(r"transfer_(?:back_)?to_(?!human|live|operator)")
FIRST_SENTENCE = re.compile(r"[^.\n]{0,300}")
ROUTING = re.compile(r"triage|rout|hand|transfer|delegat|dispatch|supervis|coordinat")


class Authors:
    """By a round's instructions, else by its name, else by the handoffs around it."""

    def __init__(self, agent: Agent, prompts: Prompts) -> None:
        self._agent = agent
        self._prompts = prompts
        others = [step for step in agent.steps if step.agent != agent.prompt.text]
        self._others_texts = {each.text for step in others for each in step.rounds} - {""}
        self._names = {each.author for step in agent.own for each in step.rounds if each.author}
        before = agent.steps[: agent.steps.index(agent.own[0])]
        # An agent that was handed a conversation may have written none of it.
        self._was_handed_history = any(len(step.history.turns) > 1 for step in before)
        self.renderings: list[Prompt] = []

    def own_rounds(self, step: Step, turns: Sequence[Asked]) -> set[int]:
        """The ids of the rounds in `turns` that are the agent's. `step` carries them."""
        system = [message for message in step.call.request if message.role is Role.SYSTEM]
        rounds = [each for turn in turns for each in turn.rounds]
        names = {each.author for each in rounds if each.author} - {NO_MODEL}
        held = self._held_by_the_agent(turns)

        def is_own(written: Round) -> bool:
            if written.text in self._others_texts or written.author == NO_MODEL:
                return False
            if written.instructions:
                return self._has_its_prompt(system, written)
            if written.author and (self._names or len(names) > 1):
                return written.author in self._names
            return id(written) in held

        return {id(each) for each in rounds if is_own(each)}

    def _held_by_the_agent(self, turns: Sequence[Asked]) -> set[int]:
        """The rounds that followed the same handoff as the agent's call does, or likewise none."""
        holders: dict[int, str | None] = {}
        holder = None
        for turn in turns:
            holder = None if self._was_handed_history else holder
            for each in turn.rounds:
                holders[id(each)] = holder
                holder = handed_to(each) or holder
        if holder is None:
            return set() if self._was_handed_history else set(holders)
        # An application may stay with the last agent, or start each turn at the first again.
        was_handed_this_turn = any(map(handed_to, turns[-1].rounds))
        if not (was_handed_this_turn or _introduces_itself_as(holder, self._agent.prompt.text)):
            return {id(each) for each in turns[-1].rounds}
        return {key for key, held_by in holders.items() if held_by == holder}

    def _has_its_prompt(self, system: Messages, written: Round) -> bool:
        try:
            prompt = self._prompts.of(prompt_parts(system, written.instructions))
        except Unmappable:
            return False
        if prompt.text == self._agent.prompt.text:
            self.renderings.append(prompt)
        return prompt.text == self._agent.prompt.text


def handed_to(written: Round) -> str | None:
    """By the tool's name. The OpenAI Agents SDK's result names the agent under any tool's name."""
    for call in written.tool_calls:
        if call.tool and TRANSFER.match(call.tool):
            return str(member(decoded(call.value), "agent_name") or TRANSFER.sub("", call.tool))
    for result in written.results:
        if isinstance(result.value, str) and result.value.startswith('{"assistant":'):
            return str(member(decoded(result.value), "assistant"))
    return None


def _introduces_itself_as(name: str, prompt: str) -> bool:
    """`billing_agent`, for "You are the billing specialist." and not for "Route billing here."."""
    opening = (FIRST_SENTENCE.match(prompt.strip().lower()) or [""])[0]
    words = set(re.findall(r"[^\W_]+", name.lower())) - {"agent", "assistant"}
    return bool(words) and all(word in opening for word in words) and not ROUTING.search(opening)
