"""Fetches a scope's evaluations and reviews, and has `scores/` turn them into scores."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from kitaru2tracegrad.errors import BatchError, CommandFailed, UserError
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.export.journal import Journal
from kitaru2tracegrad.export.scope import Contents, contents
from kitaru2tracegrad.export.score_gates import check_scores
from kitaru2tracegrad.phrases import command, count_of, suggest
from kitaru2tracegrad.reasons import Drop
from kitaru2tracegrad.records import Scope, Session
from kitaru2tracegrad.scores import identity
from kitaru2tracegrad.scores.judge import Criterion, Scores, latest_scores
from kitaru2tracegrad.scores.rationale import Texts
from kitaru2tracegrad.scores.scale import Scale, Verdicts
from kitaru2tracegrad.scores.scored import Scored
from kitaru2tracegrad.scores.scorer import ScoreOptions, Scorer
from kitaru2tracegrad.scores.stored import ScoreRule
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
    """List the sessions and score them. Whatever is wrong with the scores is refused here."""
    asked, texts = inputs.selection, Texts(journal.put_text, journal.get)
    evaluations = Evaluations(server, texts.keep)
    keep_note = journal.put_text if asked.reviews else None
    async with asyncio.TaskGroup() as group:
        evaluator_ids = group.create_task(evaluations.evaluator_ids())
        found = await contents(server, scope, evaluations, asked.criteria, keep_note)
    if not asked.criteria and not found.reviews:
        raise await _nothing_scored(None, scope, found, evaluations, inputs)
    criteria = {}
    for name in asked.criteria:
        scores = latest_scores(row for row in found.evaluations if row.name == name)
        if not scores or not (criterion := _criterion(name, scores, inputs, texts)):
            raise await _nothing_scored(name, scope, found, evaluations, inputs)
        criteria[name] = criterion
    options = ScoreOptions(asked.combine, asked.reviews, asked.label_rationales)
    scorer = Scorer(found.sessions, criteria.values(), found.reviews, found.notes, texts, options)
    fingerprints = {name: each.fingerprint for name, each in criteria.items()}
    fingerprint = identity.combined_fingerprint(fingerprints, asked.combine)
    rule = ScoreRule.of_all({name: each.rule for name, each in criteria.items()}, asked.combine)
    check_scores(inputs, fingerprint, rule, scorer.facts)
    row = criteria[asked.evaluation_name].first_row if len(criteria) == 1 else None
    provenance = {
        "evaluation_name": asked.evaluation_name,
        "evaluator_id": row and evaluator_ids.result().get(row.evaluator_name or ""),
        "evaluator_version": row and row.evaluator_version,
        "judge_fingerprint": fingerprint,
        "score_rule": rule,
        "score_facts": scorer.facts,
    }
    # The export often asks about one session twice in a row, and a rationale takes time to write.
    return Scoring(found.sessions, lru_cache(maxsize=1)(scorer.of), provenance)


def _criterion(name: str, scores: Scores, inputs: Inputs, texts: Texts) -> Criterion | None:
    """Choose an evaluation's judge and scale, from the flags and then from the ledger.

    None if the ledger's judge has scored none of the sessions.
    """
    asked, ledger = inputs.selection, inputs.ledger
    prefix = f"{name}=" if len(asked.criteria) > 1 else ""
    evaluator = asked.evaluators.get(name)
    wanted, its_scale = identity.split_fingerprint(evaluator) if evaluator else (None, None)
    scale = asked.scales.get(name, its_scale)
    if ledger and ledger.latest:
        fingerprint = identity.criteria_of(ledger.latest.judge_fingerprint).get(prefix, "")
        held, held_scale = identity.split_fingerprint(fingerprint)
        new = (judges for session, judges in scores.items() if session not in ledger.session_ids)
        wanted = identity.judge_after(held, wanted, new)
        if wanted == held and not any(held in judges for judges in scores.values()):
            return None
        # `passed` may have been inferred from other rows than tonight's, so it carries over.
        # Any other scale was declared, and the user declares it again.
        if not scale and held_scale == str(Verdicts()):
            scale = held_scale
    # On a job's first night no judge is recorded yet, and a few manual scores must not stop it.
    are_few = 2 * sum(identity.MANUAL in judges for judges in scores.values()) < len(scores)
    people_correct = asked.reviews or bool(ledger and are_few)
    declared = Scale.parse(scale) if scale else None
    return Criterion(scores, wanted, declared, texts.crashes, prefix, people_correct)


async def _nothing_scored(
    name: str | None, scope: Scope, found: Contents, evaluations: Evaluations, inputs: Inputs
) -> CommandFailed:
    """The error for a scope with no scored session. `name` is None under `--reviews` alone.

    If the name may be mistyped, it is `evaluation-not-found`. Otherwise a job with a ledger has
    stalled, and any other export has too few traces.
    """
    sessions, ledger, asked = found.sessions, inputs.ledger, inputs.selection
    rows = await evaluations.of(sessions[-NAMES_SAMPLED:])
    is_known = bool(ledger and ledger.latest)  # The export began, so the name is the ledger's.
    if (scope.window or ledger) and not is_known:
        is_known = not name or bool(await evaluations.newest(scope.agent_id, name, 1))
        rows = rows or await evaluations.newest(scope.agent_id, None, NAMES_SAMPLED)
    wanted = f"the evaluation {name}" if name else "a person's verdict"
    wanted += " from the ledger's judge" if ledger and ledger.latest and name else ""
    has = f"{count_of(len(sessions), 'session')}, and none with {wanted}"
    message = f"{scope.label} has {has if sessions else 'no sessions'}"
    evidence = suggest(name, {row.name for row in rows} - {name}, "evaluations") if name else []
    if name and found.reviews:
        evidence += ["People have reviewed some of them: `--reviews` alone exports their verdicts."]
    if name and any(session.is_imported for session in sessions):
        evidence += ["Kitaru's importers leave the other tool's scores behind."]
    if not is_known and (rows or (sessions and not ledger)):
        where = ["--agent", asked.agent, "--since", asked.since]
        if scope.cohort:
            where = ["--cohort", scope.cohort.id if asked.agent else asked.cohort]
        remedy = "Run an evaluator in Kitaru, post scores as evaluations, or review the sessions."
        remedy = f"See what it has with `{command('list', *where)}`." if rows else remedy
        message = f"no session of {scope.name} has {wanted}"
        return CommandFailed(UserError.EVALUATION_NOT_FOUND, message, *evidence, remedy=remedy)
    if ledger:
        return CommandFailed(BatchError.PIPELINE_STALLED, message, *evidence)
    remedy = "Wait for judged sessions, or widen the window."
    remedy = remedy if scope.window else "Add sessions to it in Kitaru, or choose another version."
    return CommandFailed(BatchError.TOO_FEW_TRACES, message, remedy=remedy)
