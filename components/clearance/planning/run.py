"""Everything outside its own config that a domain may plan from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from clearance.core import clock
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, error, skipped, warning
from clearance.core.types import Json, dig
from clearance.core.waivers import Waiver
from clearance.kube.api import ApiError, Cause
from clearance.kube.connection import Connection
from clearance.kube.kinds import NAMESPACE, Ref
from clearance.kube.reader import Reader
from clearance.planning.ownership import Claim, Owner, claim
from clearance.planning.plan import DesiredObject, FieldPatch, Mode, Plan


@dataclass(frozen=True)
class Settlement:
    """A plan after it has met the objects that are in the cluster."""

    findings: list[Finding]
    claims: list[Claim]
    patches: list[FieldPatch]


@dataclass(frozen=True, kw_only=True)
class Run:
    owner: Owner
    project_dir: Path
    """Where relative paths start."""
    connection: Connection | None = None
    reader: Reader | None = None
    """None with `--offline`, and in a preview while the kubeconfig is unknown. So is `connection`."""
    waivers: Sequence[Waiver] = ()
    """For information: they are applied after planning."""
    deploying: bool = False
    """True under the engine, where what a plan leaves out is deleted. False in `clearance check`."""
    previewing: bool = False
    """Nothing will be written: a preview, or `clearance check`."""
    offline: bool = False
    """`clearance check --offline`: open no connection at all."""
    now: datetime = field(default_factory=clock.now)

    def without_cluster(self, subject: str, what: str) -> Finding:
        """Call this when there is no reader, and `what` would decide which resources exist."""
        if not self.deploying:
            return skipped(
                "cluster.not-read", subject, f"The cluster was not read, so {what} could not be found."
            )
        raise ClearanceError(
            error(
                "cluster.unknown",
                subject,
                f"The kubeconfig is not known yet, so {what} cannot be found.",
                "Create the cluster in a stack of its own, and pass its kubeconfig to this one.",
            )
        )

    def unreadable(self, failure: ApiError) -> Finding:
        """Call this when a read that decides what exists has failed. Only `check` may go on without it."""
        if self.deploying or failure.cause is not Cause.FORBIDDEN:
            raise failure
        subject = failure.findings[0].subject
        return skipped("cluster.forbidden", subject, f"Not checked. {failure.message}", failure.remedy)

    def settle(self, plan: Plan) -> Settlement:
        live, unread = self._find(
            [desired.ref for desired in plan.objects] + [patch.ref for patch in plan.patches]
        )
        homeless, notes = self._homeless(
            [d for d in plan.objects if d.mode is Mode.WRITE and d.ref not in live]
        )
        claims = [claim(d, live.get(d.ref), self.owner) for d in plan.objects if d.ref not in homeless]
        patches = [
            (patch, self.owner.patch_refusal(patch, live.get(patch.ref)))
            for patch in plan.patches
            if homeless.isdisjoint(patch.after)
        ]
        refusals = [refusal for _, refusal in (*claims, *patches) if refusal]
        return Settlement(
            [*plan.findings, *unread, *refusals, *notes],
            [claimed for claimed, _ in claims if claimed],
            [patch for patch, refusal in patches if not refusal],
        )

    def _homeless(self, new: list[DesiredObject]) -> tuple[set[Ref], list[Finding]]:
        """The new objects whose namespace is being deleted, which would fail the update of all others."""
        homes = {
            desired.ref: NAMESPACE.ref("", desired.ref.namespace) for desired in new if desired.ref.namespace
        }
        if (namespaces := self._namespaces(set(homes.values()))) is None:
            return set(), []
        doomed = [
            d for d in new if dig(namespaces.get(homes.get(d.ref, d.ref)), "metadata", "deletionTimestamp")
        ]
        message, remedy = (
            "Its namespace is being deleted, so it cannot be created.",
            "Create the namespace again.",
        )
        findings = [
            replace(error("cluster.namespace-terminating", str(d.ref), message, remedy), isolated=d.isolated)
            for d in doomed
        ]
        # Only a warning, and none in `up`, since the user's own program may be about to create them.
        for ref in set(homes.values()) - namespaces.keys() if self.previewing else ():
            message = "This namespace does not exist, so `up` cannot write to it."
            findings.append(warning("cluster.namespace-missing", str(ref), message, "Create it first."))
        return {desired.ref for desired in doomed}, findings

    def _namespaces(self, refs: set[Ref]) -> dict[Ref, Json] | None:
        """None if they cannot be seen."""
        try:
            return self.reader.find(refs) if self.reader else None
        except ApiError as failure:
            if failure.cause is not Cause.FORBIDDEN:
                raise
            return None

    def _find(self, refs: list[Ref]) -> tuple[dict[Ref, Json], list[Finding]]:
        live: dict[Ref, Json] = {}
        unread = []
        for kind in sorted({ref.kind for ref in refs}):
            try:
                live |= self.reader.find(ref for ref in refs if ref.kind == kind) if self.reader else {}
            except ApiError as failure:
                unread.append(self.unreadable(failure))
        return live, unread
