"""Evaluations, a hundred sessions to a request, each with its evaluator's parameters."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import AwareDatetime, FiniteFloat, StrictBool

from kitaru2tracegrad.records import DataType, Evaluation, Session
from kitaru2tracegrad.source import wire
from kitaru2tracegrad.source.client import ServerRefusal
from kitaru2tracegrad.source.connection import MAX_FILTER_VALUES, Connection, where
from kitaru2tracegrad.tracegrad.contract import text_hash


class EvaluationRow(wire.Row):
    session_id: str
    name: str
    created: AwareDatetime
    updated: AwareDatetime
    data_type: DataType
    score: StrictBool | FiniteFloat | None
    value: str | None
    passed: bool | None
    explanation: str | None
    min_score: float | None = None
    max_score: float | None = None
    target_score: float | None = None
    evaluator_name: str | None
    evaluator_version: int | None
    evaluator_version_id: str | None
    evaluator_params: dict[str, Any] | None = None
    task_id: str | None = None


class Task(wire.Row):
    job_id: str


class TaskDetails(wire.Reply):
    params: dict[str, Any]


class TaskSpec(wire.Reply):
    details: TaskDetails


class Evaluations:
    """`keep_text` gets each explanation, as the records hold only its hash."""

    def __init__(self, server: Connection, keep_text: Callable[[str], str] = text_hash) -> None:
        self._keep_text = keep_text
        self._server = server
        self._params_by_run: dict[tuple[str, str | None], dict[str, Any] | None] = {}

    async def of(self, sessions: Sequence[Session], name: str | None = None) -> list[Evaluation]:
        """The sessions' evaluations of one name, or of every name."""
        named = {} if name is None else {"name": name}
        async with asyncio.TaskGroup() as group:
            batches = [
                group.create_task(self._batch(where(session_id=ids, **named)))
                for ids in _in_batches([session.id for session in sessions])
            ]
        return [row for batch in batches for row in batch.result()]

    async def evaluator_id(self, name: str | None) -> str | None:
        if name is None:
            return None
        found = await self._server.rows("/evaluators", wire.Page[wire.Named], where(name=name))
        return found[0].id if found else None

    async def _batch(self, conditions: dict[str, str]) -> list[Evaluation]:
        rows = await self._server.rows("/evaluations", wire.Page[EvaluationRow], conditions)
        # On older servers only a row's task knows the parameters.
        unknown = {row.task_id for row in rows if row.task_id and row.evaluator_params is None}
        job_of_task = {
            task.id: task.job_id
            for ids in _in_batches(sorted(unknown))
            for task in await self._server.rows("/tasks", wire.Page[Task], where(id=ids))
        }
        records = []
        for row in rows:
            fields = dict(vars(row))
            fields["rationale_hash"] = self._keep(fields.pop("explanation"))
            if (task_id := row.task_id) and task_id in job_of_task:
                # A job runs an evaluator version with one set of parameters, so one task tells.
                run = (job_of_task[task_id], row.evaluator_version_id)
                if run not in self._params_by_run:
                    self._params_by_run[run] = await self._task_params(task_id)
                fields["evaluator_params"] = self._params_by_run[run]
            records.append(Evaluation(**fields))
        return records

    def _keep(self, explanation: str | None) -> str | None:
        try:
            return self._keep_text(explanation) if explanation and explanation.strip() else None
        except UnicodeEncodeError:
            return None

    async def _task_params(self, task_id: str) -> dict[str, Any] | None:
        try:
            return (await self._server.get(f"/tasks/{task_id}/spec", TaskSpec)).details.params
        except ServerRefusal as refused:
            if refused.status != 404:  # The task's evaluator was deleted.
                raise
            return None


def _in_batches(ids: list[str]) -> list[list[str]]:
    return [
        ids[start : start + MAX_FILTER_VALUES] for start in range(0, len(ids), MAX_FILTER_VALUES)
    ]
