"""The end of a run, when every consumer has been written: which tokens end, and which deployers must stay."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, cached_property

from clearance.core import clock
from clearance.core.findings import Finding, has_error
from clearance.core.planlines import Mark, PlanLine
from clearance.core.refs import Ref
from clearance.deployers.act.tokens import stamp
from clearance.deployers.decide.accounts import Account
from clearance.deployers.decide.handover import accounts_by_deployer
from clearance.deployers.decide.offboarding import what_stays
from clearance.deployers.decide.rotation import OldToken, cannot_revoke, old_tokens, overdue
from clearance.deployers.read.holders import Holders
from clearance.deployers.read.tokens import LiveDeployer, deployers_in
from clearance.kube.kinds import SECRET, SERVICE_ACCOUNT
from clearance.kube.reader import Reader
from clearance.planning.plan import Decisions, Deliveries, Obstacle, Revocations
from clearance.planning.removal import IN_USE, KEPT
from clearance.planning.run import Run, Stage

_FIRST_RECHECK = timedelta(seconds=30)
_LAST_RECHECK = timedelta(hours=1)
_AFTER_THE_ROLLOUT = (
    "Run `up` again after clouddriver's rollout. If none has begun, start one with "
    "`kubectl rollout restart`. To revoke it now, run one `up` with `prune: true`."
)


def settle(
    accounts: Sequence[Account],
    run: Run,
    decisions: Decisions,
    deliveries: Deliveries,
    going: Mapping[str, Sequence[Ref]],
) -> Revocations:
    if run.reader is None or deliveries.reader is None or run.offline or run.unread:
        return Revocations()
    delivered = [each for each in accounts if each.entry.subject not in decisions.held]
    served = accounts_by_deployer(deliveries.credentials)
    if run.stage is Stage.UP and delivered:
        live = deployers_in(delivered[0].config.namespace, Reader(run.reader.api))
        refs = (each.config.account_of(each.entry) for each in delivered)
        stamp(run.reader.api, (live[ref] for ref in refs if ref in live), served, run.owner, clock.now())
    return _End(run, Reader(run.reader.api), accounts, served, decisions, deliveries, clock.now()).settlement(
        going
    )


@dataclass
class _End:
    run: Run
    reader: Reader
    accounts: Sequence[Account]
    served: Mapping[str, Set[str]]
    decisions: Decisions
    deliveries: Deliveries
    now: datetime

    def settlement(self, going: Mapping[str, Sequence[Ref]]) -> Revocations:
        ending, due, lines = dict[Ref, Ref](), dict[str, datetime](), list[PlanLine]()
        notices: list[Finding] = []
        read = cache(lambda namespace: deployers_in(namespace, self.reader))
        # `prune` ends what has left the config, and is no leave to cut off the users of what stays.
        pruned = self.decisions.removed if self.run.prune else set()
        obstacles = dict(self._obstacles({s: refs for s, refs in going.items() if s not in pruned}))
        awaited = {each.entry.subject for subject in obstacles for each in self._successors(going[subject])}
        for account in self.accounts:
            entry, subject = account.entry, account.entry.subject
            live = read(account.config.namespace).get(account.config.account_of(entry))
            if live is None or (current := live.last_delivered) is None:
                continue
            notices += filter(None, [overdue(subject, current, entry.period, self.now)])
            if subject in self.decisions.held:
                continue
            if account.live and self.decisions.has_forgotten(subject) and not self.run.retain:
                ending |= {
                    ref: ref for ref in {*account.live.bindings} - {*account.config.bindings_of(entry)}
                }
            ends = () if subject in obstacles else going.get(subject, ())
            for former in (ref for ref in ends if ref.kind == SERVICE_ACCOUNT):
                lines.append(PlanLine(Mark.CHANGED, subject, f"revokes {former}, and its tokens with it"))
            old = list(
                old_tokens(live, timedelta(hours=entry.overlap_hours), self.now, lambda: self._holders)
            )
            notices += (cannot_revoke(subject, each) for each in old if each.hindrances)
            for token in (each.token for each in old if each.may_end(self.now)):
                ending[token.ref] = live.ref
                lines.append(PlanLine(Mark.CHANGED, subject, f"revokes the old token in {token.ref}"))
            moments = [current.issued + entry.period, *filter(None, map(self._next_look, old))]
            if subject in awaited:
                moments.append(self._look_again(current.delivered or self.now))
            # A preview cannot do what is due, and must not be repeated for it.
            if later := [each for each in moments if each > self.now or self.run.stage is Stage.UP]:
                due[subject] = min(later)
        everything = {ref for subject, refs in going.items() if subject not in obstacles for ref in refs}
        remarks = {
            subject: what_stays(going[subject], everything, self.deliveries.credentials, self.run)
            for subject in self.decisions.removed & going.keys()
        }
        return Revocations(
            ending=ending, obstacles=obstacles, due=due, notices=notices, lines=lines, remarks=remarks
        )

    def _next_look(self, old: OldToken) -> datetime | None:
        if old.overlap_end is None or old.may_end(self.now):
            return None
        return self._look_again(old.overlap_end) if old.hindrances else old.overlap_end

    def _look_again(self, since: datetime) -> datetime:
        """No event says that a rollout has ended or a copy was replaced, so it looks ever less often."""
        return self.now + min(max(_FIRST_RECHECK, self.now - since), _LAST_RECHECK)

    def _obstacles(self, going: Mapping[str, Sequence[Ref]]) -> Iterator[tuple[str, Obstacle]]:
        """Only what this stack delivers counts. A tenant's copy of a token must not prevent its end."""
        failing = [c for c in self.deliveries.credentials if c.is_live and has_error(c.findings)]
        for subject, refs in going.items():
            users = [credential.subject for credential in failing if subject in credential.needs]
            if self.run.stage is Stage.UP and not users:
                held = (
                    ref
                    for live in self._live(refs)
                    for token in live.tokens
                    for ref in self._holders.of(token)
                )
                users = sorted({str(ref) for ref in held if ref in self.deliveries.places})
            if users:
                remedy = "Remove what uses it too. To revoke it now, run one `up` with `prune: true`."
                yield subject, Obstacle(IN_USE, f"it is still used by {', '.join(users)}", remedy)
            elif not self.run.prune and (reason := next(self._handovers(refs), None)):
                yield subject, Obstacle(KEPT, reason, _AFTER_THE_ROLLOUT)

    def _successors(self, refs: Sequence[Ref]) -> list[Account]:
        """The deployers that now serve an account of the one that has these objects."""
        former = {
            each for live in self._live(refs) if live.last_delivered for each in live.last_delivered.serves
        }
        return [each for each in self.accounts if former & self.served.get(each.entry.subject, set())]

    def _handovers(self, refs: Sequence[Ref]) -> Iterator[str]:
        """Why clouddriver may still sign in as a deployer that leaves, for an account that stays."""
        for successor in self._successors(refs):
            for clause in self._loading(successor):
                yield f"{successor.entry.subject} takes over from it, and {clause}"

    def _loading(self, account: Account) -> Iterable[str]:
        live = next(self._live([account.config.account_of(account.entry)]), None)
        token = live.last_delivered if live else None
        consumers = (c for c in self.deliveries.credentials if account.entry.subject in c.needs)
        is_unwritten = self.run.stage is not Stage.UP and any(consumer.changes for consumer in consumers)
        if is_unwritten or not (token and token.delivered):
            return ["clouddriver has yet to load that one's token"]
        return self._holders.still_loading(token, token.delivered)

    def _live(self, refs: Sequence[Ref]) -> Iterator[LiveDeployer]:
        for ref in (each for each in refs if each.kind == SERVICE_ACCOUNT):
            yield from filter(None, [deployers_in(ref.namespace, self.reader).get(ref)])

    @cached_property
    def _holders(self) -> Holders:
        assert self.deliveries.reader
        namespaces = {ref.namespace for ref in self.deliveries.places if ref.kind == SECRET}
        return Holders.read(self.deliveries.reader, namespaces)
