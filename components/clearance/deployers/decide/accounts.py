"""What one deployer is to be: its objects, its faults, and what a reviewer must know of a change."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial

from clearance.core.config import suggest
from clearance.core.credential import Credential, Deployed, differences
from clearance.core.findings import Finding, error, has_error
from clearance.core.types import Json, dig
from clearance.core.unknown import UNKNOWN
from clearance.deployers.decide import rights, server
from clearance.deployers.model import DeployerConfig, DeployersConfig
from clearance.deployers.read.observe import Observed
from clearance.deployers.read.tokens import LABEL, SETTINGS, LiveDeployer, Token, as_settings
from clearance.graph.kinds import CLUSTER_ROLE
from clearance.kube.kinds import NAMESPACE, SERVICE_ACCOUNT
from clearance.planning.issued import Issued
from clearance.planning.plan import DesiredObject
from clearance.planning.run import Run

KIND = "deployer"


def identity_of(namespace: str, name: str) -> str:
    return f"system:serviceaccount:{namespace}:{name}"


@dataclass(frozen=True)
class Account:
    entry: DeployerConfig
    index: int
    config: DeployersConfig
    seen: Observed
    run: Run

    @cached_property
    def live(self) -> LiveDeployer | None:
        return (self.seen.deployers or {}).get(self.config.account_of(self.entry))

    @cached_property
    def cluster(self) -> Json:
        return server.for_consumers(self.config, self.seen.address)

    @cached_property
    def next_rotation(self) -> datetime | None:
        return self.live.current.issued + self.entry.period if self.live and self.live.current else None

    @cached_property
    def kept_token(self) -> Token | None:
        """The token that this run delivers, unless it must make a new one."""
        current = self.live and self.live.current
        is_due = self.next_rotation is None or self.next_rotation <= self.run.now
        return None if is_due or not current or current.is_condemned else current

    @property
    def has_its_rights(self) -> bool:
        return all(ref in self.seen.bindings for ref in self.config.bindings_of(self.entry))

    @property
    def former_cluster(self) -> Json | None:
        """What consumers have today, if this run would give them something else."""
        old = self.live and self.live.last_delivered and self.live.settings.get("cluster")
        return old if isinstance(old, dict) and old.get("server") and old != self.cluster else None

    @cached_property
    def credential(self) -> Credential:
        findings = tuple(finding.at("accounts", self.index, *finding.path) for finding in self._faults())
        losses = tuple(self._losses())
        return Credential(
            subject=self.entry.subject,
            kind=KIND,
            identity=identity_of(self.config.namespace, self.entry.name),
            reach=self.entry.namespaces,
            findings=findings,
            is_live=bool(self.live and (self.live.last_delivered or not self.live.tokens)),
            is_held=has_error(findings),
            changes=tuple(self._changes()),
            deployed=Deployed(losses=losses) if losses else None,
        )

    def objects(self) -> Iterator[DesiredObject]:
        entry, account = self.entry, self.config.account_of(self.entry)
        labels = {"labels": {LABEL: entry.name}}
        metadata = labels | {"annotations": {SETTINGS: as_settings(self._settings)}}
        desired = partial(DesiredObject, early=True, credentials=(entry.subject,))
        yield desired(account, {"metadata": metadata})
        group = CLUSTER_ROLE.api_version.partition("/")[0]
        body = {
            "metadata": labels,
            "roleRef": {"apiGroup": group, "kind": CLUSTER_ROLE.name, "name": entry.role},
            "subjects": [
                {"kind": SERVICE_ACCOUNT.name, "name": account.name, "namespace": account.namespace}
            ],
        }
        for ref in self.config.bindings_of(entry):
            yield desired(ref, body)

    def issued(self, made: Token | None, *, is_held: bool) -> Issued:
        """`made` is the token that an `up` has made or completed."""
        token, cluster = made or self.kept_token, self.cluster
        if is_held:
            token, cluster = self.live.last_delivered if self.live else None, self.former_cluster or cluster
        role = self.seen.roles.get(self.entry.role)
        is_ready = made or (token and token.value and self.has_its_rights)
        return Issued(
            name=self.entry.name,
            identity=self.credential.identity,
            namespaces=self.entry.namespaces,
            cluster=server.with_authority(cluster, (token and token.authority) or UNKNOWN),
            token=(token and token.value) or ("" if is_held else UNKNOWN),
            is_held=is_held,
            is_read_only=role is not None and rights.strength(role) is rights.Strength.READS,
            reachable_at=self.seen.address if is_ready else None,
        )

    @property
    def _settings(self) -> Json:
        shown = self.entry.model_dump(
            mode="json", include={"role", "namespaces", "rotate_days", "overlap_hours"}
        )
        return shown | {"cluster": self.cluster}

    def _losses(self) -> Iterator[str]:
        old, live = self.former_cluster, self.live
        if old and server.is_loopback(self.cluster["server"]) and not server.is_loopback(old["server"]):
            yield "its `server` would be a loopback address"
        if live and live.last_delivered and live.role != self.entry.role and not self.run.offline:
            yield from rights.setbacks(live.role, self.entry.role, self.seen.roles)

    def _changes(self) -> Iterator[str]:
        entry, live = self.entry, self.live
        if live is None:
            yield f"gets the role {entry.role} in {', '.join(entry.namespaces)}, and a token"
            return
        before, after = (_shown(settings) for settings in (live.settings, self._settings))
        yield from differences(before, after)
        if self.former_cluster and before["server"] == after["server"]:
            yield "the server's CA changed"
        if live.current is None:
            yield "gets a new token; no earlier one is valid"
        elif self.kept_token and not self.kept_token.delivered:
            yield "delivers the token that an earlier run made"
        elif not self.kept_token:
            why = "on request" if live.current.is_condemned else f"after {entry.rotate_days:g} days"
            yield f"token rotated {why}; the old one stays valid for at least {entry.overlap_hours:g} hours"

    def _faults(self) -> Iterator[Finding]:
        entry, seen = self.entry, self.seen
        if seen.roles.get(entry.role, {}) is None:
            remedy = (
                suggest(entry.role, ["admin", "edit", "view"]).removesuffix(".") + ", or a role of your own."
            )
            yield error(
                "deployer.role", entry.subject, f"There is no ClusterRole `{entry.role}`.", remedy
            ).at("role")
        refs = [NAMESPACE.ref("", name) for name in entry.namespaces]
        absent = [r.name for r in refs if seen.namespaces.get(r, {}) is None and r not in self.run.pending]
        if absent and not entry.create_namespaces:
            message = f"The cluster has no namespace {', '.join(absent)}."
            remedy = "Correct the name, or set `createNamespaces: true`."
            yield error("cluster.namespace-missing", entry.subject, message, remedy).at("namespaces")


def _shown(settings: Json) -> Json:
    numbers = {key: f"{value:g}" for key, value in settings.items() if isinstance(value, float)}
    others = {key: settings.get(key) for key in ("role", "namespaces")}
    return numbers | others | {"server": dig(settings, "cluster", "server")}
