"""The sweep resource, which comes last and is the one thing in a run that deletes an object."""

import json
from typing import Any

import pulumi
from pulumi import dynamic

from clearance.cluster.stored import EchoProvider, reconnect, refuse_a_skipped_cluster, without_traceback
from clearance.core.types import Json
from clearance.kube.kinds import Ref
from clearance.planning.ownership import Owner
from clearance.planning.removal import sweep


class SweepProvider(EchoProvider):
    """Stored in state by its import path, which therefore never changes."""

    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        return dynamic.DiffResult(changes=bool(_news["deletes"]))

    def create(self, props: Json) -> dynamic.CreateResult:
        return dynamic.CreateResult("sweep", _swept(props))

    def update(self, _id: str, _olds: Json, _news: Json) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(_swept(_news))

    def delete(self, _id: str, _props: Json) -> None:
        """What stays of a component that has gone has no guard of its own."""
        refuse_a_skipped_cluster(_props)


@without_traceback()
def _swept(props: Json) -> Json:
    if refs := [Ref.from_json(json.loads(text)) for text in props["deletes"].splitlines()]:
        sweep(reconnect(props), refs, Owner(**json.loads(props["owner"])))
    return dict(props)


class Sweep(dynamic.Resource, module="clearance", name="Sweep"):
    def __init__(self, name: str, props: dict[str, Any], opts: pulumi.ResourceOptions) -> None:
        super().__init__(SweepProvider(), name, props, opts)
