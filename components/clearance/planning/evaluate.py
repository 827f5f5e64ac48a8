"""The one pipeline: plan, claim, check, remember, provision, prove, write, confirm, sweep."""

from collections import defaultdict
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from clearance.core.comparison import WORSE, worse
from clearance.core.credential import Credential
from clearance.core.errors import ClearanceError
from clearance.core.findings import BROKEN, Finding, Severity
from clearance.core.planlines import Mark, PlanLine
from clearance.core.probe import CheckRequest, Probe, Verdict, judge
from clearance.core.redaction import Secrets
from clearance.core.types import Json
from clearance.kube.kinds import Ref
from clearance.kube.reader import Reader
from clearance.planning.batching import create_namespaces, one_by_one, too_slow
from clearance.planning.claims import ClaimedWrites, claim, find_live, taken_over
from clearance.planning.description import describe
from clearance.planning.domain import Config, Domain
from clearance.planning.executor import Executor
from clearance.planning.ledger import Record, Target, record_of, records_of, refs_in, unclaimed, uncovered
from clearance.planning.marks import in_place, marks_in
from clearance.planning.ownership import ADOPTED
from clearance.planning.plan import CloudResource, Decisions, Deliveries, Mode, Plan, Writes
from clearance.planning.removal import RemovalPlan, Remover, doubts_on_newcomers, refuse_a_move
from clearance.planning.run import Run, Stage

Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    verdict: Verdict
    """With every finding and credential, redacted."""
    writes: Writes
    claimed: ClaimedWrites
    held: frozenset[str] = frozenset()
    notices: Sequence[Finding] = ()
    late: Sequence[Finding] = ()
    """Those of the verdict's findings that came up after the checks."""
    lines: Sequence[PlanLine] = ()
    kept: Sequence[Record] = ()
    """What earlier runs delivered, is no longer in the plan, and stays."""
    settle: "Settle | None" = None
    """An issuer's last step, for when all components have written. Its outcome has only what is new."""


Settle = Callable[[Sequence[Outcome], Reader | None], Coroutine[Any, Any, Outcome]]
"""Takes the outcomes of all components of a `Cluster`, and a fresh reader of it."""


async def evaluate(domain: Domain[Config], config: Config, run: Run, executor: Executor) -> Outcome:
    plan = await executor.offload(lambda: domain.plan(config, run))
    evaluation = _Evaluation(domain, plan, run, executor, run.secrets | plan.secrets)
    return await evaluation.outcome()


def at_once(steps: Coroutine[Any, Any, Value]) -> Value:
    """Runs the pipeline with an executor that never waits, and so needs no event loop."""
    try:
        steps.send(None)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    raise AssertionError("the executor waited")


@dataclass
class _Evaluation:
    domain: Domain[Any]
    plan: Plan
    run: Run
    executor: Executor
    secrets: Secrets
    """All that must not be shown."""

    decisions: Decisions = field(default_factory=Decisions)
    credentials: dict[str, Credential] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    """As they were judged."""
    notices: list[Finding] = field(default_factory=list)
    seen: set[Finding] = field(default_factory=set)
    """As they were before any waiver."""
    proved: set[str] = field(default_factory=set)
    delivered: set[str] = field(default_factory=set)
    last: tuple[Writes, ClaimedWrites] | None = None
    written: set[Ref] = field(default_factory=set)
    removals: RemovalPlan = field(default_factory=RemovalPlan)
    leftovers: Sequence[Record] = ()

    async def outcome(self) -> Outcome:
        plan, run, executor = self.plan, self.run, self.executor
        self.credentials = {c.subject: c.with_findings(()) for c in plan.credentials}
        writes, claimed = await self._claim()
        steps = 0 if plan.is_batched else one_by_one(claimed)
        executor.forewarn(too_slow(executor.count_steps(steps), steps, self.domain, run))
        own = [finding.about(c.subject) for c in plan.credentials for finding in c.findings]
        # What a credential says of itself need not be said of each of its objects too.
        said = {(finding.credential, finding.check) for finding in own}
        of_objects = (f for f in claimed.findings if (f.credential, f.check) not in said)
        known = [*plan.findings, *own, *run.unread, *writes.findings, *of_objects]
        waiting = describe(
            plan.credentials if run.reader else (), claimed, run.owner, self.secrets, remote=writes.remote
        )
        planned = self._records(writes, claimed)
        executor.announce({key for r in planned for key in (*r.claims(), *(e.key for e in r.remote))})
        verdict = await executor.check("check", self._request(known, plan.probe, waiting))
        self.decisions = Decisions(findings=verdict.findings, result=verdict.result)
        self._take(verdict)

        current = self._records(writes, claimed) if self.decisions.held else planned
        before = await self._recall(current, claimed) if self.domain.removal else ()
        unshown = len(self.findings)
        self._add(self.removals.findings)
        self._hold(verdict.rejected & self.delivered)
        writes, claimed = await self._claim()
        if self._compare_again(writes.compared):
            writes, claimed = await self._claim()
        late = self.findings[unshown:]
        if writes.remote or plan.proof:
            writes, claimed = await self._provision_and_prove(current, writes, claimed, waiting)
        checked = len(self.findings)
        self._add([*run.unread, *writes.findings, *claimed.findings])

        blocked = {f.credential or f.subject for f in self.findings if f.blocks}
        lines = describe(
            (c for c in self.credentials.values() if c.subject not in blocked and run.reader),
            claimed,
            run.owner,
            self.secrets,
            held=self.decisions.held,
            proved=self.proved,
            remote=writes.remote,
            before=before,
        )
        await executor.write(
            replace(claimed, objects=[o for o in claimed.objects if o.ref not in self.written])
        )
        if (confirm := plan.confirm) and run.stage is Stage.UP:
            self._add(await executor.offload(lambda: confirm(self.decisions)))
        if self.domain.removal and not plan.settle:
            await self._finish(current, claimed)
        shown = Verdict(
            self.secrets.redact(self.findings),
            verdict.result,
            credentials=[credential.redacted(self.secrets) for credential in self.credentials.values()],
        )
        return Outcome(
            verdict=shown,
            writes=writes,
            claimed=claimed,
            held=frozenset(self.decisions.held),
            notices=self.secrets.redact(dict.fromkeys([*self.notices, *writes.notices])),
            late=self.secrets.redact([*late, *self.findings[checked:]]),
            lines=[*lines, *writes.lines, *(() if plan.settle else self.removals.lines)],
            kept=self.removals.kept,
            settle=partial(self._settle, current, claimed) if plan.settle else None,
        )

    async def _settle(
        self, current: Sequence[Record], claimed: ClaimedWrites, all_: Sequence[Outcome], home: Reader | None
    ) -> Outcome:
        """Only now is it known who holds what was issued, so the removals are decided again."""
        settle, known = self.plan.settle, len(self.findings)
        assert settle
        places = {write.ref for outcome in all_ for write in outcome.claimed.writes}
        places.update(refs_in(record for outcome in all_ for record in outcome.kept))
        credentials = [credential for outcome in all_ for credential in outcome.verdict.credentials]
        going: dict[str, list[Ref]] = defaultdict(list)
        for record in self.removals.doomed:
            going[record.subject] += refs_in([record])
        deliveries = Deliveries(reader=home, places=places, credentials=credentials)
        end = await self.executor.offload(lambda: settle(self.decisions, deliveries, going))
        if end.obstacles:
            self.plan = replace(self.plan, obstacles={**self.plan.obstacles, **end.obstacles})
            self._hold(set(end.obstacles))
            await self._decide_removals(current, claimed)
            self._add(self.removals.findings)
        ending = (Target(ref, belongs_to=parent) for ref, parent in end.ending.items())
        self.removals.doomed += [record_of(place, self.run.owner) for place in ending]
        await self._finish(current, claimed)
        lines = [
            replace(line, text=f"{line.text}; {end.remarks[line.name]}")
            if line.mark is Mark.REMOVED and line.name in end.remarks
            else line
            for line in self.removals.lines
        ]
        timed = [
            replace(credential, due=end.due.get(subject), findings=(*credential.findings, *own))
            for subject, credential in self.credentials.items()
            for own in [[notice for notice in end.notices if notice.subject == subject]]
        ]
        return Outcome(
            verdict=Verdict(credentials=[credential.redacted(self.secrets) for credential in timed]),
            writes=Writes(),
            claimed=ClaimedWrites(),
            notices=self.secrets.redact([*self.findings[known:], *end.notices]),
            lines=[replace(line, text=self.secrets.mask(line.text)) for line in (*lines, *end.lines)],
        )

    async def _claim(self) -> tuple[Writes, ClaimedWrites]:
        def work() -> tuple[Writes, ClaimedWrites]:
            writes = self.plan.writes(self.decisions)
            if self.last and self.last[0] is writes and not self.decisions.held:
                return self.last
            return writes, claim(writes, self.run, self.decisions.held)

        self.last = await self.executor.offload(work)
        return self.last

    def _compare_again(self, compared: Sequence[Credential]) -> bool:
        """With what only the ledger has led to, such as a Secret that is no longer mounted."""
        setbacks: list[Finding] = []
        for again in compared:
            first = self.credentials[again.subject]
            self.credentials[again.subject] = replace(first, is_live=again.is_live, changes=again.changes)
            if not first.deployed and again.subject not in self.decisions.held:
                setbacks += filter(
                    None, [worse(replace(first, deployed=again.deployed), first.findings, self.run.now)]
                )
        self._add(setbacks)
        return bool(setbacks)

    def _records(self, writes: Writes, claimed: ClaimedWrites) -> list[Record]:
        if not self.domain.removal:
            return []
        return records_of(claimed.writes, writes.remote, self.credentials, self.decisions.held, self.run)

    async def _recall(self, current: Sequence[Record], claimed: ClaimedWrites) -> Sequence[Record]:
        run, plan = self.run, self.plan
        # Grants leave no trace in the cluster, so the ledger must not take them for gone while they may stay.
        is_final = plan.has_list and not self._doubtful(claimed)
        before = await self.executor.remember(current, replace(plan, has_list=is_final))
        rest = uncovered(before, current)
        if rest:
            rest = unclaimed(rest, await self.executor.elsewhere())

        def look() -> None:
            former = find_live(refs_in(rest), run)
            self.leftovers = in_place(rest, former, self.domain.rules, run.owner)
            if plan.namespace:
                refuse_a_move(self.leftovers, plan, current, self.domain.key, run)
            self.delivered |= {record.subject for record in self.leftovers if record.places}
            granted: dict[str, list[CloudResource]] = defaultdict(list)
            for record in before:
                granted[record.subject] += record.remote
            self.decisions = replace(self.decisions, granted=dict(granted), former=former)

        await self.executor.offload(look)
        await self._decide_removals(current, claimed)
        return before

    async def _decide_removals(self, current: Sequence[Record], claimed: ClaimedWrites) -> None:
        remover = Remover(self.domain, self.plan, self.run, self.leftovers, self.decisions.former)
        held, doubtful = self.decisions.held, self._doubtful(claimed) if self.leftovers else {}
        self.removals = await self.executor.offload(lambda: remover.decide(current, held, doubtful))
        self.decisions = replace(self.decisions, removed=self.removals.removed)
        self._hold(self.removals.held)

    def _doubtful(self, claimed: ClaimedWrites) -> dict[str, str]:
        return doubts_on_newcomers(self.credentials.values(), claimed, self.decisions.held)

    async def _finish(self, current: Sequence[Record], claimed: ClaimedWrites) -> None:
        """The engine deletes the grants that a run leaves out, so those that stay are declared again."""
        kept, owner = self.removals.kept, self.run.owner
        mark_of = marks_in({**self.decisions.former, **claimed.live}, self.domain.rules)
        adopted = {
            r.subject for r in kept if any((m := mark_of(r, p)) and m.origin == ADOPTED for p in r.places)
        }
        await self.executor.provision([entry for record in kept for entry in record.remote], adopted)
        # Held fields are not written, so they may still have a failed run's mark, or a former component's.
        held = {patch.key for patch in claimed.patches if patch.mode is Mode.HOLD}
        unwritten = [replace(r, places=tuple(p for p in r.places if p.key in held)) for r in current if held]
        spared = [
            replace(record, holder=mark.holder, places=(place,), remote=())
            for record in (*kept, *unwritten)
            for place in record.places
            if (mark := mark_of(record, place)) and mark.stack == owner.name and not place.retain
            if mark != owner.mark_over(mark, exists=True)
        ]
        # What the proof has held does not move after all.
        still_held = self.decisions.held - self.removals.removed
        # An entry has left its file already if the file was written.
        edited = {patch.ref for patch in claimed.patches if patch.shared and patch.mode is Mode.WRITE}
        doomed = [
            replace(record, places=places)
            for record in self.removals.doomed
            if (
                places := tuple(
                    p
                    for p in record.places
                    if p.ref not in edited and (p.shared or record.subject not in still_held)
                )
            )
        ]
        await self.executor.sweep(doomed, spared)

    async def _provision_and_prove(
        self, current: Sequence[Record], writes: Writes, claimed: ClaimedWrites, waiting: list[PlanLine]
    ) -> tuple[Writes, ClaimedWrites]:
        self.decisions = replace(self.decisions, ids=await self._provision(writes.remote, claimed))
        if proof := self.plan.proof:
            if writes.namespaces and self.run.stage is Stage.UP and (reader := self.run.reader):
                await self.executor.offload(lambda: create_namespaces(reader.api, writes.namespaces))
            early = [desired for desired in claimed.objects if desired.early]
            await self.executor.write(replace(claimed, objects=early, patches=[]))
            self.written |= {desired.ref for desired in early}
            if (issue := self.plan.issue) and self.run.stage is Stage.UP:
                made = await self.executor.offload(lambda: issue(self.decisions))
                self.decisions = replace(self.decisions, ids={**self.decisions.ids, **made})
            probe = await self.executor.offload(lambda: proof(self.decisions))
            verdict = await self.executor.check("proof", self._request([], probe, waiting))
            self._take(verdict)
            self.decisions = replace(self.decisions, findings=tuple(self.findings))
            self._hold(verdict.rejected & self.delivered)
            if self.removals.removed and self._doubtful(claimed):
                await self._decide_removals(current, claimed)
                self._add(self.removals.findings)
        writes, claimed = await self._claim()
        # What the proof has held goes on declaring its old grants, or this very run would revoke them.
        await self._provision(writes.remote, claimed)
        return writes, claimed

    async def _provision(self, remote: Sequence[CloudResource], claimed: ClaimedWrites) -> Mapping[str, Json]:
        return await self.executor.provision(remote, taken_over(claimed, self.run.owner) if remote else set())

    def _request(
        self, findings: Sequence[Finding], probe: Probe | None, waiting: Sequence[PlanLine] = ()
    ) -> CheckRequest:
        self.seen.update(findings)
        isolated = (c.subject for c in self.plan.credentials if c.discovered or self.run.holds)
        return CheckRequest(
            findings=findings,
            credentials=[c.with_findings(()) if c.findings else c for c in self.credentials.values()],
            isolated=frozenset(() if self.plan.is_gate else isolated),
            probe=probe,
            waivers=self.run.waivers,
            secrets=self.secrets,
            waiting=waiting,
        )

    def _take(self, verdict: Verdict) -> None:
        self.findings += verdict.findings
        self.notices += verdict.notices
        for credential in verdict.credentials:
            earlier = self.credentials.get(credential.subject, credential).findings
            findings = dict.fromkeys((*earlier, *credential.findings))
            self.credentials[credential.subject] = credential.with_findings(findings)
            live = {
                f.severity
                for f in credential.findings
                if f not in self.seen and f.check not in (BROKEN, WORSE)
            }
            if live == {Severity.OK}:
                self.proved.add(credential.subject)
        self.delivered |= {credential.subject for credential in verdict.credentials if credential.is_live}
        self._hold(verdict.failed | {c.subject for c in verdict.credentials if c.is_held})

    def _hold(self, subjects: set[str] | frozenset[str]) -> None:
        dependants = {c.subject for c in self.credentials.values() if not subjects.isdisjoint(c.needs)}
        self.decisions = replace(self.decisions, held=self.decisions.held | subjects | dependants)

    def _add(self, findings: Sequence[Finding]) -> None:
        """Those that came up after the check."""
        if late := [finding for finding in findings if finding not in self.seen]:
            verdict = judge(self._request(late, None), {})
            if self.executor.stops and any(finding.blocks for finding in verdict.findings):
                raise ClearanceError(*verdict.findings)
            self._take(verdict)
