"""The Kubernetes objects that carry a credential to its pods: a ConfigMap, or on GKE the ServiceAccount."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from clearance.cluster.kinds import Ref
from clearance.cluster.metadata import annotations
from clearance.cluster.ownership import Owner, patch_mark
from clearance.cluster.plan import DesiredObject, FieldPatch, Mode
from clearance.core.findings import Finding, error, warning
from clearance.core.types import Json, dig
from clearance.gcp import federation, skiperator
from clearance.gcp.applicant import Applicant
from clearance.gcp.federation import FILE_KEY, GKE_ANNOTATION
from clearance.gcp.pool_model import Pool

_PURPOSE = "gcp-identity"


@dataclass(frozen=True)
class Carried:
    credential: str
    """What the pods have after the run: the file, or on GKE the address."""
    address: str | None
    """The account that they then impersonate. If the credential is not written, anyone may have chosen it."""
    objects: tuple[DesiredObject, ...] = ()
    patches: tuple[FieldPatch, ...] = ()
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Carriers:
    pool: Pool
    owner: Owner
    live: Mapping[Ref, Json] | None
    created: frozenset[Ref]
    """The ServiceAccounts that any of the workloads creates."""

    def carry(self, applicant: Applicant, *, hold: bool) -> Carried:
        if self.pool.type == "gke":
            return self._annotation(applicant, hold)
        carried, account = self._file(applicant, hold), applicant.workload.runs_as
        if applicant.workload.create_kubernetes_service_account:
            return replace(carried, objects=(*carried.objects, DesiredObject(account)))
        return carried

    def must_stay(self, dormant: Applicant) -> bool:
        """Whether an Application that asks for nothing still has something of ours to be left alone."""
        on_gke = self.pool.type == "gke"
        live = self._live(dormant.workload.runs_as if on_gke else dormant.workload.config_map)
        is_ours = self._is_patched(live) if on_gke else self.owner.owns(live)
        return is_ours and (dormant.is_paused or skiperator.is_ignored(live))

    def _file(self, applicant: Applicant, hold: bool) -> Carried:
        workload = applicant.workload
        live, file = self._live(workload.config_map), federation.credential_file(self.pool, workload)
        desired = DesiredObject(
            workload.config_map,
            {"metadata": applicant.metadata, "data": {FILE_KEY: file}},
            inherited=partial(skiperator.wrote, workload),
            isolated=applicant.is_tenant,
        )
        desired, findings = self._admit(applicant, desired, live, hold)
        if desired.mode is Mode.WRITE:
            return Carried(file, workload.address, objects=(desired,))
        kept = dig(live, "data", FILE_KEY) or ""
        return Carried(kept, federation.address_in(kept), objects=(desired,), findings=findings)

    def _annotation(self, applicant: Applicant, hold: bool) -> Carried:
        ref, address = applicant.workload.runs_as, applicant.workload.address
        live = self._live(ref)
        kept = annotations(live).get(GKE_ANNOTATION, "")
        written, unwritten = Carried(address or "", address), Carried(kept, kept or None)
        if applicant.workload.create_kubernetes_service_account:
            desired = DesiredObject(ref, _annotated(address) if address else {})
            desired, findings = self._admit(applicant, desired, live, hold)
            carried = written if desired.mode is Mode.WRITE else unwritten
            return replace(carried, objects=(desired,), findings=findings)
        if ref in self.created or not (address or applicant.is_tenant):
            return written
        patch = FieldPatch(ref, _PURPOSE, _annotated(address or ""))
        obstacle = self._patch_obstacle(applicant, patch, live)
        if address and not hold and not obstacle:
            return replace(written, patches=(patch,))
        # A patch that leaves the plan takes its annotation with it.
        patches = (replace(patch, fields=_annotated(kept)),) if kept and self._is_patched(live) else ()
        return replace(unwritten, patches=patches, findings=(obstacle,) if obstacle else ())

    def _admit(
        self, applicant: Applicant, desired: DesiredObject, live: Json | None, hold: bool
    ) -> tuple[DesiredObject, tuple[Finding, ...]]:
        """Ownership is settled here already, since the grants must follow what the pods will really have."""
        if skiperator.is_ignored(live):
            return DesiredObject(desired.ref, mode=Mode.RELEASE), (_ignored(applicant, desired.ref),)
        refusal = None if hold else _contested(applicant, desired, live) or self.owner.refusal(desired, live)
        if hold or refusal:
            return DesiredObject(desired.ref, mode=Mode.HOLD), (refusal,) if refusal else ()
        return desired, ()

    def _patch_obstacle(self, applicant: Applicant, patch: FieldPatch, live: Json | None) -> Finding | None:
        if live is None and self.live is not None:
            message = f"On GKE the identity is an annotation on {patch.ref}, which does not exist."
            remedy = "Create it." if applicant.is_tenant else "Set `createKubernetesServiceAccount: true`."
            return error("gcp.kubernetes-account", applicant.subject, message, remedy)
        if skiperator.is_ignored(live):
            return _ignored(applicant, patch.ref)
        return self.owner.patch_refusal(patch, live)

    def _is_patched(self, live: Json | None) -> bool:
        return annotations(live).get(patch_mark(_PURPOSE), "").partition(" ")[0] == self.owner.name

    def _live(self, ref: Ref) -> Json | None:
        return self.live.get(ref) if self.live else None


def _annotated(address: str) -> Json:
    return {"metadata": {"annotations": {GKE_ANNOTATION: address}}}


def _ignored(applicant: Applicant, ref: Ref) -> Finding:
    message = f"{ref} has the label {skiperator.IGNORE_LABEL}, and is left as it is."
    return warning("gcp.ignored", applicant.subject, message, "Remove the label to have it managed.")


def _contested(applicant: Applicant, desired: DesiredObject, live: Json | None) -> Finding | None:
    """An object has one controller at most, so not even `adopt` can add ours."""
    ours, theirs = skiperator.controller(desired.body), skiperator.controller(live)
    if not ours or not theirs or ours["uid"] == theirs["uid"]:
        return None
    message = f"{desired.ref} is controlled by another object, the {theirs['kind']} {theirs['name']}."
    return error(
        "gcp.controller", applicant.subject, message, "Rename one of the two, or delete the ConfigMap."
    )
