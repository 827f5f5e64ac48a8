"""Each certificate of a survey as a `Credential`."""

from collections import defaultdict

from clearance.certificates.decide.survey import Survey
from clearance.core.credential import Credential
from clearance.core.findings import Finding


def credentials_of(survey: Survey) -> list[Credential]:
    """A certificate is not `ok` if it fails to cover a host, although that finding is its user's."""
    coverage: dict[str, list[Finding]] = defaultdict(list)
    for subject, finding in survey.coverage:
        coverage[subject].append(finding)
    return [
        Credential(
            subject=subject,
            kind="certificate",
            identity=", ".join(report.leaf.names) if report.leaf else "",
            expires=report.expires,
            users=tuple(map(str, survey.users.get(subject, ()))),
            reach=tuple(report.leaf.names) if report.leaf else (),
            findings=tuple(coverage[subject]),
            is_managed=False,
        )
        for subject, report in survey.reports.items()
    ]
