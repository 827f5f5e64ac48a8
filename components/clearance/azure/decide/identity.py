"""An identity that we mean to write, with its Secret. The two are written together or not at all."""

from dataclasses import dataclass, field, replace
from typing import Self

from clearance.azure.model.access import Access
from clearance.azure.model.kinds import MANAGED_BY, MOVE, MOVE_HIERARCHY, SECRET_KEY
from clearance.azure.read.capz import IdentitySpec
from clearance.azure.read.observe import Observed, secret_of
from clearance.azure.read.sign_in import CERTIFICATE, SignIn
from clearance.core.findings import Finding, error, has_error
from clearance.core.types import Json
from clearance.core.unknown import b64
from clearance.kube.kinds import Ref
from clearance.kube.metadata import labels, secret_value
from clearance.planning.ownership import Owner
from clearance.planning.plan import DesiredObject

SOURCE = "clearance/migrated-from"
"""The annotation that names the legacy Secret, and so tells a migrated identity from a declared one."""
MANAGED_BY_US = {MANAGED_BY: "clearance"}
"""azure-operator leaves an identity alone unless this label names the operator."""


def is_operators(live: Json | None) -> bool:
    return labels(live).get(MANAGED_BY) == "azure-operator"


@dataclass(frozen=True)
class Identity:
    ref: Ref
    credential: SignIn
    access: Access
    labels: dict[str, str] = field(default_factory=dict)
    source: Ref | None = None
    """The legacy Secret. None for a declared identity."""
    findings: tuple[Finding, ...] = ()
    has_failed: bool = False
    """A live check has refused it."""

    @property
    def is_held(self) -> bool:
        return self.has_failed or has_error(self.findings)

    def with_findings(self, *findings: Finding) -> Self:
        return replace(self, findings=(*self.findings, *findings))

    def objects(self) -> list[DesiredObject]:
        credential, secret = self.credential, secret_of(self.ref)
        spec: Json = {
            "type": credential.type,
            "clientID": credential.client_id,
            "tenantID": credential.tenant_id,
            "allowedNamespaces": self.access.model_dump(mode="json", exclude_none=True, exclude_unset=True),
        }
        if credential.secret is None:
            return [self._object(self.ref, MOVE_HIERARCHY, {"spec": spec})]
        spec["clientSecret"] = {"name": secret.name, "namespace": secret.namespace}
        # CAPZ reads a certificate from the first key, and hands ASO the second.
        keys = (SECRET_KEY, "certificate") if credential.type == CERTIFICATE else (SECRET_KEY,)
        return [
            self._object(secret, MOVE, {"data": dict.fromkeys(keys, b64(credential.secret))}),
            replace(self._object(self.ref, MOVE_HIERARCHY, {"spec": spec}), after=[secret]),
        ]

    def obstacles(self, seen: Observed, owner: Owner) -> list[Finding]:
        """What in the cluster forbids the write."""
        refusals = (owner.refusal(desired, seen.objects.get(desired.ref)) for desired in self.objects())
        findings = [refusal for refusal in refusals if refusal]
        live = seen.spec(self.ref)
        if not findings and isinstance(live, IdentitySpec) and live.type not in ("", self.credential.type):
            message = f"The identity exists as a {live.type}, and CAPZ lets no identity change its type."
            remedy = (
                "Declare an identity under a new name, point the clusters at it, then remove the old one."
            )
            findings.append(error("azure.type-immutable", str(self.ref), message, remedy))
        return findings

    def has_new_secret(self, seen: Observed) -> bool:
        """Whether it is a service principal that would sign in differently after the write."""
        credential, live = self.credential, seen.spec(self.ref)
        return credential.secret is not None and not (
            isinstance(live, IdentitySpec)
            and (live.client_id, live.tenant_id) == (credential.client_id, credential.tenant_id)
            and secret_value(seen.objects.get(secret_of(self.ref)), SECRET_KEY) == credential.secret.encode()
        )

    def _object(self, ref: Ref, move_label: str, content: Json) -> DesiredObject:
        metadata = {
            "labels": self.labels | {move_label: "true"},
            "annotations": {SOURCE: self.source.key} if self.source else {},
        }
        return DesiredObject(ref, {"metadata": metadata} | content, inherited=is_operators)
