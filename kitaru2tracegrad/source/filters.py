"""A listing's `filter`."""

from typing import Any

import orjson

Condition = dict[str, Any]


def that(field: str, op: str, value: object) -> Condition:
    return {"field": field, "op": op, "value": value}


def where(*conditions: Condition, **equal: str | list[str]) -> dict[str, str]:
    """All of `conditions` hold, and each named field equals its value, or is one of a list."""
    tests = [that(k, "in" if isinstance(v, list) else "eq", v) for k, v in equal.items()]
    tests += conditions
    return {"filter": orjson.dumps({"and": tests} if len(tests) > 1 else tests[0]).decode()}
