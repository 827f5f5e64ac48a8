"""Which object gets the Events of `report: true`."""

from clearance.azure.model.kinds import CLUSTER_KINDS
from clearance.core.credential import Credential
from clearance.kube.kinds import Ref


def requester(credential: Credential) -> Ref | None:
    """A cluster. An identity has none, since we make it ourselves."""
    kind, _, key = credential.subject.partition("/")
    namespace, _, name = key.partition("/")
    return CLUSTER_KINDS[kind].ref(namespace, name) if kind in CLUSTER_KINDS else None
