"""The trace's input and output under the user's flags, and what they leave out."""

from collections.abc import Sequence
from dataclasses import replace

from kitaru2tracegrad.mapping.model import Kind, Unmappable
from kitaru2tracegrad.mapping.options import TextOptions, TurnRule
from kitaru2tracegrad.mapping.reading import Origin, Reading
from kitaru2tracegrad.mapping.rules.agent import Agent
from kitaru2tracegrad.mapping.rules.prompts import Prompt
from kitaru2tracegrad.mapping.rules.turns import Conversation, Turn
from kitaru2tracegrad.mapping.text import labelled
from kitaru2tracegrad.mapping.text.fields import Field, joined
from kitaru2tracegrad.mapping.text.fitting import fitted
from kitaru2tracegrad.reasons import Detail, Loss, SourceReason

LISTED = 10
LOSS_ORDER = tuple(Loss)


def written(
    agent: Agent,
    conversation: Conversation,
    earlier_renderings: Sequence[Prompt],
    options: TextOptions,
    *,
    is_replay: bool,
    by_selectors: bool,
) -> Reading:
    rule = options.multi_turn
    turns = _turns_shown(conversation, rule)
    node = agent.answer.step.call.node.id
    opening = conversation.turns[conversation.first_asked].question
    if rule == "transcript" and all(part.kind is Kind.UNRECORDED for part in opening):
        joined(opening, Field.INPUT, node=agent.own[0].call.node.id)
    question = joined(turns[-1].question, Field.INPUT, node=node)
    answer = joined(agent.answer.parts, Field.OUTPUT, node=node)
    count = len(conversation.turns) + conversation.has_unrecorded_turns
    if count > 1 and rule == "drop":
        raise Unmappable(SourceReason.MULTI_TURN, "the session has several turns", turns=count)
    shown = sum(map(labelled.is_whole, turns))
    asked, said = question.value, answer.value
    origins = {"prompt": agent.prompt.origins}
    losses = _losses(agent, conversation, turns, options)
    if len(turns) > 1 or options.with_tools or options.template:
        is_transcript = rule != "last-turn"
        steps = [s for s in agent.own if is_transcript or s.question == agent.answer.step.question]
        renderings = [step.prompt for step in steps if isinstance(step.prompt, Prompt)]
        earlier = earlier_renderings if rule == "transcript" else ()
        pieces = labelled.value_pieces([*earlier, *renderings])
        for number, turn in enumerate(turns, start=1):
            pieces += labelled.turn_pieces(number, turn, with_tools=options.with_tools)
        fit = fitted(pieces)
        asked, said = fit.text("input"), fit.text("output")
        shown -= fit.turns_left_out
        for piece in fit.pieces:
            if piece.origins:
                key = f"{piece.side} {piece.label}"
                origins[key] = origins.get(key, ()) + piece.origins
        if fit.is_shortened:
            losses[Loss.SHORTENED] = {"characters": sum(len(piece.text) for piece in pieces)}
    else:
        origins |= {"input": question.origins, "output": answer.origins}
    if shown < count:
        losses[Loss.MULTI_TURN] = {"turns": count, "rule": rule}
    if is_replay:
        losses[Loss.REPLAYED] = {}
    named_by = agent.answer.step.call.model_named_by
    if model := named_by.model or None:
        origins["model"] = (Origin(named_by.id, "/model"),)
    in_order = {loss: losses[loss] for loss in LOSS_ORDER if loss in losses}
    return Reading(
        agent.prompt.text, asked, said, model, origins, in_order, len(turns), by_selectors
    )


def _turns_shown(conversation: Conversation, rule: TurnRule) -> Sequence[Turn]:
    turns = conversation.turns
    if rule == "collapse":
        asked = turns[conversation.first_asked :]
        rounds = [each for turn in asked for each in turn.tool_rounds]
        return [replace(turns[-1], question=asked[0].question, tool_rounds=rounds)]
    return turns if rule == "transcript" else turns[-1:]


def _losses(
    agent: Agent, conversation: Conversation, turns: Sequence[Turn], options: TextOptions
) -> dict[Loss, Detail]:
    """Those that show before any text is written."""
    losses: dict[Loss, Detail] = {}
    words = (parts for turn in turns for parts in (turn.question, *turn.answer))
    if media := [p.origin._asdict() for parts in words for p in parts if p.kind is Kind.MEDIA]:
        losses[Loss.NON_TEXT_CONTENT] = {"left_out": media[:LISTED]}
    models = sorted({name for step in agent.own if (name := step.call.model_named_by.model)})
    if len(models) > 1:
        losses[Loss.MIXED_MODELS] = {"models": models[:LISTED]}
    if any(turn.is_cut_off for turn in turns):
        losses[Loss.REPLY_CUT_OFF] = {}
    calls = [call for turn in turns for each in turn.tool_rounds for call in each.tool_calls]
    if calls and not options.with_tools:
        names = sorted({call.tool for call in calls if call.tool})
        losses[Loss.TOOLS_LEFT_OUT] = {"tools": names[:LISTED]}
    if agent.other_prompts or (
        conversation.has_other_authors and options.multi_turn == "transcript"
    ):
        losses[Loss.HANDOFF] = {}
    return losses
