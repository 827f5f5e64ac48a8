"""The resource that is deleted before a declared identity, and refuses while a cluster refers to it.

The last `up` settled whether the identity is retained, and a cluster may have taken it up since.
`destroy` runs no program, so only a provider can look again.
"""

import json
import sys
from typing import Any

import pulumi
from pulumi import dynamic

from clearance.azure import usage
from clearance.cluster.api import ApiError, Cause
from clearance.cluster.kinds import Ref
from clearance.cluster.reader import Reader
from clearance.cluster.stored import forgets_unreachable, reconnect
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.types import Json

_COMPARED = ("connection", "clusterUid", "identity", "namespaces")


class UsageGuardProvider(dynamic.ResourceProvider):
    """Stored in state by its import path, which therefore never changes."""

    serialize_as_secret_always = False

    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        return dynamic.DiffResult(changes=any(_olds.get(key) != _news.get(key) for key in _COMPARED))

    def create(self, props: Json) -> dynamic.CreateResult:
        return dynamic.CreateResult("usage", dict(props))

    def update(self, _id: str, _olds: Json, _news: Json) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(dict(_news))

    def delete(self, _id: str, _props: Json) -> None:
        identity = Ref.from_json(json.loads(_props["identity"]))
        try:
            _refuse_if_used(Reader(reconnect(_props)), identity, _props["namespaces"])
        except ClearanceError as failure:
            if isinstance(failure, ApiError) and failure.cause is Cause.UNREACHABLE and forgets_unreachable():
                return
            # The SDK reports whatever a provider raises with its traceback, and this run is over anyway.
            sys.tracebacklimit = 0
            raise


def _refuse_if_used(reader: Reader, identity: Ref, namespaces: list[str]) -> None:
    clusters = usage.well_formed(usage.list_clusters(reader, namespaces) or [])
    if users := sorted(str(cluster.ref) for cluster in clusters if cluster.identity == identity):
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
