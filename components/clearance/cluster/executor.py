"""Carries the pipeline out through the engine, as the children of one component."""

import asyncio
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import pulumi

from clearance.cluster import sdk
from clearance.cluster.batch_resource import Batch
from clearance.cluster.check import FOREWARNING, Check
from clearance.cluster.inputs import Inputs
from clearance.cluster.ledger import Ledger, refuse_unretained_files
from clearance.cluster.lock_resource import Lock
from clearance.cluster.session import Session
from clearance.cluster.sweep_resource import Sweep
from clearance.cluster.writer import Writer
from clearance.core.check_resource import note
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, error
from clearance.core.probe import CheckRequest, Verdict
from clearance.core.redaction import Secrets
from clearance.core.report import render_findings
from clearance.core.types import Json
from clearance.kube.identity import KEY
from clearance.planning import batching
from clearance.planning.claims import ClaimedWrites
from clearance.planning.domain import Domain
from clearance.planning.ledger import Record, encode_records
from clearance.planning.plan import CloudResource, Plan

_PROGRESS_SECONDS = 2

Value = TypeVar("Value")


@dataclass(frozen=True)
class CloudScope:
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
    emptied: str
    """The line of code that declares the component with nothing in it."""
    stops: bool = field(default=True, init=False)

    gates: list[pulumi.Resource] = field(default_factory=list)
    """The checks, the ledger and its first lock, which all that is registered later waits for."""
    remote: dict[str, pulumi.CustomResource] = field(default_factory=dict)
    written: list[pulumi.CustomResource] = field(default_factory=list)
    _ledger: Ledger | None = None
    _is_batched: bool = False
    _is_first: bool = False
    """The ledger is empty, or was last written by a release before 0.2. So no old sweep knows its places."""
    _is_upgrade: bool = False
    """It is the latter."""

    def __post_init__(self) -> None:
        self.session.announcements[self.session.owner.holder] = asyncio.get_running_loop().create_future()

    @property
    def resources(self) -> list[pulumi.Resource]:
        return list(dict.fromkeys([*self.gates, *self.remote.values(), *self.written]))

    async def offload(self, work: Callable[[], Value]) -> Value:
        return await asyncio.to_thread(work)

    def announce(self, keys: Set[str]) -> None:
        if not (own := self.session.announcements[self.session.owner.holder]).done():
            own.set_result(keys)

    async def elsewhere(self) -> Set[str]:
        """Only a component that has all its inputs is waited for, so none of them waits for this one."""
        others = (
            keys for holder, keys in self.session.announcements.items() if holder != self.session.owner.holder
        )
        return frozenset[str]().union(*await asyncio.gather(*others))

    def count_steps(self, count: int) -> int:
        steps = sdk.program_state("steps")
        earlier: int = steps.get("count", 0)
        steps["count"] = earlier + count
        return earlier

    def forewarn(self, notices: Sequence[Finding]) -> None:
        if notices:
            pulumi.log.warn(f"{FOREWARNING}\n{render_findings(notices)}", self.component)
        note(notices)

    async def check(self, name: str, request: CheckRequest) -> Verdict:
        await self.session.admission
        after = [self.session.check, *self.inputs.resources, *self.resources]
        opts = pulumi.ResourceOptions(parent=self.component, depends_on=after)
        self.gates.append(check := Check(f"{self.name}-{name}", request, opts))
        return await check.verdict(probes_under_mocks=self.session.is_simulated)

    async def remember(self, records: Sequence[Record], plan: Plan) -> Sequence[Record]:
        session, self._is_batched = self.session, plan.is_batched
        if plan.is_batched and sdk.is_protected(self.component):
            message = "The engine cannot protect the objects of a batch."
            remedy = "Turn `batch` off, or declare the component without `protect`."
            raise ClearanceError(error("config.invalid", f"{self.domain.key}.batch", message, remedy))
        opts = self._after_all()
        # Before 0.2, a ledger was a child of the `Cluster`.
        opts.aliases = [
            pulumi.Alias(name=session.child_name(slot_of(self.component)), parent=session.resource)
        ]
        props = self._identity() | {"prune": session.config.prune, "hasList": plan.has_list}
        props |= {"moveTo": session.config.move_to} if session.config.move_to else {}
        self._ledger = Ledger(f"{self.name}-ledger", records, props, opts)
        self.gates.append(self._ledger)
        await require_success([self._ledger])
        if (before := await self._ledger.earlier_records()) is None:
            raise _incomplete()
        self._is_first = not any(record.holder for record in before)
        self._is_upgrade = self._is_first and bool(before)
        if self._is_upgrade and sdk.is_protected(self.component):
            refuse_unretained_files(before)
        self.gates.append(self._lock("first-lock"))
        return before

    async def provision(self, remote: Sequence[CloudResource], adopted: Set[str]) -> Mapping[str, Json]:
        for entry in (entry for entry in remote if entry.key not in self.remote):
            if entry.is_secret:
                self.inputs.secrets |= Secrets.of(entry.spec)
            opts = pulumi.ResourceOptions(
                depends_on=[*self.gates, *(self.remote[key] for key in entry.after if key in self.remote)],
                protect=sdk.is_protected(self.component) or None,
                retain_on_delete=entry.retain,
                deleted_with=None
                if adopted.isdisjoint(entry.credentials)
                else pulumi.runtime.get_root_resource(),
            )
            scope = CloudScope(
                self.component, self.name, self.session.child_name, self.inputs.restore, self.remote, opts
            )
            assert self.domain.cloud, f"The domain {self.domain.name} plans a cloud resource without `cloud`."
            self.remote[entry.key] = self.domain.cloud()(entry, scope)
        wanted = {e.key: {name: getattr(self.remote[e.key], name) for name in e.outputs} for e in remote}
        with sdk.ending_quietly():
            ids: dict[str, Json] = await Inputs().resolve(wanted)
        return ids

    async def write(self, claimed: ClaimedWrites) -> None:
        writer = Writer(self.session, self.inputs, self.component, is_upgrade=self._is_upgrade)
        if self._is_batched:
            writer.reserve(claimed.objects)
            await self._write_batch(claimed)
            claimed = replace(claimed, objects=[])
        self.written += writer.write(claimed, self.gates, self.remote)
        await require_success([*self.remote.values(), *self.written])

    async def sweep(self, doomed: Sequence[Record], spared: Sequence[Record]) -> None:
        assert self._ledger
        props = self._identity() | {
            "records": self._ledger.records,
            "doomed": encode_records(doomed) if doomed else "",
            "spared": encode_records(spared) if spared else "",
            "isFirst": self._is_first,
        }
        self.written.append(Sweep(f"{self.name}-sweep", props, self._after_all()))
        self.written.append(self._lock("lock"))

    def _lock(self, name: str) -> Lock:
        """The first guards the ledger even if the run then fails. The last guards the grants too."""
        assert self._ledger
        props = self._identity() | {
            "component": slot_of(self.component),
            "emptied": self.inputs.secrets.mask(self.emptied),
            "ledger": self._ledger.id,
            "records": self._ledger.records,
        }
        return Lock(f"{self.name}-{name}", props, self._after_all())

    def _identity(self) -> dict[str, Any]:
        owner = json.dumps({"name": self.session.owner.name, "holder": self.session.owner.holder})
        return self.session.stored() | {"owner": owner, "domain": self.domain.name}

    def _after_all(self) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(parent=self.component, depends_on=self.resources)

    async def _write_batch(self, claimed: ClaimedWrites) -> None:
        manifests = batching.due(claimed, self.session.owner)
        # With a proof there are two: what the proof needs is written before it.
        name = f"{self.name}-batch" + "-rest" * any(isinstance(other, Batch) for other in self.written)
        self.written.append(batch := Batch(name, len(manifests), self._after_all()))
        await require_success([batch])
        is_allowed, api = await batch.is_allowed(), self.session.api
        if not (manifests and api) or pulumi.runtime.is_dry_run() or sdk.is_mocked():
            return
        if not is_allowed:
            raise _incomplete()
        steps = batching.apply_all(api, manifests)
        while (done := await asyncio.to_thread(_advance, steps)) is not None:
            pulumi.log.info(f"Wrote {done:,} of {len(manifests):,} objects.", batch, ephemeral=True)


def slot_of(component: pulumi.Resource) -> str:
    return f"{component.pulumi_resource_type.rpartition(':')[2]}/{component.pulumi_resource_name}"


def _advance(steps: Iterator[int]) -> int | None:
    """The count after some seconds, or None at the end."""
    deadline = time.monotonic() + _PROGRESS_SECONDS
    return next((done for done in steps if time.monotonic() > deadline), None)


def _incomplete() -> ClearanceError:
    message = "A write has failed or was left out, so nothing is removed."
    remedy = "Correct what the engine reports, and run `up` without `--continue-on-error` or `--target`."
    return ClearanceError(error("cluster.incomplete", KEY, message, remedy))


async def require_success(resources: Sequence[pulumi.CustomResource]) -> None:
    """With `--continue-on-error`, the engine would go on to delete what a failed write was to replace.

    It deletes nothing once the program has failed. A step that it skips for a failed dependency gets its
    inputs back as outputs, a receipt included, so only the missing id tells.
    """
    if not pulumi.runtime.is_dry_run():
        with sdk.ending_quietly():
            if not all(await asyncio.gather(*(resource.id.future() for resource in resources))):
                raise _incomplete()
