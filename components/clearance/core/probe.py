"""Live checks, in a form that runs alike inside the dynamic provider and in `clearance check`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from clearance.core.findings import Finding
from clearance.core.types import Json


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Verdict:
    findings: Sequence[Finding] = ()
    result: Json = field(default_factory=dict)
    """For the component. It is stored in plain text, and a change shows in the plan."""
    memory: Json = field(default_factory=dict)
    """For the next run. It is stored encrypted by `up`, and a change shows nowhere."""
    table: Table | None = None
    """For the text report of `clearance check`."""


@dataclass(frozen=True)
class Probe:
    function: Callable[[Json, Json], Verdict]
    """A module-level function of the request and of the memory that the last `up` stored."""
    request: Json = field(repr=False)
    """Plain JSON. It may hold credentials, since it is never stored."""
