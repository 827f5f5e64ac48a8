"""`SpinnakerAccounts`, `SpinnakerService` and `SpinnakerValidation`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pulumi

from clearance.cluster.base import Cleared, PlannedComponent, Waivers
from clearance.cluster.component import Cluster
from clearance.core.errors import ClearanceError
from clearance.core.findings import Severity
from clearance.core.types import Json
from clearance.planning.run import Run, Settlement
from clearance.spinnaker.domain import SpinnakerPlan, plan, plan_validation
from clearance.spinnaker.model.config import KEY, AccountConfig, SpinnakerConfig
from clearance.spinnaker.model.policy import ValidationConfig

Accounts = pulumi.Input[Sequence[AccountConfig | Mapping[str, Any]]]
Manifest = pulumi.Input[str] | Path | Mapping[str, Any]
Validation = ValidationConfig | Mapping[str, Any]


class _Spinnaker(PlannedComponent[SpinnakerConfig, SpinnakerPlan]):
    def __init__(
        self,
        kind: str,
        name: str,
        cluster: Cluster,
        planner: Callable[[SpinnakerConfig, Run], SpinnakerPlan],
        waive: Waivers,
        opts: pulumi.ResourceOptions | None,
        **arguments: Any,
    ) -> None:
        super().__init__(
            kind,
            name,
            cluster=cluster,
            section=KEY,
            model=SpinnakerConfig,
            arguments=arguments,
            planner=planner,
            waive=waive,
            opts=opts,
        )

    def register(self, cleared: Cleared[SpinnakerPlan]) -> list[pulumi.Resource]:
        return cleared.write(_final(cleared)[1])

    def summarize(self, cleared: Cleared[SpinnakerPlan]) -> Json:
        return _final(cleared)[0]


def _final(cleared: Cleared[SpinnakerPlan]) -> tuple[Json, Settlement]:
    """The errors that a passed check leaves are those of discovered accounts, which are not written."""
    failed = {finding.subject for finding in cleared.verdict.findings if finding.severity is Severity.ERROR}
    if not failed or not cleared.plan.holding:
        return cleared.plan.outputs, cleared.settlement
    outputs, settlement = cleared.plan.holding(failed)
    reported = {(finding.check, finding.subject) for finding in cleared.settlement.findings}
    if unreported := [f for f in settlement.findings if f.blocks and (f.check, f.subject) not in reported]:
        raise ClearanceError(*unreported)
    return outputs, settlement


class SpinnakerAccounts(_Spinnaker):
    """Validates accounts, and then gives them to clouddriver.

    The arguments are those of `clearance:spinnaker`. With `service`, an error in either stops both writes.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        namespace: pulumi.Input[str] | None = None,
        accounts: Accounts | None = None,
        discover: bool = False,
        service: Manifest | None = None,
        allow_shadowing: bool = False,
        restart: bool = True,
        validation: Validation | None = None,
        waive: Waivers = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(
            "SpinnakerAccounts",
            name,
            cluster,
            plan,
            waive,
            opts,
            namespace=namespace,
            accounts=accounts,
            discover=discover,
            service=service,
            allowShadowing=allow_shadowing,
            restart=restart,
            validation=validation,
        )


class SpinnakerService(_Spinnaker):
    """Validates a SpinnakerService manifest, and then applies it."""

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        service: Manifest,
        namespace: pulumi.Input[str] | None = None,
        validation: Validation | None = None,
        waive: Waivers = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        arguments = {"service": service, "namespace": namespace, "validation": validation}
        super().__init__("SpinnakerService", name, cluster, plan, waive, opts, **arguments)


class SpinnakerValidation(_Spinnaker):
    """Validates accounts and a SpinnakerService (`service`, or else the live one), and writes nothing."""

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        namespace: pulumi.Input[str] | None = None,
        accounts: Accounts | None = None,
        discover: bool = False,
        service: Manifest | None = None,
        validation: Validation | None = None,
        waive: Waivers = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(
            "SpinnakerValidation",
            name,
            cluster,
            plan_validation,
            waive,
            opts,
            namespace=namespace,
            accounts=accounts,
            discover=discover,
            service=service,
            validation=validation,
        )


def declare(cluster: Cluster, arguments: Json) -> Mapping[str, pulumi.Output[Any]]:
    spinnaker = SpinnakerAccounts("spinnaker", cluster=cluster, **arguments)
    return {"findings": spinnaker.findings, "spinnaker": spinnaker.summary}
