"""The patch resource: our fields in someone else's object."""

import json
from typing import Any

import pulumi
from pulumi import dynamic

from clearance.cluster.stored import EchoProvider, without_traceback
from clearance.cluster.upkeep import reconnect
from clearance.core import wire
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.types import Json
from clearance.kube import patching
from clearance.kube.api import unless_abandoned
from clearance.kube.kinds import Ref
from clearance.planning.plan import Edit


class PatchProvider(EchoProvider):
    """Stored in state by its import path, which therefore never changes.

    While it is `held`, it writes nothing. Its `delete` does nothing either: only a sweep or a ledger removes.
    """

    compared = (*EchoProvider.compared, "target", "fields")

    @without_traceback()
    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        is_plain = not (_news.get("held") or _news.get("edit"))
        if any(_olds.get(key) != _news.get(key) for key in (self if is_plain else EchoProvider).compared):
            return dynamic.DiffResult(changes=True)
        if _news.get("held"):
            return dynamic.DiffResult(changes=False)
        if not isinstance(_news["fields"], str):
            return dynamic.DiffResult(changes=True)
        # Looking now repairs drift in a plain `up`, as for the objects that we own.
        if _news.get("edit"):
            return dynamic.DiffResult(changes=_edit(_news, dry_run=True))
        live, fields = _live(_news), json.loads(_news["fields"])
        return dynamic.DiffResult(changes=live is None or patching.current(live, fields) != fields)

    def create(self, props: Json) -> dynamic.CreateResult:
        return dynamic.CreateResult(str(_target(props)), _written(props, {}))

    def update(self, _id: str, _olds: Json, _news: Json) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(_written(_news, _olds))

    @without_traceback()
    def read(self, id_: str, props: Json) -> dynamic.ReadResult:
        with unless_abandoned():
            live = _live(props)
            if props.get("edit"):
                return dynamic.ReadResult(id_, dict(props))
            if live is not None:
                fields = patching.current(live, json.loads(props["fields"]))
                return dynamic.ReadResult(id_, props | {"fields": encode(fields)})
        return dynamic.ReadResult("", {})


def encode(value: Json) -> str:
    """As a string, since the engine turns integers into floats and drops nulls."""
    return json.dumps(value, sort_keys=True)


def _target(props: Json) -> Ref:
    return Ref.from_json(json.loads(props["target"]))


def _live(props: Json) -> Json | None:
    target = _target(props)
    return reconnect(props).get(target.path, str(target))


def _edit(props: Json, *, dry_run: bool) -> bool:
    edit = wire.unpack(Edit, props["edit"])
    return edit(reconnect(props), _target(props), json.loads(props["fields"]), dry_run=dry_run)


@without_traceback()
def _written(props: Json, olds: Json) -> Json:
    former = olds.get("fields", "{}")
    if props.get("held"):
        return props | {"fields": former}
    if props.get("edit"):
        _edit(props, dry_run=False)
    elif not patching.write(
        reconnect(props), _target(props), patching.removal(json.loads(former), json.loads(props["fields"]))
    ):
        message = "This object was deleted during the run, and Clearance never creates it."
        raise ClearanceError(error("cluster.vanished", str(_target(props)), message, "Run `up` again."))
    return dict(props)


class Patch(dynamic.Resource, module="clearance", name="Patch"):
    def __init__(self, name: str, props: dict[str, Any], opts: pulumi.ResourceOptions) -> None:
        super().__init__(PatchProvider(), name, props, opts)
