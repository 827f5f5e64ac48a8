"""The batch resource, which stands for all of a component's objects in the plan and in the state."""

from typing import Any

import pulumi
from pulumi import dynamic

from clearance.cluster.stored import EchoProvider
from clearance.core import wire
from clearance.core.types import Json


class BatchProvider(EchoProvider):
    """Stored in state by its import path, which therefore never changes.

    Carrying the resource out gives the program leave to write. So `--target`, a policy or a saved plan can
    stop the writes, and yet no manifest has to pass through the engine.
    """

    def check(self, _olds: Json, news: Json) -> dynamic.CheckResult:
        # It is new on every run, and would show in each diff.
        _replies[news["name"]] = news["reply"]
        return dynamic.CheckResult({key: value for key, value in news.items() if key != "reply"}, [])

    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        return dynamic.DiffResult(changes=bool(_news["writes"]))

    def create(self, props: Json) -> dynamic.CreateResult:
        return dynamic.CreateResult("batch", _allowed(props))

    def update(self, _id: str, _olds: Json, _news: Json) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(_allowed(_news))


_replies: dict[str, str] = {}


def _allowed(props: Json) -> Json:
    wire.send_reply(_replies.pop(props["name"]), bool, True)
    return dict(props)


class Batch(dynamic.Resource, module="clearance", name="Batch"):
    def __init__(self, name: str, key: str, writes: int, opts: pulumi.ResourceOptions) -> None:
        """`key` tells it from the program's other batches."""
        self._reply = wire.reply_address()
        props: dict[str, Any] = {"name": key, "writes": writes, "reply": self._reply}
        super().__init__(BatchProvider(), name, props, opts)

    async def is_allowed(self) -> bool:
        await self.urn.future()
        return bool(wire.take_reply(self._reply, bool))
