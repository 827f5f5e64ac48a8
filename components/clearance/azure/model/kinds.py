"""The kinds, labels and keys that CAPZ, clusterctl and azure-operator have fixed."""

from clearance.kube.kinds import Kind

_API_VERSION = "infrastructure.cluster.x-k8s.io/v1beta1"
CLUSTER = Kind(_API_VERSION, "AzureCluster", "azureclusters")
AKS = Kind(_API_VERSION, "AzureManagedControlPlane", "azuremanagedcontrolplanes")
CLUSTER_KINDS = {kind.name: kind for kind in (CLUSTER, AKS)}
"""The kinds that refer to an identity. In this package, a cluster is one of either."""
IDENTITY = Kind(_API_VERSION, "AzureClusterIdentity", "azureclusteridentities")

SECRET_KEY = "clientSecret"

ORGANIZATION = "giantswarm.io/organization"
MANAGED_BY = "giantswarm.io/managed-by"
MOVE = "clusterctl.cluster.x-k8s.io/move"
MOVE_HIERARCHY = "clusterctl.cluster.x-k8s.io/move-hierarchy"
