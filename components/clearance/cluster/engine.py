"""What the engine tells neither a program nor a provider, although both are its descendants."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

import psutil

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.state import export_resources
from clearance.core.types import Json
from clearance.kube.connection import KEY

_REPLACE_FLAGS = ("--replace", "--target-replace")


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
    patterns = list(forced_replacements(engine.cmdline() if (engine := _engine()) else ()))
    for urn in read_state(stack) if patterns else ():
        _, _, types, name = urn.split("::", 3)
        is_ours = "clearance:" in types or name.startswith(f"{cluster}/")
        if is_ours and any(pattern.fullmatch(urn) for pattern in patterns):
            message = f"Replacing {name} would delete what it delivers, or what it remembers."
            remedy = "Leave it out of `--replace`. A plain `up` writes whatever differs from the plan."
            raise ClearanceError(error("cluster.replace", KEY, message, remedy))


def forced_replacements(command: Sequence[str]) -> Iterator[re.Pattern[str]]:
    """In a URN, `**` stands for anything, and `*` for anything but a colon."""
    for word, following in zip(command, [*command[1:], ""], strict=False):
        flag, _, value = word.partition("=")
        if flag in _REPLACE_FLAGS:
            yield re.compile(re.escape(value or following).replace(r"\*\*", ".*").replace(r"\*", "[^:]*"))


def _engine() -> psutil.Process | None:
    return next((parent for parent in psutil.Process().parents() if parent.name() == "pulumi"), None)
