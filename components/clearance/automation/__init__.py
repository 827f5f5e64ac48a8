"""Runs stacks from scripts, on Pulumi's Automation API."""

from clearance.automation.check import check_stack
from clearance.automation.fleet import Outcome, Progress, Status, run_fleet, select_stacks
from clearance.automation.result import Change, Result
from clearance.automation.stack import Stack
from clearance.automation.watch import Watcher
from clearance.core.credential import Credential
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Severity
from clearance.core.planlines import Mark, PlanLine

__all__ = [
    "Change",
    "ClearanceError",
    "Credential",
    "Finding",
    "Mark",
    "Outcome",
    "PlanLine",
    "Progress",
    "Result",
    "Severity",
    "Stack",
    "Status",
    "Watcher",
    "check_stack",
    "run_fleet",
    "select_stacks",
]
