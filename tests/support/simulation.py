"""The in-memory executor: a whole stack's `up` and `destroy` without the engine, on any `Api`.

Like the engine, it deletes the old sweeps and the grants that a run leaves out, if the run succeeds.
"""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

from clearance.core import wire
from clearance.core.errors import ClearanceError
from clearance.core.probe import judge
from clearance.core.redaction import Secrets
from clearance.core.unknown import digest
from clearance.kube import patching
from clearance.kube.reader import Reader
from clearance.planning import batching
from clearance.planning.claims import marked_fields, marked_manifest
from clearance.planning.domain import DELIVERY, load_domain
from clearance.planning.evaluate import at_once, evaluate
from clearance.planning.ledger import uncovered
from clearance.planning.marks import Holdings
from clearance.planning.ownership import Owner, OwnerMark
from clearance.planning.plan import Mode
from clearance.planning.removal import still_remembered
from clearance.planning.run import Run, Stage
from clearance.stack.config import parse_stack
from clearance.stack.sections import DOMAINS

_APPLY = {"fieldManager": "clearance", "force": "true"}


@dataclass
class State:
    """What the engine would keep."""

    memories: dict = field(default_factory=dict)
    ledgers: dict = field(default_factory=dict)
    """Records by domain."""
    remote: dict = field(default_factory=dict)
    """The entries that exist in the cloud, by domain and key."""
    adopted: set = field(default_factory=set)
    """The keys of those that `destroy` leaves."""


@dataclass
class MemoryExecutor:
    state: State
    domain: str
    run: Run
    stops: bool = True
    writes: bool = True
    is_batched: bool = False
    declared: set = field(default_factory=set)
    """The keys of the grants."""

    async def offload(self, work):
        return work()

    def announce(self, keys):
        pass

    def count_steps(self, count):
        return 0

    def forewarn(self, notices):
        pass

    async def elsewhere(self):
        return frozenset()

    async def check(self, name, request):
        key, sent = f"{self.domain}-{name}", wire.receive(wire.send(request))
        verdict = judge(sent, self.state.memories.get(key, {}))
        if self.stops and any(finding.blocks for finding in verdict.findings):
            raise ClearanceError(*verdict.findings)
        self.state.memories[key] = json.loads(json.dumps(verdict.memory))
        return verdict

    async def remember(self, records, plan):
        self.is_batched = plan.is_batched
        before = self.state.ledgers.get(self.domain, [])
        rest = uncovered(before, records)
        if rest and self.run.reader:
            run = replace(self.run, reader=Reader(self.run.reader.api))
            rest = still_remembered(rest, records, plan.has_list, _domain_of(self.domain), run)
        self.state.ledgers[self.domain] = [*records, *rest]
        return before

    async def provision(self, remote, adopted):
        for entry in remote:
            self.declared.add(entry.key)
            self.state.remote[self.domain, entry.key] = entry
            self.state.adopted |= {entry.key} if adopted & set(entry.credentials) else set()
        return {e.key: {name: _guid(f"{e.key} {name}") for name in e.outputs} for e in remote}

    async def write(self, claimed):
        if self.writes:
            self.carry_out(claimed)

    async def sweep(self, doomed, spared):
        if self.writes:
            self.holdings.restore(spared)
            self.holdings.retire(doomed)

    @property
    def holdings(self):
        return Holdings(self.run.reader.api, self.run.owner, _domain_of(self.domain).rules)

    def carry_out(self, claimed):
        api, owner = self.run.reader.api, self.run.owner
        if self.is_batched:
            list(batching.apply_all(api, batching.due(claimed, owner)))
        for desired in (d for d in claimed.objects if d.mode is not Mode.RELEASE and not self.is_batched):
            manifest = marked_manifest(desired, live := claimed.live.get(desired.ref), owner)
            if desired.mode is Mode.WRITE or OwnerMark.on(live) != OwnerMark.on(manifest):
                assert api.apply(desired.ref.path, desired.key, manifest, _APPLY)
        for patch in (patch for patch in claimed.patches if patch.mode is Mode.WRITE):
            fields = marked_fields(patch, claimed.live.get(patch.ref), owner)
            if patch.edit:
                patch.edit(api, patch.ref, json.loads(json.dumps(fields)))
            else:
                assert patching.write(api, patch.ref, fields)


@dataclass
class Report:
    findings: list = field(default_factory=list)
    lines: list = field(default_factory=list)
    outputs: dict = field(default_factory=dict)
    credentials: dict = field(default_factory=dict)

    def add(self, outcome):
        self.findings += [*outcome.verdict.findings, *outcome.notices]
        self.lines += outcome.lines
        self.credentials |= {credential.subject: credential for credential in outcome.verdict.credentials}


@dataclass
class SimulatedStack:
    api: object
    name: str = "clearance/test"
    connection: object = None
    """For probes that open the cluster themselves."""
    state: State = field(default_factory=State)

    def up(self, secrets=(), **sections):
        """Raises `ClearanceError` where `pulumi up` would fail."""
        config = parse_stack({f"clearance:{name}": value for name, value in sections.items()})
        report, declared, done = Report(), set(), []
        for name in (name for name in DOMAINS if name in config.domains or name in self.state.ledgers):
            domain = load_domain(name) if name in config.domains else load_domain(name).without_a_plan()
            for component, part in domain.parts.items():
                run = Run(
                    owner=Owner(self.name, config.cluster.adopt, component),
                    project_dir=Path(),
                    stage=Stage.UP,
                    connection=self.connection,
                    reader=Reader(self.api),
                    holds=config.cluster.on_error == "hold",
                    prune=config.cluster.prune,
                    retain=config.cluster.retain,
                    waivers=config.waivers,
                    secrets=Secrets.of(secrets),
                    issued={k: v for _, each in done for k, v in each.writes.issued.items()},
                )
                executor = MemoryExecutor(self.state, component, run, declared=declared)
                outcome = at_once(evaluate(part, config.domains.get(name), run, executor))
                report.add(outcome)
                report.outputs[component] = outcome.writes.outputs
                done += [(executor, outcome)] if part.removal else []
        outcomes = [outcome for _, outcome in done]
        for outcome in (each for each in outcomes if each.settle):
            report.add(at_once(outcome.settle(outcomes, Reader(self.api))))
        for executor, _ in done:
            executor.holdings.remove(self.state.ledgers[executor.domain], only_retired=True)
        self._revoke_all_but(declared)
        return report

    def destroy(self):
        """How each place has ended."""
        self._revoke_all_but(self.state.adopted)
        ended = {}
        for name, records in self.state.ledgers.items():
            ended |= Holdings(self.api, Owner(self.name, holder=name), _domain_of(name).rules).destroy(
                records
            )
        self.state = State(remote=self.state.remote)
        return ended

    def _revoke_all_but(self, keys):
        self.state.remote = {k: e for k, e in self.state.remote.items() if e.key in keys or e.retain}


def _domain_of(component):
    return load_domain(component.removesuffix(DELIVERY))


def _guid(text):
    hexed = digest(text)
    return f"{hexed[:8]}-{hexed[8:12]}-{hexed[12:16]}-{hexed[16:20]}-{hexed[20:32]}"
