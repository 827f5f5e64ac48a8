"""What is to become of one cluster."""

from dataclasses import dataclass, replace
from typing import Self

from clearance.azure.read.capz import AzureCluster, Reference
from clearance.core.findings import Finding
from clearance.core.types import Json, KeyPath
from clearance.kube.kinds import Ref


@dataclass(frozen=True)
class ClusterChange:
    ref: Ref
    live: AzureCluster | None
    """None if it was not read, does not exist, or is malformed."""
    path: KeyPath = ()
    """Where it is listed. Empty if it was discovered."""
    target: Ref | None = None
    """The identity that we point it at. None leaves it as it is."""
    subscription_id: str = ""
    """From the legacy Secret."""
    findings: tuple[Finding, ...] = ()

    @property
    def identity(self) -> Ref | None:
        """The one that it refers to after this run."""
        return self.target or (self.live.identity if self.live else None)

    @property
    def moves(self) -> bool:
        """It is known to be given another identity than it has."""
        return self.live is not None and self.target not in (None, self.live.identity)

    def noting(self, *findings: Finding) -> Self:
        return replace(self, findings=(*self.findings, *findings))

    def held(self, *findings: Finding) -> Self:
        return replace(self.noting(*findings), target=None, subscription_id="")

    def refers_to(self, identity: Ref) -> bool:
        """Already, and with every part of the reference in place."""
        return self.live is not None and self.live.spec.identity_ref == Reference.to(identity)


def identity_fields(identity: Ref) -> Json:
    return {"identityRef": Reference.to(identity).model_dump()}


def subscription_fields(subscription_id: str) -> Json:
    return {"subscriptionID": subscription_id}
