"""The table of `clearance check`: every certificate, by soonest expiry."""

from collections import defaultdict
from datetime import datetime

from clearance.certificates.decide.survey import Survey
from clearance.certificates.decide.wording import some
from clearance.core.findings import Severity
from clearance.core.probe import Table

_COLUMNS = ("EXPIRES", "DAYS", "VERDICT", "CERTIFICATE", "NAMES", "USED BY")


def expiry_table(survey: Survey, now: datetime) -> Table:
    """Those without a date come first, since they cannot be served at all."""
    reports = sorted(survey.reports.values(), key=lambda r: (bool(r.expires), r.expires or now, r.subject))
    verdicts = _verdicts(survey)
    rows = [
        (
            str(report.expires.date()) if report.expires else "-",
            str((report.expires.date() - now.date()).days) if report.expires else "-",
            max(verdicts[report.subject], key=list(Severity).index, default=Severity.OK).value,
            report.subject.removeprefix("Secret/"),
            some(report.leaf.names if report.leaf else (), 1) or "-",
            some((f"{user.kind.name}/{user.name}" for user in survey.users.get(report.subject, ())), 1)
            or "-",
        )
        for report in reports
    ]
    return Table("Certificates, by soonest expiry", _COLUMNS, rows)


def _verdicts(survey: Survey) -> dict[str, set[Severity]]:
    """A certificate is not `ok` if it fails to cover a host, although that finding is its user's."""
    verdicts: dict[str, set[Severity]] = defaultdict(set)
    for finding in survey.findings:
        verdicts[finding.subject].add(finding.severity)
    for subject, severity in survey.coverage:
        verdicts[subject].add(severity)
    return verdicts
