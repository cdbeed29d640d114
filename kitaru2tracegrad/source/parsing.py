"""A reply's JSON, whatever a session holds and however little memory is left."""

import json
import mmap
from typing import Any

import orjson

from kitaru2tracegrad import limits

# The most that orjson takes for a byte of JSON: its buffer, and objects such as `[{},{},{}]`.
WORST_GROWTH = 40
SPARE_BYTES = 16 * limits.MEBIBYTE


def parse(body: bytearray) -> Any:
    """Raises `ValueError`, `RecursionError` or `MemoryError`.

    orjson and pydantic crash the process when memory runs out, so they run only with room to spare.
    """
    if _has_room(WORST_GROWTH * len(body)):
        try:
            return orjson.loads(body)
        except orjson.JSONDecodeError as error:
            if "depth" in error.msg or "recursion" in error.msg:
                raise RecursionError from None
    # orjson also refuses lone surrogates, NaN and huge integers, which a session's tool may hold.
    value = json.loads(body, parse_int=lambda text: int(text) if len(text) < 21 else float(text))
    if not _has_room(len(body)):
        raise MemoryError
    return value


def _has_room(size: int) -> bool:
    try:
        mmap.mmap(-1, size + SPARE_BYTES, flags=mmap.MAP_PRIVATE).close()
    except OSError:
        return False
    return True
