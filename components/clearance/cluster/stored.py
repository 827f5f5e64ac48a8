"""What the dynamic providers share.

The program waits for their process to start, so they import nothing heavy until they need `upkeep`.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import pulumi
from pulumi import dynamic

from clearance.cluster import sdk
from clearance.core.errors import ClearanceError
from clearance.core.types import Json


class EchoProvider(dynamic.ResourceProvider):
    """Keeps its inputs as its outputs, since those are all that `read` and `delete` are given."""

    serialize_as_secret_always = False
    compared: ClassVar[tuple[str, ...]] = ("connection", "clusterUid")

    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        return dynamic.DiffResult(changes=any(_olds.get(key) != _news.get(key) for key in self.compared))

    def create(self, props: Json) -> dynamic.CreateResult:
        return dynamic.CreateResult("guard", dict(props))

    def update(self, _id: str, _olds: Json, _news: Json) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(dict(_news))


class Receipt:
    """A random input that comes back as an output only if the engine has carried the step out.

    Otherwise the outputs are an earlier run's: nothing has changed, or `--target` has left the step out.
    """

    def __init__(self) -> None:
        self._token = secrets.token_hex(8)

    def as_input(self) -> dict[str, str]:
        return {"receipt": self._token}

    async def came_back(self, resource: pulumi.Resource) -> bool:
        with sdk.ending_quietly():
            return bool(await vars(resource)["receipt"].future() == self._token)


@contextmanager
def without_traceback() -> Iterator[None]:
    """Decorates a provider's method. Pulumi formats whatever that raises with the `traceback` module."""
    try:
        yield
    except ClearanceError as failure:
        sdk.hide_tracebacks()
        raise failure from None
