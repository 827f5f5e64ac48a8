"""Reads the cluster's edge. A read that fails becomes a finding, and the others go on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TypeVar

from clearance.certificates.read import aro
from clearance.certificates.read.references import (
    CERTIFICATE,
    GATEWAY,
    INGRESS,
    INGRESS_CONTROLLER,
    OPERATOR_NAMESPACE,
    REFERENCE_GRANT,
    ROUTER_NAMESPACE,
    Use,
    is_granted,
    text_at,
    uses_of,
)
from clearance.core.findings import Finding, error, skipped
from clearance.core.names import is_namespace
from clearance.core.types import Json
from clearance.kube.api import ApiError, Cause
from clearance.kube.kinds import SECRET, Kind, Ref
from clearance.kube.reader import Reader

Value = TypeVar("Value")

_OLDER_VERSIONS = {GATEWAY: ("v1beta1",), REFERENCE_GRANT: ("v1beta1", "v1alpha2")}
# One bad Secret fails three reads in a row: of all, of its namespace, and of itself. More means an outage.
_PATIENCE = 4


@dataclass
class Snapshot:
    """What is not a key of `secrets` or `grants` could not be read, and `findings` says why."""

    uses: list[Use] = field(default_factory=list)
    secrets: dict[Ref, Json | None] = field(default_factory=dict, repr=False)
    """None where the Secret does not exist."""
    grants: dict[tuple[Ref, Ref], bool] = field(default_factory=dict)
    """Whether a Gateway may use a Secret in another namespace."""
    awaited: set[Ref] = field(default_factory=set)
    """Secrets that cert-manager was asked to issue."""
    findings: list[Finding] = field(default_factory=list)

    def may_use(self, owner: Ref, secret: Ref) -> bool | None:
        """None if the grants could not be read."""
        return self.grants.get((owner, secret)) if _needs_grant(owner, secret) else True


def _needs_grant(owner: Ref, secret: Ref) -> bool:
    return owner.kind.name == GATEWAY.name and owner.namespace != secret.namespace


class Observer:
    """Objects in `given` stand in for those of the same name in the cluster."""

    def __init__(
        self, reader: Reader | None, *, deploying: bool, given: Mapping[Ref, Json] | None = None
    ) -> None:
        self._reader, self._deploying, self._given = reader, deploying, given or {}
        self._failures: list[ApiError] = []
        self._served: dict[str, bool] = {}
        self._grants: dict[str, list[Json] | None] = {}
        self.snapshot = Snapshot()

    def discover(self, namespaces: Sequence[str]) -> aro.Objects:
        """Find every use in the cluster, and return what ARO's checker reads."""
        # Whoever names only their own namespaces may well have no access to the platform's.
        optional = bool(namespaces) and {OPERATOR_NAMESPACE, ROUTER_NAMESPACE}.isdisjoint(namespaces)
        controllers = self._add_uses(INGRESS_CONTROLLER, OPERATOR_NAMESPACE, optional=optional)
        self._read_secrets([ref for use in self.snapshot.uses for ref in use.secrets], optional=optional)
        for namespace in sorted(set(namespaces)) or [""]:
            for kind in (INGRESS, GATEWAY):
                self._add_uses(kind, namespace)
        return self._aro_objects(controllers, optional)

    def follow(self, secrets: Iterable[Ref] = ()) -> Snapshot:
        """Read what the uses refer to, and these Secrets too."""
        snapshot, wanted = self.snapshot, set(secrets)
        for use in snapshot.uses:
            for secret in use.secrets:
                if _needs_grant(use.owner, secret):
                    self._read_grant(use.owner, secret)
                # Like a controller, we never open another tenant's Secret without a grant.
                if snapshot.may_use(use.owner, secret) or secret in self._given:
                    wanted.add(secret)
                if use.asks_cert_manager and secret.namespace == use.owner.namespace:
                    snapshot.awaited.add(secret)
        snapshot.secrets |= {ref: self._given[ref] for ref in wanted & self._given.keys()}
        reported = {finding.subject for finding in snapshot.findings}
        self._read_secrets([ref for ref in wanted - snapshot.secrets.keys() if str(ref) not in reported])
        self._read_certificates()
        return snapshot

    def _add_uses(self, kind: Kind, namespace: str, *, optional: bool = False) -> list[Json] | aro.Unread:
        try:
            manifests = self._list(kind, namespace)
        except ApiError as failure:
            self._report(failure, f"{kind.name}/{namespace or '*'}/*", optional=optional)
            return aro.Unread(failure.message)
        self.snapshot.uses += [use for found in manifests for use in uses_of(kind.ref_of(found), found)]
        return manifests

    def _aro_objects(self, controllers: list[Json] | aro.Unread, optional: bool) -> aro.Objects:
        cluster = self._get(aro.CLUSTER, optional)
        if not isinstance(cluster, dict):
            return aro.Objects(cluster, is_served=cluster is not None or self._is_served(aro.CLUSTER.kind))
        version = self._get(aro.VERSION, optional) if aro.needs_version(cluster) else None
        if isinstance(controllers, aro.Unread):
            return aro.Objects(cluster, version, controllers)
        default = (found for found in controllers if INGRESS_CONTROLLER.ref_of(found) == aro.CONTROLLER)
        return aro.Objects(cluster, version, next(default, None))

    def _read_grant(self, gateway: Ref, secret: Ref) -> None:
        namespace = secret.namespace
        given = {r.name: m for r, m in self._given.items() if r == REFERENCE_GRANT.ref(namespace, r.name)}
        if is_granted(gateway, secret, given.values()):
            self.snapshot.grants[gateway, secret] = True
            return
        if self._reader and namespace not in self._grants:
            try:
                self._grants[namespace] = (
                    self._list(REFERENCE_GRANT, namespace) if is_namespace(namespace) else []
                )
            except ApiError as failure:
                self._grants[namespace] = None
                self._report(failure, f"{REFERENCE_GRANT.name}/{namespace}/*")
        if (live := self._grants.get(namespace)) is not None:
            kept = (grant for grant in live if text_at(grant, "metadata", "name") not in given)
            self.snapshot.grants[gateway, secret] = is_granted(gateway, secret, kept)

    def _read_secrets(self, refs: list[Ref], *, optional: bool = False) -> None:
        if self._reader is None:
            message = "It is not in the given files, and the cluster was not read."
            self.snapshot.findings += [skipped("cluster.not-read", str(ref), message) for ref in refs]
            return
        refs = sorted(set(refs))
        try:
            found = (
                self._attempt(lambda reader: reader.find(refs, mostly="type=kubernetes.io/tls"))
                if refs
                else {}
            )
        except ApiError as failure:
            if len(refs) == 1:
                self._report(failure, str(refs[0]), optional=optional)
                return
            # Narrow it down, so that one Secret that cannot be read hides no other.
            by_namespace = [list(group) for _, group in groupby(refs, key=lambda ref: ref.namespace)]
            for part in by_namespace if len(by_namespace) > 1 else ([ref] for ref in refs):
                self._read_secrets(part, optional=optional)
        else:
            self.snapshot.secrets |= {ref: found.get(ref) for ref in refs}

    def _read_certificates(self) -> None:
        """cert-manager's, for Secrets that are missing or empty without a known reason."""
        snapshot = self.snapshot
        known = [(ref.namespace, found) for ref, found in self._given.items() if ref.kind == CERTIFICATE]
        lacking = {ref for ref, secret in snapshot.secrets.items() if not text_at(secret, "data", "tls.crt")}
        unexplained = lacking - snapshot.awaited - self._given.keys()
        for namespace in sorted(filter(is_namespace, {ref.namespace for ref in unexplained})):
            try:
                known += [(namespace, found) for found in self._list(CERTIFICATE, namespace)]
            except ApiError:
                # The Secret is then reported as missing, which it is.
                continue
        snapshot.awaited |= {
            SECRET.ref(space, text_at(found, "spec", "secretName")) for space, found in known
        }

    def _get(self, ref: Ref, optional: bool) -> Json | aro.Unread | None:
        try:
            return self._attempt(lambda reader: reader.get(ref))
        except ApiError as failure:
            if failure.cause is Cause.FORBIDDEN and not self._is_served(ref.kind):
                return None
            self._report(failure, str(ref), optional=optional)
            return aro.Unread(failure.message)

    def _list(self, kind: Kind, namespace: str) -> list[Json]:
        """In whichever version the cluster serves. Empty if it serves none."""
        group = kind.api_version.partition("/")[0]
        older = (replace(kind, api_version=f"{group}/{version}") for version in _OLDER_VERSIONS.get(kind, ()))
        try:
            for versioned in (kind, *older):
                found = self._attempt(lambda reader: reader.list(versioned, namespace))  # noqa: B023
                if found is not None:
                    return found
        except ApiError as failure:
            if failure.cause is not Cause.FORBIDDEN or self._is_served(kind):
                raise
        return []

    def _is_served(self, kind: Kind) -> bool:
        """RBAC refuses a kind before the server finds that it has no such kind. Anyone may ask this."""
        group = kind.api_version.partition("/")[0]
        if group not in self._served:
            try:
                found = self._attempt(lambda reader: reader.api.get(f"/apis/{group}", group))
            except ApiError:
                return True
            self._served[group] = found is not None
        return self._served[group]

    def _attempt(self, read: Callable[[Reader], Value]) -> Value:
        assert self._reader
        if len(self._failures) >= _PATIENCE:
            raise self._failures[-1].with_traceback(None)
        try:
            value = read(self._reader)
        except ApiError as failure:
            self._failures = [] if failure.cause is Cause.FORBIDDEN else [*self._failures, failure]
            raise
        self._failures = []
        return value

    def _report(self, failure: ApiError, subject: str, *, optional: bool = False) -> None:
        is_forbidden, remedy = failure.cause is Cause.FORBIDDEN, failure.remedy
        if is_forbidden and subject.endswith("/*/*"):
            remedy += (
                " Or set `namespaces` in `clearance:certificates`, or give `clearance check` "
                "the output of `kubectl get --output yaml` as a file."
            )
        report = skipped if is_forbidden and (optional or not self._deploying) else error
        finding = report(f"cluster.{failure.cause}", subject, f"Not checked. {failure.message}", remedy)
        self.snapshot.findings.append(finding)
