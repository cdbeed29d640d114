"""What an export tells whoever waits for it."""

from typing import Protocol


class Progress(Protocol):
    def start(self, what: str, sessions: int) -> None: ...

    def skip(self, sessions: int) -> None:
        """These sessions need no request, and leave the total."""

    def advance(self) -> None:
        """One more session's nodes are fetched."""

    def note(self, line: str) -> None:
        """Something that a log should show, such as a long wait."""

    def close(self) -> None: ...
