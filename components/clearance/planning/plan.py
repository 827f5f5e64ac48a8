"""What a domain decides: plain values, which `clearance check` reports and a component registers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum

from clearance.core.findings import Finding
from clearance.core.probe import Probe
from clearance.core.types import Json
from clearance.kube.kinds import Ref


class Mode(Enum):
    WRITE = "write"
    HOLD = "hold"
    """Keep the object as it is, if it exists. One of ours is deleted once it leaves the plan."""
    RELEASE = "release"
    """Neither write the object nor delete it, now or when it leaves the plan."""


def _nobody(_live: Json) -> bool:
    return False


@dataclass(frozen=True)
class DesiredObject:
    """An object that we own whole."""

    ref: Ref
    body: Json = field(default_factory=dict, repr=False)
    """The manifest without `apiVersion`, `kind`, name and namespace. A Secret uses `data`, in base64."""
    mode: Mode = Mode.WRITE
    inherited: Callable[[Json], bool] = field(default=_nobody, compare=False)
    """Whether a live object is the replaced operator's, and so may be taken over."""
    isolated: bool = False
    """Someone else's object of this name is an error for this object alone."""
    retain: bool = False
    confidential: bool = False
    """Its `spec` may hold credentials. A Secret needs no such mark."""
    after: Sequence[Ref] = ()
    """Objects of the same plan that are written first and deleted last."""


@dataclass(frozen=True)
class FieldPatch:
    """Some fields of someone else's object."""

    ref: Ref
    purpose: str
    """A permanent word, such as `accounts`. It is part of the resource's name."""
    fields: Json = field(repr=False)
    """A JSON merge patch without nulls. Under `status`, `conditions` are merged by type."""
    retain: bool = False
    """Leave the fields behind when the patch leaves the plan."""
    after: Sequence[Ref] = ()
    """Objects, and targets of earlier patches, of the same plan that are written first."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """It must be safe to carry out even with errors in it, since any of them may be waived."""

    findings: Sequence[Finding] = ()
    objects: Sequence[DesiredObject] = ()
    patches: Sequence[FieldPatch] = ()
    probe: Probe | None = None
    outputs: Json = field(default_factory=dict)
    """The section's stack output. No credentials."""
