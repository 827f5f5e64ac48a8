"""Which actions CAPZ needs for a cluster, and on which scopes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from clearance.azure.model.kinds import AKS
from clearance.azure.read.capz import AzureCluster

_NAME = re.compile(r"[-\w.()]{0,89}[-\w()]")
_NETWORK = "Microsoft.Network"
_READ_NETWORK = f"{_NETWORK}/virtualNetworks/read"
_JOIN_SUBNET = f"{_NETWORK}/virtualNetworks/subnets/join/action"


@dataclass(frozen=True)
class Need:
    group: str
    actions: tuple[str, ...]
    resource: str = ""
    """The path below the group of the one resource that they are for. A role on it alone is enough."""


def is_azure_name(text: str) -> bool:
    """Tenants write the names, so only well-formed ones may become part of a URL."""
    return _NAME.fullmatch(text) is not None


def needs_of(cluster: AzureCluster) -> tuple[Need, ...]:
    """A role that may write a kind of resource is taken to allow reading and deleting it too."""
    if cluster.ref.kind == AKS:
        own = Need(cluster.resource_group, ("Microsoft.ContainerService/managedClusters/write",))
        return own, *_network(cluster)
    return _machines(cluster), *_network(cluster), *_peerings(cluster), *_private_zone(cluster)


def _machines(cluster: AzureCluster) -> Need:
    spec, network = cluster.spec, cluster.spec.network_spec
    has_outbound = bool(network.node_outbound or network.control_plane_outbound)
    has_public_api = spec.control_plane_enabled and network.api_server.type != "Internal"
    has_nat = any(subnet.nat_gateway.name for subnet in network.subnets)
    kinds = {
        "networkInterfaces": True,
        "loadBalancers": spec.control_plane_enabled or has_outbound,
        "publicIPAddresses": has_public_api or has_outbound or has_nat,
        "natGateways": has_nat and _manages_network(cluster),
    }
    writes = _writes(*(kind for kind, is_used in kinds.items() if is_used))
    return Need(cluster.resource_group, ("Microsoft.Compute/virtualMachines/write", *writes))


def _network(cluster: AzureCluster) -> Iterator[Need]:
    vnet, is_aks = cluster.network, cluster.ref.kind == AKS
    if _manages_network(cluster):
        around_subnets = () if is_aks else ("networkSecurityGroups", "routeTables")
        writes = _writes("virtualNetworks", "virtualNetworks/subnets", *around_subnets)
        yield Need(cluster.network_group, (*writes, _JOIN_SUBNET))
        return
    path = _path("virtualNetworks", vnet.name)
    yield Need(cluster.network_group, (_READ_NETWORK,), path)
    subnets = [vnet.subnet] if is_aks else cluster.spec.network_spec.subnets
    for name in sorted({subnet.name for subnet in subnets}) or [""]:
        subnet = f"{path}/subnets/{name}" if path and is_azure_name(name) else path
        yield Need(cluster.network_group, (_JOIN_SUBNET,), subnet)


def _peerings(cluster: AzureCluster) -> Iterator[Need]:
    """CAPZ writes each peering at both ends, whoever has made the networks."""
    vnet = cluster.network
    actions = (*_writes("virtualNetworks/virtualNetworkPeerings"), f"{_NETWORK}/virtualNetworks/peer/action")
    ends = [(peer.resource_group or cluster.resource_group, peer.remote_vnet_name) for peer in vnet.peerings]
    for group, name in [(cluster.network_group, vnet.name), *ends] if ends else ():
        yield Need(group, actions, _path("virtualNetworks", name))


def _manages_network(cluster: AzureCluster) -> bool:
    """Until CAPZ has recorded the network's tags, one in another group is taken to be someone else's."""
    if cluster.network.id:
        return cluster.network.is_tagged_as_capzs
    return cluster.network_group.lower() == cluster.resource_group.lower()


def _private_zone(cluster: AzureCluster) -> Iterator[Need]:
    """CAPZ writes the record of a private API server even into a zone that it has not made."""
    network = cluster.spec.network_spec
    if network.api_server.type == "Internal" and network.private_zone != "None":
        group = network.private_zone_group or cluster.resource_group
        yield Need(group, _writes("privateDnsZones/A"), _path("privateDnsZones", network.private_zone_name))


def _writes(*kinds: str) -> tuple[str, ...]:
    return tuple(f"{_NETWORK}/{kind}/write" for kind in kinds)


def _path(kind: str, name: str) -> str:
    return f"/providers/{_NETWORK}/{kind}/{name}" if is_azure_name(name) else ""
