"""Audits a project's stack by its name, with its `secure:` values where they can be decrypted."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from clearance.core.config import suggest
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Severity, error
from clearance.core.state import export_resources, revealed
from clearance.core.types import Json
from clearance.planning.domain import DELIVERY
from clearance.planning.ledger import decode_records
from clearance.stack.audit import Audit, Ledgers, audit_stack
from clearance.stack.file import Project, StackFile
from clearance.stack.sections import DOMAINS
from clearance.stack.slips import has_sections, lost_config

_DECRYPT_SECONDS = 60


def audit_named_stack(stack: str, folder: Path, *, offline: bool) -> Audit:
    file, decrypted = read_named_stack(stack, folder, offline=offline)
    ledgers = None if offline else _ledgers(stack, file.project)
    return audit_stack_file(file, decrypted, offline=offline, ledgers=ledgers)


def read_named_stack(stack: str, folder: Path, *, offline: bool) -> tuple[StackFile, Json | None]:
    """Its file, and its config with the secrets if they can be decrypted."""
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
    return file, _decrypt(stack, project, file) if file.needs_pulumi and not offline else None


def audit_stack_file(
    file: StackFile, decrypted: Json | None, *, offline: bool, ledgers: Ledgers | None = None
) -> Audit:
    audit = audit_stack(file, decrypted, offline=offline, ledgers=ledgers)
    if unchecked := own_program(file):
        audit.findings.append(unchecked)
    # Without the state, a new stack cannot be told from one whose file was cut short.
    elif not file.imports_environment and (lost := lost_config(file, file.config())):
        audit.findings.append(
            lost if any((ledgers or {}).values()) else replace(lost, severity=Severity.WARNING)
        )
    return audit


def own_program(file: StackFile) -> Finding | None:
    if not file.project.has_own_program or has_sections(file.config()):
        return None
    message = "Its credentials are declared in the program's code, so they were not checked."
    finding = error(
        "config.own-program", f"stack/{file.name}", message, f"Run `pulumi preview --stack {file.name}`."
    )
    return replace(finding, location=file.document.locate())


def _ledgers(stack: str, project: Project) -> Ledgers:
    """Those of the program's own components, whose names are their domains'. Empty without the state."""
    ledgers = {}
    for urn, resource in export_resources(stack, project.folder).items():
        name = urn.rpartition("::")[2].rpartition("/")[2].removesuffix("-ledger")
        if resource["type"].endswith("/clearance:Ledger") and name.removesuffix(DELIVERY) in DOMAINS:
            ledgers[name] = decode_records(revealed(resource["inputs"]["records"]))
    return ledgers


def _decrypt(stack: str, project: Project, file: StackFile) -> Json | None:
    """None without the CLI, the backend or the key, as in a pull request."""
    command = ["pulumi", "config", "--json", "--show-secrets", "--non-interactive", f"--stack={stack}"]
    try:
        with TemporaryDirectory(prefix="clearance-") as private:
            copy = file.copy_into(Path(private))
            done = subprocess.run(
                [*command, f"--config-file={copy}"] if copy else command,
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
