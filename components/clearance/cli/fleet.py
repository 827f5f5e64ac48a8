"""`clearance fleet`: live progress on a terminal, and plain lines elsewhere."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from rich import progress as bars
from rich.console import Console

from clearance.automation import Change, Finding, Outcome, Progress, Stack, run_fleet, select_stacks
from clearance.cli.fleet_report import FleetRun
from clearance.cli.formats import is_failure
from clearance.core.report import printable


def open_stacks(patterns: Sequence[str], canaries: Sequence[str], *, create: bool) -> list[Stack]:
    names = dict.fromkeys([*canaries, *select_stacks(patterns, create=create)])
    return [Stack.from_project(name, create=create) for name in names]


def run(
    stacks: Sequence[Stack],
    operation: Literal["preview", "up"],
    *,
    canaries: Sequence[str],
    refresh: bool,
    parallel: int,
    fail_on: str | None,
    ignore: Sequence[str],
) -> FleetRun:
    def fails(finding: Finding) -> bool:
        return fail_on is not None and finding.check not in ignore and is_failure(finding, fail_on)

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as live:
        display = _Display(live, operation)
        outcomes = run_fleet(
            stacks,
            operation,
            canaries=canaries,
            refresh=refresh,
            parallel=parallel,
            progress=display,
            fails=fails,
        )
    return FleetRun(operation, outcomes, display.was_interrupted)


class _Display(Progress):
    def __init__(self, live: bars.Progress, operation: str) -> None:
        self._live, self._operation = live, operation
        self._rows: dict[str, bars.TaskID] = {}
        self._changes: Counter[str] = Counter()
        self.was_interrupted = False

    def started(self, stack: str) -> None:
        line = printable(f"{stack}: {self._operation} started")
        self._rows[stack] = self._live.add_task(line, total=None)
        if self._live.disable:
            self._live.console.print(line)

    def warned(self, stack: str, text: str) -> None:
        self._live.console.print("\n".join(map(printable, f"{stack}: {text}".splitlines())))

    def changed(self, stack: str, change: Change) -> None:
        self._changes[stack] += 1
        line = f"{stack}: change {self._changes[stack]}, {change.operation} {change.kind} {change.name}"
        self._live.update(self._rows[stack], description=printable(line))

    def ended(self, outcome: Outcome) -> None:
        self._live.remove_task(self._rows[outcome.stack])
        self._live.console.print(
            printable(f"{outcome.stack}: {outcome.status} after {outcome.seconds:.0f} s")
        )

    def interrupted(self) -> None:
        self.was_interrupted = True
        self._live.console.print("Stopping. Waiting for the running engines to save their state.")
