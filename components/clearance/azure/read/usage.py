"""Who depends on an identity."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from clearance.azure.model.kinds import AKS, CLUSTER
from clearance.azure.read.capz import AzureCluster, read_cluster
from clearance.core.types import Json, dig
from clearance.kube.api import ApiError, Cause
from clearance.kube.kinds import Ref
from clearance.kube.reader import Reader

EVERYWHERE = ("",)


@dataclass(frozen=True)
class Listing:
    manifests: list[Json]
    is_complete: bool
    """False if AKS clusters may not be listed somewhere, which no role is required to allow."""

    def users_of(self, identity: Ref) -> list[str]:
        return sorted(str(c.ref) for c in well_formed(self.manifests) if c.identity == identity)


def list_clusters(reader: Reader, namespaces: Sequence[str]) -> Listing:
    found, is_complete = list[Json](), True
    for namespace in namespaces:
        found += reader.list(CLUSTER, namespace) or ()
        try:
            found += reader.list(AKS, namespace) or ()
        except ApiError as failure:
            if failure.cause is not Cause.FORBIDDEN:
                raise
            is_complete = False
    return Listing(found, is_complete)


def well_formed(manifests: Iterable[Json]) -> list[AzureCluster]:
    return [cluster for cluster in map(read_cluster, manifests) if isinstance(cluster, AzureCluster)]


def is_claimed(identity: Json | None) -> bool:
    """CAPZ adds a finalizer for each cluster that has used it, also in namespaces that we do not list."""
    return bool(dig(identity, "metadata", "finalizers"))
