"""The patch resource: our fields in someone else's object."""

import json
from typing import Any

import pulumi
from pulumi import dynamic

from clearance.cluster.stored import EchoProvider, note_declared, reconnect, still_declared, without_traceback
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.types import Json
from clearance.kube import patching
from clearance.kube.api import unless_abandoned
from clearance.kube.kinds import Ref
from clearance.kube.metadata import annotations


class PatchProvider(EchoProvider):
    """Stored in state by its import path, which therefore never changes.

    While it is `held`, it writes nothing, and goes on remembering which fields are ours.
    """

    compared = (*EchoProvider.compared, "target", "fields", "mark")

    def check(self, _olds: Json, news: Json) -> dynamic.CheckResult:
        note_declared(news, [_claim(news)])
        return dynamic.CheckResult(news, [])

    @without_traceback()
    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        if _news.get("held"):
            return dynamic.DiffResult(
                changes=any(_olds.get(k) != _news.get(k) for k in EchoProvider.compared)
            )
        if super().diff(_id, _olds, _news).changes:
            return dynamic.DiffResult(changes=True)
        # Looking now repairs drift in a plain `up`, as for the objects that we own.
        live, fields = _live(_news), json.loads(_news["fields"])
        return dynamic.DiffResult(changes=live is None or patching.current(live, fields) != fields)

    @without_traceback()
    def create(self, props: Json) -> dynamic.CreateResult:
        if not props.get("held"):
            _write(props, json.loads(props["fields"]))
        return dynamic.CreateResult(str(_target(props)), dict(props))

    @without_traceback()
    def update(self, _id: str, _olds: Json, _news: Json) -> dynamic.UpdateResult:
        if _news.get("held"):
            return dynamic.UpdateResult(_news | {key: _olds[key] for key in ("fields", "mark")})
        _write(_news, patching.removal(json.loads(_olds["fields"]), json.loads(_news["fields"])))
        return dynamic.UpdateResult(dict(_news))

    @without_traceback()
    def read(self, id_: str, props: Json) -> dynamic.ReadResult:
        if (live := _live_unless_abandoned(props)) is None:
            return dynamic.ReadResult("", {})
        return dynamic.ReadResult(
            id_, props | {"fields": encode(patching.current(live, json.loads(props["fields"])))}
        )

    @without_traceback()
    def delete(self, _id: str, _props: Json) -> None:
        if _claim(_props) in (still_declared(_props) or ()):
            return
        live = _live_unless_abandoned(_props)
        key, _, holder = _props.get("mark", "").partition("=")
        # After a rename or an adoption the fields are another resource's.
        if live is not None and annotations(live).get(key, holder) == holder:
            patching.write(
                reconnect(_props), _target(_props), patching.removal(json.loads(_props["fields"]), {})
            )


def encode(value: Json) -> str:
    """As a string, since the engine turns integers into floats and drops nulls."""
    return json.dumps(value, sort_keys=True)


def _target(props: Json) -> Ref:
    return Ref.from_json(json.loads(props["target"]))


def _claim(props: Json) -> str:
    return f"{props['target']} {props.get('mark', '')}"


def _live(props: Json) -> Json | None:
    target = _target(props)
    return reconnect(props).get(target.path, str(target))


def _live_unless_abandoned(props: Json) -> Json | None:
    with unless_abandoned():
        return _live(props)
    return None


def _write(props: Json, fields: Json) -> None:
    if not patching.write(reconnect(props), _target(props), fields):
        message = "This object was deleted during the run, and Clearance never creates it."
        raise ClearanceError(error("cluster.vanished", str(_target(props)), message, "Run `up` again."))


class Patch(dynamic.Resource, module="clearance", name="Patch"):
    def __init__(self, name: str, props: dict[str, Any], opts: pulumi.ResourceOptions) -> None:
        super().__init__(PatchProvider(), name, props, opts)
