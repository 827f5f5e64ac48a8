"""Deploy accounts and cloud identities for a Kubernetes platform, proven before they land."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clearance.azure.component import AzureClusterIdentity as AzureClusterIdentity
    from clearance.certificates.component import IngressCertificateCheck as IngressCertificateCheck
    from clearance.cluster.component import Cluster as Cluster
    from clearance.gcp.component import GcpIdentityPool as GcpIdentityPool
    from clearance.gcp.component import GcpWorkloadIdentity as GcpWorkloadIdentity
    from clearance.spinnaker.component import SpinnakerAccounts as SpinnakerAccounts
    from clearance.spinnaker.component import SpinnakerService as SpinnakerService
    from clearance.spinnaker.component import SpinnakerValidation as SpinnakerValidation

# Imported on first use, so that the CLI starts without Pulumi.
_PACKAGES = {
    "AzureClusterIdentity": "azure",
    "Cluster": "cluster",
    "GcpIdentityPool": "gcp",
    "GcpWorkloadIdentity": "gcp",
    "IngressCertificateCheck": "certificates",
    "SpinnakerAccounts": "spinnaker",
    "SpinnakerService": "spinnaker",
    "SpinnakerValidation": "spinnaker",
}
__all__ = list(_PACKAGES)


def __getattr__(name: str) -> Any:
    if name not in _PACKAGES:
        raise AttributeError(f"module 'clearance' has no attribute {name!r}")
    return getattr(import_module(f"clearance.{_PACKAGES[name]}.component"), name)
