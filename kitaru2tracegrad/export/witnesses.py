"""Other sessions, asked for to tell an outage from one session's fault."""

from collections import deque
from collections.abc import Collection, Sequence

from kitaru2tracegrad.export.cache import ReadingCache
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.producers import reads_tool_calls
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.source.connection import Connection, Paging, SessionNotSent
from kitaru2tracegrad.source.nodes import fetch_nodes, list_bare_nodes


class Witnesses:
    """The largest sessions, read whole, since only large payloads are in Kitaru's blob store."""

    def __init__(
        self,
        server: Connection,
        options: TextOptions,
        cache: ReadingCache,
        listed: Sequence[Session],
        unsent: Collection[Session],
    ) -> None:
        self._server = server
        self._options = options
        self._unsent = next(iter(unsent))
        # Kept, for a witness that a gateway lets through only in smaller pages.
        self._paging = Paging()
        self._panels = deque(_panels(cache, listed, {session.id for session in unsent}))

    async def are_sent(self) -> bool:
        try:
            if not self._panels:
                await list_bare_nodes(self._server, self._unsent)
                return True
            for session in self._panels[0]:
                with_tools = reads_tool_calls(session, self._options)
                await fetch_nodes(self._server, session, self._paging, with_tools=with_tools)
        except SessionNotSent:
            self._panels.rotate(-1)
            return False
        return True


def _panels(cache: ReadingCache, listed: Sequence[Session], unsent: set[str]) -> list[set[Session]]:
    """Groups of sessions, of which one must be sent whole."""

    def largest_sent(sessions: Sequence[Session]) -> list[set[Session]]:
        sent = {s: size for s in sessions if s.id not in unsent and (size := cache.text_size(s))}
        return [{max(sent, key=sent.__getitem__), max(sent, key=_calls)}] if sent else []

    # One that was never sent may have a fault of its own, so these take turns.
    others = sorted((s for s in listed if s.id not in unsent), key=_calls, reverse=True)
    return (
        largest_sent(listed)
        or [{session} for session in others]
        or largest_sent(cache.sessions_of_last_snapshot())
    )


def _calls(session: Session) -> int:
    return session.llm_call_count + session.tool_call_count
