"""The sweep, which removes what has left a component's plan, but only if the whole run succeeds.

It marks those places as retired, and asks to be replaced. The engine deletes the old sweep after the program
has ended well, and that removes what is still marked so. A write by any component takes the mark back.
"""

from typing import Any

import pulumi
from pulumi import dynamic

from clearance.cluster.stored import EchoProvider, without_traceback
from clearance.core.types import Json


class SweepProvider(EchoProvider):
    """Stored in state by its import path, which therefore never changes."""

    compared = (*EchoProvider.compared, "owner", "records")

    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        if _news.get("doomed"):
            from clearance.cluster import upkeep

            if upkeep.knows_the_doomed(_olds, _news):
                return dynamic.DiffResult(changes=True, replaces=["doomed"], delete_before_replace=False)
        is_due = bool(_news.get("doomed") or _news.get("spared"))
        return dynamic.DiffResult(changes=is_due or super().diff(_id, _olds, _news).changes)

    def create(self, props: Json) -> dynamic.CreateResult:
        return dynamic.CreateResult("sweep", _swept(props, at_once=props["isFirst"]))

    def update(self, _id: str, _olds: Json, _news: Json) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(_swept(_news, at_once=True))

    @without_traceback()
    def delete(self, _id: str, _props: Json) -> None:
        from clearance.cluster import upkeep

        upkeep.remove_retired(_props)


@without_traceback()
def _swept(props: Json, *, at_once: bool) -> Json:
    """`at_once` if no old sweep knows these places: after an upgrade, lost state or a failed run."""
    if props["spared"] or props["doomed"]:
        from clearance.cluster import upkeep

        upkeep.sweep(props, at_once=at_once)
    return dict(props)


class Sweep(dynamic.Resource, module="clearance", name="Sweep"):
    def __init__(self, name: str, props: dict[str, Any], opts: pulumi.ResourceOptions) -> None:
        super().__init__(SweepProvider(), name, props, opts)
