"""The closing report of `clearance fleet`, as text, Markdown and JSON."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from clearance.automation import Outcome, Severity, Status
from clearance.automation.result import Result
from clearance.cli import run_report
from clearance.core.findings import notable
from clearance.core.planlines import Mark
from clearance.core.report import counted, printable, render_columns, render_table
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

    def text(self, *, verbose: bool = False) -> str:
        """A block for each stack that has something to tell, and then a line for each stack."""
        blocks = [f"{printable(stack)}\n{text}" for stack, text in self._details(verbose)]
        is_one = len(self.outcomes) == 1
        summary = _summary(self.outcomes[0]) if is_one else render_table(_COLUMNS, map(_row, self.outcomes))
        return "\n\n".join([*blocks, summary])

    def markdown(self, *, verbose: bool = False) -> str:
        rows = [
            _COLUMNS,
            ["---"] * len(_COLUMNS),
            *([_escaped(cell) for cell in _row(o)] for o in self.outcomes),
        ]
        blocks = [f"## Clearance {self.operation}", "\n".join(f"| {' | '.join(row)} |" for row in rows)]
        reports = self._details(verbose)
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

    def _details(self, verbose: bool) -> list[tuple[str, str]]:
        return [(o.stack, text) for o in self.outcomes if (text := _details(o, verbose))]


def _details(outcome: Outcome, verbose: bool) -> str:
    if (result := outcome.result) is None:
        return ""
    lines = [*run_report.plan(result, whole=verbose), *(run_report.steps(result) if verbose else ())]
    if result.succeeded and outcome.breaches:
        checks = ", ".join(sorted({finding.check for finding in outcome.breaches}))
        lines.append(printable(f"The run went through, but --fail-on counts {checks}."))
    quiet = [f for f in result.findings if f.severity is Severity.SKIPPED and f not in outcome.breaches]
    shown = set(notable(result.findings)).difference(() if verbose else quiet)
    lines += [*render_columns(shown).splitlines(), *run_report.unexplained(result)]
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
    severities += [Severity.ERROR] * bool(run_report.unexplained(outcome.result))
    counts = [
        str(severities.count(severity)) for severity in (Severity.ERROR, Severity.WARNING, Severity.SKIPPED)
    ]
    return [outcome.stack, outcome.status, _changes(outcome.result), *counts]


def _summary(outcome: Outcome) -> str:
    *cells, errors, warnings, skipped = _row(outcome)
    if outcome.result:
        cells.append(
            f"{counted(int(errors), 'error')}, {counted(int(warnings), 'warning')}, {skipped} skipped"
        )
    return printable("  ".join(cells).rstrip())


def _changes(result: Result) -> str:
    """In the plan's terms. The engine's steps say nothing that a reviewer could approve."""
    undone = set() if result.succeeded else set(result.undone)
    counts = Counter(line.mark for line in result.plan if line not in undone)
    parts = [f"{counts[mark]:,} {mark.name.lower()}" for mark in Mark if counts[mark]]
    named = ", ".join([*parts, *[f"{len(undone):,} not done"] * bool(undone)])
    return named or ("no credential changes" if result.changes else "no changes")


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#@!]", r"\\\g<0>", printable(text))
