"""From what was observed to findings: each certificate once, then each use of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from clearance.certificates.decide.coverage import Coverage, judge_hosts
from clearance.certificates.decide.reference import judge_reference
from clearance.certificates.decide.secret import examine_secret
from clearance.certificates.read.observe import Observed
from clearance.certificates.read.use import Use
from clearance.core.findings import Finding, Severity
from clearance.core.report import some
from clearance.kube.kinds import Ref
from clearance.x509.authority import judge_authority
from clearance.x509.bundle import Bundle, Report, examine
from clearance.x509.chain import Standard


@dataclass
class Survey:
    findings: list[Finding] = field(default_factory=list)
    reports: dict[str, Report] = field(default_factory=dict)
    """By subject, as is `users`."""
    users: dict[str, list[Ref]] = field(default_factory=dict)
    coverage: list[tuple[str, Finding]] = field(default_factory=list)
    """How each certificate fared with the hosts of each of its uses."""

    def add_given(self, bundle: Bundle, hosts: Sequence[str], standard: Standard) -> list[Finding]:
        """Examine a certificate that nothing in the cluster refers to. The caller files the findings."""
        report = self.reports[bundle.subject] = examine(bundle, standard)
        return [*report.findings, *judge_hosts(report, hosts)]


def survey(observed: Observed, standard: Standard) -> Survey:
    result = Survey(list(observed.findings))
    _add_secrets(result, observed, standard)
    for use in observed.uses:
        if use.inline:
            result.reports[use.inline.subject] = examine(use.inline, standard)
            result.users[use.inline.subject] = [use.owner]
    coverage = Coverage(observed, result.reports)
    for use in observed.uses:
        result.findings += [finding.at(*use.path) for finding in _judge(use, observed, result, standard)]
        for finding, subjects in coverage.judge(use):
            result.findings.append(finding.at(*use.path))
            # A default certificate is none the worse for a host that it was never meant for.
            own = [subject for subject in subjects if use.owner in result.users[subject]]
            result.coverage += [(subject, finding) for subject in own]
    return result


def _add_secrets(result: Survey, observed: Observed, standard: Standard) -> None:
    uses: dict[Ref, list[Use]] = defaultdict(list)
    for use in observed.uses:
        for secret in use.secrets:
            if observed.may_use(use, secret) is not False:
                uses[secret].append(use)
    for ref, manifest in observed.secrets.items():
        if manifest is not None:
            owners = result.users[str(ref)] = sorted({use.owner for use in uses[ref]})
            report = result.reports[str(ref)] = examine_secret(ref, manifest, uses[ref], observed, standard)
            result.findings += [_with_users(finding, owners) for finding in report.findings]


def _with_users(finding: Finding, users: list[Ref]) -> Finding:
    if finding.severity is not Severity.ERROR or not users:
        return finding
    return replace(finding, message=f"{finding.message} It is used by {some(users)}.")


def _judge(use: Use, observed: Observed, result: Survey, standard: Standard) -> Iterator[Finding]:
    yield from use.findings
    if use.inline:
        yield from result.reports[use.inline.subject].findings
    if use.backend_ca:
        yield judge_authority(str(use.owner), use.backend_ca, standard)
    for secret in use.secrets:
        yield from judge_reference(use, secret, observed, result.reports.get(str(secret)))
