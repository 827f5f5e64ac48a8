"""Whose an object is, and what to do about the difference between a plan and the cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from clearance.core.findings import Finding, error
from clearance.core.types import Json
from clearance.core.unknown import is_unknown
from clearance.kube.kinds import SECRET
from clearance.kube.metadata import annotations
from clearance.planning.plan import DesiredObject, FieldPatch, Mode

OWNER = "clearance/owner"
"""The annotation that names the project and stack of an object."""

_ADOPT = "Set `adopt: true` in clearance:cluster for one `up` to take it over"


def patch_mark(purpose: str) -> str:
    """The annotation on a patched object. Its value is `project/stack`, a space, and the resource."""
    return f"clearance/patch.{purpose}"


@dataclass(frozen=True)
class Owner:
    name: str
    """`project/stack`."""
    adopt: bool = False

    def owns(self, live: Json | None) -> bool:
        return annotations(live).get(OWNER) == self.name

    def refusal(self, desired: DesiredObject, live: Json | None) -> Finding | None:
        """Why `desired` may not be written over `live`, if it may not."""
        if live is None:
            return None
        other = annotations(live).get(OWNER)
        if not (self.adopt or other == self.name or (other is None and desired.inherited(live))):
            whose = f"belongs to the stack {other}" if other else "was made by someone else"
            message, remedy = f"This object exists and {whose}.", f"{_ADOPT}, or rename one of the two."
            finding = error("cluster.ownership", str(desired.ref), message, remedy)
        elif _is_frozen(desired, live):
            message = (
                "This object is immutable, or is a Secret of another type, so it cannot be updated in place."
            )
            finding = error("cluster.immutable", str(desired.ref), message, "Delete it, and run `up` again.")
        else:
            return None
        return finding.isolate() if desired.isolated else finding

    def patch_refusal(self, patch: FieldPatch, live: Json | None) -> Finding | None:
        other = annotations(live).get(patch_mark(patch.purpose), self.name).partition(" ")[0]
        if self.adopt or other == self.name:
            return None
        message = f"The stack {other} already manages the {patch.purpose} of this object."
        return error("cluster.ownership", str(patch.ref), message, f"{_ADOPT}, or use one stack for it.")


class Action(Enum):
    APPLY = "apply"
    FREEZE = "freeze"
    """Keep managing it, but change nothing."""
    OBSERVE = "observe"
    """Declare it as a read, which is the one way to drop it from a stack without deleting it."""


@dataclass(frozen=True)
class Claim:
    desired: DesiredObject
    live: Json | None
    action: Action


def claim(desired: DesiredObject, live: Json | None, owner: Owner) -> tuple[Claim | None, Finding | None]:
    if desired.mode is Mode.WRITE:
        if (refusal := owner.refusal(desired, live)) is None:
            return Claim(desired, live, Action.APPLY), None
        return claim(replace(desired, mode=Mode.HOLD), live, owner)[0], refusal
    if live is None:
        return None, None
    is_kept = desired.mode is Mode.HOLD and owner.owns(live)
    return Claim(desired, live, Action.FREEZE if is_kept else Action.OBSERVE), None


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
    is_comparable = isinstance(desired, str | int | float) and not is_unknown(desired)
    return not is_comparable or bool(live == desired)


def _is_frozen(desired: DesiredObject, live: Json) -> bool:
    if desired.ref.kind == SECRET and live.get("type", "Opaque") != desired.body.get("type", "Opaque"):
        return True
    return live.get("immutable") is True and not contains(live.get("data"), desired.body.get("data"))
