"""Applies waivers to findings. It is apart from their model, so that a check starts without pydantic."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from clearance.core.findings import Finding, Severity

if TYPE_CHECKING:
    from clearance.core.waivers import Waiver


def waive(findings: Iterable[Finding], waivers: Iterable["Waiver"], today: date) -> list[Finding]:
    latest = {(w.check, w.subject): w for w in sorted(waivers, key=lambda waiver: waiver.until)}
    return [_waive(finding, latest.get((finding.check, finding.subject)), today) for finding in findings]


def _waive(finding: Finding, waiver: "Waiver | None", today: date) -> Finding:
    if waiver is None or finding.severity is not Severity.ERROR:
        return finding
    if waiver.until < today:
        return replace(finding, message=f"{finding.message} Its waiver ended on {waiver.until}.")
    message = f"{finding.message} Waived until {waiver.until}: {waiver.reason}"
    return replace(finding, severity=Severity.WARNING, message=message, isolated=False)
