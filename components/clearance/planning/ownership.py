"""Whose an object is: the marks that we leave, and what we may write over."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from clearance.core.findings import Finding, error
from clearance.core.types import Json
from clearance.core.unknown import is_unknown
from clearance.kube.kinds import SECRET, Ref
from clearance.kube.metadata import annotations
from clearance.planning.plan import DesiredObject, FieldPatch

OWNER = "clearance/owner"
"""The annotation that names the project and stack of an object."""
RESOURCE = "clearance/resource"
"""The object's URN after the project. When the program moves it, the old one becomes an alias."""
REVISION = "clearance/revision"
"""Changes when the cluster differs from the plan, so that a plain `up` repairs drift."""

_ADOPT = "Set `adopt: true` in clearance:cluster for one `up` to take it over"


def patch_mark(purpose: str) -> str:
    """The annotation on a patched object. Its value is `project/stack`, a space, and the resource."""
    return f"clearance/patch.{purpose}"


def marked_by(live: Json | None, purpose: str = "") -> str | None:
    """The stack whose mark the object carries or, with a `purpose`, whose mark those fields carry."""
    if not purpose:
        return annotations(live).get(OWNER)
    return annotations(live).get(patch_mark(purpose), "").partition(" ")[0] or None


@dataclass(frozen=True)
class Owner:
    name: str
    """`project/stack`."""
    adopt: bool = False
    cluster: str = "cluster"
    """The name of the program's `Cluster`."""

    def owns(self, live: Json | None) -> bool:
        return marked_by(live) == self.name

    def may_delete(self, ref: Ref, live: Json) -> bool:
        """Not once another stack has it, or another `Cluster` of this one, as after a rename."""
        return self.owns(live) and annotations(live).get(RESOURCE, "").endswith(f"::{self.cluster}/{ref.key}")

    def refusal(self, desired: DesiredObject, live: Json | None) -> Finding | None:
        """Why `desired` may not be written over `live`, if it may not."""
        if live is None:
            return None
        other = marked_by(live)
        if not (self.adopt or other == self.name or (other is None and desired.inherited(live))):
            whose = f"belongs to the stack {other}" if other else "was made by someone else"
            message, remedy = f"This object exists and {whose}.", f"{_ADOPT}, or rename one of the two."
            return error("cluster.ownership", str(desired.ref), message, remedy)
        if _is_frozen(desired, live):
            message = (
                "This object is immutable, or is a Secret of another type, so it cannot be updated in place."
            )
            return error("cluster.immutable", str(desired.ref), message, "Delete it, and run `up` again.")
        return None

    def patch_refusal(self, patch: FieldPatch, live: Json | None) -> Finding | None:
        other = marked_by(live, patch.purpose)
        if live is None or self.adopt or other == self.name:
            return None
        if other:
            message = f"The stack {other} already manages the {patch.purpose} of this object."
            return error("cluster.ownership", str(patch.ref), message, f"{_ADOPT}, or use one stack for it.")
        if patch.contested(live) and not self.owns(live):
            message = f"Someone else has set the {patch.purpose} of this object."
            return error("cluster.ownership", str(patch.ref), message, f"{_ADOPT}.")
        return None


def contains(live: Any, desired: Any, key: str = "") -> bool:
    """Whether applying `desired` would leave `live` as it is. What is not known yet counts as equal."""
    if isinstance(desired, Mapping):
        return isinstance(live, dict) and all(contains(live.get(k), value, k) for k, value in desired.items())
    if isinstance(desired, list | tuple):
        if not isinstance(live, list):
            return False
        if key == "ownerReferences":
            return all(any(contains(present, item) for present in live) for item in desired)
        return len(live) == len(desired) and all(map(contains, live, desired))
    return desired is None or is_unknown(desired) or bool(live == desired)


def _is_frozen(desired: DesiredObject, live: Json) -> bool:
    if desired.ref.kind == SECRET and live.get("type", "Opaque") != desired.body.get("type", "Opaque"):
        return True
    return live.get("immutable") is True and not contains(live.get("data"), desired.body.get("data"))
