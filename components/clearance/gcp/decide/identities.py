"""From the config and what was observed to the objects, the grants and the findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, has_error, warning
from clearance.core.types import Json
from clearance.core.unknown import is_unknown
from clearance.gcp.decide import federation, iam, rules
from clearance.gcp.decide.delivery import Delivered, Delivery
from clearance.gcp.decide.federation import Wiring
from clearance.gcp.decide.iam import Account, Grant
from clearance.gcp.model.config import CONFIG_MAP_SUFFIX, KEY, Workload, WorkloadIdentityConfig
from clearance.gcp.model.names import is_grantable
from clearance.gcp.model.pool import Pool
from clearance.gcp.prove import recall
from clearance.gcp.read.observe import Observation
from clearance.gcp.read.request import WorkloadRequest
from clearance.planning.ownership import Owner
from clearance.planning.plan import Plan


@dataclass(frozen=True)
class Identity:
    """All that is decided for one workload."""

    workload: Workload
    delivered: Delivered
    findings: Sequence[Finding]
    grants: Sequence[Grant]
    unvetted: Sequence[Grant]
    """On accounts that only the cluster names, and that the stack does not allow. They are never made."""

    @property
    def checksum(self) -> str:
        return federation.checksum(self.delivered.credential)

    @property
    def account(self) -> Account | None:
        """The one to create."""
        address = self.workload.address
        return Account(address.lower()) if address and self.workload.create_service_account else None

    @property
    def in_google(self) -> list[Account | Grant]:
        return [self.account, *self.grants] if self.account else [*self.grants]


@dataclass(frozen=True, kw_only=True)
class GcpPlan(Plan):
    config: WorkloadIdentityConfig
    identities: Mapping[str, Identity] = field(default_factory=dict)
    """By `namespace/name`."""
    wiring: Wiring | None = None
    """None while the pool's settings are faulty."""


def decide(config: WorkloadIdentityConfig, seen: Observation, owner: Owner) -> GcpPlan:
    declared = [WorkloadRequest.declared(workload, index) for index, workload in enumerate(config.workloads)]
    _stop_if_grants_would_be_lost(config, seen, declared)
    created = frozenset(w.runs_as for w in config.workloads if w.create_kubernetes_service_account)
    delivery = Delivery(seen.pool, owner, seen.live, created)
    tenants, shadowed = _tenants(config, seen, delivery)
    identities = [
        _identity(request, config, delivery, hold_all=seen.pool_fault is not None)
        for request in sorted([*declared, *tenants], key=lambda request: request.workload.key)
    ]
    wiring = None if seen.pool_fault else Wiring(seen.pool, config.token_seconds)
    return GcpPlan(
        findings=[
            *seen.findings,
            (seen.pool_fault or rules.check_pool(seen.pool, KEY)).at("pool"),
            *shadowed,
            *(finding for identity in identities for finding in identity.findings),
            *rules.check_policies(grant for identity in identities for grant in identity.grants),
        ],
        # Workloads may share a ServiceAccount.
        objects=list({o.ref: o for identity in identities for o in identity.delivered.objects}.values()),
        patches=list({p.ref: p for identity in identities for p in identity.delivered.patches}.values()),
        probe=recall.probe({i.workload.key: i.in_google for i in identities}) if config.manage_iam else None,
        outputs=_outputs(config, identities, wiring),
        config=config,
        identities={identity.workload.key: identity for identity in identities},
        wiring=wiring,
    )


def _stop_if_grants_would_be_lost(
    config: WorkloadIdentityConfig, seen: Observation, declared: list[WorkloadRequest]
) -> None:
    """A grant cannot be held, only declared or revoked. So what keeps us from naming it cannot be waived."""
    fatal = [a.own(finding) for a in declared if (finding := rules.check_grant(a, config))]
    if seen.pool_fault and config.manage_iam:
        fatal.append(seen.pool_fault)
    if fatal:
        raise ClearanceError(*fatal)


def _tenants(
    config: WorkloadIdentityConfig, seen: Observation, delivery: Delivery
) -> tuple[list[WorkloadRequest], list[Finding]]:
    """The Applications that count, and findings for those that a declared workload overrules."""
    by_key = {workload.key: workload for workload in config.workloads}
    by_account = {w.runs_as: w for w in config.workloads} if seen.pool.type == "gke" else {}
    tenants, shadowed = [], []
    for application in seen.applications:
        asked = application.workload
        if rival := by_key.get(asked.key) or by_account.get(asked.runs_as):
            if asked.address and asked.address != rival.address and not is_unknown(rival.address):
                message = f"It asks for {asked.address}, but the stack's workload {rival.key} overrules it."
                remedy = "Make the two agree, or remove one."
                shadowed.append(warning("gcp.overruled", application.subject, message, remedy))
        elif not application.is_dormant or delivery.must_stay(application):
            tenants.append(application)
    return tenants, shadowed


def _identity(
    request: WorkloadRequest, config: WorkloadIdentityConfig, delivery: Delivery, *, hold_all: bool
) -> Identity:
    workload, pool = request.workload, delivery.pool
    findings = [*(finding.at() for finding in request.findings), *rules.check_workload(request, pool)]
    if refusal := rules.check_grant(request, config):
        findings.append(refusal)
    hold = hold_all or request.is_paused or request.is_dormant or has_error(findings)
    delivered = delivery.deliver(request, hold=hold)
    findings += delivered.findings
    if config.manage_iam:
        findings += rules.check_in_use(request, delivered, pool)
    grants, unvetted = _grants(request, delivered, config, pool)
    return Identity(workload, delivered, [request.own(finding) for finding in findings], grants, unvetted)


def _grants(
    request: WorkloadRequest, delivered: Delivered, config: WorkloadIdentityConfig, pool: Pool
) -> tuple[list[Grant], list[Grant]]:
    """For the account asked for and the one in use. What the cluster names counts only if allowed."""
    workload = request.workload
    grants, unvetted = iam.role_grants(pool, workload), list[Grant]()
    if not rules.fits_subject(pool, workload):
        return grants, []
    for address in dict.fromkeys(filter(None, (workload.address, delivered.address))):
        if is_unknown(address) or is_grantable(address):
            is_declared = not request.is_tenant and address == workload.address
            is_vetted = is_declared or config.allows(workload.namespace, address)
            (grants if is_vetted else unvetted).append(iam.impersonation(pool, workload.runs_as, address))
    return grants, unvetted


def _outputs(config: WorkloadIdentityConfig, identities: list[Identity], wiring: Wiring | None) -> Json:
    """Kept in state, so what all workloads share stands once."""
    outputs: Json = {"checksums": {identity.workload.key: identity.checksum for identity in identities}}
    if wiring is None:
        return outputs
    outputs["pool"] = wiring.pool.model_dump(exclude_none=True)
    if volume := wiring.volume("NAME" + CONFIG_MAP_SUFFIX):
        outputs["pod"] = {"volume": volume, "mount": wiring.mount(), "env": wiring.env()}
    if not config.manage_iam:
        accounts = sorted({identity.account for identity in identities if identity.account})
        grants = {grant for identity in identities for grant in identity.grants}
        unvetted = {grant for identity in identities for grant in identity.unvetted} - grants
        outputs["gcloud"] = [a.command() for a in accounts] + [grant.command() for grant in sorted(grants)]
        outputs["gcloudToReview"] = [grant.command() for grant in sorted(unvetted)]
    return outputs
