"""Values inside a node, each with the pointer that leads to it."""

from typing import Any, NamedTuple

import orjson

from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.records import Node


class Payload(NamedTuple):
    value: Any
    origin: Origin


def member(value: Any, *keys: str) -> Any:
    """`value[key]` for each key in turn, or None where the record has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def payload(node: Node, field: str, *keys: str) -> Payload:
    return Payload(member(getattr(node, field), *keys), Origin(node.id, "").at(field, *keys))


def attribute(node: Node, *keys: str) -> Payload:
    """An OpenTelemetry attribute, which holds an object as JSON text."""
    value, origin = payload(node, "attributes", *keys)
    return Payload(decoded(value, otherwise=value), origin)


def decoded(value: Any, otherwise: Any = None) -> Any:
    """The value that a string holds as JSON. Any other value is already decoded."""
    try:
        return orjson.loads(value) if isinstance(value, str) else value
    except orjson.JSONDecodeError:
        return otherwise


def within(value: Any) -> list[Any]:
    """The value and all that it holds, at any depth."""
    found = [value]
    for item in found:
        found += item.values() if isinstance(item, dict) else item if type(item) is list else ()
    return found
