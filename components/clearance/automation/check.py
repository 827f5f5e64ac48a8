"""`clearance check --stack`, as a function."""

from pathlib import Path

from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, ordered
from clearance.stack.named import audit_named_stack


def check_stack(name: str, folder: Path | str = ".", *, offline: bool = False) -> list[Finding]:
    """The findings of a project's stack, `ok` ones included, without the engine and without any write.

    Bad config is a finding too. The Pulumi CLI only decrypts `secure:` values; without it, what needs them
    is `skipped`. With `offline`, nothing is contacted.
    """
    try:
        return ordered(audit_named_stack(name, Path(folder), offline=offline).everything)
    except ClearanceError as failure:
        return ordered(failure.findings)
