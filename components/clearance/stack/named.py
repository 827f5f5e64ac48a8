"""Audits a project's stack by its name, with its `secure:` values where they can be decrypted."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

from clearance.core.config import suggest
from clearance.core.errors import ClearanceError
from clearance.core.findings import Severity, error
from clearance.core.types import Json
from clearance.stack.audit import Audit, audit_stack
from clearance.stack.file import Project, StackFile
from clearance.stack.slips import lost_config

_DECRYPT_SECONDS = 60


def audit_named_stack(stack: str, folder: Path, *, offline: bool) -> Audit:
    project = Project.around(folder)
    path = project.stack_path(stack)
    if not path.is_file():
        names = project.stack_names()
        remedy = suggest(stack, names) if names else "Run this in the folder of a Pulumi project."
        raise ClearanceError(
            error("config.unknown-stack", f"stack/{stack}", f"There is no {path.name}.", remedy)
        )
    file = StackFile.read(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    # A backend or a key service is a connection too.
    decrypted = _decrypt(stack, project) if file.needs_pulumi and not offline else None
    return audit_stack_file(file, decrypted, offline=offline)


def audit_stack_file(file: StackFile, decrypted: Json | None, *, offline: bool) -> Audit:
    audit = audit_stack(file, decrypted, offline=offline)
    # Without the state, a new stack cannot be told from one whose file was cut short.
    if not file.imports_environment and (lost := lost_config(file, file.config())):
        audit.findings.append(replace(lost, severity=Severity.WARNING))
    return audit


def _decrypt(stack: str, project: Project) -> Json | None:
    """None without the CLI, the backend or the key, as in a pull request."""
    command = ["pulumi", "config", "--json", "--show-secrets", "--non-interactive", f"--stack={stack}"]
    try:
        done = subprocess.run(
            command,
            cwd=project.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_DECRYPT_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return {
        key: entry.get("objectValue", entry.get("value")) for key, entry in json.loads(done.stdout).items()
    }
