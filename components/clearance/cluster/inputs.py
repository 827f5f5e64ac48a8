"""The border between Pulumi's Outputs and the plain values that decisions are made on."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, TypeVar

import pulumi

from clearance.cluster import sdk
from clearance.core.check_resource import note, stopped
from clearance.core.errors import ClearanceError
from clearance.core.redaction import Secrets
from clearance.core.unknown import UNKNOWN, is_unknown

Value = TypeVar("Value")


@dataclass
class Inputs:
    """What the Outputs among a component's arguments carried besides their values."""

    secrets: Secrets = field(default_factory=Secrets)
    resources: set[pulumi.Resource] = field(default_factory=set)

    async def resolve(self, value: Any) -> Any:
        """`value` with every Output in it awaited."""
        if isinstance(value, pulumi.Output):
            return await self._resolve_output(value)
        if inspect.isawaitable(value):
            return await self.resolve(await value)
        if isinstance(value, Mapping):
            return {key: await self.resolve(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [await self.resolve(item) for item in value]
        if sdk.is_unknown(value):
            return UNKNOWN
        return str(value) if isinstance(value, PurePath) else value

    async def _resolve_output(self, output: pulumi.Output[Any]) -> Any:
        self.resources |= await output.resources()
        value = await output.future(with_unknowns=True)
        if not await output.is_known() and not isinstance(value, dict | list):
            return UNKNOWN
        value = await self.resolve(value)
        if await output.is_secret():
            self.secrets |= Secrets.of(value)
        return value

    def restore(self, value: Any) -> Any:
        """`value` as an Input: unknown or secret wherever it was built from something that is."""
        return map_leaves(value, self._restore_leaf)

    def _restore_leaf(self, leaf: Any) -> Any:
        if is_unknown(leaf):
            return pulumi.Output.from_input(pulumi.UNKNOWN)
        return pulumi.Output.secret(leaf) if isinstance(leaf, str) and self.secrets.found_in(leaf) else leaf


def later(value: Awaitable[Value]) -> pulumi.Output[Value]:
    return pulumi.Output.from_input(value)


def concatenated(lists: Iterable[pulumi.Output[list[Value]]]) -> pulumi.Output[list[Value]]:
    return pulumi.Output.all(*lists).apply(lambda parts: [item for part in parts for item in part])


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return {key: map_leaves(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_leaves(item, change) for item in value]
    return change(value)


def is_plain(value: Any) -> bool:
    """Whether `value` can be read without waiting for anything."""
    if isinstance(value, str):
        return True
    if isinstance(value, Mapping):
        return all(map(is_plain, value.values()))
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return not isinstance(value, pulumi.Output | PurePath) and not inspect.isawaitable(value)


@contextmanager
def as_run_error(inputs: Inputs) -> Iterator[None]:
    """Pulumi prints a `RunError` without a traceback."""
    try:
        yield
    except ClearanceError as failure:
        findings = inputs.secrets.redact(failure.findings)
        note(findings)
        raise pulumi.RunError(stopped(findings)) from None
