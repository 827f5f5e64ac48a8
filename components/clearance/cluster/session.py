"""A `Cluster` once its arguments are known and it has answered."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pulumi

from clearance.cluster.model import ClusterConfig
from clearance.core.findings import Finding
from clearance.core.redaction import Secrets
from clearance.core.waivers import Waiver
from clearance.kube.api import Api
from clearance.kube.connection import Connection
from clearance.kube.reader import Reader
from clearance.planning.ownership import Owner
from clearance.planning.run import Run


@dataclass(frozen=True, kw_only=True)
class Session:
    name: str
    config: ClusterConfig
    waivers: tuple[Waiver, ...]
    secrets: Secrets
    owner: Owner
    project_dir: Path
    provider: pulumi.ProviderResource
    check: pulumi.Resource
    findings: list[Finding]
    connection: Connection | None
    """None in a preview while the kubeconfig is unknown. So is `api`."""
    api: Api | None
    uid: str | None
    declared: set[str] = field(default_factory=set)

    def run(self, waivers: tuple[Waiver, ...]) -> Run:
        return Run(
            owner=self.owner,
            project_dir=self.project_dir,
            connection=self.connection,
            reader=Reader(self.api) if self.api else None,
            waivers=waivers,
            deploying=True,
            previewing=pulumi.runtime.is_dry_run(),
        )

    def child_name(self, key: str) -> str:
        """The cluster's name is part of it, so that one program can serve several clusters."""
        return f"{self.name}/{key}"

    def stored(self) -> dict[str, Any]:
        """The inputs from which a dynamic provider reaches this cluster again."""
        if self.connection is None:
            unknown = pulumi.Output.from_input(pulumi.UNKNOWN)
            return {"connection": unknown, "clusterUid": unknown}
        return {
            "connection": pulumi.Output.secret(json.dumps(self.connection.to_json())),
            "clusterUid": self.uid or "",
        }
