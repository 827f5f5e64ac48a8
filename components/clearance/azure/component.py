"""`AzureClusterIdentity`: identities for CAPZ's clusters, migrated or declared."""

from collections.abc import Mapping, Sequence
from typing import Any

import pulumi

from clearance.args import AzureClusterArgs, IdentityArgs
from clearance.azure.domain import DOMAIN
from clearance.azure.model.config import AzureClusterConfig, AzureConfig, Environment, IdentityConfig
from clearance.azure.read.observe import user_namespaces
from clearance.azure.usage_resource import UsageGuard
from clearance.cluster.base import PlannedComponent, Waivers
from clearance.cluster.component import Cluster
from clearance.cluster.keeper import Done
from clearance.cluster.patch_resource import encode
from clearance.core.types import Json
from clearance.outputs import AzureOutput


class AzureClusterIdentity(PlannedComponent[AzureConfig]):
    """The arguments are those of `clearance:azure`."""

    summary: AzureOutput

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        discover: bool = False,
        namespaces: Sequence[str] | None = None,
        clusters: Sequence[AzureClusterConfig | AzureClusterArgs] = (),
        identities: Sequence[IdentityConfig | IdentityArgs] = (),
        allow_default_credential: bool = False,
        verify: bool = False,
        environment: Environment | None = None,
        authority_host: pulumi.Input[str] | None = None,
        timeout_seconds: float | None = None,
        resource_manager_host: pulumi.Input[str] | None = None,
        graph_host: pulumi.Input[str] | None = None,
        propagation_seconds: float | None = None,
        subjects: Sequence[str] | None = None,
        waive: Waivers = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(
            "AzureClusterIdentity",
            name,
            DOMAIN,
            cluster,
            waive,
            opts,
            discover=discover,
            namespaces=namespaces,
            clusters=clusters,
            identities=identities,
            allow_default_credential=allow_default_credential,
            verify=verify,
            environment=environment,
            authority_host=authority_host,
            timeout_seconds=timeout_seconds,
            resource_manager_host=resource_manager_host,
            graph_host=graph_host,
            propagation_seconds=propagation_seconds,
            subjects=subjects,
        )

    def _guards(self, config: AzureConfig, done: Done) -> list[pulumi.CustomResource]:
        session, after = done.executor.session, done.executor.resources
        retained = {desired.ref for desired in done.outcome.writes.objects if desired.retain}
        return [
            UsageGuard(
                session.child_name(ref.key),
                session.stored() | {"identity": encode(ref.to_json()), "namespaces": user_namespaces(config)},
                # A retained guard is not asked, and what it guards stays too.
                pulumi.ResourceOptions(
                    parent=self, depends_on=after, retain_on_delete=ref in retained or session.config.retain
                ),
            )
            for ref in (declared.ref for declared in config.identities)
        ]


def declare(cluster: Cluster, arguments: Json) -> Mapping[str, pulumi.Output[Any]]:
    component = AzureClusterIdentity("azure", cluster=cluster, **arguments)
    return {"findings": component.findings, "azure": component.summary}
