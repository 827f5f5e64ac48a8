"""The end of a run, when every consumer has been written: which tokens end, and which deployers must stay."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, cached_property

from clearance.core import clock
from clearance.core.findings import Finding, has_error
from clearance.core.planlines import Mark, PlanLine
from clearance.core.refs import Ref
from clearance.deployers.act.tokens import stamp, supersede
from clearance.deployers.decide.accounts import Account
from clearance.deployers.decide.handover import handed_over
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
    api, given_up = run.reader.api, handed_over(going.values(), delivered, deliveries.credentials)
    if run.stage is Stage.UP:
        supersede(api, _live(given_up, Reader(api)), clock.now())
        refs = (each.config.account_of(each.entry) for each in delivered)
        stamp(api, _live(refs, Reader(api)), run.owner, clock.now())
    return _End(run, Reader(api), decisions, deliveries, given_up, clock.now()).settlement(accounts, going)


def _live(refs: Iterable[Ref], reader: Reader) -> list[LiveDeployer]:
    accounts = [ref for ref in refs if ref.kind == SERVICE_ACCOUNT]
    found = {
        ref: live for n in {a.namespace for a in accounts} for ref, live in deployers_in(n, reader).items()
    }
    return [found[ref] for ref in accounts if ref in found]


@dataclass
class _End:
    run: Run
    reader: Reader
    decisions: Decisions
    deliveries: Deliveries
    given_up: Set[Ref]
    now: datetime

    def settlement(self, accounts: Sequence[Account], going: Mapping[str, Sequence[Ref]]) -> Revocations:
        ending, due, lines = dict[Ref, Ref](), dict[str, datetime](), list[PlanLine]()
        notices: list[Finding] = []
        read = cache(lambda namespace: deployers_in(namespace, self.reader))
        # `prune` ends what has left the config, and is no leave to cut off the users of what stays.
        pruned = self.decisions.removed if self.run.prune else set()
        obstacles = dict(self._obstacles({s: refs for s, refs in going.items() if s not in pruned}))
        waits = (self._superseded(going[subject]) for subject in obstacles)
        looks = [self._look_again(since) for since in waits if since]
        for account in accounts:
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
            moments = [current.issued + entry.period, *looks, *filter(None, map(self._next_look, old))]
            # A preview cannot do what is due, and must not be repeated for it.
            if later := [each for each in moments if each > self.now or self.run.stage is Stage.UP]:
                due[subject] = min(later)
        everything = {ref for refs in going.values() for ref in refs}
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
        return self.now + max(_FIRST_RECHECK, self.now - since)

    def _obstacles(self, going: Mapping[str, Sequence[Ref]]) -> Iterator[tuple[str, Obstacle]]:
        """Only what this stack delivers counts. A tenant's copy of a token must not prevent its end."""
        failing = [c for c in self.deliveries.credentials if c.is_live and has_error(c.findings)]
        for subject, refs in going.items():
            users = [credential.subject for credential in failing if subject in credential.needs]
            if self.run.stage is Stage.UP and not users:
                held = (
                    ref
                    for live in _live(refs, self.reader)
                    for token in live.tokens
                    for ref in self._holders.of(token)
                )
                users = sorted({str(ref) for ref in held if ref in self.deliveries.places})
            if users:
                remedy = "Remove what uses it too. To revoke it now, run one `up` with `prune: true`."
                yield subject, Obstacle(IN_USE, f"it is still used by {', '.join(users)}", remedy)
            elif not self.run.prune and (clause := self._pods_to_wait_for(refs)):
                remedy = (
                    "Run `up` again after the rollout. To revoke it now, run one `up` with `prune: true`."
                )
                yield subject, Obstacle(KEPT, f"another deployer takes over from it, and {clause}", remedy)

    def _superseded(self, refs: Sequence[Ref]) -> datetime | None:
        tokens = (token for live in _live(refs, self.reader) for token in live.tokens)
        return max((token.superseded for token in tokens if token.superseded), default=None)

    def _pods_to_wait_for(self, refs: Sequence[Ref]) -> str | None:
        """A clause, if clouddriver may still sign in as this deployer for an account that stays."""
        if self.run.stage is not Stage.UP and not self.given_up.isdisjoint(refs):
            return "clouddriver signs in with it until it has restarted"
        since = self._superseded(refs)
        return next(self._holders.loading(self.deliveries.places, since), None) if since else None

    @cached_property
    def _holders(self) -> Holders:
        assert self.deliveries.reader
        namespaces = {ref.namespace for ref in self.deliveries.places if ref.kind == SECRET}
        return Holders.read(self.deliveries.reader, namespaces)
