"""`AzureClusterIdentity`: identities for CAPZ's clusters, migrated or declared."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pulumi

from clearance.azure.decide.assembly import AzurePlan
from clearance.azure.domain import plan
from clearance.azure.model.config import KEY, AzureClusterConfig, AzureConfig, Environment, IdentityConfig
from clearance.azure.read.observe import user_namespaces
from clearance.azure.usage_resource import UsageGuard
from clearance.cluster.base import Cleared, PlannedComponent, Waivers
from clearance.cluster.component import Cluster
from clearance.cluster.patch_resource import encode
from clearance.cluster.session import Session
from clearance.core.types import Json
from clearance.kube.kinds import Ref
from clearance.planning.ownership import Action, Claim

if TYPE_CHECKING:
    from clearance.azure.cloud import CloudIdentity


class AzureClusterIdentity(PlannedComponent[AzureConfig, AzurePlan]):
    """The arguments are those of `clearance:azure`."""

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        discover: bool = False,
        namespaces: Sequence[str] | None = None,
        clusters: Sequence[AzureClusterConfig | Mapping[str, Any]] = (),
        identities: Sequence[IdentityConfig | Mapping[str, Any]] = (),
        allow_default_credential: bool = False,
        verify: bool = False,
        environment: Environment | None = None,
        authority_host: pulumi.Input[str] | None = None,
        timeout_seconds: float | None = None,
        waive: Waivers = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        self._cluster = cluster
        self._in_azure: dict[Ref, CloudIdentity] = {}
        super().__init__(
            "AzureClusterIdentity",
            name,
            cluster=cluster,
            section=KEY,
            model=AzureConfig,
            arguments={
                "discover": discover,
                "namespaces": namespaces,
                "clusters": clusters,
                "identities": identities,
                "allowDefaultCredential": allow_default_credential,
                "verify": verify,
                "environment": environment,
                "authorityHost": authority_host,
                "timeoutSeconds": timeout_seconds,
            },
            planner=plan,
            waive=waive,
            opts=opts,
        )

    def register(self, cleared: Cleared[AzurePlan]) -> list[pulumi.Resource]:
        session = self._cluster.session.result()
        self._register_in_azure(cleared, session)
        cloud = [resource for identity in self._in_azure.values() for resource in identity.resources]
        settlement = replace(
            cleared.settlement, claims=[self._with_ids(c) for c in cleared.settlement.claims]
        )
        # No cluster is pointed at an identity before that has its credentials and roles.
        resources = [*cloud, *cleared.writer.write(settlement, [cleared.check, *cloud])]
        guards = [
            self._usage_guard(i.ref, cleared, session, resources) for i in cleared.plan.config.identities
        ]
        return [*resources, *guards]

    def summarize(self, cleared: Cleared[AzurePlan]) -> Json:
        identities = dict(cleared.plan.outputs["identities"])
        for ref, cloud in self._in_azure.items():
            ids = {
                "clientId": cloud.client_id,
                "tenantId": cloud.tenant_id,
                "principalId": cloud.principal_id,
            }
            identities[ref.key] = identities.get(ref.key, {}) | ids
        return cleared.plan.outputs | {"identities": identities}

    def _register_in_azure(self, cleared: Cleared[AzurePlan], session: Session) -> None:
        opts = pulumi.ResourceOptions(
            parent=self, depends_on=[cleared.check], retain_on_delete=session.config.retain
        )
        for identity in cleared.plan.config.identities:
            if managed := identity.managed_identity:
                from clearance.azure.cloud import register_identity

                name = session.child_name(identity.ref.key)
                self._in_azure[identity.ref] = register_identity(
                    name, identity.name_in_azure, managed, cleared.restore, opts
                )

    def _with_ids(self, claim: Claim) -> Claim:
        if (cloud := self._in_azure.get(claim.desired.ref)) is None or claim.action is not Action.APPLY:
            return claim
        body = claim.desired.body
        spec = body["spec"] | {"clientID": cloud.client_id, "tenantID": cloud.tenant_id}
        return replace(claim, desired=replace(claim.desired, body=body | {"spec": spec}))

    def _usage_guard(
        self, identity: Ref, cleared: Cleared[AzurePlan], session: Session, after: list[pulumi.Resource]
    ) -> UsageGuard:
        props = {"identity": encode(identity.to_json()), "namespaces": user_namespaces(cleared.plan.config)}
        # A retained guard is not asked, and what it guards stays too.
        retain = identity in cleared.plan.retained or session.config.retain
        return UsageGuard(
            session.child_name(identity.key),
            session.stored() | props,
            pulumi.ResourceOptions(parent=self, depends_on=[cleared.check, *after], retain_on_delete=retain),
        )


def declare(cluster: Cluster, arguments: Json) -> Mapping[str, pulumi.Output[Any]]:
    component = AzureClusterIdentity("azure", cluster=cluster, **arguments)
    return {"findings": component.findings, "azure": component.summary}
