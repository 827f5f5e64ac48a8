"""The parts of a cluster's network that decide what CAPZ creates for it, and where."""

from pydantic import Field

from clearance.core.config import ForeignModel

_OWNER_TAG = "sigs.k8s.io_cluster-api-provider-azure_cluster_"


class Named(ForeignModel):
    name: str = ""


class Subnet(Named):
    nat_gateway: Named = Field(default_factory=Named)


class Peering(ForeignModel):
    resource_group: str = ""
    remote_vnet_name: str = ""


class VirtualNetwork(Named):
    resource_group: str = ""
    id: str = ""
    """CAPZ copies this and the tags from Azure into an AzureCluster. An AKS cluster has neither."""
    tags: dict[str, str] = Field(default_factory=dict)
    subnet: Subnet = Field(default_factory=Subnet)
    """The one subnet of an AKS cluster."""
    peerings: tuple[Peering, ...] = ()

    @property
    def is_tagged_as_capzs(self) -> bool:
        return any(key.startswith(_OWNER_TAG) and value == "owned" for key, value in self.tags.items())


class LoadBalancer(ForeignModel):
    type: str = ""


class NetworkSpec(ForeignModel):
    vnet: VirtualNetwork = Field(default_factory=VirtualNetwork)
    subnets: tuple[Subnet, ...] = ()
    api_server: LoadBalancer = Field(default_factory=LoadBalancer, alias="apiServerLB")
    node_outbound: LoadBalancer | None = Field(default=None, alias="nodeOutboundLB")
    control_plane_outbound: LoadBalancer | None = Field(default=None, alias="controlPlaneOutboundLB")
    private_zone: str = Field(default="", alias="privateDNSZone")
    private_zone_name: str = Field(default="", alias="privateDNSZoneName")
    private_zone_group: str = Field(default="", alias="privateDNSZoneResourceGroup")
