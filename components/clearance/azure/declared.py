"""Decisions on the identities of the config, and on the clusters that are pointed at them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from clearance.azure.access import Access, Selector
from clearance.azure.capz import IdentitySpec
from clearance.azure.credential import Credential, check_credential
from clearance.azure.identity import MANAGED_BY_US, Identity
from clearance.azure.kinds import MANAGED_BY
from clearance.azure.link import Link
from clearance.azure.model import AzureConfig, IdentityConfig
from clearance.azure.observe import Observed
from clearance.azure.usage import is_claimed
from clearance.cluster.kinds import Ref
from clearance.cluster.metadata import labels
from clearance.cluster.ownership import Owner
from clearance.core.findings import Finding, error
from clearance.core.unknown import UNKNOWN


def declared_identities(
    config: AzureConfig, seen: Observed, links: Sequence[Link], owner: Owner, now: datetime
) -> list[Identity]:
    identities = []
    for declared in config.identities:
        identity = _identity(declared, seen)
        identities.append(
            identity.with_findings(
                *check_credential(identity.credential, str(identity.ref), now, is_verified=config.verify),
                *identity.obstacles(seen, owner),
                *_lockouts(identity, seen, links),
            )
        )
    return identities


def users_of(identity: Ref, seen: Observed, links: Sequence[Link]) -> list[Ref]:
    """The clusters that refer to it after this run."""
    uses = {cluster.ref: cluster.identity for cluster in seen.users or ()}
    uses |= {link.ref: link.identity for link in links}
    return sorted(cluster for cluster, used in uses.items() if used == identity)


def is_in_use(identity: Ref, seen: Observed, links: Sequence[Link]) -> bool:
    return (
        seen.users is None or is_claimed(seen.objects.get(identity)) or bool(users_of(identity, seen, links))
    )


def _identity(declared: IdentityConfig, seen: Observed) -> Identity:
    # A managed identity's ids come from Azure, and the component puts them in.
    credential = Credential(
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


def _lockouts(identity: Identity, seen: Observed, links: Sequence[Link]) -> list[Finding]:
    before, findings = _live_access(identity.ref, seen), []
    unmoved = [replace(link, target=None) if link.target == identity.ref else link for link in links]
    for cluster in users_of(identity.ref, seen, unmoved):
        namespace = (cluster.namespace, seen.namespace_labels.get(cluster.namespace))
        if before.admits(*namespace) is not False and identity.access.admits(*namespace) is False:
            message = f"The new `allowedNamespaces` would lock out {cluster}, which uses this identity."
            remedy = f"Keep admitting {cluster.namespace} until that cluster has another identity."
            findings.append(error("azure.lockout", str(identity.ref), message, remedy))
    return findings
