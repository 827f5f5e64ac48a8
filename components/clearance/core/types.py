"""Aliases for data whose shape someone else defines."""

from typing import Any, TypeVar

Frozen = TypeVar("Frozen")

Json = dict[str, Any]
"""A JSON object, such as a Kubernetes manifest."""

KeyPath = tuple[str | int, ...]
"""The keys and indexes that lead to a value inside a document."""


def dig(value: Any, *keys: str) -> Any:
    """The value at `keys`, or None where a step is absent or is not a mapping."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def follow(value: Any, path: KeyPath) -> Any:
    """The value at `path`, or None where the path leads nowhere."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def dotted(path: KeyPath) -> str:
    """`("a", 0, "b")` as `a[0].b`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def amended(value: Frozen, **changes: Any) -> Frozen:
    """`dataclasses.replace` in a fifth of the time, for what a run copies several times a credential."""
    copy = object.__new__(type(value))
    object.__setattr__(copy, "__dict__", vars(value) | changes)
    return copy
