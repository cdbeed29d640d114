"""Parsing a reply's JSON, whatever a session holds and however little memory is left."""

import json
import mmap
from contextlib import suppress
from typing import Any

import orjson

from kitaru2tracegrad import limits
from kitaru2tracegrad.source.failures import PassingFailure, too_many

# The most that orjson takes for a byte of JSON: its buffer, and objects such as `[{},{},{}]`.
WORST_GROWTH = 40
SPARE_BYTES = 16 * limits.MEBIBYTE


def parse(body: bytes | bytearray) -> Any:
    """Parse with orjson, or else with Python's slower parser. Raises `PassingFailure`.

    orjson and pydantic crash the process when memory runs out, so they run only with room to spare.
    orjson also refuses lone surrogates, NaN and huge integers, which a session's tool may hold.
    """
    try:
        if _has_room(WORST_GROWTH * len(body)):
            try:
                return orjson.loads(body)
            except orjson.JSONDecodeError as error:
                if "depth" in error.msg or "recursion" in error.msg:
                    raise RecursionError from None
        value = json.loads(body, parse_int=lambda n: int(n) if len(n) < 21 else float(n))
    except RecursionError:
        raise too_many("levels of nesting", limits.JSON_DEPTH) from None
    except ValueError:
        raise PassingFailure("its reply was cut short or is not JSON") from None
    if not _has_room(len(body)):
        raise MemoryError
    return value


def _has_room(size: int) -> bool:
    with suppress(OSError), mmap.mmap(-1, size + SPARE_BYTES, flags=mmap.MAP_PRIVATE):
        return True
    return False
