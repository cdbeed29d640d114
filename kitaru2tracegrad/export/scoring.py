"""An export's judge, in the light of the ledger, and what it means when there is none."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kitaru2tracegrad.errors import BatchError, CommandFailed, UserError
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.export.journal import Journal
from kitaru2tracegrad.export.scope import Scope, contents
from kitaru2tracegrad.export.score_gates import check_judge
from kitaru2tracegrad.phrases import command, count_of, suggest
from kitaru2tracegrad.reasons import Drop
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.scores import identity, judge
from kitaru2tracegrad.scores.scale import Verdicts
from kitaru2tracegrad.scores.scored import Scored
from kitaru2tracegrad.scores.stored import ScoreSource
from kitaru2tracegrad.snapshot.ledger import Ledger
from kitaru2tracegrad.snapshot.request import Selection
from kitaru2tracegrad.source.connection import Connection
from kitaru2tracegrad.source.evaluations import Evaluations

NAMES_SAMPLED = 1000


@dataclass(frozen=True)
class Scoring:
    """The scope's sessions by number, and each one's score or drop.

    `provenance` has the fingerprint's fields that describe the judge.
    """

    sessions: Sequence[Session]
    of: Callable[[Session], Scored | Drop]
    provenance: Mapping[str, Any]


async def score_scope(
    server: Connection, scope: Scope, inputs: Inputs, journal: Journal
) -> Scoring:
    """List the sessions and their scores. Whatever is wrong with the judge is refused here."""
    selection, ledger = inputs.selection, inputs.ledger
    evaluations = Evaluations(server, journal.put_text)
    found = await contents(server, scope, evaluations, selection.evaluation_name)
    if not found.evaluations:
        raise await why_nothing_is_scored(scope, found.sessions, evaluations, selection, ledger)
    scores = judge.latest_scores(found.evaluations)
    ruling = choose_ruling(scores, selection, ledger)
    check_judge(inputs, ruling.fingerprint, ruling.rule)

    def score_of(session: Session) -> Scored | Drop:
        scored = judge.score_session(session, scores.get(session.id, {}), ruling)
        if isinstance(scored, Drop):
            return scored
        source = ScoreSource(kind="evaluation", id=scored.evaluation_id)
        return Scored(scored.score, journal.get(scored.rationale_hash), (source,))

    provenance = {
        "evaluation_name": selection.evaluation_name,
        "evaluator_id": await evaluations.evaluator_id(ruling.evaluator_name),
        "evaluator_version": ruling.evaluator_version,
        "judge_fingerprint": ruling.fingerprint,
        "score_rule": ruling.rule,
    }
    return Scoring(found.sessions, score_of, provenance)


def choose_ruling(
    scores: Mapping[str, judge.Scores], selection: Selection, ledger: Ledger | None
) -> judge.Ruling:
    """Finished sessions count too, as more scores show a scale more surely."""
    name = selection.evaluation_name
    evaluator, scale = selection.evaluators.get(name), selection.scales.get(name)
    if ledger and ledger.latest:
        held, held_scale = identity.split_fingerprint(ledger.latest.judge_fingerprint)
        wanted, its_scale = identity.split_fingerprint(evaluator) if evaluator else (None, None)
        scale = scale or its_scale
        new = [found for session, found in scores.items() if session not in ledger.session_ids]
        # To rule for a successor makes it the ledger's conflict, and not a choice of two judges.
        evaluator = _successor(held, wanted, new) or wanted
        # Tonight's rows can suggest another scale than last night's. Verdicts are safe to keep to.
        if not scale and held_scale == str(Verdicts()):
            scale = held_scale
    return judge.decide(scores.values(), evaluator, scale)


def _successor(held: str, wanted: str | None, new: Sequence[judge.Scores]) -> str | None:
    """The wanted judge that scored the most new sessions in place of the ledger's."""
    counts = Counter(each for found in new if held not in found for each in found)
    rivals = identity.candidates_of({held, *counts}, wanted) - {held}
    return max(sorted(rivals), key=counts.__getitem__, default=None)


async def why_nothing_is_scored(
    scope: Scope,
    sessions: Sequence[Session],
    evaluations: Evaluations,
    selection: Selection,
    ledger: Ledger | None,
) -> CommandFailed:
    """A quiet night is `too-few-traces`. A name that may be mistyped is `evaluation-not-found`."""
    name = selection.evaluation_name
    if not sessions and not scope.window:
        message = f"the cohort version {scope.label} is empty"
        remedy = "Add sessions to it in Kitaru, or choose another version."
        return CommandFailed(BatchError.TOO_FEW_TRACES, message, remedy=remedy)
    if ledger and ledger.latest:  # The name is the ledger's, or the export would not have begun.
        return _nothing_yet(scope, sessions, name)
    if scope.window or ledger:
        if await evaluations.newest(scope.agent_id, name, 1):
            return _nothing_yet(scope, sessions, name)
        others = await evaluations.newest(scope.agent_id, None, NAMES_SAMPLED)
        if not others and (ledger or not sessions):
            return _nothing_yet(scope, sessions, name)
    else:
        others = await evaluations.of(sessions[-NAMES_SAMPLED:])
    listing = command("list", *_scope_flags(scope, selection))
    return CommandFailed(
        UserError.EVALUATION_NOT_FOUND,
        f"no session of {scope.name} has an evaluation named {name}",
        *suggest(name, {row.name for row in others}, "evaluations"),
        remedy=f"See its evaluations with `{listing}`."
        if others
        else "Run an evaluator on it first.",
    )


def _nothing_yet(scope: Scope, sessions: Sequence[Session], name: str) -> CommandFailed:
    unscored = f"{count_of(len(sessions), 'session')}, and none with the evaluation {name} yet"
    return CommandFailed(
        BatchError.TOO_FEW_TRACES,
        f"{scope.label} has {unscored if sessions else 'no sessions'}",
        remedy="Wait for judged sessions" + (", or widen the window." if scope.window else "."),
    )


def _scope_flags(scope: Scope, selection: Selection) -> list[str | None]:
    if scope.cohort:
        return ["--cohort", scope.cohort.id if selection.agent else selection.cohort]
    return ["--agent", selection.agent, "--since", selection.since]
