"""Joins the decisions on identities and on clusters into a plan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from clearance.azure.decide.cluster_change import ClusterChange, identity_fields, subscription_fields
from clearance.azure.decide.declared import is_in_use
from clearance.azure.decide.identity import SOURCE, Identity
from clearance.azure.model.access import check_access
from clearance.azure.model.config import AzureConfig
from clearance.azure.read.capz import IdentitySpec, read_cluster
from clearance.azure.read.observe import Observed, secret_of
from clearance.core.findings import Finding, Severity, error, has_error
from clearance.core.types import Json
from clearance.kube.kinds import Ref
from clearance.kube.metadata import annotations
from clearance.planning.ownership import Owner
from clearance.planning.plan import DesiredObject, FieldPatch, Mode, Plan

Identities = Mapping[Ref, Identity]


@dataclass(frozen=True, kw_only=True)
class AzurePlan(Plan):
    config: AzureConfig
    retained: frozenset[Ref]
    """The declared identities that removal and destroy leave in place."""


def first_changes(config: AzureConfig, seen: Observed) -> list[ClusterChange]:
    """Each listed or discovered cluster, pointed where the config says."""
    changes = {ref: ClusterChange(ref, None) for ref in seen.clusters}
    for index, listed in enumerate(config.clusters):
        changes[listed.ref] = ClusterChange(listed.ref, None, ("clusters", index), listed.identity_ref)
    return [_with_live(changes[ref], seen) for ref in sorted(changes)]


def follow_identity(change: ClusterChange, identities: Identities, seen: Observed) -> ClusterChange:
    """A cluster is never pointed at an identity that is held, or that would not admit it."""
    if change.target is None:
        return change
    identity = identities[change.target]
    if identity.source:
        change = change.noting(*(_about(change.ref, finding) for finding in identity.findings))
    if identity.is_held:
        return change.held()
    labels = seen.namespace_labels.get(change.ref.namespace)
    access = check_access(change.ref, identity.ref, identity.access, labels)
    return change.held(access) if access.severity is Severity.ERROR else change.noting(access)


def assemble(
    config: AzureConfig,
    seen: Observed,
    owner: Owner,
    changes: Sequence[ClusterChange],
    identities: Identities,
) -> AzurePlan:
    targets = {change.target for change in changes}
    written = {
        ref: identity
        for ref, identity in identities.items()
        if not identity.is_held and (identity.source is None or ref in targets)
    }
    # Azure's side cannot be left behind without also leaving every revoked role, so there the guard refuses.
    retained = frozenset(
        declared.ref
        for declared in config.identities
        if declared.managed_identity is None and is_in_use(declared.ref, seen, changes)
    )
    findings, objects = list(seen.findings), []
    for index, declared in enumerate(config.identities):
        identity = identities[declared.ref]
        findings += [finding.at("identities", index) for finding in identity.findings]
        objects += [replace(d, retain=declared.ref in retained) for d in _declared_objects(identity, seen)]
    migrated = [desired for identity in written.values() if identity.source for desired in identity.objects()]
    kept = _kept(changes, seen, owner) - {desired.ref for desired in (*objects, *migrated)}
    migrated += [DesiredObject(ref, mode=Mode.HOLD) for ref in sorted(kept)]
    objects += [replace(desired, retain=True, isolated=True) for desired in migrated]

    pointed = {listed.ref: listed.identity_ref for listed in config.clusters if listed.identity}
    for change in changes:
        findings += _report(change, written, seen, is_pointed=change.ref in pointed)
    return AzurePlan(
        findings=findings,
        objects=objects,
        patches=[patch for change in changes for patch in _patches(change, kept, pointed.get(change.ref))],
        outputs=_outputs(changes, written),
        config=config,
        retained=retained,
    )


def _with_live(change: ClusterChange, seen: Observed) -> ClusterChange:
    if not seen.is_read:
        return change
    if change.ref not in seen.clusters:
        remedy = "Correct the name or the namespace, or take it off the list."
        return change.held(
            error("azure.cluster-missing", str(change.ref), "This cluster does not exist.", remedy)
        )
    live = read_cluster(seen.clusters[change.ref])
    return change.held(live) if isinstance(live, Finding) else replace(change, live=live)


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


def _kept(changes: Sequence[ClusterChange], seen: Observed, owner: Owner) -> set[Ref]:
    """The migrated objects of ours that these clusters go on using."""
    used = {
        ref for change in changes if change.identity for ref in (change.identity, secret_of(change.identity))
    }
    return {ref for ref in used if owner.owns(live := seen.objects.get(ref)) and SOURCE in annotations(live)}


def _report(change: ClusterChange, written: Identities, seen: Observed, *, is_pointed: bool) -> list[Finding]:
    # A mistake in the config stops the run. One in the cluster concerns that cluster alone.
    blocks = is_pointed or change.ref not in seen.clusters
    findings = [finding if blocks else _isolated(finding) for finding in change.findings]
    if change.target is None and change.identity and not (is_pointed and has_error(findings)):
        findings.append(_isolated(_check_reference(change.ref, change.identity, written, seen)))
    return [finding.at(*change.path) for finding in findings]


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


def _patches(change: ClusterChange, kept: set[Ref], pointed_at: Ref | None) -> Iterator[FieldPatch]:
    """Retained, as CAPZ refuses to unset either field. They stay in the plan once they have landed."""
    identity = change.identity
    if identity and (change.target or (change.refers_to(identity) and identity in (*kept, pointed_at))):
        yield FieldPatch(
            change.ref, "identity", {"spec": identity_fields(identity)}, retain=True, after=[identity]
        )
    if (
        change.subscription_id
        and change.live
        and change.live.spec.subscription_id in ("", change.subscription_id)
    ):
        fields = {"spec": subscription_fields(change.subscription_id)}
        yield FieldPatch(change.ref, "subscription", fields, retain=True, after=[change.ref])


def _outputs(changes: Sequence[ClusterChange], written: Identities) -> Json:
    return {
        "clusters": {change.ref.key: change.identity.key for change in changes if change.identity},
        "identities": {
            ref.key: {
                "type": identity.credential.type,
                "clientId": identity.credential.client_id,
                "tenantId": identity.credential.tenant_id,
            }
            for ref, identity in sorted(written.items())
        },
    }
