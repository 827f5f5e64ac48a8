"""A removal needs a reason. This is the one place that decides on it, for every domain."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from clearance.core.credential import Credential
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Severity, error, has_error, warning
from clearance.core.planlines import Mark, PlanLine
from clearance.core.report import some
from clearance.core.types import Json
from clearance.core.waiving import waive
from clearance.graph.users import users_of
from clearance.kube.kinds import Ref
from clearance.planning.claims import ClaimedWrites, find_live
from clearance.planning.domain import Domain
from clearance.planning.ledger import Record, Target, refs_in
from clearance.planning.marks import in_place, marks_in, was_taken_over
from clearance.planning.plan import Mode, Obstacle, Plan
from clearance.planning.run import Run

KEPT, IN_USE = "cluster.kept", "cluster.in-use"
_REPLACEMENT = "cluster.replacement"
_PRUNE = "run one `up` with `prune: true` in clearance:cluster"
_MOST_USERS = 5


@dataclass(frozen=True)
class Removal:
    record: Record
    goes: bool
    reason: str = ""
    """Empty where there is nothing to tell, as for a place that a credential has merely moved from."""
    remedy: str = ""
    check: str = KEPT
    """Any other is an error for a declared credential, whose removal somebody has asked for."""
    is_lenient: bool = False


@dataclass
class RemovalPlan:
    kept: list[Record] = field(default_factory=list)
    doomed: list[Record] = field(default_factory=list)
    """With the places that go."""
    removed: set[str] = field(default_factory=set)
    """The credentials that go as a whole."""
    held: set[str] = field(default_factory=set)
    """The credentials that stay as a whole."""
    findings: list[Finding] = field(default_factory=list)
    lines: list[PlanLine] = field(default_factory=list)


@dataclass
class Remover:
    """Decides on what earlier runs delivered, is still in the cluster, and is not in this plan."""

    domain: Domain[Any]
    plan: Plan
    run: Run
    leftovers: Sequence[Record]
    live: Mapping[Ref, Json]
    _users: dict[Ref, list[Ref] | None] = field(default_factory=dict, init=False)

    def decide(self, current: Sequence[Record], held: Set[str], doubtful: Mapping[str, str]) -> RemovalPlan:
        """`doubtful` are the declared credentials that were never written and may not work, each with why."""
        successors = {record.subject: record for record in current}
        removals = []
        for record in self.leftovers:
            if successor := successors.get(record.subject):
                removals += _left_behind(record, successor, is_held=record.subject in held)
            else:
                removals.append(_for_a_reason(record, self.plan.has_list, self.domain, self.run))
        going = [removal.record for removal in removals if removal.goes and removal.reason]
        if self.run.reader and not self.run.prune:
            self._users = users_of({p.ref for r in going for p in r.places if not p.shared}, self.run.reader)
        # An entry that leaves while such a one of its kind comes may have been renamed.
        rivals = {
            _kind_of(subject): (subject, why) for subject, why in sorted(doubtful.items(), reverse=True)
        }
        removals = [self._unless_hindered(removal, rivals) for removal in removals]
        plan = _gathered([*removals, *self._strays(successors)], self.run)
        contested = {_kind_of(each.record.subject) for each in removals if each.check == _REPLACEMENT}
        plan.held.update(subject for subject in doubtful if _kind_of(subject) in contested)
        return plan

    def _unless_hindered(self, removal: Removal, rivals: Mapping[str, tuple[str, str]]) -> Removal:
        record = removal.record
        if not removal.reason or record.owner != self.run.owner.name:
            return removal
        if self._is_only_released(record):
            return Removal(record, True, "released, and left running, since the stack did not create it")
        if not removal.goes:
            return removal
        obstacle = self.plan.obstacles.get(record.subject) or self._use_of(record)
        if not (obstacle or record.source or self.run.prune) and (
            rival := rivals.get(_kind_of(record.subject))
        ):
            obstacle = self._replacement_of(record, *rival)
        if obstacle is None:
            return removal
        return Removal(record, False, obstacle.reason, obstacle.remedy, obstacle.check, obstacle.is_lenient)

    def _replacement_of(self, record: Record, rival: str, doubt: str) -> Obstacle | None:
        [judged] = waive([error(_REPLACEMENT, record.subject, "", "")], self.run.waivers, self.run.now.date())
        remedy = f"Correct that one. If you mean both changes, waive `{_REPLACEMENT}` for {record.subject}."
        reason = f"{rival} may be meant to replace it, and {doubt}"
        obstacle = Obstacle(_REPLACEMENT, reason, remedy, is_lenient=rival in self._lenient)
        return obstacle if judged.severity is Severity.ERROR else None

    @cached_property
    def _lenient(self) -> set[str]:
        return {credential.subject for credential in self.plan.credentials if credential.is_lenient}

    def _is_only_released(self, record: Record) -> bool:
        mark_of, reader = marks_in(self.live, self.domain.rules), self.run.reader
        return any(
            reader and (mark := mark_of(record, place)) and was_taken_over(reader.api, place, mark)
            for place in record.places
            if place.is_precious
        )

    def _use_of(self, record: Record) -> Obstacle | None:
        own, reader = {place.ref for place in record.places if not place.shared}, self.run.reader
        if self.run.prune or reader is None:
            return None
        users = {str(user) for ref in own for user in self._users[ref] or () if user not in own}
        users.update(user for ref in own for user in self.domain.rules.users(ref, reader))
        if users:
            reason = f"it is still used by {some(sorted(users), _MOST_USERS)}"
            return Obstacle(IN_USE, reason, f"Remove what uses it first. To revoke it now, {_PRUNE}.")
        if unknown := sorted(ref.namespace for ref in own if self._users[ref] is None):
            reason = f"the workloads in {unknown[0]} cannot be listed, and one of them may still use it"
            return Obstacle(IN_USE, reason, f"Grant `list` on pods and deployments there, or {_PRUNE}.")
        return None

    def _strays(self, successors: Mapping[str, Record]) -> Iterable[Removal]:
        """A ledger that was lost or restored does not know them, and a mark alone is no reason to remove."""
        owner, known = self.run.owner, successors.keys() | {record.subject for record in self.leftovers}
        for subject in sorted(self.plan.strays.keys() - known):
            place = Target(self.plan.strays[subject], shared=True)
            record = Record(subject=subject, label=subject, owner=owner.name, places=(place,))
            remedy = f"Declare it again. To remove it, {_PRUNE}."
            yield _doubted(record, "the stack's state has no record of it", remedy, self.run)


def doubts_on_newcomers(
    credentials: Iterable[Credential], claimed: ClaimedWrites, held: Set[str]
) -> dict[str, str]:
    """For `Remover.decide`. Someone else's object is not yet the stack's credential."""
    foreign = {subject for o in claimed.objects if o.mode is Mode.RELEASE for subject in o.credentials}
    doubts = {}
    for each in (c for c in credentials if c.is_managed and not c.discovered):
        if each.subject in claimed.homeless:
            doubts[each.subject] = "its namespace does not exist"
        elif each.is_live and not (each.subject in foreign and has_error(each.findings)):
            continue
        elif checks := sorted(f.check for f in each.findings if f.breaks or f.severity is Severity.ERROR):
            doubts[each.subject] = f"has the finding {checks[0]}"
        elif each.has_placeholder:
            doubts[each.subject] = "has a placeholder in place of a value"
        elif not held.isdisjoint(each.needs):
            doubts[each.subject] = "is held"
    return doubts


def _kind_of(subject: str) -> str:
    return subject.partition("/")[0]


def still_remembered(
    rest: Sequence[Record], current: Sequence[Record], has_list: bool, domain: Domain[Any], run: Run
) -> list[Record]:
    """What a ledger carries over. Grants leave no trace in the cluster, so they are forgotten as they go."""
    subjects = {record.subject for record in current}
    found = in_place(rest, find_live(refs_in(rest), run), domain.rules, run.owner)
    return [
        record
        for record in found
        if record.places
        or record.subject in subjects
        or not _for_a_reason(record, has_list, domain, run).goes
    ]


def refuse_a_move(
    leftovers: Iterable[Record], plan: Plan, current: Sequence[Record], key: str, run: Run
) -> None:
    places = (p for r in leftovers for p in r.places if not p.retain and p.ref.kind not in plan.abroad)
    others = sorted({place.ref.namespace for place in places} - {plan.namespace})
    if others and not (run.prune and any(record.places for record in current)):
        message = f"A move to {plan.namespace} would delete what the stack has in {', '.join(others)}."
        remedy = f"Correct `namespace`. To move on purpose, {_PRUNE}."
        raise ClearanceError(error("cluster.moved", key, message, remedy).at("namespace"))


def _left_behind(record: Record, successor: Record, *, is_held: bool) -> list[Removal]:
    """The credential is still wanted, so a place of it goes only if a like one has taken over."""
    like = {(p.ref.kind, p.shared or p.purpose) for p in successor.places if p.shared or not is_held}
    return [
        Removal(replace(record, places=(p,), remote=()), (p.ref.kind, p.shared or p.purpose) in like)
        for p in record.places
    ]


def _for_a_reason(record: Record, has_list: bool, domain: Domain[Any], run: Run) -> Removal:
    if record.owner != run.owner.name:
        remedy = "Declare it again for one `up` with `adopt: true`, or delete it by hand."
        return Removal(record, False, f"it still carries the stack's former name, {record.owner}", remedy)
    if (source := record.source) is None:
        if any(place.is_precious for place in record.places):
            return _doubted(record, f"{domain.key} no longer names it", f"Name it again, or {_PRUNE}.", run)
        if has_list:
            return Removal(record, True, "it is no longer in the config")
        remedy = f"Restore the list. To remove its entries, write it as `[]`, or {_PRUNE}."
        return _doubted(record, f"the list that declared it is missing from {domain.key}", remedy, run)
    kind = source.kind.name
    # A list, since a `get` answers 404 for a kind that is not served too.
    if run.read_if_allowed(lambda reader: reader.list(source.kind, source.namespace)) is None:
        doubt = f"its {kind} in {source.namespace} cannot be read"
    elif (manifest := run.read_if_allowed(lambda reader: reader.get(source))) is None:
        return Removal(record, True, f"its {kind} was deleted")
    elif not domain.rules.asks(manifest, record):
        return Removal(record, True, f"its {kind} no longer asks for it")
    else:
        doubt = f"{source} still asks for it, outside what the stack discovers"
    remedy = f"Correct `discover` and `namespaces` in {domain.key}. To remove it on purpose, {_PRUNE}."
    return _doubted(record, doubt, remedy, run)


def _doubted(record: Record, doubt: str, remedy: str, run: Run) -> Removal:
    if run.prune:
        return Removal(record, True, f"deleted by `prune`, although {doubt}")
    return Removal(record, False, doubt, remedy)


def _gathered(removals: Sequence[Removal], run: Run) -> RemovalPlan:
    # Workloads may share a ServiceAccount, which stays while one of them does.
    staying = {key for removal in removals if not removal.goes for key in removal.record.claims()}
    plan = RemovalPlan()
    for removal in removals:
        record = removal.record
        if removal.goes:
            going = (p for p in record.places if not p.retain and staying.isdisjoint(record.claims([p])))
            plan.doomed.append(replace(record, places=tuple(going), remote=()))
        else:
            plan.kept.append(record)
        if not (removal.reason and record.label):
            continue
        (plan.removed if removal.goes else plan.held).add(record.subject)
        if removal.goes:
            shown = (e.label for e in record.remote if e.label and not (e.retain or e.is_secret))
            mark, text = Mark.REMOVED, "; ".join([removal.reason, *(f"revokes {label}" for label in shown)])
        else:
            mark, text = Mark.HELD, f"held, not removed, because {removal.reason}"
            plan.findings.append(_why_it_stays(removal, run))
        plan.lines.append(PlanLine(mark, run.secrets.mask(record.label), run.secrets.mask(text)))
    return plan


def _why_it_stays(removal: Removal, run: Run) -> Finding:
    subject, message = removal.record.subject, f"It was not removed, because {removal.reason}."
    if removal.check == KEPT or removal.record.source:
        return warning(KEPT, subject, message, removal.remedy, breaks=False)
    finding = error(removal.check, subject, message, removal.remedy)
    return finding.isolate() if run.holds or removal.is_lenient else finding
