"""The checks of a pool, of a workload and of the grants, one finding at a time."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from clearance.core.comparison import is_placeholder
from clearance.core.findings import Finding, error, ok, skipped, warning
from clearance.core.unknown import is_unknown
from clearance.gcp.decide import federation
from clearance.gcp.decide.delivery import Delivered
from clearance.gcp.decide.iam import Grant
from clearance.gcp.model.config import Workload, WorkloadIdentityConfig
from clearance.gcp.model.names import is_grantable, is_usual_address
from clearance.gcp.model.pool import Pool
from clearance.gcp.read.request import WorkloadRequest
from clearance.gcp.read.skiperator import IGNORE_LABEL

_LONGEST_SUBJECT = 127
_MEMBERS_IN_A_POLICY = 1500
_MANY_GRANTS = 100
_ADDRESS_FORM = "Write ID@PROJECT_ID.iam.gserviceaccount.com, with an id of 6 to 30 characters."
# A fleet names a cluster by its membership, or a GKE cluster by its issuer.
_FLEET_PROVIDER = re.compile(
    r"https://[^/]+/(?:\w+/)?projects/[^/]+/(?:locations|zones)/[^/]+/\w*(?:memberships|[cC]lusters)/[^/]+"
)


def check_pool(pool: Pool, subject: str) -> Finding:
    if is_unknown([pool.workload_identity_pool, pool.identity_provider]):
        return skipped("gcp.pool", subject, "The pool's settings are not known yet.")
    if any(is_placeholder(value or "") for value in (pool.workload_identity_pool, pool.identity_provider)):
        message = "The pool's settings have a placeholder that was never filled in."
        return warning("gcp.pool", subject, message, "Put the value in its place.", breaks=True)
    if pool.type != "generic" and not pool.workload_identity_pool.endswith(".id.goog"):
        message = f"Google's own pools end in .id.goog, and `{pool.workload_identity_pool}` does not."
        return warning(
            "gcp.pool", subject, message, "Use PROJECT_ID.svc.id.goog, or `type: generic`.", breaks=True
        )
    if pool.type == "fleet" and not _FLEET_PROVIDER.fullmatch(pool.identity_provider or ""):
        message = f"No provider of a fleet has a name like `{pool.identity_provider}`."
        remedy = "Copy `authority.identityProvider` from `gcloud container fleet memberships describe NAME`."
        return warning("gcp.pool", subject, message, remedy, breaks=True)
    return ok("gcp.pool", subject, f"The settings of the {pool.type} pool are complete and well formed.")


def check_address(address: str | None, subject: str) -> Iterator[Finding]:
    if address is None:
        return
    if is_unknown(address):
        yield skipped("gcp.address", subject, "The Google service account is not known yet.")
    elif not is_usual_address(address):
        message = f"No Google service account has an address like `{address}`."
        yield warning("gcp.address", subject, message, _ADDRESS_FORM, breaks=True)
    else:
        yield ok("gcp.address", subject, f"{address} is a well-formed address of a Google service account.")


def fits_subject(pool: Pool, workload: Workload) -> bool:
    return pool.type != "generic" or len(federation.subject(workload.runs_as)) <= _LONGEST_SUBJECT


def check_workload(request: WorkloadRequest, pool: Pool, *, verify: bool) -> Iterator[Finding]:
    workload, subject = request.workload, request.subject
    yield from check_address(workload.address, subject)
    if request.is_paused:
        message = f"It has the label {IGNORE_LABEL} or is being deleted, so its credential is held."
        yield warning("gcp.ignored", subject, message, "Remove the label to have it managed.", breaks=False)
    if not fits_subject(pool, workload):
        length = len(federation.subject(workload.runs_as))
        message = f"Its google.subject has {length} bytes, and Google takes {_LONGEST_SUBJECT}."
        remedy = "Keep the names of the namespace and the ServiceAccount to 104 characters together."
        yield error("gcp.subject-length", subject, message, remedy)
    if not request.is_tenant and not workload.address and not workload.roles:
        message = "It has neither a Google service account nor a role, so this stack gives it no access."
        yield warning("gcp.no-access", subject, message, "Add `serviceAccount` or `roles`.", breaks=False)
    if not verify and not workload.address and any(role.bucket for role in workload.roles):
        message = "Direct access to a bucket fails with 412, unless that has uniform bucket-level access."
        remedy = "Turn that on, and set `verify` to have it tested. Or give the workload a `serviceAccount`."
        yield warning("gcp.bucket-access", subject, message, remedy, breaks=False)
    if workload.access_token_seconds and pool.type == "gke":
        message = "On GKE the metadata server decides how long a token lasts."
        yield warning("gcp.token-lifetime", subject, message, "Remove `accessTokenSeconds`.", breaks=False)
    elif (workload.access_token_seconds or 0) > 3600:
        remedy = "List the account under constraints/iam.allowServiceAccountCredentialLifetimeExtension."
        message = "Google refuses a token of more than an hour unless an organization policy allows it."
        yield warning("gcp.token-lifetime", subject, message, remedy, breaks=False)


def check_grant(request: WorkloadRequest, config: WorkloadIdentityConfig) -> Finding | None:
    """Why the stack cannot let the workload impersonate an account that it names."""
    if not config.manage_iam:
        return None
    known = (address for address in request.addresses if not is_unknown(address))
    return next(filter(None, (_grant_refusal(request, address, config) for address in known)), None)


def _grant_refusal(request: WorkloadRequest, address: str, config: WorkloadIdentityConfig) -> Finding | None:
    workload = request.workload
    if not is_grantable(address):
        message = (
            f"No Google service account can have the address `{address}`, so no grant can be made on it."
        )
        return error("gcp.grant-impossible", request.subject, message, _ADDRESS_FORM)
    if request.is_tenant and not config.allows(workload.namespace, address):
        message = f"It asks for {address}, which the stack does not allow in its namespace."
        remedy = f"If that is right, list the address under `allowedServiceAccounts.{workload.namespace}`."
        return error("gcp.grant-refused", request.subject, message, remedy)
    return None


def overruled(application: WorkloadRequest, rival: Workload, *, is_restored: bool) -> Finding:
    message = (
        f"It asks for {application.workload.address}, but the stack's workload {rival.key} overrules it."
    )
    remedy = "Make the two agree, or remove one."
    if not is_restored:
        return warning("gcp.overruled", application.subject, message, remedy, breaks=False)
    message += " skiperator is running, and would give its pods that account again, without a grant."
    return error("gcp.overruled", application.subject, message, remedy).about(f"Workload/{rival.key}")


def check_in_use(request: WorkloadRequest, delivered: Delivered, pool: Pool) -> Iterator[Finding]:
    """A credential that is not written may need grants that we have no trusted source to declare from."""
    asked, in_use = (request.workload.address or "").lower(), (delivered.address or "").lower()
    if federation.is_for_another_pool(delivered.credential, pool):
        other, remedy = (
            "pool",
            "Let the stack write it, or set `retainIam` one `up` before changing the pool.",
        )
    elif delivered.credential and in_use != asked and not request.is_tenant and not is_unknown(asked):
        other, remedy = "account", "Let the stack write it, or declare the account that it names."
    else:
        return
    message = f"Its credential is held, but is for another {other}, whose grants the stack does not keep."
    yield error("gcp.grant-in-use", request.subject, message, remedy)


def check_policies(grants: Iterable[Grant], *, manage_iam: bool) -> Iterator[Finding]:
    sizes = Counter((grant.kind, grant.target) for grant in set(grants) if not is_unknown(grant.target))
    for (kind, target), size in sizes.items():
        if size > _MEMBERS_IN_A_POLICY:
            message = (
                f"Its policy would have {size} members or more, and Google takes {_MEMBERS_IN_A_POLICY}."
            )
            remedy = "Spread the workloads over more resources, or let them share a Google service account."
            yield error("gcp.policy-size", f"{kind}/{target}", message, remedy)
        elif manage_iam and size > _MANY_GRANTS and kind != "project":
            message = f"The provider makes its {size} grants one by one, in three seconds or more each."
            remedy = "Allow for that in the job's time limit, or let the workloads share an account."
            yield warning("gcp.slow-grants", f"{kind}/{target}", message, remedy, breaks=False)


def check_beside_skiperator(pool: Pool, subject: str) -> Iterator[Finding]:
    if pool.type == "generic":
        message = (
            "skiperator is running, and gives its Applications files and tokens for a fleet's pool only."
        )
        remedy = "Use its fleet's pool, or stop skiperator, or declare the workloads without `discover`."
        yield error("gcp.skiperator", subject, message, remedy).at("discover")
    else:
        message = "skiperator is running, so it writes the Applications' objects. Clearance only grants."
        yield ok("gcp.skiperator", subject, message)
