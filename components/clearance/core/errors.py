"""The one exception that users see: as a report, never as a traceback."""

from clearance.core.findings import Finding
from clearance.core.report import render_findings


class ClearanceError(Exception):
    """The run cannot go on. Unlike an error finding, this cannot be waived."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(render_findings(findings))
        self.findings = findings
