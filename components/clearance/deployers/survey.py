"""The deployers of a cluster, without config, for `clearance inventory` and `clearance why`."""

from collections.abc import Callable, Iterator, Set
from datetime import datetime, timedelta
from functools import cache, partial
from operator import methodcaller

from clearance.core.credential import Credential
from clearance.core.findings import Finding, error
from clearance.core.report import counted
from clearance.core.types import Json
from clearance.deployers import prove
from clearance.deployers.decide.accounts import KIND, identity_of
from clearance.deployers.decide.rotation import cannot_revoke, old_tokens, overdue
from clearance.deployers.read.holders import Holders
from clearance.deployers.read.tokens import LABEL, LiveDeployer, Token, joined
from clearance.graph.kinds import CLUSTER_ROLE
from clearance.kube.jwt import read_jwt
from clearance.kube.kinds import SECRET, SERVICE_ACCOUNT, Ref
from clearance.planning.issued import subject_of_deployer
from clearance.planning.ownership import marked_by
from clearance.planning.survey import InventoryEntry, InventoryReader


def survey(search: InventoryReader) -> Iterator[InventoryEntry]:
    accounts = search.all(SERVICE_ACCOUNT, labels=LABEL) or {}
    tokens = dict(search.all(SECRET, labels=LABEL) or {}) if accounts else {}
    if search.looks_outside:
        every = search.run.read_if_allowed(lambda reader: reader.list(SERVICE_ACCOUNT, "", LABEL)) or ()
        for live in joined(every, ()).values():
            if set(search.namespaces).intersection(live.namespaces):
                accounts = accounts | {live.ref: live.account}
                listed = search.read(methodcaller("list", SECRET, live.ref.namespace, LABEL))
                tokens |= {SECRET.ref_of(each): each for each in listed or ()}
    holders = cache(partial(_holders, search))
    deployers = joined(accounts.values(), tokens.values()).values()
    wanted = (live for live in deployers if search.wants(subject_of_deployer(live.ref.name)))
    found = search.find(ref for live in wanted for ref in _rights_of(live))
    absent = {ref for ref, manifest in found.items() if manifest is None}
    for live in deployers:
        yield _entry(live, search, holders, absent)


def _holders(search: InventoryReader) -> Holders:
    if not search.namespaces:
        return Holders(search.graph.searched(SECRET).values(), search.reader)
    found = search.read(lambda reader: Holders.read(reader, set(search.namespaces)))
    return found or Holders((), search.reader)


def _entry(
    live: LiveDeployer, search: InventoryReader, holders: Callable[[], Holders], absent: Set[Ref]
) -> InventoryEntry:
    subject, now, current = subject_of_deployer(live.ref.name), search.run.now, live.current
    period, overlap = _duration(live.settings, "rotateDays", 24), _duration(live.settings, "overlapHours", 1)
    findings = [_missing_right(subject, ref) for ref in _rights_of(live) if ref in absent]
    facts = []
    if current is None and search.saw_all(SECRET):
        findings.append(
            error("deployer.no-token", subject, "It has no token.", "Run `pulumi up` on its stack.")
        )
    if current:
        facts.append(f"its token is {_use(current, now)}")
        facts.append(f"next rotation on {(current.issued + period).date()}")
        findings += filter(None, [overdue(subject, live.last_delivered or current, period, now)])
    for old in old_tokens(live, overlap, now, holders):
        held, end = ", ".join(map(str, holders().of(old.token))) or "no known Secret", old.overlap_end
        facts.append(f"an old token, {_use(old.token, now)}, is in {held}")
        facts.append(f"an `up` after {end:%Y-%m-%d %H:%M} UTC can revoke it" if end else "it is still in use")
        findings += [cannot_revoke(subject, old)] if old.hindrances else []
    if current and current.value and not search.run.offline and search.wants(subject):
        findings.append(prove.signs_in(subject, current.value, search.reader.api.access.cluster))
    credential = Credential(
        subject=subject,
        kind=KIND,
        identity=identity_of(live.ref.namespace, live.ref.name),
        users=tuple(
            dict.fromkeys(str(ref) for token in reversed(live.tokens) for ref in holders().of(token))
        ),
        reach=live.namespaces,
        findings=tuple(findings),
        is_live=True,
    )
    return InventoryEntry(
        credential=credential,
        source=str(current.ref if current else live.ref),
        stack=marked_by(live.account),
        is_endless=True,
        places=(*(str(token.ref) for token in live.tokens), str(live.ref)),
        namespaces=live.namespaces,
        facts=tuple(facts),
        token=read_jwt(current.value) if current else None,
    )


def _rights_of(live: LiveDeployer) -> list[Ref]:
    return sorted([CLUSTER_ROLE.ref("", live.role), *live.bindings]) if live.role else []


def _missing_right(subject: str, ref: Ref) -> Finding:
    message = f"{ref} does not exist, so it has no rights in {ref.namespace or 'any namespace'}."
    return error("deployer.access", subject, message, "Run `pulumi up` on its stack, and correct its errors.")


def _duration(settings: Json, key: str, hours: int) -> timedelta:
    value = settings.get(key)
    return timedelta(hours=hours * (value if isinstance(value, int | float) and 0 <= value <= 8760 else 0))


def _use(token: Token, now: datetime) -> str:
    days, used = (now - token.issued).days, f"last used on {token.last_used}" if token.last_used else "unused"
    return f"{counted(days, 'day')} old and {used}"
