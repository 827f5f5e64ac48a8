"""The life of every domain's component: resolve its arguments, and run the pipeline through the engine."""

import asyncio
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import pulumi
from pydantic.alias_generators import to_camel

from clearance.args import WaiverArgs
from clearance.cluster import pending
from clearance.cluster.check import as_records, show
from clearance.cluster.component import Cluster
from clearance.cluster.executor import PulumiExecutor, slot_of
from clearance.cluster.guard_resource import Guard
from clearance.cluster.inputs import Inputs, as_run_error, is_plain, later
from clearance.cluster.session import Session
from clearance.core import journal
from clearance.core.check_resource import note
from clearance.core.config import ConfigModel, parse
from clearance.core.findings import Finding
from clearance.core.outputs import FindingRecord
from clearance.core.planlines import render_plan
from clearance.core.redaction import Secrets
from clearance.core.types import Json
from clearance.core.unknown import digest
from clearance.core.waivers import Waiver, parse_waivers
from clearance.kube.kinds import NAMESPACE, Ref
from clearance.planning.domain import Domain
from clearance.planning.evaluate import Outcome, evaluate
from clearance.planning.report import tell_tenants

Config = TypeVar("Config", bound=ConfigModel)
Value = TypeVar("Value")

Waivers = Sequence[Waiver | WaiverArgs]


@dataclass(frozen=True)
class Done:
    executor: PulumiExecutor
    outcome: Outcome


class PlannedComponent(pulumi.ComponentResource, Generic[Config]):
    """Children are registered from a task that always runs, so unknown values never preview as deletions."""

    findings: pulumi.Output[list[FindingRecord]]
    """All but the `ok` ones."""
    summary: pulumi.Output[Any]
    """The section's stack output."""

    def __init__(
        self,
        kind: str,
        name: str,
        domain: Domain[Config],
        cluster: Cluster,
        waive: Waivers,
        opts: pulumi.ResourceOptions | None,
        /,
        **arguments: Any,
    ) -> None:
        self._domain, self._inputs = domain, Inputs()
        # So that an error names a key as stack files spell it.
        arguments = {to_camel(key): value for key, value in arguments.items()}
        if is_plain(arguments):
            # Fail at the caller's line, before anything is registered.
            with as_run_error(self._inputs):
                parse(domain.model, arguments, domain.key)
        super().__init__(f"clearance:index:{kind}", name, None, opts)
        self._done = asyncio.ensure_future(
            self._run(name, cluster, arguments, waive, opts and opts.depends_on)
        )
        if domain.removal:
            cluster.members[slot_of(self)] = self._done
            if cluster.sections is not None:
                cluster.sections[slot_of(self)] = domain.name
        if domain.delivery:
            cluster.issuers.append(self._done)
            # No other output waits for it, so that a consumer may depend on the component.
            self._last_findings = later(self._settle(cluster))
        done = later(self._done)
        self._guard = Guard(
            f"{name}-guard",
            {key: done.apply(partial(_guarded, key)) for key in ("connection", "clusterUid")},
            pulumi.ResourceOptions(parent=self, depends_on=done.apply(lambda d: d.executor.resources)),
        )
        self.findings = self.output(lambda outcome: as_records(outcome.verdict.findings))
        self.summary = self.output(lambda outcome: outcome.writes.outputs)
        self.register_outputs({})

    def output(self, pick: Callable[[Outcome], Value]) -> pulumi.Output[Value]:
        """An Output of the component. What uses it waits for the check and for every write."""

        def value(_urn: str) -> Any:
            restored = self._inputs.restore(pick(self._done.result().outcome))
            # `from_input` makes an Output of every leaf, which takes a second for 10,000 of them.
            return restored if is_plain(restored) else pulumi.Output.from_input(restored)

        return self._guard.urn.apply(value)

    def _emptied(self, config: Config) -> Json:
        """The arguments with which it delivers nothing, and removes what it has declared."""
        return {}

    def _emptied_line(self, config: Config) -> str:
        keywords = "".join(f", {key}={json.dumps(value)}" for key, value in self._emptied(config).items())
        kind, _, name = slot_of(self).partition("/")
        return f"{kind}({json.dumps(name)}, cluster=cluster{keywords})"

    async def _settle(self, cluster: Cluster) -> list[FindingRecord]:
        written = await cluster.written()
        outcomes = [done.outcome for done in written if isinstance(done, Done)]
        if len(outcomes) == len(written) and (settle := (await self._done).outcome.settle):
            with as_run_error(self._inputs):
                outcome = await settle(outcomes, (await cluster.session).run(Secrets()).reader)
            self._tell(outcome, outcome.notices)
            return as_records(outcome.notices)
        return []

    def _tell(self, outcome: Outcome, notices: Sequence[Finding]) -> None:
        if not pulumi.runtime.is_dry_run():
            journal.record("done", ({"name": line.name} for line in outcome.lines))
        note(outcome.verdict.findings, outcome.verdict.credentials)
        show([*outcome.late, *notices], self)
        note(notices, lines=outcome.lines)
        if outcome.lines:
            pulumi.log.info(f"Plan:\n{render_plan(outcome.lines)}", self)

    def _guards(self, config: Config, done: Done) -> list[pulumi.CustomResource]:
        """Resources that are there to refuse a deletion, and write nothing."""
        return []

    async def _run(
        self,
        name: str,
        cluster: Cluster,
        arguments: Json,
        waive: Waivers,
        depends_on: object,
    ) -> Done:
        # The URN comes once all that the component depends on is there, so nothing is read before that.
        place = (await self.urn.future() or "").split("::", 2)[2]
        session, inputs, domain = await cluster.session, self._inputs, self._domain
        session = replace(session, owner=replace(session.owner, holder=digest(place)[:12]))
        with as_run_error(inputs):
            inputs.secrets |= session.secrets
            config = parse(domain.model, await inputs.resolve(arguments), domain.key)
            waivers = parse_waivers(await inputs.resolve(waive))
            inputs.secrets = domain.with_respellings(inputs.secrets)
            if target := domain.target(config):
                session = await asyncio.to_thread(session.on, target, domain.key, self)
            issuers = await cluster.issued(domain.wants(config))
            if cluster.sections is not None and not domain.delivery:
                # A stack file has no `depends_on`, and an issuer may create the namespaces of the others.
                await asyncio.gather(*cluster.issuers)
            awaited = await pending.among(depends_on, inputs.resources, session.run(inputs.secrets))
            awaited |= dict.fromkeys(_namespaces_to_come(cluster, session))
            executor = PulumiExecutor(self, name, domain, session, inputs, self._emptied_line(config))
            inputs.resources.update(*(issuer.executor.resources for issuer in issuers))
            issued = {k: v for issuer in issuers for k, v in issuer.outcome.writes.issued.items()}
            run = replace(session.run(inputs.secrets, waivers, awaited), issued=issued)
            try:
                outcome = await evaluate(domain, config, run, executor)
                cluster.claim_names(outcome.writes.issued, domain.key)
            finally:
                executor.announce(frozenset())
                # On the wrong cluster, whatever else has failed is beside the point.
                await session.admission
        unreported = await asyncio.to_thread(tell_tenants, domain, config, run, outcome)
        self._tell(outcome, [*outcome.notices, *unreported])
        executor.written += self._guards(config, Done(executor, outcome))
        return Done(executor, outcome)


def _namespaces_to_come(cluster: Cluster, session: Session) -> Iterator[Ref]:
    """Those that the issuers which are done would have created, if this were no preview."""
    for done in (each.result() for each in cluster.issuers if each.done() and not each.exception()):
        if pulumi.runtime.is_dry_run() and done.executor.session.uid == session.uid:
            yield from (NAMESPACE.ref("", name) for name in done.outcome.writes.namespaces)


def _guarded(key: str, done: Done) -> Any:
    """What only looks needs no guard."""
    return done.executor.session.stored()[key] if done.outcome.claimed.writes or done.outcome.kept else ""
