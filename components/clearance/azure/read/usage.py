"""Who depends on an identity."""

from collections.abc import Iterable, Sequence

from clearance.azure.model.kinds import CLUSTER
from clearance.azure.read.capz import AzureCluster, read_cluster
from clearance.core.types import Json, dig
from clearance.kube.reader import Reader

EVERYWHERE = ("",)


def list_clusters(reader: Reader, namespaces: Sequence[str]) -> list[Json] | None:
    """None if CAPZ is not installed."""
    found = []
    for namespace in namespaces:
        if (listed := reader.list(CLUSTER, namespace)) is None:
            return None
        found += listed
    return found


def well_formed(manifests: Iterable[Json]) -> list[AzureCluster]:
    return [cluster for cluster in map(read_cluster, manifests) if isinstance(cluster, AzureCluster)]


def is_claimed(identity: Json | None) -> bool:
    """CAPZ adds a finalizer for each cluster that has used it, also in namespaces that we do not list."""
    return bool(dig(identity, "metadata", "finalizers"))
