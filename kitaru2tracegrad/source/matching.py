"""Whether a reply answers its request. A gateway or a cache can hand over another one's."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

import orjson

_time = datetime.fromisoformat
# The operators that our requests use, each as a test of a row's value against the filter's.
TESTS: Mapping[str, Callable[[Any, Any], bool]] = {
    "eq": lambda value, wanted: value == wanted,
    "ne": lambda value, unwanted: value != unwanted,
    "in": lambda value, choices: value in choices,
    "is_null": lambda value, _: value is None,
    "ge": lambda value, start: value is not None and _time(value) >= _time(start),
    "lt": lambda value, end: value is not None and _time(value) < _time(end),
}


def why_not_asked_for(path: str, params: Mapping[str, Any], reply: Mapping[str, Any]) -> str | None:
    """Say what shows that `reply` is not to this request, in words that quote none of it."""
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
        if not all(may_satisfy(row, condition) for row in rows):
            return "it holds rows that the filter leaves out"
    return None


def may_satisfy(row: Mapping[str, Any], condition: Mapping[str, Any]) -> bool:
    """Whether the row passes a filter, as far as its fields can tell."""
    for connective, combine in (("and", all), ("or", any)):
        if connective in condition:
            return combine(may_satisfy(row, each) for each in condition[connective])
    # A session does not carry its tags, and a time without a zone cannot be compared.
    with suppress(KeyError, TypeError, ValueError):
        return TESTS[condition["op"]](row[condition["field"]], condition.get("value"))
    return True
