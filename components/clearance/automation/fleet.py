"""Many stacks at once, one for each cluster. Every run is a `pulumi` process of its own."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Literal

from clearance.automation.engine import Engine, EngineError
from clearance.automation.result import Change, Result
from clearance.automation.sdk import Workspace
from clearance.automation.stack import Stack
from clearance.core.config import suggest
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, error
from clearance.stack.file import Project


class Status(StrEnum):
    UNCHANGED = "unchanged"
    CHANGED = "changed"
    FAILED = "failed"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Outcome:
    stack: str
    result: Result | None = None
    """None if a canary failed first, or after Ctrl-C."""
    seconds: float = 0
    breaches: Sequence[Finding] = ()
    """The findings that `fails` has picked."""

    @property
    def status(self) -> Status:
        if self.result is None:
            return Status.NOT_RUN
        if self.breaches or not self.result.succeeded:
            return Status.FAILED
        return Status.CHANGED if self.result.changes else Status.UNCHANGED


class Progress:
    """Override what you want to hear of. The calls come from several threads."""

    def started(self, stack: str) -> None: ...

    def warned(self, stack: str, text: str) -> None: ...

    def changed(self, stack: str, change: Change) -> None: ...

    def ended(self, outcome: Outcome) -> None: ...

    def interrupted(self) -> None: ...


def select_stacks(
    patterns: Sequence[str],
    folder: Path | str = ".",
    *,
    create: bool = False,
    env: Mapping[str, str] | None = None,
) -> list[str]:
    """Names stand as they are. A glob, or no pattern at all, matches the stacks in the backend.

    With `create`, it matches the project's stack files too.
    """
    patterns = patterns or ["*"]
    globs = [pattern for pattern in patterns if set(pattern) & set("*?[")]
    known = _known_stacks(Project.around(Path(folder)), create, env or {}) if globs else []
    selected: list[str] = []
    for pattern in patterns:
        matches = [name for name in known if fnmatchcase(name, pattern)] if pattern in globs else [pattern]
        if not matches:
            remedy = (
                suggest(pattern, known) if known else "Create one with `pulumi stack init`, or pass --create."
            )
            raise ClearanceError(
                error("config.unknown-stack", f"stack/{pattern}", "No stack matches.", remedy)
            )
        selected += matches
    return list(dict.fromkeys(selected))


def run_fleet(
    stacks: Sequence[Stack],
    operation: Literal["preview", "up"],
    *,
    canaries: Sequence[str] = (),
    refresh: bool = False,
    parallel: int = 4,
    progress: Progress | None = None,
    fails: Callable[[Finding], bool] = lambda finding: False,
) -> list[Outcome]:
    """One failure stops no other stack, unless it is a canary's: those run first.

    A stack fails too, after its run, if it has a finding for which `fails` is true.
    After Ctrl-C it waits for the running engines to save their state, and returns.
    """
    if strays := set(canaries) - {stack.name for stack in stacks}:
        raise ValueError(f"These canaries are not among the stacks: {', '.join(sorted(strays))}")
    listener = progress or Progress()
    outcomes = {stack.name: Outcome(stack.name) for stack in stacks}
    is_interrupted = False

    def run(stack: Stack) -> None:
        if is_interrupted:
            return
        listener.started(stack.name)
        method: Callable[..., Result] = getattr(stack, operation)
        if operation == "up":
            method = partial(method, on_warning=partial(listener.warned, stack.name))
        result = method(refresh=refresh, on_change=partial(listener.changed, stack.name))
        outcomes[stack.name] = Outcome(
            stack.name, result, result.seconds, list(filter(fails, result.findings))
        )
        listener.ended(outcomes[stack.name])

    with ThreadPoolExecutor(parallel) as pool:
        for is_canary in (True, False):
            futures = [pool.submit(run, stack) for stack in stacks if (stack.name in canaries) == is_canary]
            while not all(future.done() for future in futures):
                try:
                    wait(futures)
                except KeyboardInterrupt:
                    is_interrupted = True
                    for stack in stacks:
                        stack.interrupt()
                    listener.interrupted()
            for future in futures:
                future.result()
            if any(outcome.status is Status.FAILED for outcome in outcomes.values()):
                break
    return list(outcomes.values())


def _known_stacks(project: Project, create: bool, env: Mapping[str, str]) -> list[str]:
    try:
        in_backend = [stack.name for stack in Workspace(project.folder, Engine(env)).list_stacks()]
    except EngineError as failure:
        raise failure.refusal() from None
    present = {name.rpartition("/")[2] for name in in_backend}
    return sorted([*in_backend, *(name for name in project.stack_names() if create and name not in present)])
