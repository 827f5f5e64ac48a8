"""The named plan: a line for each credential that changes or is held."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from clearance.core.report import counted, printable

_LONGEST = 50
_WIDEST_NAME = 50


class Mark(StrEnum):
    ADDED = "+"
    CHANGED = "~"
    HELD = "="
    REMOVED = "-"


@dataclass(frozen=True)
class PlanLine:
    mark: Mark
    name: str
    text: str

    def __str__(self) -> str:
        return render_plan([self])


def in_order(lines: Iterable[PlanLine]) -> list[PlanLine]:
    return sorted(set(lines), key=lambda line: (list(Mark).index(line.mark), line.name, line.text))


def render_plan(lines: Iterable[PlanLine], *, whole: bool = False) -> str:
    """A long plan counts its additions, so that they bury nothing that a reviewer must see."""
    shown, summary = in_order(lines), []
    if not whole and len(shown) > _LONGEST and (added := sum(line.mark is Mark.ADDED for line in shown)):
        count = f"{Mark.ADDED} {counted(added, 'new credential')}"
        shown, summary = shown[added:], [f"{count} (`clearance fleet preview --verbose` lists them)"]
    width = max((len(line.name) for line in shown if len(line.name) <= _WIDEST_NAME), default=0)
    rows = (printable(f"{line.mark} {line.name:<{width}}   {line.text}").rstrip() for line in shown)
    return "\n".join([*summary, *rows])
