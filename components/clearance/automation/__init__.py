"""Runs stacks from scripts, on Pulumi's Automation API."""

from clearance.automation.check import check_stack
from clearance.automation.fleet import Outcome, Progress, Status, run_fleet, select_stacks
from clearance.automation.result import Change, Result
from clearance.automation.stack import Stack
from clearance.automation.watch import Watcher
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Severity

__all__ = [
    "Change",
    "ClearanceError",
    "Finding",
    "Outcome",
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
