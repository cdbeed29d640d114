"""Evaluations, by session or in bulk, each with its evaluator's parameters."""

import sys
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from pydantic import AwareDatetime, FiniteFloat, StrictBool

from kitaru2tracegrad.records import DataType, Evaluation, Session
from kitaru2tracegrad.source import wire
from kitaru2tracegrad.source.connection import MAX_PAGE_SIZE, Connection, Paging
from kitaru2tracegrad.source.failures import ServerRefusal
from kitaru2tracegrad.source.filters import in_batches, side_by_side, where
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
    plugin_version_id: str | None = None


class TaskDetails(wire.Reply):
    params: dict[str, Any]


class TaskSpec(wire.Reply):
    details: TaskDetails


class Evaluations:
    """Reads evaluations. `keep_text` gets each explanation, and a record holds what it returns."""

    def __init__(self, server: Connection, keep_text: Callable[[str], str] = text_hash) -> None:
        self._keep_text = keep_text
        self._server = server

    async def of(
        self, sessions: Sequence[Session], names: Sequence[str] | None = None
    ) -> list[Evaluation]:
        """The sessions' evaluations of these names, or of every name, asked for by session id."""

        async def batch(ids: list[str]) -> list[Evaluation]:
            return [row async for page in self.pages(names, session_id=ids) for row in page]

        return await self.with_params(await in_batches(batch, [each.id for each in sessions]))

    async def pages(
        self, names: Sequence[str] | None, size: int = MAX_PAGE_SIZE, **owner: str | list[str]
    ) -> AsyncGenerator[list[Evaluation], None]:
        """The evaluations of an agent, a cohort or some sessions, newest first.

        The rows may lack their parameters until they go through `with_params`.
        """
        conditions = where(**owner) if names is None else where(**owner, name=list(names))
        shape = wire.Page[EvaluationRow]
        async for page in self._server.pages("/evaluations", shape, conditions, Paging(size)):
            yield [self._record(row) for row in page]

    async def newest(self, agent_id: str, name: str | None, count: int) -> list[Evaluation]:
        """The agent's `count` newest evaluations of one name, or of every name."""
        names = [name] if name else None
        async with aclosing(self.pages(names, count, agent_id=agent_id)) as pages:
            return await anext(pages)

    async def with_params(self, rows: list[Evaluation]) -> list[Evaluation]:
        """The rows with their evaluator's version id and parameters filled in.

        On older servers, only the task that wrote a row knows these.
        """

        async def batch(ids: list[str]) -> list[Task]:
            return await self._server.rows("/tasks", wire.Page[Task], where(id=ids))

        unknown = {
            row.task_id
            for row in rows
            if row.task_id and None in (row.evaluator_params, row.evaluator_version_id)
        }
        tasks = {task.id: task for task in await in_batches(batch, sorted(unknown))}
        # A run is a job and an evaluator version. It has one set of parameters, so one task tells.
        run_of, task_of = {}, {}
        for row in rows:
            if task := tasks.get(row.task_id or ""):
                run_of[row.id] = (task.job_id, row.evaluator_version_id or task.plugin_version_id)
                task_of[run_of[row.id]] = task.id
        found = await side_by_side(self._task_params, task_of.values())
        params_of = dict(zip(task_of, found, strict=True))

        def completed(row: Evaluation) -> Evaluation:
            _, version_id = run = run_of[row.id]
            params = row.evaluator_params or params_of[run]
            return replace(row, evaluator_version_id=version_id, evaluator_params=params)

        return [completed(row) if row.id in run_of else row for row in rows]

    async def evaluator_ids(self) -> dict[str, str]:
        """Each evaluator's id by its name. An evaluation has only the name."""
        rows = await self._server.rows("/evaluators", wire.Page[wire.Named])
        return {row.name: row.id for row in rows}

    def _record(self, row: EvaluationRow) -> Evaluation:
        fields = dict(vars(row))
        # Thousands of rows share these strings, so one copy of each saves memory.
        for repeated in ("name", "evaluator_name", "evaluator_version_id"):
            fields[repeated] = fields[repeated] and sys.intern(fields[repeated])
        return Evaluation(rationale_hash=self._keep(fields.pop("explanation")), **fields)

    def _keep(self, explanation: str | None) -> str | None:
        """What stands for an explanation. None if it is blank, or is not valid Unicode."""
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
