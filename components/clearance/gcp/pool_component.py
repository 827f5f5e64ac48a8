"""`GcpIdentityPool`."""

from collections.abc import Mapping, Sequence
from typing import Any

import pulumi

from clearance.cluster.base import Cleared, PlannedComponent, Waivers
from clearance.cluster.component import Cluster
from clearance.core.types import Json
from clearance.gcp.decide.issuer import PoolPlan, plan_pool
from clearance.gcp.model.config import KEY
from clearance.gcp.model.pool import IdentityPoolConfig, Pool


class GcpIdentityPool(PlannedComponent[IdentityPoolConfig, PoolPlan]):
    """A generic pool, with an OIDC provider made from the cluster's own issuer and keys.

    The arguments are those of `identityPool` in `clearance:gcp`.
    """

    settings: Mapping[str, pulumi.Input[Any]]
    """Pass it to `GcpWorkloadIdentity` as `pool`."""

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        project: pulumi.Input[str],
        pool_id: pulumi.Input[str],
        provider_id: pulumi.Input[str],
        display_name: pulumi.Input[str] | None = None,
        description: pulumi.Input[str] | None = None,
        issuer: pulumi.Input[str] | None = None,
        upload_keys: bool = True,
        allowed_audiences: Sequence[pulumi.Input[str]] = (),
        attribute_mapping: Mapping[str, pulumi.Input[str]] | None = None,
        attribute_condition: pulumi.Input[str] | None = None,
        existing_pool: bool = False,
        existing_provider: bool = False,
        retain: bool = True,
        waive: Waivers = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        self._child_name = name
        super().__init__(
            "GcpIdentityPool",
            name,
            cluster=cluster,
            section=f"{KEY}.identityPool",
            model=IdentityPoolConfig,
            arguments={
                "project": project,
                "poolId": pool_id,
                "providerId": provider_id,
                "displayName": display_name,
                "description": description,
                "issuer": issuer,
                "uploadKeys": upload_keys,
                "allowedAudiences": allowed_audiences,
                "attributeMapping": attribute_mapping,
                "attributeCondition": attribute_condition,
                "existingPool": existing_pool,
                "existingProvider": existing_provider,
                "retain": retain,
            },
            planner=plan_pool,
            waive=waive,
            opts=opts,
        )
        # An Output for each key, so that an unknown project number leaves the others known.
        self.settings = {
            field.alias or key: self._setting(field.alias or key) for key, field in Pool.model_fields.items()
        }

    def register(self, cleared: Cleared[PoolPlan]) -> list[pulumi.Resource]:
        from clearance.gcp.cloud import register_pool

        opts = pulumi.ResourceOptions(
            parent=self, depends_on=[cleared.check], retain_on_delete=cleared.plan.config.retain
        )
        resources, self._project_number = register_pool(self._child_name, cleared.plan, cleared.restore, opts)
        return resources

    def summarize(self, cleared: Cleared[PoolPlan]) -> Json:
        return cleared.plan.settings(self._project_number)

    def _setting(self, key: str) -> pulumi.Output[Any]:
        return self.output(lambda cleared: self.summarize(cleared)[key])
