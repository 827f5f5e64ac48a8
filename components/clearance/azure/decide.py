"""Joins the decisions on identities and on clusters into a plan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from clearance.azure.access import check_access
from clearance.azure.capz import IdentitySpec, read_cluster
from clearance.azure.declared import is_in_use
from clearance.azure.identity import SOURCE, Identity
from clearance.azure.link import Link, identity_fields, subscription_fields
from clearance.azure.model import AzureConfig
from clearance.azure.observe import Observed, secret_of
from clearance.cluster.kinds import Ref
from clearance.cluster.metadata import annotations
from clearance.cluster.ownership import Owner
from clearance.cluster.plan import DesiredObject, FieldPatch, Mode, Plan
from clearance.core.findings import Finding, Severity, error, has_error
from clearance.core.types import Json

Identities = Mapping[Ref, Identity]


@dataclass(frozen=True, kw_only=True)
class AzurePlan(Plan):
    config: AzureConfig
    retained: frozenset[Ref]
    """The declared identities that removal and destroy leave in place."""


def first_links(config: AzureConfig, seen: Observed) -> list[Link]:
    """Each listed or discovered cluster, pointed where the config says."""
    links = {ref: Link(ref, None) for ref in seen.clusters}
    for index, listed in enumerate(config.clusters):
        links[listed.ref] = Link(listed.ref, None, ("clusters", index), listed.identity_ref)
    return [_with_live(links[ref], seen) for ref in sorted(links)]


def follow_identity(link: Link, identities: Identities, seen: Observed) -> Link:
    """A cluster is never pointed at an identity that is held, or that would not admit it."""
    if link.target is None:
        return link
    identity = identities[link.target]
    if identity.source:
        link = link.noting(*(_about(link.ref, finding) for finding in identity.findings))
    if identity.is_held:
        return link.held()
    labels = seen.namespace_labels.get(link.ref.namespace)
    access = check_access(link.ref, identity.ref, identity.access, labels)
    return link.held(access) if access.severity is Severity.ERROR else link.noting(access)


def assemble(
    config: AzureConfig, seen: Observed, owner: Owner, links: Sequence[Link], identities: Identities
) -> AzurePlan:
    targets = {link.target for link in links}
    written = {
        ref: identity
        for ref, identity in identities.items()
        if not identity.is_held and (identity.source is None or ref in targets)
    }
    # Azure's side cannot be left behind without also leaving every revoked role, so there the guard refuses.
    retained = frozenset(
        declared.ref
        for declared in config.identities
        if declared.managed_identity is None and is_in_use(declared.ref, seen, links)
    )
    findings, objects = list(seen.findings), []
    for index, declared in enumerate(config.identities):
        identity = identities[declared.ref]
        findings += [finding.at("identities", index) for finding in identity.findings]
        objects += [replace(d, retain=declared.ref in retained) for d in _declared_objects(identity, seen)]
    migrated = [desired for identity in written.values() if identity.source for desired in identity.objects()]
    kept = _kept(links, seen, owner) - {desired.ref for desired in (*objects, *migrated)}
    migrated += [DesiredObject(ref, mode=Mode.HOLD) for ref in sorted(kept)]
    objects += [replace(desired, retain=True, isolated=True) for desired in migrated]

    pointed = {listed.ref: listed.identity_ref for listed in config.clusters if listed.identity}
    for link in links:
        findings += _report(link, written, seen, is_pointed=link.ref in pointed)
    return AzurePlan(
        findings=findings,
        objects=objects,
        patches=[patch for link in links for patch in _patches(link, kept, pointed.get(link.ref))],
        outputs=_outputs(links, written),
        config=config,
        retained=retained,
    )


def _with_live(link: Link, seen: Observed) -> Link:
    if not seen.is_read:
        return link
    if link.ref not in seen.clusters:
        remedy = "Correct the name or the namespace, or take it off the list."
        return link.held(
            error("azure.cluster-missing", str(link.ref), "This cluster does not exist.", remedy)
        )
    live = read_cluster(seen.clusters[link.ref])
    return link.held(live) if isinstance(live, Finding) else replace(link, live=live)


def _about(cluster: Ref, finding: Finding) -> Finding:
    return replace(finding, subject=str(cluster), message=f"{finding.subject}: {finding.message}")


def _declared_objects(identity: Identity, seen: Observed) -> list[DesiredObject]:
    if not identity.is_held:
        return identity.objects()
    # By what is in the cluster too: the config may have changed to a type without a Secret.
    live, secret = seen.spec(identity.ref), secret_of(identity.ref)
    has_secret = isinstance(live, IdentitySpec) and live.client_secret.name == secret.name
    secrets = [secret] if has_secret or identity.credential.secret is not None else []
    return [
        *(DesiredObject(ref, mode=Mode.HOLD) for ref in secrets),
        DesiredObject(identity.ref, mode=Mode.HOLD, after=secrets),
    ]


def _kept(links: Sequence[Link], seen: Observed, owner: Owner) -> set[Ref]:
    """The migrated objects of ours that these clusters go on using."""
    used = {ref for link in links if link.identity for ref in (link.identity, secret_of(link.identity))}
    return {ref for ref in used if owner.owns(live := seen.objects.get(ref)) and SOURCE in annotations(live)}


def _report(link: Link, written: Identities, seen: Observed, *, is_pointed: bool) -> list[Finding]:
    # A mistake in the config stops the run. One in the cluster concerns that cluster alone.
    blocks = is_pointed or link.ref not in seen.clusters
    findings = [finding if blocks else _isolated(finding) for finding in link.findings]
    if link.target is None and link.identity and not (is_pointed and has_error(findings)):
        findings.append(_isolated(_check_reference(link.ref, link.identity, written, seen)))
    return [finding.at(*link.path) for finding in findings]


def _isolated(finding: Finding) -> Finding:
    return finding.isolate() if finding.severity is Severity.ERROR else finding


def _check_reference(cluster: Ref, identity: Ref, written: Identities, seen: Observed) -> Finding:
    """For a cluster that we leave as it is."""
    if identity in written:
        access = written[identity].access
    elif (live := seen.spec(identity)) is None:
        message = f"It refers to {identity}, which does not exist."
        remedy = (
            "Correct `identityRef`, create that identity, or list the cluster with a declared `identity`."
        )
        return error("azure.identity-missing", str(cluster), message, remedy)
    elif isinstance(live, Finding):
        return replace(live, subject=str(cluster))
    else:
        access = live.allowed_namespaces
    return check_access(cluster, identity, access, seen.namespace_labels.get(cluster.namespace))


def _patches(link: Link, kept: set[Ref], pointed_at: Ref | None) -> Iterator[FieldPatch]:
    """Retained, as CAPZ refuses to unset either field. They stay in the plan once they have landed."""
    identity = link.identity
    if identity and (link.target or (link.refers_to(identity) and identity in (*kept, pointed_at))):
        yield FieldPatch(
            link.ref, "identity", {"spec": identity_fields(identity)}, retain=True, after=[identity]
        )
    if link.subscription_id and link.live and link.live.spec.subscription_id in ("", link.subscription_id):
        fields = {"spec": subscription_fields(link.subscription_id)}
        yield FieldPatch(link.ref, "subscription", fields, retain=True, after=[link.ref])


def _outputs(links: Sequence[Link], written: Identities) -> Json:
    return {
        "clusters": {link.ref.key: link.identity.key for link in links if link.identity},
        "identities": {
            ref.key: {
                "type": identity.credential.type,
                "clientId": identity.credential.client_id,
                "tenantId": identity.credential.tenant_id,
            }
            for ref, identity in sorted(written.items())
        },
    }
