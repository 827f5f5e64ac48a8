"""Decisions on the identities of the config, and on the clusters that are pointed at them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from clearance.azure.decide.cluster_change import ClusterChange
from clearance.azure.decide.identity import MANAGED_BY_US, Identity
from clearance.azure.model.access import Access, Selector
from clearance.azure.model.config import AzureConfig, IdentityConfig
from clearance.azure.model.kinds import MANAGED_BY
from clearance.azure.read.capz import IdentitySpec
from clearance.azure.read.observe import Observed
from clearance.azure.read.sign_in import SignIn, check_credential
from clearance.azure.read.usage import is_claimed
from clearance.core.findings import Finding, error
from clearance.core.unknown import UNKNOWN
from clearance.kube.kinds import Ref
from clearance.kube.metadata import labels
from clearance.planning.ownership import Owner


def declared_identities(
    config: AzureConfig, seen: Observed, changes: Sequence[ClusterChange], owner: Owner, now: datetime
) -> list[Identity]:
    identities = []
    for declared in config.identities:
        identity = _identity(declared, seen)
        identities.append(
            identity.with_findings(
                *check_credential(identity.credential, str(identity.ref), now, is_verified=config.verify),
                *identity.obstacles(seen, owner),
                *_lockouts(identity, seen, changes),
            )
        )
    return identities


def users_of(identity: Ref, seen: Observed, changes: Sequence[ClusterChange]) -> list[Ref]:
    """The clusters that refer to it after this run."""
    uses = {cluster.ref: cluster.identity for cluster in seen.users or ()}
    uses |= {change.ref: change.identity for change in changes}
    return sorted(cluster for cluster, used in uses.items() if used == identity)


def is_in_use(identity: Ref, seen: Observed, changes: Sequence[ClusterChange]) -> bool:
    return (
        seen.users is None
        or is_claimed(seen.objects.get(identity))
        or bool(users_of(identity, seen, changes))
    )


def _identity(declared: IdentityConfig, seen: Observed) -> Identity:
    # A managed identity's ids come from Azure, and the component puts them in.
    credential = SignIn(
        declared.type, declared.client_id or UNKNOWN, declared.tenant_id or UNKNOWN, declared.secret
    )
    access = declared.access
    if _live_access(declared.ref, seen).selector and not (access.selector or access.is_everybody):
        # Leaving it out would keep a selector that someone else wrote. An empty one matches nothing.
        access = Access(list=access.list, selector=Selector())
    was_operators = MANAGED_BY in labels(seen.objects.get(declared.ref))
    return Identity(declared.ref, credential, access, MANAGED_BY_US if was_operators else {})


def _live_access(identity: Ref, seen: Observed) -> Access:
    live = seen.spec(identity)
    return (live if isinstance(live, IdentitySpec) else IdentitySpec()).allowed_namespaces


def _lockouts(identity: Identity, seen: Observed, changes: Sequence[ClusterChange]) -> list[Finding]:
    before, findings = _live_access(identity.ref, seen), []
    unmoved = [
        replace(change, target=None) if change.target == identity.ref else change for change in changes
    ]
    for cluster in users_of(identity.ref, seen, unmoved):
        namespace = (cluster.namespace, seen.namespace_labels.get(cluster.namespace))
        if before.admits(*namespace) is not False and identity.access.admits(*namespace) is False:
            message = f"The new `allowedNamespaces` would lock out {cluster}, which uses this identity."
            remedy = f"Keep admitting {cluster.namespace} until that cluster has another identity."
            findings.append(error("azure.lockout", str(identity.ref), message, remedy))
    return findings
