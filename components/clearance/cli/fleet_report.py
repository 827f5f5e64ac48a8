"""The closing report of `clearance fleet`, as text, Markdown and JSON."""

import json
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from clearance.automation import Outcome, Severity, Status
from clearance.cli import run_report
from clearance.core.findings import notable
from clearance.core.report import printable, render_findings, render_table
from clearance.core.types import Json

_COLUMNS = ("Stack", "Result", "Changes", "Errors", "Warnings", "Skipped")
# GitHub refuses a comment of more than 65,536 characters.
_MARKDOWN_DETAIL_CHARACTERS = 50_000


@dataclass(frozen=True)
class FleetRun:
    operation: str
    outcomes: Sequence[Outcome]
    was_interrupted: bool = False

    def exit_status(self, *, expect_no_changes: bool) -> int:
        statuses = {outcome.status for outcome in self.outcomes}
        if self.was_interrupted:
            return 130
        if statuses & {Status.FAILED, Status.NOT_RUN}:
            return 1
        return 3 if expect_no_changes and Status.CHANGED in statuses else 0

    def text(self) -> str:
        blocks = [f"{printable(stack)}\n{text}" for stack, text in self._details()]
        return "\n\n".join([*blocks, render_table(_COLUMNS, map(_row, self.outcomes))])

    def markdown(self) -> str:
        rows = [
            _COLUMNS,
            ["---"] * len(_COLUMNS),
            *([_escaped(cell) for cell in _row(o)] for o in self.outcomes),
        ]
        blocks = [f"## Clearance {self.operation}", "\n".join(f"| {' | '.join(row)} |" for row in rows)]
        reports = self._details()
        for stack, text in reports:
            share = _MARKDOWN_DETAIL_CHARACTERS // len(reports)
            shown = textwrap.dedent(
                text if len(text) <= share else f"{text[:share]}\n  (cut; see the job's log)"
            )
            # An indented block, since no text inside can end it early.
            blocks += [f"### {_escaped(stack)}", textwrap.indent(shown, "    ")]
        return "\n\n".join(blocks) + "\n\n"

    def json(self) -> str:
        return json.dumps(
            {"operation": self.operation, "stacks": list(map(_record, self.outcomes))}, indent=2
        )

    def _details(self) -> list[tuple[str, str]]:
        return [(o.stack, text) for o in self.outcomes if (text := _details(o))]


def _details(outcome: Outcome) -> str:
    if (result := outcome.result) is None:
        return ""
    lines = run_report.changes(result)
    if result.succeeded and outcome.breaches:
        checks = ", ".join(sorted({finding.check for finding in outcome.breaches}))
        lines.append(printable(f"The run went through, but --fail-on counts {checks}."))
    lines += [*render_findings(notable(result.findings)).splitlines(), *run_report.unexplained(result)]
    return "\n".join(f"  {line}" for line in lines)


def _record(outcome: Outcome) -> Json:
    result = outcome.result
    return {
        "stack": outcome.stack,
        "status": outcome.status.value,
        "succeeded": bool(result and result.succeeded),
        "seconds": round(outcome.seconds, 1),
        "plan": run_report.plan_records(result) if result else [],
        "changes": run_report.change_records(result) if result else [],
        "findings": [finding.to_json() for finding in result.findings] if result else [],
        "errors": result.errors if result else [],
    }


def _row(outcome: Outcome) -> list[str]:
    if outcome.result is None:
        return [outcome.stack, outcome.status, "", "", "", ""]
    severities = [finding.severity for finding in outcome.result.findings]
    counts = [
        str(severities.count(severity)) for severity in (Severity.ERROR, Severity.WARNING, Severity.SKIPPED)
    ]
    return [outcome.stack, outcome.status, outcome.result.change_summary(), *counts]


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#@!]", r"\\\g<0>", printable(text))
