"""Values inside a node, each with the pointer that leads to it."""

from typing import Any, NamedTuple

import orjson

from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.records import Node

JSON_TYPES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


class Payload(NamedTuple):
    value: Any
    origin: Origin

    def at(self, *keys: str) -> "Payload":
        return Payload(member(self.value, *keys), self.origin.at(*keys))

    def as_json(self) -> "Payload":
        """The value decoded, as an OpenTelemetry attribute holds an object as JSON text."""
        return Payload(decoded(self.value, otherwise=self.value), self.origin)


def member(value: Any, *keys: str) -> Any:
    """`value[key]` for each key in turn, or None where the record has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def payload(node: Node, field: str, *keys: str) -> Payload:
    whole = Payload(getattr(node, field), Origin(node.id, f"/{field}"))
    return whole.at(*keys) if keys else whole


def decoded(value: Any, otherwise: Any = None) -> Any:
    """The value that a string holds as JSON. Any other value is already decoded."""
    try:
        return orjson.loads(value) if isinstance(value, str) else value
    except orjson.JSONDecodeError as error:
        if "memory" in error.msg:  # Else a reply would pass for plain text.
            raise MemoryError from None
        return otherwise


def within(value: Any) -> list[Any]:
    """The value and all that it holds, at any depth."""
    found = [value]
    for item in found:
        found += item.values() if isinstance(item, dict) else item if type(item) is list else ()
    return found


def first_key(value: dict[str, Any], *keys: str) -> str:
    """The first of the keys that is set, as SDKs name one field in several ways. Else the last."""
    for key in keys:
        if value.get(key) is not None:
            break
    return key


def text_at(value: dict[str, Any], *keys: str) -> str | None:
    for key in keys:
        if isinstance(found := value.get(key), str):
            return found
    return None


def sketch(value: Any) -> str | None:
    """A payload's type, for a drop's detail. Even an object's keys can be a customer's text."""
    return None if value is None else JSON_TYPES.get(type(value), "a number")
