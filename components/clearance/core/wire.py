"""Typed values as text, for the way between the program and a dynamic provider.

Text, since the engine turns integers into floats and drops nulls. Each process has its own marker for unknown
values, so a text starts with the sender's.
"""

import base64
import json
import pickle
from datetime import datetime
from functools import cache
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar

from clearance.core.unknown import UNKNOWN

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Value = TypeVar("Value")


def to_json(kind: type[Value], value: Value) -> Any:
    return _adapter(kind).dump_python(value, mode="json")  # type: ignore[arg-type]


def to_bytes(kind: type[Value], value: Value) -> bytes:
    return _adapter(kind).dump_json(value)  # type: ignore[arg-type]


def from_json(kind: type[Value], data: Any) -> Value:
    value: Value = _adapter(kind).validate_python(data)  # type: ignore[arg-type]
    return value


def pack(value: object) -> str:
    """A dataclass as JSON, which the state may hold. A function in it becomes its import path."""
    return f"{UNKNOWN} {json.dumps(value, default=_plain)}"


def unpack(kind: type[Value], text: str) -> Value:
    marker, _, content = text.partition(" ")
    return from_json(kind, json.loads(content.replace(marker, UNKNOWN)))


def send(value: object) -> str:
    """For what is never stored, and so is read by the very code that wrote it."""
    return f"{UNKNOWN} {base64.b64encode(pickle.dumps(value)).decode()}"


def receive(text: str) -> Any:
    """All markers have one length, so the pickle stays whole."""
    marker, _, content = text.partition(" ")
    return pickle.loads(base64.b64decode(content).replace(marker.encode(), UNKNOWN.encode()))


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, frozenset | set):
        return sorted(value)
    return [value.__module__, value.__name__] if isinstance(value, FunctionType) else vars(value)


@cache
def _adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
