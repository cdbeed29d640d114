"""Running out of memory, which each library reports in its own way."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from kitaru2tracegrad.errors import CommandFailed, LocalError
from kitaru2tracegrad.limits import MEBIBYTE

# By the name of the error's class, so that no library has to be imported.
SYMPTOMS = {
    "JSONDecodeError": "Not enough memory",  # orjson
    "PanicException": "pointer is null",  # pydantic
    "ImportError": "failed to map segment|annot allocate memory|cannot map zero-fill",
    "RuntimeError": "can't start new thread|can't allocate",
    "SystemError": "without (setting an )?exception",
}


def is_exhausted(error: BaseException) -> bool:
    """Whether this error, or one that it holds or was raised over, comes of too little memory."""
    related = [error]
    for each in related:
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        linked = (each.__cause__, each.__context__, *members)
        related += [other for other in linked if other and other not in related]  # Links can loop.
    return any(map(_is_symptom, related))


def _is_symptom(error: BaseException) -> bool:
    if symptom := SYMPTOMS.get(type(error).__name__):
        return re.search(symptom, str(error)) is not None
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


@contextmanager
def naming_exhaustion() -> Iterator[None]:
    """Turn any error that comes of too little memory into `out-of-memory`.

    Other code may have taken it for something else on the way: Python keeps the chain of causes.
    Only code that swallows an error has to look out for memory itself.
    """
    # pydantic's Rust core hangs if it has no memory for the backtrace that this variable asks for.
    os.environ.pop("RUST_BACKTRACE", None)
    room_to_report = bytes(2 * MEBIBYTE)
    try:
        yield
    except BaseException as error:
        del room_to_report
        if not is_exhausted(error):
            raise
        raise CommandFailed(LocalError.OUT_OF_MEMORY, "the process ran out of memory") from None
