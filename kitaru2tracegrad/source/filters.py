"""Building a listing's `filter`, and asking for more ids than one filter takes."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

import orjson

MAX_VALUES = 100

Condition = dict[str, Any]
KeyT = TypeVar("KeyT")
ReplyT = TypeVar("ReplyT")
Ask = Callable[[KeyT], Coroutine[Any, Any, ReplyT]]


def that(field: str, op: str, value: object) -> Condition:
    """One condition, as in `that("origin", "ne", "replay")`."""
    return {"field": field, "op": op, "value": value}


def where(*conditions: Condition, **equal: str | list[str]) -> dict[str, str]:
    """All of `conditions` hold, and each named field equals its value, or is one of a list."""
    tests = [that(k, "in" if isinstance(v, list) else "eq", v) for k, v in equal.items()]
    tests += conditions
    return {"filter": orjson.dumps({"and": tests} if len(tests) > 1 else tests[0]).decode()}


async def in_batches(ask: Ask[list[str], list[ReplyT]], ids: list[str]) -> list[ReplyT]:
    """The rows of all `ids`, asked for in batches of as many as a filter takes."""
    batches = (ids[at : at + MAX_VALUES] for at in range(0, len(ids), MAX_VALUES))
    return [row for rows in await side_by_side(ask, batches) for row in rows]


async def side_by_side(ask: Ask[KeyT, ReplyT], keys: Iterable[KeyT]) -> list[ReplyT]:
    """What `ask` gives for each key, in the keys' order. A failure cancels the other requests."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(ask(key)) for key in keys]
    return [task.result() for task in tasks]
