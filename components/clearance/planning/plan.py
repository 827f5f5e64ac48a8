"""What a domain decides: plain values, which `clearance check` reports and a component registers."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from importlib import import_module
from typing import Annotated

from pydantic import BeforeValidator

from clearance.core.credential import Credential
from clearance.core.findings import Finding
from clearance.core.planlines import PlanLine
from clearance.core.probe import Probe
from clearance.core.redaction import Secrets
from clearance.core.types import Json
from clearance.kube.api import Api
from clearance.kube.kinds import Kind, Ref
from clearance.kube.reader import Reader
from clearance.planning.issued import Issued


class Mode(Enum):
    WRITE = "write"
    HOLD = "hold"
    """Keep it as it is, if it exists."""
    RELEASE = "release"
    """Neither write the object nor delete it, now or when it leaves the plan."""


@dataclass(frozen=True, kw_only=True)
class Write:
    credentials: tuple[str, ...] = ()
    """The subjects that it delivers. While all of them are held, so is it."""
    retain: bool = False
    """Leave it behind when it leaves the plan."""
    shared: bool = False
    """It has an entry for each of its credentials, beside other people's. The domain holds each itself."""
    secret_keys: tuple[str, ...] = ()
    """The settings whose values are secret, although a plan would show others of their kind."""
    after: Sequence[Ref | str] = ()
    """What is written first: objects and earlier patches of the same plan, and keys of its `remote`."""


def _nobody(_live: Json) -> bool:
    return False


@dataclass(frozen=True)
class DesiredObject(Write):
    """An object that we own whole."""

    ref: Ref
    body: Json = field(default_factory=dict, repr=False)
    """The manifest without `apiVersion`, `kind`, name and namespace. A Secret uses `data`, in base64."""
    mode: Mode = Mode.WRITE
    inherited: Callable[[Json], bool] = field(default=_nobody, compare=False)
    """Whether a live object is the replaced operator's, and so may be taken over."""
    confidential: bool = False
    """Its `spec` may hold credentials. A Secret needs no such mark."""
    early: bool = False
    """The proof needs it, so it is written before that. It must not be the credential itself."""
    is_precious: bool = False
    """More than a credential ends with it, so it is deleted only if the stack created it."""

    @property
    def key(self) -> str:
        return str(self.ref)


def _imported(path: object) -> object:
    return getattr(import_module(path[0]), path[1]) if isinstance(path, list) else path


@dataclass(frozen=True)
class Edit:
    """A write that depends on what the object holds at that very moment. The state names its function."""

    function: Annotated[Callable[[Api, Ref, Json, Json, bool], bool], BeforeValidator(_imported)]
    """Takes the cluster, the object, the fields, `options` and whether to try only. True if it changes it."""
    options: Json = field(default_factory=dict, repr=False)

    def __call__(self, api: Api, ref: Ref, fields: Json, *, dry_run: bool = False) -> bool:
        return self.function(api, ref, fields, self.options, dry_run)


@dataclass(frozen=True)
class FieldPatch(Write):
    """Some fields of someone else's object."""

    ref: Ref
    purpose: str
    """A permanent word, such as `accounts`. It is part of the resource's name."""
    fields: Json = field(repr=False)
    """A JSON merge patch without nulls. Under `status`, `conditions` are merged by type."""
    mode: Mode = Mode.WRITE
    contested: Callable[[Json], bool] = field(default=_nobody, compare=False)
    """Whether the live object has someone else's value in these fields."""
    edit: Edit | None = None
    """Writes the fields in place of a merge patch, and sets any marks itself."""

    @property
    def key(self) -> str:
        return f"{self.ref}/{self.purpose}"


@dataclass(frozen=True)
class CloudResource:
    """One resource outside Kubernetes, which `register` in the domain's `cloud` module makes."""

    key: str
    """Unique on its cluster, and the same on every run."""
    spec: Json = field(repr=False)
    """All that `register` needs. The ledger keeps it to declare it again, so it has no password."""
    credentials: tuple[str, ...] = ()
    label: str = ""
    """What it allows, for the plan."""
    after: tuple[str, ...] = ()
    """The keys of earlier entries that it waits for."""
    outputs: tuple[str, ...] = ()
    """The resource's attributes that `Decisions.ids` is to have."""
    retain: bool = False
    is_secret: bool = False
    """A part of `spec` was a secret value. The pipeline sets this."""
    fingerprint: str = ""
    """Changes with what it grants. Needed only where that can change under one key."""


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """What is known by now about a plan. The first call of `writes` gets an empty one."""

    held: Set[str] = frozenset()
    """The credentials that stay as they are in the cluster, also those that the plan no longer has."""
    removed: Set[str] = frozenset()
    """The credentials that have left the plan for a reason, and go."""
    findings: Sequence[Finding] = ()
    """Those of the checks so far, after waivers."""
    result: Json = field(default_factory=dict)
    """The probe's."""
    ids: Mapping[str, Json] = field(default_factory=dict)
    """By key, the `outputs` of each remote entry that is registered. A preview may not know them."""
    granted: Mapping[str, Sequence[CloudResource]] | None = None
    """By credential, the remote entries that earlier runs declared. None until the ledger is read."""
    former: Mapping[Ref, Json] = field(default_factory=dict, repr=False)
    """The live objects to which earlier runs delivered something that this plan does not deliver there."""

    def has_forgotten(self, credential: str) -> bool:
        """As after lost state."""
        return self.granted is not None and credential not in self.granted

    def granted_to(self, credential: str) -> Sequence[CloudResource]:
        return (self.granted or {}).get(credential, ())


@dataclass(frozen=True, kw_only=True)
class Writes:
    objects: Sequence[DesiredObject] = ()
    patches: Sequence[FieldPatch] = ()
    remote: Sequence[CloudResource] = ()
    outputs: Json = field(default_factory=dict)
    """The section's stack output. No credentials."""
    findings: Sequence[Finding] = ()
    compared: Sequence[Credential] = ()
    """Credentials whose `is_live` and `changes` have come out otherwise against `Decisions.former`."""
    notices: Sequence[Finding] = ()
    """Warnings about this very change. The next run has none, so they are shown but never stored."""
    lines: Sequence[PlanLine] = ()
    """For changes that belong to none of the plan's credentials."""
    namespaces: Set[str] = frozenset()
    """Those to create before the early objects. They are never deleted, so no resource stands for them."""
    issued: Mapping[str, Issued] = field(default_factory=dict)
    """By name, for the components that want them."""


@dataclass(frozen=True)
class Obstacle:
    check: str
    reason: str
    """A clause that can follow "because"."""
    remedy: str
    is_lenient: bool = False
    """It holds the credential without failing the run."""


@dataclass(frozen=True, kw_only=True)
class Deliveries:
    """How things stand once every component of a `Cluster` has written."""

    reader: Reader | None
    """A fresh one, of the cluster that they have written to."""
    places: Set[Ref] = frozenset()
    """The objects in which they have something that stays."""
    credentials: Sequence[Credential] = ()


@dataclass(frozen=True, kw_only=True)
class Revocations:
    """What an issuer decides last. None of it is stored, since it depends on the time."""

    ending: Mapping[Ref, Ref] = field(default_factory=dict)
    """What no ledger lists and is to go, each with the recorded object that it belongs to, or itself."""
    obstacles: Mapping[str, Obstacle] = field(default_factory=dict)
    due: Mapping[str, datetime] = field(default_factory=dict)
    notices: Sequence[Finding] = ()
    lines: Sequence[PlanLine] = ()
    remarks: Mapping[str, str] = field(default_factory=dict)
    """By credential, more for the line of its removal."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    findings: Sequence[Finding] = ()
    """Beside those of its credentials."""
    credentials: Sequence[Credential] = ()
    probe: Probe | None = None
    """Runs before anything is written."""
    issue: Callable[[Decisions], Mapping[str, Json]] | None = None
    """Runs in `up`, between the early objects and the proof. What it has made joins `Decisions.ids`."""
    proof: Callable[[Decisions], Probe | None] | None = None
    """Runs once the remote entries exist, and before any object is written."""
    writes: Callable[[Decisions], Writes] = lambda _: Writes()
    """Pure. Its result must be safe to carry out with errors in the plan, since any may be waived."""
    confirm: Callable[[Decisions], Sequence[Finding]] | None = None
    """Runs in `up`, after the writes and before any removal. An error fails the run."""
    settle: Callable[[Decisions, Deliveries, Mapping[str, Sequence[Ref]]], Revocations] | None = None
    """Runs after all components have written. It is given the objects that would go, by credential."""
    secrets: Secrets = field(default_factory=Secrets, repr=False)
    """Deployed values that were secret when they were written, and that the run would otherwise show."""
    has_list: bool = False
    """The config has the list of declared credentials. Only then is an entry's absence a reason to remove."""
    obstacles: Mapping[str, Obstacle] = field(default_factory=dict)
    """By credential, what forbids its removal."""
    strays: Mapping[str, Ref] = field(default_factory=dict)
    """By credential, the shared objects that have an entry with this component's mark."""
    namespace: str | None = None
    """Set if all is delivered to one namespace. A change of it then stops the run."""
    abroad: Set[Kind] = frozenset()
    """The kinds that are outside `namespace` all the same."""
    is_batched: bool = False
    """One resource stands for all of its objects."""
    is_gate: bool = False
    """It is there to fail, so no error is isolated."""
