"""The resource that is deleted before a declared identity, and refuses while a cluster refers to it.

The last `up` settled whether the identity is retained, and a cluster may have taken it up since.
`destroy` runs no program, so only a provider can look again.
"""

import json
from typing import Any

import pulumi
from pulumi import dynamic

from clearance.azure.read import usage
from clearance.cluster.stored import EchoProvider, reconnect, without_traceback
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.types import Json
from clearance.kube.api import unless_abandoned
from clearance.kube.kinds import Ref
from clearance.kube.reader import Reader


class UsageGuardProvider(EchoProvider):
    """Stored in state by its import path, which therefore never changes."""

    compared = (*EchoProvider.compared, "identity", "namespaces")

    @without_traceback()
    def delete(self, _id: str, _props: Json) -> None:
        identity = Ref.from_json(json.loads(_props["identity"]))
        with unless_abandoned():
            _refuse_if_used(Reader(reconnect(_props)), identity, _props["namespaces"])


def _refuse_if_used(reader: Reader, identity: Ref, namespaces: list[str]) -> None:
    if users := usage.list_clusters(reader, namespaces).users_of(identity):
        message = f"It was not deleted, since it is the identity of {', '.join(users)}."
    elif usage.is_claimed(reader.get(identity)):
        message = "It was not deleted, since it has a finalizer, by which CAPZ marks it as used."
    else:
        return
    remedy = (
        "Delete its clusters or give them another identity, and remove any finalizer that is left. "
        "Or keep it in place: declare it, and run `up` once with `retain: true` in clearance:cluster."
    )
    raise ClearanceError(error("azure.in-use", str(identity), message, remedy))


class UsageGuard(dynamic.Resource, module="clearance", name="AzureUsageGuard"):
    def __init__(self, name: str, props: dict[str, Any], opts: pulumi.ResourceOptions) -> None:
        super().__init__(UsageGuardProvider(), name, props, opts)
