"""A check, in a form that runs alike inside the dynamic provider and in `clearance check`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING

from clearance.core import clock
from clearance.core.comparison import broken, worse
from clearance.core.credential import Credential, is_proof_of_failure
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Severity
from clearance.core.planlines import PlanLine
from clearance.core.redaction import Secrets
from clearance.core.types import Json
from clearance.core.waiving import waive

if TYPE_CHECKING:
    from clearance.core.waivers import Waiver


@dataclass(frozen=True)
class Verdict:
    findings: Sequence[Finding] = ()
    result: Json = field(default_factory=dict)
    """For the domain's `writes`. It is stored in plain text, and a change shows in the plan."""
    memory: Json = field(default_factory=dict)
    """For the next run. It is stored encrypted by `up`, and a change shows nowhere."""
    credentials: Sequence[Credential] = ()
    """From a probe: those that it found, or has learnt more about."""
    failed: frozenset[str] = frozenset()
    """The credentials that must not be written. What a probe puts here, no waiver takes out."""
    rejected: frozenset[str] = frozenset()
    """Those whose rejection is waived. They are written only where there is none to lose."""
    notices: Sequence[Finding] = ()
    """About this very change, so they are shown but never stored."""
    fatal: Sequence[Finding] = ()
    """Why a probe could not go on. Neither a waiver nor a hold applies to these."""


@dataclass(frozen=True)
class Probe:
    function: Callable[[Json, Json], Verdict]
    """A module-level function of the request and of the memory that the last `up` stored."""
    request: Json = field(repr=False)
    """Plain JSON. It may hold credentials, since it is never stored."""


@dataclass(frozen=True, kw_only=True)
class CheckRequest:
    """All that a check is made from."""

    findings: Sequence[Finding] = ()
    credentials: Sequence[Credential] = ()
    isolated: frozenset[str] = frozenset()
    """The credentials whose errors stop nothing else."""
    probe: Probe | None = None
    waivers: Sequence["Waiver"] = ()
    secrets: Secrets = field(default_factory=Secrets, repr=False)
    waiting: Sequence[PlanLine] = ()
    """The changes that wait for it, and that a failure leaves undone."""
    first_memory: Json = field(default_factory=dict)
    """For a check that is not in the state yet."""


def judge(request: CheckRequest, memory: Json) -> Verdict:
    return weigh(request, ask(request.probe, memory))


def ask(probe: Probe | None, memory: Json) -> Verdict:
    try:
        return probe.function(probe.request, memory) if probe else Verdict(memory=memory)
    except ClearanceError as failure:
        return Verdict(memory=memory, fatal=failure.findings)


def weigh(request: CheckRequest, answer: Verdict) -> Verdict:
    """Add the probe's answer, waive, and see which credentials fail. Whoever shows the verdict redacts it."""
    credentials = {c.subject: c for c in (*request.credentials, *answer.credentials)}
    today, live = clock.now().date(), [f for f in answer.findings if not f.is_of_deployed]
    raw = [*request.findings, *live]
    findings, against, notices = [], defaultdict(list), list[Finding]()
    failed, rejected, waived = set(answer.failed), set(), set()

    def judged(finding: Finding) -> Finding:
        if finding.severity is Severity.ERROR:
            failed.add(subject := finding.credential or finding.subject)
            return finding.isolate() if subject in request.isolated else finding
        return finding

    for before, finding in zip(raw, waive(raw, request.waivers, today), strict=True):
        subject = finding.credential or finding.subject
        if finding.severity is not Severity.ERROR and finding.breaks and finding.check.endswith(".rejected"):
            rejected.add(subject)
        waived |= {subject} if finding.severity is not before.severity else set()
        findings.append(finding := judged(finding))
        against[subject].append(finding)

    tried, probed = defaultdict(list), {(f.subject, f.check) for f in live}
    for finding in (finding for finding in answer.findings if finding.is_of_deployed):
        tried[finding.subject].append(finding)
    for subject, credential in credentials.items():
        comparison: list[Finding] = []
        if deployed := credential.deployed:
            deployed = replace(deployed, findings=(*deployed.findings, *tried[subject]))
            credential = credentials[subject] = replace(credential, deployed=deployed)
            is_stopped = subject in failed or subject in rejected
            if deployed.failure:
                comparison.append(broken(subject, deployed.failure, has_successor=not is_stopped))
            # What was tried live with the new one alone cannot show that the deployed one is better.
            alike = [f for f in against[subject] if tried[subject] or (f.subject, f.check) not in probed]
            if not is_stopped and (setback := worse(credential, alike, clock.now())):
                # A waiver is there so that the run goes on.
                setback = setback.isolate() if subject in waived else setback
                comparison += map(judged, waive([setback], request.waivers, today))
        elif credential.is_live and not credential.changes and subject in failed:
            failures = (
                f for f in against[subject] if is_proof_of_failure(f) and (f.subject, f.check) in probed
            )
            comparison += [broken(subject, failure, has_successor=False) for failure in islice(failures, 1)]
        # The run after a change has nothing to compare, and must find the same as this one.
        (findings if subject in failed and deployed else notices).extend(comparison)
        against[subject] += comparison
    return replace(
        answer,
        findings=[*findings, *answer.fatal],
        notices=notices,
        credentials=[
            c.with_findings([*(c.findings and waive(c.findings, request.waivers, today)), *against[subject]])
            for subject, c in credentials.items()
        ],
        failed=frozenset(failed & credentials.keys()),
        rejected=frozenset(rejected & credentials.keys()),
    )
