"""The resource that is deleted before a managed identity, and refuses while a cluster refers to it.

`destroy` leaves an identity that is in use in the cluster, but only a refusal keeps its side in Azure.
"""

import json
from typing import Any

import pulumi
from pulumi import dynamic

from clearance.azure.decide.remembered import users
from clearance.cluster.stored import EchoProvider, without_traceback
from clearance.cluster.upkeep import reconnect
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.types import Json
from clearance.kube.api import unless_abandoned
from clearance.kube.kinds import Ref
from clearance.kube.reader import Reader

_REMEDY = (
    "Delete its clusters or give them another identity, and remove any finalizer that is left. "
    "Or keep it in place: declare it, and run `up` once with `retain: true` in clearance:cluster."
)


class UsageGuardProvider(EchoProvider):
    """Stored in state by its import path, which therefore never changes."""

    compared = (*EchoProvider.compared, "identity")

    @without_traceback()
    def delete(self, _id: str, _props: Json) -> None:
        identity = Ref.from_json(json.loads(_props["identity"]))
        with unless_abandoned():
            if names := users(identity, Reader(reconnect(_props))):
                message = f"It was not deleted, because it is still used by {', '.join(names)}."
                raise ClearanceError(error("azure.in-use", str(identity), message, _REMEDY))


class UsageGuard(dynamic.Resource, module="clearance", name="AzureUsageGuard"):
    def __init__(self, name: str, props: dict[str, Any], opts: pulumi.ResourceOptions) -> None:
        super().__init__(UsageGuardProvider(), name, props, opts)
