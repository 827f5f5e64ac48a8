"""`Cluster`: the connection, the provider, and the guard against the wrong cluster."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pulumi
import pulumi_kubernetes

from clearance.cluster.inputs import Inputs, later
from clearance.cluster.model import ClusterConfig
from clearance.cluster.session import Session
from clearance.core.check_resource import Check, as_run_error
from clearance.core.config import parse
from clearance.core.findings import skipped
from clearance.core.probe import Probe
from clearance.core.project import find_project_dir
from clearance.core.redaction import Secrets
from clearance.core.types import Json
from clearance.core.unknown import is_unknown
from clearance.core.waivers import Waiver, parse_waivers
from clearance.kube import identity, read_set
from clearance.kube.connection import KEY, Connection, locate_kubeconfig
from clearance.kube.kubeconfig import is_contents
from clearance.planning.ownership import Owner

# A constant, since the provider replaces every resource when this changes.
_CLUSTER_IDENTIFIER = "clearance"


class Cluster(pulumi.ComponentResource):
    """One Kubernetes cluster, which the other components take as `cluster`.

    The arguments are those of `clearance:cluster`. `waive` applies to every component on this cluster.
    Relative paths start at `project_dir`, by default the folder of `Pulumi.yaml`.
    """

    provider: pulumi_kubernetes.Provider
    """Takes over any existing object of the same name, so give your own resources another provider."""
    findings: pulumi.Output[list[Json]]

    def __init__(
        self,
        name: str,
        *,
        kubeconfig: pulumi.Input[str] | Path | None = None,
        context: pulumi.Input[str] | None = None,
        adopt: bool = False,
        retain: bool = False,
        move_to: str | None = None,
        waive: Sequence[Waiver | Mapping[str, Any]] = (),
        project_dir: Path | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("clearance:index:Cluster", name, None, opts)
        self._project_dir = project_dir or find_project_dir(Path.cwd())
        if isinstance(kubeconfig, Path):
            kubeconfig = str(kubeconfig)
        arguments = {
            "kubeconfig": kubeconfig,
            "context": context,
            "adopt": adopt,
            "retain": retain,
            "moveTo": move_to,
        }
        self.session = asyncio.ensure_future(self._connect(name, arguments, waive))
        session = later(self.session)
        self.provider = pulumi_kubernetes.Provider(
            name,
            kubeconfig=pulumi.Output.from_input(kubeconfig).apply(self._for_provider),
            context=context,
            cluster_identifier=_CLUSTER_IDENTIFIER,
            upsert_existing_objects=True,
            enable_config_map_mutable=True,
            enable_secret_mutable=True,
            enable_server_side_apply=True,
            # A refused kubeconfig must not reach the state, where `destroy` would find it.
            opts=pulumi.ResourceOptions(parent=self, depends_on=session.apply(lambda s: [s.check])),
        )
        self.findings = session.apply(lambda s: [finding.to_json() for finding in s.findings])
        self.register_outputs({})

    def _for_provider(self, kubeconfig: object) -> pulumi.Input[str]:
        if isinstance(kubeconfig, str) and is_contents(kubeconfig):
            return pulumi.Output.secret(kubeconfig)
        # Empty means ambient. For None, the SDK would store today's KUBECONFIG, and fail on a list of files.
        return (isinstance(kubeconfig, str) and locate_kubeconfig(kubeconfig, self._project_dir)) or ""

    async def _connect(self, name: str, arguments: Json, waive: Sequence[Any]) -> Session:
        inputs = Inputs()
        with as_run_error(inputs):
            config = parse(ClusterConfig, await inputs.resolve(arguments), KEY)
            waivers = parse_waivers(await inputs.resolve(waive))
            connection, api, uid = None, None, None
            if not is_unknown([config.kubeconfig, config.context]):
                connection = Connection(
                    locate_kubeconfig(config.kubeconfig, self._project_dir), config.context
                )
                api = await asyncio.to_thread(connection.open)
                read_set.note_access(api.access)
                uid = await asyncio.to_thread(identity.read_uid, api)
            waiting = skipped(
                "cluster.unknown", KEY, "The kubeconfig is not known yet, so checks wait for `up`."
            )
            check = Check(
                f"{name}-identity",
                findings=[] if api else [waiting],
                probe=Probe(identity.compare, {"uid": uid, "moveTo": config.move_to}) if api else None,
                waivers=(),
                secrets=Secrets(),
                opts=pulumi.ResourceOptions(parent=self, depends_on=list(inputs.resources)),
            )
            verdict = await check.verdict()
        return Session(
            name=name,
            config=config,
            waivers=waivers,
            secrets=inputs.secrets,
            owner=Owner(f"{pulumi.get_project()}/{pulumi.get_stack()}", config.adopt),
            project_dir=self._project_dir,
            provider=self.provider,
            check=check,
            findings=list(verdict.findings),
            connection=connection,
            api=api,
            uid=uid,
        )
