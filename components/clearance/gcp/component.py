"""`GcpWorkloadIdentity`, and the section's place in the program."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pulumi
from pydantic.alias_generators import to_snake

from clearance.cluster.base import Cleared, PlannedComponent, Waivers
from clearance.cluster.component import Cluster
from clearance.cluster.inputs import concatenated
from clearance.core.types import Json
from clearance.gcp.decide import iam
from clearance.gcp.decide.federation import CHECKSUM_ANNOTATION, Wiring
from clearance.gcp.decide.identities import GcpPlan, Identity
from clearance.gcp.domain import plan_workloads
from clearance.gcp.model.config import KEY, Workload, WorkloadIdentityConfig
from clearance.gcp.model.names import respellings
from clearance.gcp.model.pool import Pool
from clearance.gcp.pool_component import GcpIdentityPool
from clearance.planning.run import Settlement

__all__ = ["GcpIdentityPool", "GcpWorkloadIdentity", "Pod", "declare"]


@dataclass(frozen=True)
class Pod:
    """What a workload's pod template needs. What uses these waits for the credential and its grants."""

    _output: Callable[[Callable[[Identity, Wiring], Any]], pulumi.Output[Any]]

    @property
    def volume(self) -> pulumi.Output[Json | None]:
        """For the pod's `volumes`. None on GKE."""
        return self._output(lambda identity, wiring: wiring.volume(identity.workload.config_map.name))

    @property
    def mount(self) -> pulumi.Output[Json | None]:
        """For a container's `volumeMounts`. None on GKE."""
        return self._output(lambda _, wiring: wiring.mount())

    @property
    def env(self) -> pulumi.Output[list[Json]]:
        """For a container's `env`."""
        return self._output(lambda identity, wiring: wiring.env(identity.workload.project))

    @property
    def checksum(self) -> pulumi.Output[str]:
        """Changes with the credential."""
        return self._output(lambda identity, _: identity.checksum)

    @property
    def annotations(self) -> pulumi.Output[dict[str, str]]:
        """For the template's metadata: the checksum, so that a new credential restarts the pods."""
        return self._output(lambda identity, _: {CHECKSUM_ANNOTATION: identity.checksum})

    @property
    def service_account_name(self) -> pulumi.Output[str]:
        """For the pod's `serviceAccountName`."""
        return self._output(lambda identity, _: identity.workload.runs_as.name)

    @property
    def google_service_account(self) -> pulumi.Output[str | None]:
        """The address of the account that it impersonates. None with direct access."""
        return self._output(lambda identity, _: identity.workload.address)

    @property
    def member(self) -> pulumi.Output[str]:
        """For IAM grants of your own."""
        return self._output(lambda identity, wiring: iam.principal(wiring.pool, identity.workload))


class GcpWorkloadIdentity(PlannedComponent[WorkloadIdentityConfig, GcpPlan]):
    """Google Cloud identities for workloads: the grants, the credential files and the pods' wiring.

    The arguments are those of `clearance:gcp`. In place of `identityPool`, pass the `settings` of a
    `GcpIdentityPool` as `pool`.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        pool: Pool | Mapping[str, Any] | None = None,
        workloads: Sequence[Workload | Mapping[str, Any]] = (),
        discover: bool = False,
        namespaces: Sequence[pulumi.Input[str]] | None = None,
        allowed_service_accounts: Mapping[str, Sequence[pulumi.Input[str]]] | None = None,
        manage_iam: bool = False,
        retain_iam: bool = False,
        token_seconds: int | None = None,
        waive: Waivers = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        self._cluster = cluster
        super().__init__(
            "GcpWorkloadIdentity",
            name,
            cluster=cluster,
            section=KEY,
            model=WorkloadIdentityConfig,
            arguments={
                "pool": pool,
                "workloads": workloads,
                "discover": discover,
                "namespaces": namespaces,
                "allowedServiceAccounts": allowed_service_accounts,
                "manageIam": manage_iam,
                "retainIam": retain_iam,
                "tokenSeconds": token_seconds,
            },
            planner=plan_workloads,
            waive=waive,
            opts=opts,
        )

    def pod(self, namespace: str, name: str) -> Pod:
        """The wiring of a declared or a discovered workload."""
        key = f"{namespace}/{name}"
        return Pod(lambda pick: self.output(lambda cleared: pick(*_find(cleared.plan, key))))

    def respell(self, secret: str) -> Iterable[str]:
        return respellings(secret)

    def register(self, cleared: Cleared[GcpPlan]) -> list[pulumi.Resource]:
        config, identities = cleared.plan.config, list(cleared.plan.identities.values())
        if not config.manage_iam:
            return cleared.write()
        from clearance.gcp.cloud import Iam

        # A credential that is left in place is of no use without its grants.
        retain = config.retain_iam or self._cluster.session.result().config.retain
        cloud = Iam(self, cleared.check, cleared.restore, retain=retain)
        granted = cloud.register(identities, cleared.verdict.result)
        claims = {claim.desired.ref: claim for claim in cleared.settlement.claims}
        patches = {patch.ref: patch for patch in cleared.settlement.patches}
        resources = []
        # Each credential waits for its own grants, so a grant that fails leaves the old one in use.
        for identity, grants in zip(identities, granted, strict=True):
            own = Settlement(
                [],
                [claims.pop(desired.ref) for desired in identity.delivered.objects if desired.ref in claims],
                [patches.pop(patch.ref) for patch in identity.delivered.patches if patch.ref in patches],
            )
            resources += [*grants, *cleared.writer.write(own, [cleared.check, *grants])]
        return list(dict.fromkeys(resources))


def _find(plan: GcpPlan, key: str) -> tuple[Identity, Wiring]:
    if plan.wiring is None:
        raise pulumi.RunError(f"The pods of {key} cannot be wired without the pool's settings. Set `pool`.")
    if key not in plan.identities:
        raise pulumi.RunError(
            f"There is no GCP workload {key}. Declare it, or call `pod(namespace, name)` for one that is."
        )
    return plan.identities[key], plan.wiring


def declare(cluster: Cluster, arguments: Json) -> Mapping[str, pulumi.Output[Any]]:
    keywords, findings = dict(arguments), []
    if identity_pool := keywords.pop("identity_pool", None):
        given = {to_snake(key): value for key, value in identity_pool.items() if value is not None}
        pool = GcpIdentityPool("gcp-pool", cluster=cluster, **given)
        keywords["pool"] = pool.settings
        findings.append(pool.findings)
    identity = GcpWorkloadIdentity("gcp", cluster=cluster, **keywords)
    return {"gcp": identity.summary, "findings": concatenated([*findings, identity.findings])}
