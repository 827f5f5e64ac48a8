"""`Cluster`: the connection, the provider, and the guard against the wrong cluster."""

import asyncio
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pulumi

from clearance.args import WaiverArgs
from clearance.cluster import directory
from clearance.cluster.check import Check, as_records
from clearance.cluster.inputs import Inputs, as_run_error, later
from clearance.cluster.model import ClusterConfig
from clearance.cluster.provider import provider_for
from clearance.cluster.session import Admission, Session
from clearance.core.check_resource import note
from clearance.core.config import parse
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, error, notable, skipped
from clearance.core.outputs import FindingRecord
from clearance.core.probe import CheckRequest, Probe
from clearance.core.project import find_project_dir
from clearance.core.types import Json
from clearance.core.unknown import is_unknown
from clearance.core.waivers import Waiver, parse_waivers
from clearance.kube import identity, read_set
from clearance.kube.connection import Connection, locate_kubeconfig, read_uid
from clearance.kube.identity import KEY
from clearance.planning.ownership import Owner
from clearance.planning.removal import KEPT

if TYPE_CHECKING:
    import pulumi_kubernetes

    from clearance.cluster.base import Done


class Cluster(pulumi.ComponentResource):
    """One Kubernetes cluster, which the other components take as `cluster`.

    The arguments are those of `clearance:cluster`. `waive` applies to every component on this cluster.
    Relative paths start at `project_dir`, by default the folder of `Pulumi.yaml`.
    """

    findings: pulumi.Output[list[FindingRecord]]
    """On the connection."""
    kept: pulumi.Output[list[FindingRecord]]
    """A finding for each credential that has left the run and is held. It is known last: only export it."""

    def __init__(
        self,
        name: str,
        *,
        kubeconfig: pulumi.Input[str] | Path | None = None,
        context: pulumi.Input[str] | None = None,
        adopt: bool = False,
        retain: bool = False,
        on_error: Literal["stop", "hold"] = "stop",
        prune: bool = False,
        report: bool = False,
        move_to: str | None = None,
        waive: Sequence[Waiver | WaiverArgs] = (),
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
            "onError": on_error,
            "prune": prune,
            "report": report,
            "moveTo": move_to,
        }
        self.session = asyncio.ensure_future(self._connect(name, arguments, waive))
        self.members: dict[str, asyncio.Future[Done]] = {}
        """By `Kind/name`, each component that has a ledger."""
        self.issuers: list[asyncio.Future[Done]] = []
        self._issued_names: set[str] = set()
        self.sections: dict[str, str] | None = None
        """Set by the stack's own program: by `Kind/name`, the domain of each of its components."""
        self._kubeconfig, self._context = kubeconfig, context
        self.findings = later(self._admitted()).apply(lambda s: as_records(s.admission.result().findings))
        self.kept = later(self._kept()).apply(as_records)
        self.register_outputs({})

    @cached_property
    def provider(self) -> "pulumi_kubernetes.Provider":
        """Takes over any existing object of the same name, so give your own resources another provider."""
        # A refused kubeconfig must not reach the state, where `destroy` would find it.
        admitted = later(self._admitted()).apply(lambda session: [session.check])
        kubeconfig = pulumi.Output.from_input(self._kubeconfig).apply(
            lambda value: locate_kubeconfig(value, self._project_dir) if isinstance(value, str) else None
        )
        opts = pulumi.ResourceOptions(parent=self, depends_on=admitted)
        return provider_for(self.pulumi_resource_name, kubeconfig, self._context, opts)

    async def issued(self, names: Set[str]) -> list["Done"]:
        """The issuers of `names`. It waits for no further one, since that may depend on the caller."""
        found: list[Done] = []
        missing, waiting = set(names), set(self.issuers)
        while missing and waiting:
            ended, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
            found += (issuer.result() for issuer in ended)
            missing.difference_update(*(done.outcome.writes.issued for done in found))
        return found if missing else [d for d in found if not names.isdisjoint(d.outcome.writes.issued)]

    def claim_names(self, names: Iterable[str], key: str) -> None:
        """A consumer knows what was issued by its name alone."""
        if twice := sorted(self._issued_names.intersection(names)):
            message = f"Two components on this Cluster issue `{twice[0]}`."
            raise ClearanceError(error("cluster.duplicate", key, message, "Rename one of the two."))
        self._issued_names.update(names)

    async def written(self) -> list["Done | BaseException"]:
        """Once every component has written, or failed."""
        await self._admitted()
        done: list[Done | BaseException] = []
        while len(done) < len(self.members):
            done = await asyncio.gather(*self.members.values(), return_exceptions=True)
        return done

    async def _admitted(self) -> Session:
        session = await self.session
        await session.admission
        return session

    async def _connect(self, name: str, arguments: Json, waive: Sequence[Any]) -> Session:
        await self.urn.future()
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
                uid = await asyncio.to_thread(read_uid, api)
            waiting = skipped(
                "cluster.unknown", KEY, "The kubeconfig is not known yet, so checks wait for `up`."
            )
            probe = Probe(identity.compare, {"uid": uid, "moveTo": config.move_to}) if api else None
            check = Check(
                f"{name}-identity",
                CheckRequest(
                    findings=[] if api else [waiting], probe=probe, first_memory=identity.FIRST_MEMORY
                ),
                pulumi.ResourceOptions(parent=self, depends_on=list(inputs.resources)),
            )
        owner = Owner(f"{pulumi.get_project()}/{pulumi.get_stack()}", config.adopt)
        return Session(
            resource=self,
            name=name,
            config=config,
            waivers=waivers,
            secrets=inputs.secrets,
            owner=owner,
            project_dir=self._project_dir,
            provider=lambda: self.provider,
            check=check,
            admission=asyncio.ensure_future(self._admit(check, inputs)),
            connection=connection,
            api=api,
            uid=uid,
        )

    async def _admit(self, check: Check, inputs: Inputs) -> Admission:
        """The components plan in the meantime."""
        with as_run_error(inputs):
            verdict = await check.verdict(is_cheap=True)
            note(verdict.findings)
            is_old = bool(verdict.result.get("predatesLedgers"))
            request = {"slots": self.sections or {}, "predatesLedgers": is_old}
            slots = await self._ask("ledgers", Probe(directory.list_slots, request), check)
        if is_old:
            # Its state has the provider, whose deletion in some later run would be a change.
            _ = self.provider
        return Admission(notable(verdict.findings), slots)

    async def _kept(self) -> list[Finding]:
        session, done = await self._admitted(), await self.written()
        found = [each.outcome.verdict.findings for each in done if not isinstance(each, BaseException)]
        if self.sections is None and len(found) == len(done):
            request = {"slots": list(self.members), "prune": session.config.prune}
            with as_run_error(Inputs()):
                await self._ask("late-ledgers", Probe(directory.find_unclaimed, request), session.check)
        return [finding for findings in found for finding in findings if finding.check == KEPT]

    async def _ask(self, name: str, probe: Probe, after: pulumi.Resource) -> Json:
        opts = pulumi.ResourceOptions(parent=self, depends_on=[after])
        check = Check(f"{self.pulumi_resource_name}/{name}", CheckRequest(probe=probe), opts)
        return (await check.verdict()).result
