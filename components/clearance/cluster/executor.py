"""Carries the pipeline out through the engine, as the children of one component."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, TypeVar

import pulumi

from clearance.cluster import sdk
from clearance.cluster.check import Check
from clearance.cluster.inputs import Inputs
from clearance.cluster.session import Session
from clearance.cluster.writer import Writer
from clearance.core.check_resource import Envelope
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.planlines import PlanLine
from clearance.core.probe import Order, Verdict
from clearance.core.redaction import Secrets
from clearance.core.types import Json
from clearance.kube.connection import KEY
from clearance.planning.domain import Domain
from clearance.planning.ledger import Record
from clearance.planning.plan import Remote
from clearance.planning.settlement import Settlement

Value = TypeVar("Value")
Remember = Callable[["PulumiExecutor", Sequence[Record]], Awaitable[Sequence[Record]]]


@dataclass(frozen=True)
class Scope:
    """What a domain's `cloud.register(remote, scope)` has to go by."""

    component: pulumi.Resource
    name: str
    """The component's."""
    child_name: Callable[[str], str]
    restore: Callable[[Any], Any]
    """Turns a plain value back into an Input, unknown or secret where it must be."""
    registered: Mapping[str, pulumi.CustomResource]
    """The earlier entries, by key."""
    opts: pulumi.ResourceOptions
    """With the dependencies, `protect` and retention, and without a parent."""


@dataclass(eq=False)
class PulumiExecutor:
    component: pulumi.Resource
    name: str
    domain: Domain[Any]
    session: Session
    inputs: Inputs
    ledger: Remember
    is_swept: bool = True
    stops: bool = field(default=True, init=False)

    gates: list[pulumi.Resource] = field(default_factory=list)
    """The checks and the ledger, which all that is registered later waits for."""
    remote: dict[str, pulumi.CustomResource] = field(default_factory=dict)
    written: list[pulumi.CustomResource] = field(default_factory=list)

    @property
    def resources(self) -> list[pulumi.Resource]:
        return list(dict.fromkeys([*self.gates, *self.remote.values(), *self.written]))

    async def offload(self, work: Callable[[], Value]) -> Value:
        return await asyncio.to_thread(work)

    async def check(self, name: str, order: Order, waiting: Sequence[PlanLine]) -> Verdict:
        after = [self.session.check, *self.inputs.resources, *self.resources]
        opts = pulumi.ResourceOptions(parent=self.component, depends_on=after)
        self.gates.append(check := Check(f"{self.name}-{name}", Envelope(order, waiting), opts))
        return await check.verdict(probes_under_mocks=self.session.is_simulated)

    async def remember(self, records: Sequence[Record]) -> Sequence[Record]:
        return await self.ledger(self, records)

    async def provision(self, remote: Sequence[Remote]) -> Mapping[str, Json]:
        for entry in (entry for entry in remote if entry.key not in self.remote):
            if entry.is_secret:
                self.inputs.secrets |= Secrets.of(entry.spec)
            opts = pulumi.ResourceOptions(
                depends_on=[*self.gates, *(self.remote[key] for key in entry.after if key in self.remote)],
                protect=sdk.is_protected(self.component) or None,
                retain_on_delete=entry.retain,
            )
            scope = Scope(
                self.component, self.name, self.session.child_name, self.inputs.restore, self.remote, opts
            )
            self.remote[entry.key] = import_module(f"clearance.{self.domain.name}.cloud").register(
                entry, scope
            )
            self.session.declared.add(f"{self.domain.name}:{entry.key}")
        wanted = {e.key: {name: getattr(self.remote[e.key], name) for name in e.outputs} for e in remote}
        ids: dict[str, Json] = await Inputs().resolve(wanted)
        return ids

    async def write(self, settled: Settlement) -> None:
        urn = await self.component.urn.future() or ""
        writer = Writer(self.session, self.inputs, self.component, urn, is_swept=self.is_swept)
        self.written += writer.write(settled, self.gates, self.remote)
        await require_success([*self.remote.values(), *self.written])


async def require_success(resources: Sequence[pulumi.CustomResource]) -> None:
    """With `--continue-on-error`, the engine would go on to delete what a failed write was to replace.

    It deletes nothing once the program has failed.
    """
    if not pulumi.runtime.is_dry_run() and not all(await asyncio.gather(*(r.id.future() for r in resources))):
        message = "A write has failed or was left out, so nothing is removed."
        remedy = "Mend what the engine reports, and run `up` without `--continue-on-error` or `--target`."
        raise ClearanceError(error("cluster.incomplete", KEY, message, remedy))
