"""The lock, which refuses to let a component leave the program while it still delivers something.

A provider cannot tell `destroy` from an `up` that lacks its resource. But the lock is `deleted_with` the
stack's root, so `destroy` never calls its `delete`. When that refuses, the engine spares all that the lock
depends on: the ledger, and the cloud's grants.
"""

from typing import Any

import pulumi
from pulumi import dynamic

from clearance.cluster.stored import EchoProvider, without_traceback
from clearance.core.types import Json


class LockProvider(EchoProvider):
    """Stored in state by its import path, which therefore never changes."""

    compared = (*EchoProvider.compared, "owner", "records", "emptied")

    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        if not isinstance(_news["ledger"], str):
            # The engine is about to replace the ledger, and asks what must be deleted before that.
            return dynamic.DiffResult(changes=True, replaces=["ledger"], delete_before_replace=True)
        return super().diff(_id, _olds, _news)

    @without_traceback()
    def delete(self, _id: str, _props: Json) -> None:
        from clearance.cluster import upkeep

        upkeep.refuse_to_drop(_props)


class Lock(dynamic.Resource, module="clearance", name="Lock"):
    def __init__(self, name: str, props: dict[str, Any], opts: pulumi.ResourceOptions) -> None:
        # A replacement that created first would leave a deletion pending that is refused for ever.
        opts.deleted_with, opts.delete_before_replace = pulumi.runtime.get_root_resource(), True
        super().__init__(LockProvider(), name, props, opts)
