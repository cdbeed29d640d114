"""Whether a reply answers its request. A gateway or a cache can hand over another one's."""

import operator
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import orjson

Row = Mapping[str, Any]

# Every field that Kitaru compares by order is a time or a number.
ORDERINGS = {"ge": operator.ge, "gt": operator.gt, "le": operator.le, "lt": operator.lt}
TESTS: Mapping[str, Callable[[Any, Any], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "in": lambda value, choices: value in choices,
    "is_null": lambda value, _: value is None,
}


def mismatch(path: str, params: Mapping[str, Any], reply: Any) -> str | None:
    """What shows that `reply` is not to this request, in words that quote none of it."""
    if not isinstance(reply, dict):
        return None
    listed = reply.get("items", reply.get("nodes"))
    rows = [row for row in listed if isinstance(row, dict)] if isinstance(listed, list) else [reply]
    match path.split("/"):
        case ["", _, wanted] if reply.get("id", wanted) != wanted:
            return "it has another id"
        case ["", collection, wanted, _]:  # The rows of /sessions/ID/nodes have a `session_id`.
            owner = collection.removesuffix("s").replace("-", "_")
            if any(row.get(f"{owner}_id", wanted) != wanted for row in rows):
                return f"it holds rows of another {owner}"
    # The filter on nodes only saves bytes: more of the session's own nodes change no trace.
    if "filter" in params and not path.endswith("/nodes"):
        condition = orjson.loads(params["filter"])
        if any(satisfies(row, condition) is False for row in rows):
            return "it holds rows that the filter leaves out"
    return None


def satisfies(row: Row, condition: Mapping[str, Any]) -> bool | None:
    """None where the row cannot tell: a session, for one, does not carry its tags."""
    if "not" in condition:
        verdict = satisfies(row, condition["not"])
        return None if verdict is None else not verdict
    for connective, decisive in (("and", False), ("or", True)):
        if connective in condition:
            verdicts = {satisfies(row, each) for each in condition[connective]}
            return decisive if decisive in verdicts else None if None in verdicts else not decisive
    field, op, wanted = condition["field"], condition["op"], condition.get("value")
    if field not in row:
        return None
    if op in ORDERINGS:
        return _is_in_order(row[field], ORDERINGS[op], wanted)
    return TESTS[op](row[field], wanted) if op in TESTS else None


def _is_in_order(value: Any, ordering: Callable[[Any, Any], bool], bound: Any) -> bool | None:
    if value is None:
        return False
    try:
        if isinstance(bound, str):
            value, bound = datetime.fromisoformat(value), datetime.fromisoformat(bound)
        return ordering(value, bound)
    except (TypeError, ValueError):  # A time without a zone is unknown.
        return None
