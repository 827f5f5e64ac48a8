"""Reads everything that the decisions need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from clearance.azure.model.config import KEY, AzureConfig
from clearance.azure.model.kinds import AKS, IDENTITY, SECRET_KEY
from clearance.azure.read import legacy, usage
from clearance.azure.read.capz import AzureCluster, IdentitySpec, cluster_ref, read_spec
from clearance.azure.read.granted import IDENTITY as IDENTITY_IN_AZURE
from clearance.azure.read.granted import Granted
from clearance.azure.read.sign_in import SignIn
from clearance.core.findings import Finding, error, skipped
from clearance.core.types import Json
from clearance.kube.kinds import SECRET, Ref
from clearance.kube.metadata import labels, secret_value
from clearance.kube.reader import Reader
from clearance.planning.plan import CloudResource, Decisions
from clearance.planning.run import Run


@dataclass
class Observed:
    is_read: bool = False
    findings: list[Finding] = field(default_factory=list)
    clusters: dict[Ref, Json] = field(default_factory=dict)
    """The listed and the discovered ones."""
    users: list[AzureCluster] | None = None
    """All clusters that might refer to a declared identity. None if they could not be listed."""
    legacy: dict[str, list[Json]] = field(default_factory=dict)
    """The matching Secrets by organization. One is left out if they may not be read."""
    objects: dict[Ref, Json] = field(default_factory=dict, repr=False)
    """Identities, and their Secrets."""
    are_secrets_read: bool = False
    namespace_labels: dict[str, dict[str, str]] = field(default_factory=dict)

    def spec(self, identity: Ref) -> IdentitySpec | Finding | None:
        live = self.objects.get(identity)
        return read_spec(IdentitySpec, identity, live) if live else None

    def granted(self, identity: Ref) -> Granted | None:
        return Granted.on(self.objects.get(identity))

    def in_force(self, identity: Ref, decisions: Decisions) -> Granted | None:
        """Whoever may edit the identity can remove its mark, which must switch no guard off."""
        return self.granted(identity) or Granted.by(self.delivered(identity, decisions))

    def delivered(self, identity: Ref, decisions: Decisions) -> Sequence[CloudResource]:
        """The ledger's entries, unless the identity still has the client id that they were to displace."""
        attempts = self.attempts(identity, decisions)
        # What is adopted may have that same id.
        is_undelivered = attempts and not any(entry.spec["adopt"] for entry in attempts)
        return () if is_undelivered else decisions.granted_to(str(identity))

    def attempts(self, identity: Ref, decisions: Decisions) -> list[CloudResource]:
        """The ledger's managed identities, if the object shows no trace of any of them."""
        entries, client = decisions.granted_to(str(identity)), self.unmarked_client(identity)
        listed = [entry for entry in entries if entry.spec["type"] == IDENTITY_IN_AZURE]
        return listed if client and all(entry.spec.get("displaces") == client for entry in listed) else []

    def unmarked_client(self, identity: Ref) -> str | None:
        live = None if self.granted(identity) else self.spec(identity)
        return live.client_id if isinstance(live, IdentitySpec) else None

    def secret_in_use(self, identity: Ref) -> Ref | None:
        live = self.spec(identity)
        return live.secret if isinstance(live, IdentitySpec) else None

    def sign_in(self, identity: Ref) -> SignIn | None:
        """As CAPZ has it now. The secret is None too if it was not read, or is not there."""
        if not isinstance(live := self.spec(identity), IdentitySpec):
            return None
        ref = self.secret_in_use(identity)
        content = secret_value(self.objects.get(ref), SECRET_KEY) if ref else None
        return SignIn(
            live.kind, live.client_id, live.tenant_id, content.decode(errors="replace") if content else None
        )


def secret_of(identity: Ref) -> Ref:
    return SECRET.ref(identity.namespace, identity.name)


def secrets_of(identity: Ref) -> tuple[Ref, Ref]:
    """They take turns, so that a new application's password is written beside the old one's."""
    return secret_of(identity), SECRET.ref(identity.namespace, f"{identity.name[:250].rstrip('.-')}-b")


def with_kinds(config: AzureConfig, run: Run) -> AzureConfig:
    """A cluster that is listed without a kind is an AKS cluster if only that exists."""
    unsaid = [cluster.ref for cluster in config.clusters if cluster.kind is None]
    found = run.reader.find(unsaid) if run.reader else {}
    others = [AKS.ref(ref.namespace, ref.name) for ref in unsaid if ref not in found]
    managed = run.read_if_allowed(lambda reader: reader.find(others)) or {}
    clusters = tuple(
        c.model_copy(update={"kind": AKS.name})
        if not c.kind and AKS.ref(c.namespace, c.name) in managed
        else c
        for c in config.clusters
    )
    return config.model_copy(update={"clusters": clusters})


def observe(config: AzureConfig, run: Run) -> Observed:
    """All but the legacy Secrets: which of those are needed is a decision."""
    seen, reader = Observed(), run.reader
    if reader is None:
        if config.discover or any(cluster.identity is None for cluster in config.clusters):
            run.require_cluster(KEY, "the clusters to migrate")
        return seen
    seen.is_read = True
    if not _is_installed(config, reader):
        message = f"The cluster does not serve {IDENTITY.api_version} {IDENTITY.name}."
        remedy = "Install CAPZ first, or point clearance:cluster at the management cluster."
        seen.findings.append(error("azure.capz-missing", KEY, message, remedy))
    if config.discover:
        found = _list_clusters(reader, config.namespaces or usage.EVERYWHERE, seen)
        seen.clusters = {cluster_ref(manifest): manifest for manifest in found}
        remedy = "Correct `namespaces`."
        seen.findings += run.missing_namespaces(config.namespaces or (), "no cluster is found in it", remedy)
    if config.identities:
        _read_users(config, run, seen)
    seen.clusters |= reader.find(cluster.ref for cluster in config.clusters)

    clusters, declared = usage.well_formed(seen.clusters.values()), [i.ref for i in config.identities]
    seen.objects = reader.find([*declared, *(cluster.identity for cluster in clusters if cluster.identity)])
    _read_labels(config, run, seen, [*clusters, *(seen.users or ())])
    return seen


def observe_credentials(
    config: AzureConfig, run: Run, seen: Observed, migrating: Iterable[AzureCluster]
) -> None:
    """Adds the legacy Secrets of these clusters, and every object that we might write."""
    if run.reader is None:
        return
    identities = {identity.ref for identity in config.identities}
    for cluster in migrating:
        find = partial(
            legacy.find_secrets,
            organization=cluster.organization,
            allow_default=config.allow_default_credential,
        )
        if (found := run.read(find)) is None:
            continue
        seen.legacy[cluster.organization] = found
        names = [legacy.identity_name(secret["metadata"]["name"]) for secret in found]
        identities.update(IDENTITY.ref(cluster.ref.namespace, name) for name in names)
        identities.update([cluster.identity] if cluster.identity else [])
    seen.objects |= run.reader.find(identities)
    passwordless = {i.ref for i in config.identities if i.secret is None}
    wanted = {secret for ref in identities - passwordless for secret in secrets_of(ref)}
    wanted.update(filter(None, (identity.existing_secret for identity in config.identities)))
    # A tenant may point a migrated identity at any Secret, which must not make us read that.
    wanted.update(filter(None, (seen.secret_in_use(identity.ref) for identity in config.identities)))
    secrets = run.read(lambda reader: reader.find(wanted))
    seen.objects |= secrets or {}
    seen.are_secrets_read = secrets is not None


def _user_namespaces(config: AzureConfig) -> list[str]:
    """Where a cluster that refers to a declared identity is looked for."""
    if config.namespaces is None:
        return list(usage.EVERYWHERE)
    named = (
        name for identity in config.identities for name in (identity.namespace, *(identity.access.list or ()))
    )
    return sorted({*config.namespaces, *named})


def _is_installed(config: AzureConfig, reader: Reader) -> bool:
    if not (config.discover or config.clusters or config.identities):
        return True
    served = reader.api.get(f"/apis/{IDENTITY.api_version}", KEY) or {}
    return any(resource.get("name") == IDENTITY.plural for resource in served.get("resources", ()))


def _list_clusters(reader: Reader, namespaces: Sequence[str], seen: Observed) -> list[Json]:
    listing = usage.list_clusters(reader, namespaces)
    message = f"{AKS.name}s may not be listed, so no AKS cluster is discovered or counted as a user."
    finding = skipped("azure.aks-unread", KEY, message, f"Grant `get` and `list` on {AKS.plural}.")
    if not (listing.is_complete or finding in seen.findings):
        seen.findings.append(finding)
    return listing.manifests


def _read_users(config: AzureConfig, run: Run, seen: Observed) -> None:
    listed = run.read_if_allowed(lambda reader: _list_clusters(reader, _user_namespaces(config), seen))
    if listed is not None:
        seen.users = usage.well_formed(listed)
        return
    message = "AzureClusters may not be listed, so every declared identity counts as in use."
    remedy = "Grant `list` on azureclusters, or set `namespaces` to those where it is granted."
    seen.findings.append(skipped("azure.in-use", KEY, message, remedy))


def _read_labels(config: AzureConfig, run: Run, seen: Observed, clusters: list[AzureCluster]) -> None:
    """Only of the namespaces that a selector will be tried on."""
    selecting = {identity.ref for identity in config.identities if identity.access.selector}
    for ref in seen.objects:
        if isinstance(spec := seen.spec(ref), IdentitySpec) and spec.allowed_namespaces.selector:
            selecting.add(ref)
    uses = [(c.ref, c.identity) for c in clusters] + [(c.ref, c.identity_ref) for c in config.clusters]
    # Where they cannot be seen, the check that needs them is reported as skipped.
    found = run.namespaces(user.namespace for user, used in uses if used in selecting)
    seen.namespace_labels = {ref.name: labels(namespace) for ref, namespace in found.items() if namespace}
