"""A workload that asks for an identity, whether the stack declares it or a tenant's Application does."""

from dataclasses import dataclass, field

from clearance.core.findings import Finding, Location
from clearance.core.types import Json, KeyPath, amended
from clearance.gcp.model.config import Workload
from clearance.kube.kinds import Ref


@dataclass(frozen=True)
class WorkloadRequest:
    workload: Workload
    subject: str
    path: KeyPath = ()
    """Where the stack declares it."""
    location: Location | None = None
    """Set if that is in `workloadsFile`."""
    metadata: Json = field(default_factory=dict)
    """For its ConfigMap."""
    findings: tuple[Finding, ...] = ()
    source: Ref | None = None
    """A tenant's Application."""
    second_address: str | None = None
    """Of an Application's two accounts, the container's and the proxy's, the one that we only grant."""
    is_paused: bool = False
    """Its Application is ignored, or is being deleted."""

    @property
    def is_tenant(self) -> bool:
        return not self.path

    @property
    def addresses(self) -> list[str]:
        return [address for address in (self.workload.address, self.second_address) if address]

    @property
    def is_dormant(self) -> bool:
        """An Application that asks for nothing."""
        return self.is_tenant and not self.workload.address and not self.findings

    def located(self, finding: Finding) -> Finding:
        return amended(finding, path=self.path, location=self.location)
