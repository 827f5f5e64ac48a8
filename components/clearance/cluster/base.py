"""The life of every domain's component: resolve, plan, check, and only then write."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pulumi

from clearance.cluster.component import Cluster
from clearance.cluster.guard_resource import Guard
from clearance.cluster.inputs import Inputs, is_plain, later
from clearance.cluster.writer import Writer
from clearance.core.check_resource import Check, as_run_error
from clearance.core.config import ConfigModel, parse
from clearance.core.probe import Verdict
from clearance.core.redaction import Secrets
from clearance.core.types import Json
from clearance.core.waivers import Waiver, parse_waivers
from clearance.planning.plan import Plan
from clearance.planning.run import Run, Settlement

Config = TypeVar("Config", bound=ConfigModel)
DomainPlan = TypeVar("DomainPlan", bound=Plan)
Value = TypeVar("Value")

Waivers = Sequence[Waiver | Mapping[str, Any]]


@dataclass(frozen=True)
class Cleared(Generic[DomainPlan]):
    """A plan whose check has passed."""

    plan: DomainPlan
    settlement: Settlement
    verdict: Verdict
    check: pulumi.Resource
    """Every resource that the component registers must depend on it."""
    restore: Callable[[Any], Any]
    """Turns a plain value back into an Input, unknown or secret where it must be."""
    writer: Writer

    def write(self, settlement: Settlement | None = None) -> list[pulumi.Resource]:
        return self.writer.write(settlement or self.settlement, [self.check])


class PlannedComponent(pulumi.ComponentResource, Generic[Config, DomainPlan]):
    """Children are registered from a task that always runs, so unknown values never preview as deletions."""

    findings: pulumi.Output[list[Json]]
    """All but the `ok` ones."""
    summary: pulumi.Output[Json]
    """The section's stack output."""

    def __init__(
        self,
        kind: str,
        name: str,
        *,
        cluster: Cluster,
        section: str,
        model: type[Config],
        arguments: Json,
        planner: Callable[[Config, Run], DomainPlan],
        waive: Waivers,
        opts: pulumi.ResourceOptions | None,
    ) -> None:
        self._section, self._model, self._planner = section, model, planner
        self._inputs = Inputs()
        if is_plain(arguments):
            # Fail at the caller's line, before anything is registered.
            with as_run_error(self._inputs):
                parse(model, arguments, section)
        super().__init__(f"clearance:index:{kind}", name, None, opts)
        self._done = asyncio.ensure_future(self._run(name, cluster, arguments, waive))
        done = later(self._done)
        self._guard = Guard(
            f"{name}-guard",
            {
                "connection": done.apply(lambda run: run.guarded["connection"]),
                "clusterUid": done.apply(lambda run: run.guarded["clusterUid"]),
            },
            pulumi.ResourceOptions(parent=self, depends_on=done.apply(lambda run: run.resources)),
        )
        self.findings = self.output(
            lambda cleared: [finding.to_json() for finding in cleared.verdict.findings]
        )
        self.summary = self.output(self.summarize)
        self.register_outputs({})

    def register(self, cleared: Cleared[DomainPlan]) -> list[pulumi.Resource]:
        """Register the children. Override it to add resources that are not Kubernetes objects."""
        return cleared.write()

    def respell(self, secret: str) -> Iterable[str]:
        """Other forms that the domain gives a value, which are as secret as the value is."""
        return ()

    def summarize(self, cleared: Cleared[DomainPlan]) -> Json:
        return cleared.plan.outputs

    def output(self, pick: Callable[[Cleared[DomainPlan]], Value]) -> pulumi.Output[Value]:
        """An Output of the component. What uses it waits for the check and for every write."""

        def value(run: _Run[DomainPlan]) -> pulumi.Output[Value]:
            return pulumi.Output.from_input(run.cleared.restore(pick(run.cleared)))

        return self._guard.urn.apply(lambda _: later(self._done).apply(value))

    async def _run(self, name: str, cluster: Cluster, arguments: Json, waive: Waivers) -> "_Run[DomainPlan]":
        session, inputs = await cluster.session, self._inputs
        inputs.secrets |= session.secrets
        with as_run_error(inputs):
            config = parse(self._model, await inputs.resolve(arguments), self._section)
            inputs.secrets |= Secrets.of([list(self.respell(text)) for text in inputs.secrets.values])
            waivers = session.waivers + parse_waivers(await inputs.resolve(waive))
            plan, settlement = await asyncio.to_thread(self._plan, config, session.run(waivers))
            check = Check(
                f"{name}-check",
                findings=settlement.findings,
                probe=plan.probe,
                waivers=waivers,
                secrets=inputs.secrets,
                opts=pulumi.ResourceOptions(parent=self, depends_on=[session.check, *inputs.resources]),
            )
            writer = Writer(session, inputs, self, await self.urn.future() or "")
            cleared = Cleared(plan, settlement, await check.verdict(), check, inputs.restore, writer)
            resources = self.register(cleared)
        guarded = session.stored() if settlement.claims else {"connection": "", "clusterUid": ""}
        return _Run(cleared, [check, *resources], guarded)

    def _plan(self, config: Config, run: Run) -> tuple[DomainPlan, Settlement]:
        plan = self._planner(config, run)
        return plan, run.settle(plan)


@dataclass(frozen=True)
class _Run(Generic[DomainPlan]):
    cleared: Cleared[DomainPlan]
    resources: list[pulumi.Resource]
    guarded: Json
