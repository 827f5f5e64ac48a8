"""A workload as a `Credential`: who it is, what it reaches, and how this run changes it."""

from clearance.core.credential import Credential
from clearance.core.findings import Finding, warning
from clearance.core.unknown import is_unknown
from clearance.gcp.decide import federation
from clearance.gcp.decide.delivery import Delivered, Delivery
from clearance.gcp.read.request import WorkloadRequest

_DIRECT = "direct access"


def described(
    request: WorkloadRequest, delivered: Delivered, delivery: Delivery
) -> tuple[Credential, list[Finding]]:
    """With a warning if taking it over would give its pods another identity."""
    workload, in_use = request.workload, delivery.in_use(request.workload)
    old = in_use if delivery.pool.type == "gke" else federation.address_in(in_use or "")
    changes, notices, new = [], [], workload.address
    if in_use is None:
        changes.append(f"impersonates {new}" if new else _DIRECT)
    elif (old or None) != new and not request.is_dormant and not request.findings:
        changes.append(f"impersonates {old or 'nobody'} -> {new or 'nobody'}")
        if delivered.is_written and not delivery.is_ours(workload) and not is_unknown(new):
            message = f"Its pods act as {old or 'themselves'} today, and will act as {new or 'themselves'}."
            remedy = "If they still need the old account, name that one before you run `up`."
            notices.append(
                warning("gcp.identity-changes", request.subject, message, remedy).at(*request.path)
            )
    if in_use and federation.is_for_another_pool(in_use, delivery.pool):
        changes.append(f"moves to the pool {delivery.pool.workload_identity_pool}")
    is_rewritten = delivered.is_written and in_use != delivered.credential
    if is_rewritten and not changes and not is_unknown(delivered.credential):
        # While there is a change, the ledger remembers the grants that a failed proof has kept.
        changes.append(f"{workload.config_map} is updated")
    credential = Credential(
        subject=request.subject,
        label=workload.key,
        kind="workload",
        identity=delivered.address or federation.member(delivery.pool, workload.runs_as, direct=True),
        users=(str(workload.runs_as),),
        reach=tuple(f"{r.role} on {kind} {name}" for r in workload.roles for kind, name in r.targets.items()),
        discovered=request.is_tenant,
        source=request.source,
        is_live=in_use is not None,
        is_held=not delivered.is_written,
        changes=tuple(changes),
    )
    return credential, notices
