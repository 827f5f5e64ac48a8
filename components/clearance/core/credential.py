"""The one type that every domain describes its work in."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self

from clearance.core.findings import Finding, Severity, worst
from clearance.core.redaction import Secrets
from clearance.core.refs import Ref
from clearance.core.types import amended


@dataclass(frozen=True, kw_only=True)
class Deployed:
    """The credential that a run would replace, as far as the two are compared."""

    findings: tuple[Finding, ...] = ()
    """Its faults, and whatever its live checks say."""
    expires: datetime | None = None
    losses: tuple[str, ...] = ()
    """How its successor is worse in ways that no finding tells, each as a clause."""

    @property
    def failure(self) -> Finding | None:
        return next(filter(is_proof_of_failure, self.findings), None)

    @property
    def works(self) -> bool:
        return any(f.severity is Severity.OK for f in self.findings) and not any(
            f.breaks for f in self.findings
        )


def is_proof_of_failure(finding: Finding) -> bool:
    """An outage says nothing about a credential."""
    return finding.severity is Severity.ERROR and not finding.check.endswith(("unreachable", ".failed"))


@dataclass(frozen=True, kw_only=True)
class Credential:
    """An account, a workload's identity, an Azure identity or a certificate. It holds no secret."""

    subject: str
    """Unique in its plan, and the same on every run."""
    kind: str
    identity: str = ""
    """Whom it signs in as, or which names it proves."""
    expires: datetime | None = None
    due: datetime | None = None
    """When a run will next have something to do for it."""
    users: tuple[str, ...] = ()
    """The subjects that rely on it."""
    reach: tuple[str, ...] = ()
    """Roles, namespaces or hosts."""
    findings: tuple[Finding, ...] = ()
    """A domain gives what it knows. The check adds every other finding that counts against it."""

    discovered: bool = False
    """The cluster asks for it, not the config, so its errors hold it alone."""
    source: Ref | None = None
    """The object that asks for it. It is removed only once that object no longer does."""
    is_managed: bool = True
    """False for one that we only look at, which is therefore no part of the plan."""
    is_live: bool = False
    """The cluster has some version of it."""
    is_held: bool = False
    """Its domain cannot write it, whatever is waived."""
    is_lenient: bool = False
    """If it is worse than what it would replace, it is held without failing the run."""
    has_placeholder: bool = False
    """For a new one whose consumer may fill that in, so that it is no finding."""
    needs: tuple[str, ...] = ()
    """Other credentials. While one of them is held, so is this."""
    changes: tuple[str, ...] = ()
    """For a reviewer: how it would differ from the live one or, if it is new, what it allows."""
    deployed: Deployed | None = None
    """Set only if the run would replace it, so that a run without changes checks nothing twice."""
    label: str = ""
    """Its name in the plan, where that is not its subject."""

    @property
    def verdict(self) -> Severity:
        return worst(self.findings)

    def with_findings(self, findings: Iterable[Finding]) -> Self:
        """In place of those that it has."""
        return amended(self, findings=tuple(findings))

    def redacted(self, secrets: Secrets) -> Self:
        """For showing only."""
        return amended(
            self,
            deployed=None,
            subject=secrets.mask(self.subject),
            label=secrets.mask(self.label),
            identity=secrets.mask(self.identity),
            users=tuple(map(secrets.mask, self.users)),
            reach=tuple(map(secrets.mask, self.reach)),
            changes=tuple(map(secrets.mask, self.changes)),
            findings=tuple(secrets.redact(self.findings)),
        )


def joined(reports: Iterable[Credential]) -> list[Credential]:
    """One for each subject. A later report adds to what an earlier one has found."""
    known: dict[str, Credential] = {}
    for later in reports:
        earlier = known.get(later.subject, later)
        known[later.subject] = replace(
            later,
            identity=later.identity or earlier.identity,
            expires=later.expires or earlier.expires,
            findings=tuple(dict.fromkeys((*earlier.findings, *later.findings))),
        )
    return list(known.values())


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    """For `changes`, of values that are fit to show: `key old -> new`, or `key +added -removed` for lists."""
    for key in sorted(before.keys() | after.keys()):
        old, new = before.get(key), after.get(key)
        if old == new:
            continue
        if all(isinstance(value, list | tuple | None) for value in (old, new)):
            yield " ".join([key, *_signed("+", new, old), *_signed("-", old, new)] if old or new else [key])
        else:
            yield f"{key} {'none' if old is None else old} -> {'none' if new is None else new}"


def _signed(sign: str, these: Iterable[Any] | None, others: Iterable[Any] | None) -> list[str]:
    return [sign + item for item in sorted({*map(str, these or ())} - {*map(str, others or ())})]
