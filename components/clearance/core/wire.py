"""Typed values as JSON text, for the way between the program and a dynamic provider.

Text, since the engine turns integers into floats and drops nulls.
"""

import json
import os
import secrets
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from clearance.core import sealing
from clearance.core.unknown import UNKNOWN

Value = TypeVar("Value")

_adapter = cache(TypeAdapter)


def to_json(kind: type[Value], value: Value) -> Any:
    return _adapter(kind).dump_python(value, mode="json")  # type: ignore[arg-type]


def from_json(kind: type[Value], data: Any) -> Value:
    value: Value = _adapter(kind).validate_python(data)  # type: ignore[arg-type]
    return value


def pack(kind: type[Value], value: Value) -> str:
    """Each process has its own marker for unknown values, so the text starts with ours."""
    return f"{UNKNOWN} {json.dumps(to_json(kind, value))}"


def unpack(kind: type[Value], text: str) -> Value:
    marker, _, content = text.partition(" ")
    return from_json(kind, json.loads(content.replace(marker, UNKNOWN)))


def reply_address() -> str:
    """Where a provider's `check` is to answer.

    Outputs will not do: after a run that changes nothing they are the last run's, as they are when
    `--target` leaves the resource out. No reply is how we know that the engine has not run the check.
    A reply is not redacted, so the path is preceded by a key to seal it with.
    """
    return f"{sealing.new_key()} {Path(tempfile.gettempdir(), f'clearance-reply-{secrets.token_hex(16)}')}"


def send_reply(address: str, kind: type[Value], value: Value) -> None:
    key, path = address.split(" ", 1)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(sealing.seal(pack(kind, value), key))


def take_reply(address: str, kind: type[Value]) -> Value | None:
    key, path = address.split(" ", 1)
    try:
        text = Path(path).read_text()
    except FileNotFoundError:
        return None
    Path(path).unlink()
    return unpack(kind, sealing.unseal(text, key))
