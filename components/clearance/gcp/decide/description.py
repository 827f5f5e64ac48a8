"""A workload as a `Credential`: who it is, what it reaches, and how this run changes it."""

from collections.abc import Sequence

from clearance.core.comparison import vanished
from clearance.core.credential import Credential, Deployed
from clearance.core.findings import Finding, warning
from clearance.core.unknown import is_unknown
from clearance.gcp.decide import federation, rules
from clearance.gcp.decide.delivery import Delivered, Delivery
from clearance.gcp.model.pool import Pool
from clearance.gcp.read.request import WorkloadRequest

_DIRECT = "direct access"


def described(
    request: WorkloadRequest,
    delivered: Delivered,
    delivery: Delivery,
    in_use: str | None,
    findings: Sequence[Finding],
) -> tuple[Credential, list[Finding]]:
    """With a warning if taking it over would give its pods another identity."""
    workload, old = request.workload, delivery.address_in(in_use)
    changes, notices, new = [], [], workload.address
    if in_use is None:
        changes.append(f"impersonates {new}" if new else _DIRECT)
    elif (old or None) != new and not request.is_dormant and not request.findings:
        changes.append(f"impersonates {old or 'nobody'} -> {new or 'nobody'}")
        if delivered.is_written and not delivery.is_ours(workload) and not is_unknown(new):
            message = f"Its pods act as {old or 'themselves'} today, and will act as {new or 'themselves'}."
            remedy = "If they still need the old account, name that one before you run `up`."
            notices.append(warning("gcp.identity-changes", request.subject, message, remedy, breaks=False))
    if in_use and federation.is_for_another_pool(in_use, delivery.pool):
        changes.append(f"moves to the pool {delivery.pool.workload_identity_pool}")
    elif in_use and delivered.is_written and (former := federation.fleet_pool_in(in_use)):
        provider = delivery.pool.identity_provider
        if provider and provider != former.identity_provider and not is_unknown(provider):
            changes.append(f"signs in through another provider, {provider}")
    is_rewritten = delivered.is_written and in_use != delivered.credential
    if is_rewritten and not changes and not is_unknown(delivered.credential):
        # While there is a change, the ledger remembers the grants that a failed proof has kept.
        changes.append(f"{workload.config_map} is updated")
    if is_rewritten and changes:
        followers = delivery.followers.get((workload.namespace, federation.checksum(in_use or "")), ())
        changes += (f"restarts {ref}" for ref in followers)
    credential = Credential(
        subject=request.subject,
        label=workload.key,
        kind="workload",
        identity=delivered.address or federation.member(delivery.pool, workload.runs_as, direct=True),
        users=(str(workload.runs_as),),
        reach=tuple(f"{r.role} on {kind} {name}" for r in workload.roles for kind, name in r.targets.items()),
        findings=tuple(map(request.located, (*findings, *delivered.findings))),
        discovered=request.is_tenant,
        source=request.source,
        is_live=in_use is not None,
        is_held=not delivered.is_written,
        changes=tuple(changes),
        deployed=_deployed(request, delivery, in_use, old) if in_use is not None and changes else None,
    )
    return credential, list(map(request.located, notices))


def _deployed(request: WorkloadRequest, delivery: Delivery, in_use: str, address: str | None) -> Deployed:
    workload, losses = request.workload, []
    is_meant = request.is_tenant or "service_account" in workload.model_fields_set
    if address and not (workload.address or is_meant):
        losses.append(vanished("serviceAccount", f"its pods would no longer act as {address}", '""'))
    former = federation.fleet_pool_in(in_use)
    is_odd = delivery.pool.type != "gke" and rules.check_pool(delivery.pool, "").breaks
    if is_odd and not (former and rules.check_pool(former, "").breaks):
        losses.append("its new pool has the finding gcp.pool, which the old one does not have")
    # A sovereign cloud has another domain, but no fleet moves there.
    elif former and delivery.pool.type == "fleet" and _is_googles(former) and not _is_googles(delivery.pool):
        losses.append("its new provider is not at googleapis.com")
    findings = list(rules.check_address(address or None, request.subject))
    return Deployed(findings=tuple(f for f in findings if f.breaks), losses=tuple(losses))


def _is_googles(pool: Pool) -> bool:
    return ".googleapis.com/" in (pool.identity_provider or "") or is_unknown(pool.identity_provider)
