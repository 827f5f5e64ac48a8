"""What a run did, gathered from the engine's events."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pulumi import automation

from clearance.automation import sdk
from clearance.cluster.check import FOREWARNING
from clearance.cluster.inputs import map_leaves
from clearance.core.credential import Credential
from clearance.core.findings import Finding, has_error
from clearance.core.planlines import Mark, PlanLine
from clearance.kube.read_set import ReadSet

_CHANGING = ("create", "update", "replace", "delete", "import")


@dataclass(frozen=True, order=True)
class Change:
    name: str
    type: str
    operation: str
    """`create`, `update`, `replace`, `delete` or `import`."""
    urn: str = field(repr=False)

    @property
    def kind(self) -> str:
        return self.type.rpartition(":")[2]


@dataclass(frozen=True, kw_only=True)
class Result:
    stack: str
    succeeded: bool
    changes: list[Change]
    """What a preview plans, or what another operation did before it ended."""
    findings: list[Finding]
    """The `ok` ones too. The engine stops at the first check that fails, so later ones may be missing."""
    plan: list[PlanLine] = field(default_factory=list)
    """A line for each credential that changes or is held."""
    done: list[PlanLine] = field(default_factory=list, repr=False)
    """The lines of `plan` that were carried out: none in a preview, and only some after a failure."""
    credentials: list[Credential] = field(default_factory=list, repr=False)
    """All that the run checked, redacted."""
    errors: list[str]
    """Why it failed, in the engine's words."""
    outputs: dict[str, Any] = field(repr=False)
    """A preview's planned ones, with None for the unknown, or else the stored ones. Secrets are masked."""
    log: str = field(repr=False)
    locked: bool = False
    """It failed because someone else holds the stack's lock."""
    seconds: float = field(default=0, compare=False)
    footprint: ReadSet = field(repr=False)
    """What the run read and wrote. It holds no credential."""

    @property
    def undone(self) -> list[PlanLine]:
        """The changes in `plan` that are still to be made."""
        done = set(self.done)
        return [line for line in self.plan if line.mark is not Mark.HELD and line not in done]

    @property
    def missing(self) -> list[str]:
        """After a failure: the credentials that the cluster lacks, through no fault of their own."""
        if self.succeeded:
            return []
        absent = (c for c in self.credentials if c.is_managed and not (c.is_live or has_error(c.findings)))
        claimed = {line.name for line in set(self.plan) - set(self.undone)}
        return sorted({credential.label or credential.subject for credential in absent} - claimed)

    def change_summary(self) -> str:
        """Such as `2 create, 1 update`."""
        counts = Counter(change.operation for change in self.changes)
        return (
            ", ".join(f"{counts[operation]} {operation}" for operation in _CHANGING if counts[operation])
            or "no changes"
        )


OnChange = Callable[[Change], object] | None
OnWarning = Callable[[str], object] | None


class Recorder:
    def __init__(self, on_change: OnChange, on_warning: OnWarning, *, is_refresh: bool) -> None:
        self.changes: dict[str, Change] = {}
        self.errors: list[str] = []
        self.outputs: dict[str, Any] = {}
        self._on_change, self._on_warning, self._is_refresh = on_change, on_warning, is_refresh
        self._refreshing: set[str] = set()

    def __call__(self, event: automation.EngineEvent) -> None:
        if event.diagnostic_event and event.diagnostic_event.severity == "error":
            self.errors.append(event.diagnostic_event.message.strip().removeprefix("error: "))
        elif event.diagnostic_event and event.diagnostic_event.severity == "warning" and self._on_warning:
            heading, _, text = event.diagnostic_event.message.strip().partition("\n")
            if heading == FOREWARNING:
                self._on_warning(text)
        elif event.resource_pre_event:
            self._begin(event.resource_pre_event.metadata)
        elif event.res_outputs_event:
            self._end(event.res_outputs_event.metadata)

    def _begin(self, step: automation.StepEventMetadata) -> None:
        if step.op is automation.OpType.REFRESH:
            self._refreshing.add(step.urn)
        else:
            self._refreshing.discard(step.urn)

    def _end(self, step: automation.StepEventMetadata) -> None:
        if step.type == "pulumi:pulumi:Stack" and step.new:
            self.outputs = map_leaves(
                step.new.outputs or {}, lambda leaf: None if sdk.is_unknown(leaf) else leaf
            )
        # A refresh ahead of a preview or an update reports what it saw as changes too.
        if step.op.value in _CHANGING and (self._is_refresh or step.urn not in self._refreshing):
            change = Change(step.urn.split("::", 3)[3], step.type, step.op.value, step.urn)
            self.changes[step.urn] = change
            if self._on_change:
                self._on_change(change)
