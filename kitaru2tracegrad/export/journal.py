"""Text that has been fetched, kept on disk: it keeps memory flat and lets an export resume."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import orjson

from kitaru2tracegrad.errors import CommandFailed
from kitaru2tracegrad.tracegrad.contract import text_hash


class Journal:
    """An append-only store of `CRC KEY JSON` lines. A line that fails its CRC is forgotten."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: dict[str, tuple[int, int]] = {}
        self.holds_progress = False
        self._end = 0
        file.seek(0)
        for line in file:
            if not line.endswith(b"\n"):
                break
            checksum, _, entry = line.partition(b" ")
            if checksum == b"%08x" % zlib.crc32(entry):
                self._index(entry.partition(b" ")[0], len(line))
            self._end += len(line)
        file.truncate(self._end)

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def get(self, key: str) -> Any:
        offset, length = self._places[key]
        return orjson.loads(os.pread(self._file.fileno(), length, offset))

    def put(self, key: str, value: Any) -> None:
        text = orjson.dumps(value, default=list, option=orjson.OPT_NON_STR_KEYS)
        entry = b"%s %s\n" % (key.encode(), text)
        line = b"%08x %s" % (zlib.crc32(entry), entry)
        self._file.seek(self._end)
        self._file.write(line)
        self._file.flush()
        self._index(key.encode(), len(line))
        self._end += len(line)

    def put_text(self, text: str) -> str:
        """Store a text once, and return the key that gets it back."""
        key = text_hash(text)
        if key not in self:
            self.put(key, text)
        return key

    def _index(self, key: bytes, line_length: int) -> None:
        prefix = len(b"00000000 ") + len(key) + 1
        self._places[key.decode()] = (self._end + prefix, line_length - prefix)


@contextmanager
def journal_at(path: Path) -> Iterator[Journal]:
    """After a failure the file stays only if it holds sessions, and the request was not refused."""
    is_needed = path.exists()
    path.touch(mode=0o600)
    try:
        with path.open("r+b") as file:
            journal = Journal(file)
            try:
                yield journal
            except BaseException as error:
                is_refused = isinstance(error, CommandFailed) and error.is_refusal
                is_needed |= journal.holds_progress and not is_refused
                raise
            is_needed = False
    finally:
        if not is_needed:
            with suppress(OSError):
                path.unlink()
