"""What one run did, as `fleet` and `watch` both tell it."""

from functools import partial

from clearance.automation import Result
from clearance.core.planlines import render_plan
from clearance.core.report import printable
from clearance.core.types import Json

MISSING = "Missing from the cluster until a run succeeds"

_CHANGES_SHOWN = 50


def plan(result: Result, *, whole: bool = False) -> list[str]:
    render = partial(render_plan, whole=whole)
    if result.succeeded:
        lines = render(result.plan).splitlines()
    else:
        undone = set(result.undone)
        lines = render(line for line in result.plan if line not in undone).splitlines()
        lines += ["Not done, because the run failed:", *render(undone).splitlines()] if undone else []
    # The plan may only count them, or lack them if their write was refused.
    if names := result.missing:
        lines.append(printable(f"{MISSING}: {', '.join(names)}"))
    return lines


def steps(result: Result) -> list[str]:
    lines = [printable(f"{c.operation} {c.kind} {c.name}") for c in result.changes[:_CHANGES_SHOWN]]
    if len(result.changes) > _CHANGES_SHOWN:
        lines.append(f"and {len(result.changes) - _CHANGES_SHOWN} more changes")
    return lines


def unexplained(result: Result) -> list[str]:
    """The engine's errors, where no finding tells why the run failed."""
    if any(finding.blocks for finding in result.findings):
        return []
    return [printable(line) for message in result.errors for line in message.splitlines()]


def plan_records(result: Result) -> list[Json]:
    done = set(result.done)
    return [
        {"mark": line.mark.value, "name": line.name, "text": line.text, "done": line in done}
        for line in result.plan
    ]


def change_records(result: Result) -> list[Json]:
    return [{"operation": c.operation, "kind": c.kind, "name": c.name} for c in result.changes]
