"""The Kubernetes objects that carry a credential to its pods: a ConfigMap, or on GKE the ServiceAccount."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from clearance.core.findings import Finding, error, warning
from clearance.core.types import Json, dig
from clearance.gcp.decide import federation
from clearance.gcp.decide.federation import FILE_KEY, GKE_ANNOTATION
from clearance.gcp.model.config import Workload
from clearance.gcp.model.pool import Pool
from clearance.gcp.read import skiperator
from clearance.gcp.read.request import WorkloadRequest
from clearance.kube.kinds import Ref
from clearance.kube.metadata import annotations
from clearance.planning.ownership import Owner, marked_by, secret_keys_on
from clearance.planning.plan import DesiredObject, FieldPatch, Mode

PURPOSE = "gcp-identity"


@dataclass(frozen=True)
class Delivered:
    credential: str
    """What the pods have after the run: the file, or on GKE the address."""
    address: str | None
    """The account that they then impersonate. If the credential is not written, anyone may have chosen it."""
    objects: tuple[DesiredObject, ...] = ()
    patches: tuple[FieldPatch, ...] = ()
    findings: tuple[Finding, ...] = ()
    is_written: bool = True


@dataclass(frozen=True)
class Delivery:
    pool: Pool
    owner: Owner
    live: Mapping[Ref, Json] | None
    created: frozenset[Ref]
    """The ServiceAccounts that any of the workloads creates."""
    skiperators: frozenset[str] = frozenset()
    """The keys of the workloads whose objects a running skiperator writes."""
    followers: Mapping[tuple[str, str], Sequence[Ref]] = field(default_factory=dict)
    """By namespace and checksum, the workloads that restart when that credential changes."""

    def deliver(self, request: WorkloadRequest, *, hold: bool) -> Delivered:
        on_gke = self.pool.type == "gke"
        delivered = self._annotation(request, hold) if on_gke else self._file(request, hold)
        if request.workload.create_kubernetes_service_account and not on_gke:
            account = DesiredObject(request.workload.runs_as, early=True)
            delivered = replace(delivered, objects=(*delivered.objects, account))
        if request.workload.key not in self.skiperators:
            return delivered
        return replace(
            delivered,
            objects=tuple(DesiredObject(desired.ref, mode=Mode.RELEASE) for desired in delivered.objects),
            # A patch that simply left the plan would take the annotation with it.
            patches=tuple(
                replace(patch, mode=Mode.HOLD, retain=True)
                for patch in delivered.patches
                if self._is_patched(self._live(patch.ref))
            ),
        )

    def in_use(self, workload: Workload) -> str | None:
        """What its pods have now: the file, or on GKE the address. None if they have nothing."""
        if self.pool.type != "gke":
            file: str | None = dig(self._live(workload.config_map), "data", FILE_KEY)
            return file
        live = self._live(workload.runs_as)
        return annotations(live).get(GKE_ANNOTATION, None if workload.address or not live else "")

    def address_in(self, in_use: str | None) -> str | None:
        return in_use if self.pool.type == "gke" else federation.address_in(in_use or "")

    def was_secret(self, workload: Workload) -> bool:
        live = self._live(workload.runs_as if self.pool.type == "gke" else workload.config_map)
        return bool(secret_keys_on(live) or secret_keys_on(live, PURPOSE))

    def is_ours(self, workload: Workload) -> bool:
        live = self._live(workload.runs_as if self.pool.type == "gke" else workload.config_map)
        return self._is_patched(live) or self.owner.owns(live)

    def must_stay(self, dormant: WorkloadRequest) -> bool:
        """Whether an Application that asks for nothing still has something of ours to be left alone."""
        on_gke = self.pool.type == "gke"
        live = self._live(dormant.workload.runs_as if on_gke else dormant.workload.config_map)
        is_ours = self._is_patched(live) if on_gke else self.owner.owns(live)
        return is_ours and (dormant.is_paused or skiperator.is_ignored(live))

    def _file(self, request: WorkloadRequest, hold: bool) -> Delivered:
        workload = request.workload
        ref, file = workload.config_map, federation.credential_file(self.pool, workload)
        live = self._live(ref)
        desired = DesiredObject(
            ref,
            {"metadata": request.metadata, "data": {FILE_KEY: file}},
            inherited=partial(skiperator.wrote, workload),
        )
        desired, findings = self._admit(request, desired, live, hold)
        if desired.mode is Mode.WRITE:
            return Delivered(file, workload.address, objects=(desired,))
        kept = dig(live, "data", FILE_KEY) or ""
        return Delivered(kept, federation.address_in(kept), (desired,), findings=findings, is_written=False)

    def _annotation(self, request: WorkloadRequest, hold: bool) -> Delivered:
        ref, address = request.workload.runs_as, request.workload.address
        live = self._live(ref)
        kept = annotations(live).get(GKE_ANNOTATION, "")
        written, unwritten = (
            Delivered(address or "", address),
            Delivered(kept, kept or None, is_written=False),
        )
        if request.workload.create_kubernetes_service_account:
            # Its proof needs it, and while it does not exist, no pod can lose anything by it.
            desired = DesiredObject(ref, _annotated(address) if address else {}, early=live is None)
            desired, findings = self._admit(request, desired, live, hold)
            delivered = written if desired.mode is Mode.WRITE else unwritten
            return replace(delivered, objects=(desired,), findings=findings)
        if ref in self.created or not (address or request.is_tenant):
            return written
        patch = FieldPatch(
            ref, PURPOSE, _annotated(address or ""), contested=partial(_is_set_by_hand, request)
        )
        obstacle = self._patch_obstacle(request, patch, live)
        if address and not hold and not obstacle:
            return replace(written, patches=(patch,))
        patches = (replace(patch, mode=Mode.HOLD),) if kept and self._is_patched(live) else ()
        return replace(unwritten, patches=patches, findings=(obstacle,) if obstacle else ())

    def _admit(
        self, request: WorkloadRequest, desired: DesiredObject, live: Json | None, hold: bool
    ) -> tuple[DesiredObject, tuple[Finding, ...]]:
        """Ownership is settled here already, since the grants must follow what the pods will really have."""
        if skiperator.is_ignored(live):
            return DesiredObject(desired.ref, mode=Mode.RELEASE), (_ignored(request, desired.ref),)
        refusal = None if hold else _contested(request, desired, live) or self.owner.refusal(desired, live)
        if hold or refusal:
            return DesiredObject(desired.ref, mode=Mode.HOLD), (refusal,) if refusal else ()
        return desired, ()

    def _patch_obstacle(
        self, request: WorkloadRequest, patch: FieldPatch, live: Json | None
    ) -> Finding | None:
        if live is None and self.live is not None:
            message = f"On GKE the identity is an annotation on {patch.ref}, which does not exist."
            remedy = "Create it." if request.is_tenant else "Set `createKubernetesServiceAccount: true`."
            return error("gcp.kubernetes-account", request.subject, message, remedy)
        if skiperator.is_ignored(live):
            return _ignored(request, patch.ref)
        return self.owner.patch_refusal(patch, live)

    def _is_patched(self, live: Json | None) -> bool:
        return marked_by(live, PURPOSE) == self.owner.name

    def _live(self, ref: Ref) -> Json | None:
        return self.live.get(ref) if self.live else None


def _annotated(address: str) -> Json:
    return {"metadata": {"annotations": {GKE_ANNOTATION: address}}}


def _is_set_by_hand(request: WorkloadRequest, live: Json) -> bool:
    return GKE_ANNOTATION in annotations(live) and not skiperator.wrote(request.workload, live)


def _ignored(request: WorkloadRequest, ref: Ref) -> Finding:
    message = f"{ref} has the label {skiperator.IGNORE_LABEL}, and is left as it is."
    return warning(
        "gcp.ignored", request.subject, message, "Remove the label to have it managed.", breaks=False
    )


def _contested(request: WorkloadRequest, desired: DesiredObject, live: Json | None) -> Finding | None:
    """An object has one controller at most, so not even `adopt` can add ours."""
    ours = skiperator.controller(desired.body) if request.is_tenant else None
    if not ours or not (theirs := skiperator.controller(live)) or ours["uid"] == theirs["uid"]:
        return None
    message = f"{desired.ref} is controlled by another object, the {theirs['kind']} {theirs['name']}."
    remedy = "Rename one of the two, or delete the ConfigMap."
    if (ours["kind"], ours["name"]) == (theirs["kind"], theirs["name"]):
        message = f"{desired.ref} belongs to an earlier {ours['kind']} of this name."
        remedy = "Run again once the garbage collector has deleted it."
    return error("gcp.controller", request.subject, message, remedy)
