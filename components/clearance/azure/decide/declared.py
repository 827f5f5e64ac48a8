"""Decisions on the identities of the config, and on the clusters that are pointed at them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from clearance.azure.decide.cluster_change import ClusterChange
from clearance.azure.decide.identity import MANAGED_BY_US, Identity
from clearance.azure.model.access import Access, Selector
from clearance.azure.model.config import AzureConfig, IdentityConfig
from clearance.azure.model.kinds import MANAGED_BY
from clearance.azure.read.capz import IdentitySpec
from clearance.azure.read.granted import Granted
from clearance.azure.read.observe import Observed
from clearance.azure.read.sign_in import SignIn, check_credential
from clearance.azure.read.usage import is_claimed
from clearance.core.findings import Finding, error
from clearance.core.unknown import UNKNOWN
from clearance.kube.kinds import Ref
from clearance.kube.metadata import labels
from clearance.planning.ownership import Owner


class Usage:
    """Which clusters refer to which identity, before and after this run."""

    def __init__(self, seen: Observed, changes: Sequence[ClusterChange]) -> None:
        self._seen = seen
        self.clusters = {c.ref: c for c in (*(seen.users or ()), *(c.live for c in changes if c.live))}
        before = {ref: cluster.identity for ref, cluster in self.clusters.items()}
        self.before = _by_identity(before)
        self.after = _by_identity(before | {change.ref: change.identity for change in changes})

    def was_used(self, identity: Ref) -> bool:
        return identity in self._seen.objects and self._counts(identity, self.before)

    def is_used(self, identity: Ref) -> bool:
        return self._counts(identity, self.after)

    def _counts(self, identity: Ref, users: Mapping[Ref | None, list[Ref]]) -> bool:
        return (
            self._seen.users is None or is_claimed(self._seen.objects.get(identity)) or bool(users[identity])
        )


def _by_identity(uses: Mapping[Ref, Ref | None]) -> defaultdict[Ref | None, list[Ref]]:
    users = defaultdict(list)
    for cluster in sorted(uses):
        users[uses[cluster]].append(cluster)
    return users


def declared_identities(
    config: AzureConfig, seen: Observed, changes: Sequence[ClusterChange], owner: Owner, now: datetime
) -> list[Identity]:
    identities, usage = [], Usage(seen, changes)
    for declared in config.identities:
        identity = _identity(declared, seen)
        identities.append(
            identity.with_findings(
                *check_credential(identity.credential, str(identity.ref), now, is_verified=config.verify),
                *identity.obstacles(seen, owner),
                *_lockouts(identity, seen, usage),
            )
        )
    return identities


def _identity(declared: IdentityConfig, seen: Observed) -> Identity:
    # A managed identity's ids come from Azure, and `with_ids` puts them in.
    credential = SignIn(
        declared.type, declared.client_id or UNKNOWN, declared.tenant_id or UNKNOWN, declared.secret
    )
    access = declared.access
    if _live_access(declared.ref, seen).selector and not (access.selector or access.is_everybody):
        # Leaving it out would keep a selector that someone else wrote. An empty one matches nothing.
        access = Access(list=access.list, selector=Selector())
    was_operators = MANAGED_BY in labels(seen.objects.get(declared.ref))
    managed = declared.managed_identity
    return Identity(
        declared.ref,
        credential,
        access,
        MANAGED_BY_US if was_operators else {},
        managed=managed,
        granted=Granted.by(declared, managed) if managed else None,
    )


def _live_access(identity: Ref, seen: Observed) -> Access:
    live = seen.spec(identity)
    return (live if isinstance(live, IdentitySpec) else IdentitySpec()).allowed_namespaces


def _lockouts(identity: Identity, seen: Observed, usage: Usage) -> list[Finding]:
    before, findings = _live_access(identity.ref, seen), []
    for cluster in sorted({*usage.before[identity.ref]} & {*usage.after[identity.ref]}):
        namespace = (cluster.namespace, seen.namespace_labels.get(cluster.namespace))
        if before.admits(*namespace) is not False and identity.access.admits(*namespace) is False:
            message = f"The new `allowedNamespaces` would lock out {cluster}, which uses this identity."
            remedy = f"Keep admitting {cluster.namespace} until that cluster has another identity."
            findings.append(error("azure.lockout", str(identity.ref), message, remedy))
    return findings
