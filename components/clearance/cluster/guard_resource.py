"""The guard resource, which comes after everything else in its component.

`destroy` and `refresh` run no program, so nothing else would notice that the kubeconfig now leads to another
cluster. The guard is deleted first, and refuses. It also makes `depends_on=[component]` wait for the children
that the component registers late.
"""

from typing import Any

import pulumi
from pulumi import dynamic

from clearance.cluster.stored import EchoProvider, without_traceback
from clearance.core.types import Json


class GuardProvider(EchoProvider):
    """Stored in state by its import path, which therefore never changes."""

    def read(self, id_: str, props: Json) -> dynamic.ReadResult:
        _refuse_another_cluster(props)
        return dynamic.ReadResult(id_, dict(props))

    def delete(self, _id: str, _props: Json) -> None:
        _refuse_another_cluster(_props)


@without_traceback()
def _refuse_another_cluster(props: Json) -> None:
    if not props.get("clusterUid"):
        return
    from clearance.cluster import upkeep

    upkeep.refuse_another_cluster(props)


class Guard(dynamic.Resource, module="clearance", name="Guard"):
    def __init__(self, name: str, props: dict[str, Any], opts: pulumi.ResourceOptions) -> None:
        super().__init__(GuardProvider(), name, props, opts)
