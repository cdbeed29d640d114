"""The trace's input and output under the user's flags, and what they leave out."""

from collections.abc import Sequence

from kitaru2tracegrad.mapping.fields import Field, joined
from kitaru2tracegrad.mapping.model import Kind, Unmappable, text_of
from kitaru2tracegrad.mapping.options import EVERY_TURN, TextOptions, TurnRule
from kitaru2tracegrad.mapping.payloads import within
from kitaru2tracegrad.mapping.reading import Origin, Reading
from kitaru2tracegrad.mapping.rules.agent import Agent
from kitaru2tracegrad.mapping.rules.history import Round
from kitaru2tracegrad.mapping.rules.trace_turn import TraceTurn
from kitaru2tracegrad.mapping.rules.turns import conversation_of
from kitaru2tracegrad.mapping.text.fitting import CAPS, Fitted, fits, fitted
from kitaru2tracegrad.mapping.text.labelled import Piece, pieces_of
from kitaru2tracegrad.mapping.text.quotes import Quotes
from kitaru2tracegrad.mapping.values import is_prose
from kitaru2tracegrad.reasons import Detail, Loss, SourceReason

LISTED = 10
QUESTION_CHARACTERS = 600
READABLE = (Kind.TEXT, Kind.JSON, Kind.MEDIA)

Losses = dict[Loss, Detail]


def written(
    agent: Agent, options: TextOptions, rationale: str, losses: Losses, *, by_selectors: bool
) -> Reading:
    """The agent's conversation as a trace. `losses` are those that are known already."""
    rule, conversation = options.multi_turn, conversation_of(agent, options)
    turns = _turns_shown(conversation.turns, rule)
    # A greeting to a lone question, and text around a question, show if the rationale quotes them
    # or they hold another agent's reply.
    greeting, wrapped = (
        (conversation.greeting, turns[-1].wrapped) if rule in EVERY_TURN else ([], ())
    )
    background = "\n".join([*(each.text for each in greeting), text_of(wrapped)]).strip()
    relays = any(is_prose(reply) and reply in background for reply in agent.others_replies)
    if relays or (background and _quotes(rationale, background, text_of(turns[-1].question))):
        turns[-1].question = wrapped or turns[-1].question
    elif len(turns) == 1:
        greeting = []
    pieces = _pieces(agent, greeting, turns, options)
    count = len(conversation.turns) + conversation.is_partial
    if count > 1 and rule == "drop":
        raise Unmappable(SourceReason.MULTI_TURN, "the session has several turns", turns=count)
    evidence = "\n".join([rationale, *_bare_questions(turns[-1])])
    fit = fitted(pieces, evidence) if rule in EVERY_TURN else Fitted(pieces)
    losses = losses | _losses(agent, turns, options)
    is_over = rule not in EVERY_TURN and not all(fits(fit.text(s), cap) for s, cap in CAPS.items())
    if fit.is_shortened or is_over:
        losses[Loss.SHORTENED] = {"characters": sum(len(piece.text) for piece in pieces)}
    if sum(map(_is_whole, turns)) - fit.turns_left_out < count:
        losses[Loss.MULTI_TURN] = {"turns": count, "rule": rule}
    origins = {"prompt": agent.prompt.origins}
    for piece in fit.pieces:
        if piece.origins:
            key = f"{piece.side} {piece.label}".rstrip()
            origins[key] = origins.get(key, ()) + piece.origins
    named_by = agent.own[-1].call.model_named_by
    if model := named_by.model or None:
        origins["model"] = (Origin(named_by.id, "/model"),)
    quotes = _quotes_earlier_reply(pieces, rationale) if rule == "own" else None
    return Reading(
        prompt=agent.prompt.text,
        input=fit.text("input"),
        output=fit.text("output"),
        model=model,
        origins=origins,
        losses=losses,
        turns=len(turns),
        by_selectors=by_selectors,
        quotes_earlier_reply=bool(quotes) if background else quotes,
        question_at=_question_at([piece for piece in fit.pieces if piece.side == "input"]),
        other_prompts=agent.other_prompts,
    )


def _bare_questions(turn: TraceTurn) -> list[str]:
    """The short texts of the run's input within a long question. Fitting keeps them like quotes."""
    question, result = text_of(turn.question), turn.steps[-1].run.returned
    given = within(result.inputs) if result and len(question) > QUESTION_CHARACTERS else ()
    texts = (text for text in given if isinstance(text, str) and len(text) < QUESTION_CHARACTERS)
    return [f'"{text}"' for text in texts if is_prose(text) and text in question][-3:]


def _question_at(pieces: Sequence[Piece]) -> int:
    """Where the newest question's text starts in the input."""
    places = [n for n, piece in enumerate(pieces) if piece.kind == "question"]
    if not places:
        return 0
    return len(Fitted(pieces[: places[-1] + 1]).text("input")) - len(pieces[places[-1]].text)


def _turns_shown(turns: Sequence[TraceTurn], rule: TurnRule) -> Sequence[TraceTurn]:
    """Every turn, or else one question with the agent's tool calls and its last reply."""
    if rule in EVERY_TURN:
        return turns
    first = next(n for n, turn in enumerate(turns) if turn.steps) if rule == "collapse" else -1
    own = [each for turn in turns[first:] for each in turn.rounds if each.is_own]
    rounds = [each for each in own[:-1] if not each.is_reply] + own[-1:]
    steps = [step for turn in turns[first:] for step in turn.steps]
    return [TraceTurn(turns[first].question, rounds, steps)]


def _pieces(
    agent: Agent, greeting: Sequence[Round], turns: Sequence[TraceTurn], options: TextOptions
) -> list[Piece]:
    """Two pieces without labels, if one question and one reply are all that there is to show.

    Raises `Unmappable` if the first call has no question, or the last question or reply no text.
    """
    first, last = next(turn for turn in turns if turn.steps), turns[-1]
    if all(part.kind is Kind.UNRECORDED for part in first.question):
        joined(first.question, Field.INPUT, node=first.steps[0].call.node.id)
    node = last.steps[-1].call.node.id
    question = joined(last.question, Field.INPUT, node=node)
    reply = next((each for each in reversed(last.rounds) if each.is_own and each.is_reply), Round())
    if not any(call.tool for call in reply.tool_calls):
        answer = joined(reply.parts, Field.OUTPUT, node=node)
        shown = [each for each in last.rounds if each.is_reply or (each.text and not each.is_own)]
        is_lone = len(turns) == len(shown) == len(reply.said) == 1
        if is_lone and not (greeting or options.with_tools or options.template):
            asked = Piece("input", 1, "", *question, "question")
            return [asked, Piece("output", 1, "", *answer, "reply")]
    pieces = pieces_of(greeting, turns, agent, with_tools=options.with_tools)
    if all(piece.side == "output" for piece in pieces):
        joined((), Field.INPUT, node=node)  # The only message is a template that has no values.
    return pieces


def _is_whole(turn: TraceTurn) -> bool:
    """Whether all of the turn can be read, and it has a reply if any model worked on it."""
    replies = [each for each in turn.rounds if each.is_reply]
    parts = [*turn.question, *(part for each in replies for part in each.parts)]
    is_readable = all(part.kind in READABLE for part in parts)
    return is_readable and bool(replies or not (turn.steps or turn.rounds))


def _quotes_earlier_reply(pieces: Sequence[Piece], rationale: str) -> bool | None:
    """Whether the rationale quotes words that only an earlier reply has. None if there is none."""
    if not (earlier := "\n".join(p.text for p in pieces if p.kind == "earlier reply")):
        return None
    rest = "\n".join(p.text for p in pieces if p.kind in ("question", "reply"))
    return _quotes(rationale, earlier, rest)


def _quotes(rationale: str, text: str, rest: str) -> bool:
    """Whether the rationale quotes words of `text` that `rest` lacks."""
    return any(text[start:end] not in rest for start, end in Quotes(rationale).spans(text))


def _losses(agent: Agent, turns: Sequence[TraceTurn], options: TextOptions) -> Losses:
    """The losses that show before any text is written."""
    losses: Losses = {}
    rounds = [each for turn in turns for each in turn.rounds]
    words = [*(turn.question for turn in turns), *(each.parts for each in rounds if each.is_reply)]
    if media := [p.origin._asdict() for parts in words for p in parts if p.kind is Kind.MEDIA]:
        losses[Loss.NON_TEXT_CONTENT] = {"left_out": media[:LISTED]}
    models = sorted({name for step in agent.own if (name := step.call.model_named_by.model)})
    if len(models) > 1:
        losses[Loss.MIXED_MODELS] = {"models": models[:LISTED]}
    if any(each.is_cut_off for each in rounds):
        losses[Loss.REPLY_CUT_OFF] = {}
    has_others = any(step.agent != agent.prompt.text for step in agent.steps)
    worked = (each for each in rounds if not each.is_reply and (each.is_own or not has_others))
    if (calls := [call for each in worked for call in each.tool_calls]) and not options.with_tools:
        losses[Loss.TOOLS_LEFT_OUT] = {"tools": sorted({c.tool for c in calls if c.tool})[:LISTED]}
    if options.multi_prompt == "chosen":
        losses[Loss.SHARED_SCORE] = {}
    elif has_others:
        losses[Loss.HANDOFF] = {}
    return losses
