# Generated from the domains by `make docs`.
"""Deploy accounts and cloud identities for a Kubernetes platform, proven before they land."""

from importlib import import_module
from typing import TYPE_CHECKING, is_typeddict

from clearance.args import *  # noqa: F403
from clearance.core import process

if TYPE_CHECKING:
    from clearance.azure.component import AzureClusterIdentity as AzureClusterIdentity
    from clearance.azure.outputs import AzureIdentitySummary as AzureIdentitySummary
    from clearance.azure.outputs import AzureSummary as AzureSummary
    from clearance.certificates.component import IngressCertificateCheck as IngressCertificateCheck
    from clearance.certificates.outputs import CertificateCondition as CertificateCondition
    from clearance.certificates.outputs import CertificatesSummary as CertificatesSummary
    from clearance.cluster.component import Cluster as Cluster
    from clearance.core.outputs import FindingRecord as FindingRecord
    from clearance.deployers.component import Deployers as Deployers
    from clearance.deployers.outputs import DeployerSummary as DeployerSummary
    from clearance.gcp.component import GcpIdentityPool as GcpIdentityPool
    from clearance.gcp.component import GcpWorkloadIdentity as GcpWorkloadIdentity
    from clearance.gcp.outputs import GcpSummary as GcpSummary
    from clearance.gcp.outputs import PodSummary as PodSummary
    from clearance.gcp.outputs import PoolSettings as PoolSettings
    from clearance.gcp.outputs import PoolSummary as PoolSummary
    from clearance.spinnaker.component import SpinnakerAccounts as SpinnakerAccounts
    from clearance.spinnaker.component import SpinnakerService as SpinnakerService
    from clearance.spinnaker.component import SpinnakerValidation as SpinnakerValidation
    from clearance.spinnaker.outputs import SpinnakerSummary as SpinnakerSummary

if process.IS_PROGRAM:
    from clearance.cluster import sdk

    sdk.start_providers()
process.set_up()

# Imported on first use, so that the CLI starts without Pulumi.
_MODULES = {
    "AzureClusterIdentity": "clearance.azure.component",
    "AzureIdentitySummary": "clearance.azure.outputs",
    "AzureSummary": "clearance.azure.outputs",
    "IngressCertificateCheck": "clearance.certificates.component",
    "CertificateCondition": "clearance.certificates.outputs",
    "CertificatesSummary": "clearance.certificates.outputs",
    "Cluster": "clearance.cluster.component",
    "FindingRecord": "clearance.core.outputs",
    "Deployers": "clearance.deployers.component",
    "DeployerSummary": "clearance.deployers.outputs",
    "GcpIdentityPool": "clearance.gcp.component",
    "GcpWorkloadIdentity": "clearance.gcp.component",
    "GcpSummary": "clearance.gcp.outputs",
    "PodSummary": "clearance.gcp.outputs",
    "PoolSettings": "clearance.gcp.outputs",
    "PoolSummary": "clearance.gcp.outputs",
    "SpinnakerAccounts": "clearance.spinnaker.component",
    "SpinnakerService": "clearance.spinnaker.component",
    "SpinnakerValidation": "clearance.spinnaker.component",
    "SpinnakerSummary": "clearance.spinnaker.outputs",
}
if not TYPE_CHECKING:
    # Hidden from type checkers, which would otherwise take any misspelt name for one of these.
    __all__ = [*_MODULES, *(name for name, value in globals().items() if is_typeddict(value))]

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'clearance' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)
