"""People's reviews: the verdicts in an agent's investigations, and the notes on those sessions.

Kitaru cannot list verdicts by session or by cohort. So we list the agent's investigations, then
the sessions of each, and the caller keeps those that it wants. Notes do list by session.
"""

from collections.abc import Callable, Iterable
from typing import Any

import orjson
from pydantic import AwareDatetime

from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.records import Note, Review, Verdict
from kitaru2tracegrad.source import wire
from kitaru2tracegrad.source.connection import Connection
from kitaru2tracegrad.source.filters import in_batches, side_by_side, where

# Kitaru's guided tour opens the notes that an assistant writes with these words.
ASSISTANT_MARKER = "Agent observation:"
# Kitaru's model-swap guide files notes on another model's reply under this key.
MODEL_SWAP_KEY = "model_swap"


class Investigation(wire.Row):
    completed_sessions: int


class Question(wire.Reply):
    key: str
    question: str


class ReviewRow(wire.Row):
    session_id: str
    questions: list[Question]
    verdict: Verdict | None


class NoteRow(wire.Row):
    session_id: str
    owner_id: str | None
    created: AwareDatetime
    updated: AwareDatetime
    investigation_session_id: str | None
    question_key: str | None
    value: Any


class Reviews:
    """Reads verdicts, and with `keep_text` notes too. The records hold the hashes that it gives."""

    def __init__(self, server: Connection, keep_text: Callable[[str], str] | None = None) -> None:
        self._server = server
        self._keep_text = keep_text
        self._questions: dict[tuple[str | None, str | None], str | None] = {}

    async def verdicts(self, agent_id: str) -> list[Review]:
        """Every verdict on the agent's sessions. Without investigations this is one request."""
        shape = wire.Page[Investigation]
        try:
            found = await self._server.rows("/investigations", shape, where(agent_id=agent_id))
        except CommandFailed as failure:
            if failure.error is ServerError.NOT_AUTHENTICATED:
                failure.evidence += ("It refused to list the investigations, which hold reviews.",)
            raise
        # An investigation without verdicts matters only for the questions that notes answer.
        wanted = [each.id for each in found if each.completed_sessions or self._keep_text]
        return [each for some in await side_by_side(self._verdicts_in, wanted) for each in some]

    async def notes(self, session_ids: Iterable[str]) -> list[Note]:
        """These sessions' notes, oldest first. Call `verdicts` first, which finds the questions."""
        notes = await in_batches(self._notes_on, sorted(session_ids)) if self._keep_text else []
        return sorted(notes, key=lambda note: (note.created, note.id))

    async def _verdicts_in(self, investigation_id: str) -> list[Review]:
        path, reviews = f"/investigations/{investigation_id}/sessions", []
        async for page in self._server.pages(path, wire.Page[ReviewRow]):
            for row in page:
                for each in row.questions:
                    self._questions[row.id, each.key] = self._keep(each.question)
                if row.verdict:
                    reviews.append(Review(row.id, row.session_id, investigation_id, row.verdict))
        return reviews

    async def _notes_on(self, session_ids: list[str]) -> list[Note]:
        shape = wire.Page[NoteRow]
        rows = await self._server.rows("/annotations", shape, where(session_id=session_ids))
        # A person's later answer to a question replaces their earlier one, even if it is blank.
        latest = {
            (row.investigation_session_id or row.id, row.question_key, row.owner_id): row
            for row in sorted(rows, key=lambda row: (row.updated, row.id))
            if _is_a_reviewers(row.value)
        }
        notes = []
        for row in latest.values():
            if text := self._keep(row.value):
                review_id = row.investigation_session_id
                question = self._questions.get((review_id, row.question_key))
                notes.append(Note(row.id, row.session_id, row.created, text, question, review_id))
        return notes

    def _keep(self, value: Any) -> str | None:
        """The hash of a value's text, or None if it is blank. A note can be any JSON."""
        if self._keep_text is None or value in (None, [], {}):
            return None
        text = value if isinstance(value, str) else orjson.dumps(value).decode()
        return self._keep_text(text) if text.strip() else None


def _is_a_reviewers(value: Any) -> bool:
    """Whether a note is a person's word on this session, as far as Kitaru's own markers tell."""
    if isinstance(value, dict):
        return MODEL_SWAP_KEY not in value
    return not (isinstance(value, str) and value.lstrip().startswith(ASSISTANT_MARKER))
