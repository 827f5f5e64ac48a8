"""`IngressCertificateCheck`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pulumi

from clearance.certificates.decide import aro
from clearance.certificates.domain import plan
from clearance.certificates.model.config import KEY, CertificatesConfig, Endpoint, Pair
from clearance.cluster.base import Cleared, PlannedComponent, Waivers
from clearance.cluster.component import Cluster
from clearance.core.findings import Severity
from clearance.core.types import Json
from clearance.planning.plan import FieldPatch, Plan


class IngressCertificateCheck(PlannedComponent[CertificatesConfig, Plan]):
    """Checks, in every preview and up, that clients will accept the cluster's ingress certificates.

    The arguments are those of `clearance:certificates`. With `enforce`, whatever depends on this component
    or on one of its outputs is written only if the check passes.
    """

    condition: pulumi.Output[Json]
    """ARO's `DefaultIngressCertificate` condition: `type`, `status`, `reason` and `message`."""

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        enforce: pulumi.Input[bool] | None = None,
        warn_days: pulumi.Input[int] | None = None,
        trust: pulumi.Input[Sequence[pulumi.Input[str] | Path]] | None = None,
        namespaces: pulumi.Input[Sequence[pulumi.Input[str]]] | None = None,
        discover: bool | None = None,
        write_condition: bool | None = None,
        pairs: Sequence[Pair | Mapping[str, Any]] | None = None,
        probes: Sequence[Endpoint | Mapping[str, Any]] | None = None,
        waive: Waivers = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        arguments = {
            "enforce": enforce,
            "warnDays": warn_days,
            "trust": trust,
            "namespaces": namespaces,
            "discover": discover,
            "writeCondition": write_condition,
            "pairs": pairs,
            "probes": probes,
        }
        super().__init__(
            "IngressCertificateCheck",
            name,
            cluster=cluster,
            section=KEY,
            model=CertificatesConfig,
            arguments=arguments,
            planner=plan,
            waive=waive,
            opts=opts,
        )
        self.condition = self.output(_condition)

    def register(self, cleared: Cleared[Plan]) -> list[pulumi.Resource]:
        if not cleared.verdict.result.get("write"):
            return []
        entry = {key: value for key, value in _condition(cleared).items() if value}
        patch = FieldPatch(aro.CLUSTER, "condition", {"status": {"conditions": [entry]}}, retain=True)
        return cleared.write(replace(cleared.settlement, patches=[patch]))

    def summarize(self, cleared: Cleared[Plan]) -> Json:
        """No dates and no healthy subjects, so that a renewal changes nothing."""
        findings = cleared.verdict.findings
        worst = max((f.severity for f in findings), key=list(Severity).index, default=Severity.OK)
        failing = sorted({f.subject for f in findings if f.severity is Severity.ERROR})
        return {"verdict": worst.value, "failing": failing}


def _condition(cleared: Cleared[Plan]) -> Json:
    # Under Pulumi's mocks no provider runs.
    condition: Json = cleared.verdict.result.get("condition") or aro.NOT_CHECKED.to_json()
    return condition


def declare(cluster: Cluster, arguments: Json) -> Mapping[str, pulumi.Output[Any]]:
    check = IngressCertificateCheck("certificates", cluster=cluster, **arguments)
    return {
        "findings": check.findings,
        "certificates": check.summary,
        "ingressCertificateCondition": check.condition,
    }
