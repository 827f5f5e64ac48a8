"""The closing report of `clearance fleet`, as text and as Markdown."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from clearance.automation import Outcome, Result, Severity, Status
from clearance.core.planlines import render_plan
from clearance.core.report import printable, render_findings, render_table

_COLUMNS = ("Stack", "Result", "Changes", "Errors", "Warnings", "Skipped")
_CHANGES_SHOWN = 50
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

    def _details(self) -> list[tuple[str, str]]:
        return [(o.stack, text) for o in self.outcomes if o.result and (text := details(o.result))]


def details(result: Result) -> str:
    """A run's plan, changes and notable findings, and the engine's errors where no finding explains them."""
    lines = render_plan(result.plan).splitlines()
    if lines and not result.succeeded:
        lines.insert(0, "The run failed, so not all of this was done:")
    lines += [printable(f"{c.operation} {c.kind} {c.name}") for c in result.changes[:_CHANGES_SHOWN]]
    if len(result.changes) > _CHANGES_SHOWN:
        lines.append(f"and {len(result.changes) - _CHANGES_SHOWN} more changes")
    lines += render_findings(f for f in result.findings if f.severity is not Severity.OK).splitlines()
    if not any(finding.blocks for finding in result.findings):
        lines += [printable(line) for message in result.errors for line in message.splitlines()]
    return "\n".join(f"  {line}" for line in lines)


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
