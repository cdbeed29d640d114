"""The text of the sessions that an export wants, from the server or from the cache."""

from collections.abc import Iterable, Sequence

from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.export.cache import ReadingCache
from kitaru2tracegrad.export.progress import Progress
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.producers import reads_tool_calls
from kitaru2tracegrad.mapping.reading import Reading
from kitaru2tracegrad.mapping.session import read_session
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.records import Node, Session
from kitaru2tracegrad.source.connection import Connection
from kitaru2tracegrad.source.set_aside import SessionReader


class Readings:
    """Gets sessions' text: `want` some, fetch them with `settle`, `get` each, and so on again."""

    def __init__(
        self, server: Connection, options: TextOptions, cache: ReadingCache, progress: Progress
    ) -> None:
        self.requested: set[str] = set()
        # Wanted or not, any of these may serve as a witness (see `source/set_aside.py`).
        self.listed: Sequence[Session] = ()
        self._server = server
        self._options = options
        self._cache = cache
        self._progress = progress
        self._wanted: list[Session] = []
        self._reader = SessionReader(
            server, lambda each: reads_tool_calls(each, options), cache.was_unsent, self._keep
        )

    def want(self, sessions: Iterable[Session]) -> None:
        new = [s for s in sessions if s.id not in self.requested and s not in self._cache]
        self.requested.update(session.id for session in new)
        self._wanted += new

    async def settle(self) -> None:
        """Fetch until every wanted session has come or is dropped."""
        wanted, self._wanted = self._wanted, []
        for session, problem in (await self._reader.read(wanted, self._witness_groups)).items():
            self._drop(session, problem)

    def get(self, session: Session) -> Reading | Drop:
        return self._cache.get(session)

    def _keep(self, session: Session, nodes: list[Node] | Drop) -> None:
        if isinstance(nodes, Drop):
            self._cache.put(session, nodes)
        else:
            rationale = self._cache.rationale(session)
            self._cache.put(session, read_session(session, nodes, self._options, rationale))
        self._server.retries.made_progress()
        self._progress.advance()

    def _witness_groups(self, unsent: set[str]) -> list[set[Session]]:
        """The witnesses of each round in turn.

        The largest sessions tell most, since only large payloads are in Kitaru's blob store. One
        that the server has never sent may have a fault of its own, so such sessions take turns.
        """

        def largest_sent(sessions: Iterable[Session]) -> list[set[Session]]:
            sent = {s: size for s in sessions if s.id not in unsent and (size := text_size(s))}
            return [{max(sent, key=sent.__getitem__), max(sent, key=_calls)}] if sent else []

        text_size = self._cache.text_size
        others = sorted((s for s in self.listed if s.id not in unsent), key=_calls, reverse=True)
        return (
            largest_sent(others)
            or [{session} for session in others]
            or largest_sent(self._cache.sessions_of_last_snapshot())
        )

    def _drop(self, session: Session, problem: str) -> None:
        """Drop a session that is never sent, unless the snapshot would lose its trace."""
        if self._cache.had_trace(session):
            message = f"{self._server.url} cannot send session {session.number} ({session.id}), "
            message += "whose trace the snapshot holds"
            remedy = "Run it again once the server is mended, or export to another folder."
            raise CommandFailed(ServerError.SERVER_ERROR, message, problem, remedy=remedy)
        detail = {"problem": f"the server did not send the nodes: {problem}"}
        self._keep(session, Drop(SourceReason.SERVER_CANNOT_SEND, detail, provisional=True))


def _calls(session: Session) -> int:
    return session.llm_call_count + session.tool_call_count
