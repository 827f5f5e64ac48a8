"""What the engine tells neither a program nor a provider, although both are its descendants."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache

import psutil

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.state import export_resources
from clearance.core.types import Json
from clearance.kube.connection import KEY

RUN_WHOLE = "If that was removed on purpose, run one `up` without `--continue-on-error` and `--exclude`."


@cache
def read_state(stack: str) -> dict[str, Json]:
    """The resources by URN. This process has the engine's environment and folder."""
    program = engine.exe() if (engine := _engine()) else "pulumi"
    if (resources := export_resources(stack, program=program)) is None:
        message = "The stack's state could not be read, so there is no telling what this run would remove."
        remedy = f"Make `pulumi stack export --show-secrets --stack {stack}` work in the project's folder."
        raise ClearanceError(error("cluster.upgrade", KEY, message, remedy))
    return resources


def refuse_replacements(stack: str, cluster: str) -> None:
    """A replacement writes and then deletes what it has written, and a check or a ledger forgets."""
    patterns = list(forced_replacements(command_line()))
    for urn in read_state(stack) if patterns else ():
        _, _, types, name = urn.split("::", 3)
        is_ours = "clearance:" in types or name.startswith(f"{cluster}/")
        if is_ours and any(pattern.fullmatch(urn) for pattern in patterns):
            message = f"Replacing {name} would delete what it delivers, or what it remembers."
            remedy = "Leave it out of `--replace`. A plain `up` writes whatever differs from the plan."
            raise ClearanceError(error("cluster.replace", KEY, message, remedy))


def command_line() -> list[str]:
    return engine.cmdline() if (engine := _engine()) else []


def forced_replacements(command: Sequence[str]) -> Iterator[re.Pattern[str]]:
    """In a URN, `**` stands for anything, and `*` for anything but a colon."""
    for urn in (*_values("replace", command), *_values("target-replace", command)):
        yield re.compile(re.escape(urn).replace(r"\*\*", ".*").replace(r"\*", "[^:]*"))


def may_skip_resources(command: Sequence[str]) -> bool:
    """If so, the run goes on without the `apply` of a resource that has failed or was left out."""
    *_, goes_on = os.environ.get("PULUMI_CONTINUE_ON_ERROR"), *_values("continue-on-error", command, bare="1")
    return (goes_on or "").lower() in ("1", "t", "true") or any(_values("exclude", command))


def _values(option: str, command: Sequence[str], *, bare: str = "") -> Iterator[str]:
    """Every flag has a variable too, which the CLI reads first. `bare` is for a flag that needs no value."""
    variable = os.environ.get(f"PULUMI_OPTION_{option.upper().replace('-', '_')}", "")
    yield from next(csv.reader(variable.splitlines()), ())
    for word, following in zip(command, [*command[1:], ""], strict=False):
        flag, _, value = word.partition("=")
        if flag == f"--{option}":
            yield value or bare or following


def _engine() -> psutil.Process | None:
    return next((parent for parent in psutil.Process().parents() if parent.name() == "pulumi"), None)
