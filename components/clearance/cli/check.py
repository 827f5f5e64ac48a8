"""`clearance check`: sorts its arguments into stack files, manifests and PEM files, and audits each."""

import json
import re
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from clearance.cli import formats
from clearance.cli.contents import Contents
from clearance.core.config import suggest
from clearance.core.errors import ClearanceError
from clearance.core.findings import error, ordered
from clearance.core.types import Json
from clearance.core.yamlfile import Document, load_documents, read_bytes
from clearance.planning.domain import Files
from clearance.stack.audit import Audit, audit_cluster, audit_files, audit_stack
from clearance.stack.file import STACK_KEYS, Project, StackFile

_DECRYPT_SECONDS = 60
_PEM_SUFFIXES = (".cer", ".crt", ".der", ".key", ".pem")
# Inside YAML, a PEM block is indented.
_PEM_BLOCK = re.compile(rb"^(?:\xef\xbb\xbf)?-----BEGIN ", re.MULTILINE)


def run(
    files: Sequence[Path], stack: str | None, *, hosts: Sequence[str], trust: Sequence[str], offline: bool
) -> Audit:
    audit = Audit()
    contents: list[Contents] = []
    pem_files: list[Path] = []

    def attempt(step: Callable[[], Audit]) -> None:
        try:
            audit.add(step())
        except ClearanceError as failure:
            audit.fatal += failure.findings

    def take(path: Path) -> Audit:
        content = read_bytes(path)
        if path.suffix.lower() in _PEM_SUFFIXES or _PEM_BLOCK.search(content):
            pem_files.append(path)
            return Audit()
        documents = load_documents(content, str(path))
        if _is_stack_file(documents):
            return audit_stack(StackFile.parse(content, path), None, offline=offline)
        contents.append(Contents.of(str(path), documents))
        return Audit()

    for path in files:
        attempt(partial(take, path))
    if stack:
        attempt(partial(_audit_named_stack, stack, offline))
    manifests = [manifest for file in contents for manifest in file.manifests]
    others = [document for file in contents for document in file.others]
    if manifests or others or pem_files:
        attempt(partial(audit_files, Files(manifests, pem_files, hosts, trust, others), offline=offline))
    audit.findings += [finding for file in contents for finding in file.passed_over(audit.everything)]
    if not files and not stack:
        attempt(partial(audit_cluster, list(trust), offline=offline))
    return audit


def fails(audit: Audit, fail_on: str) -> bool:
    return any(formats.is_failure(finding, fail_on) for finding in audit.everything)


def render(audit: Audit, style: str, fail_on: str) -> str:
    findings = ordered(audit.everything)
    if style == "text":
        return formats.text(findings, audit.tables)
    if style == "junit":
        return formats.junit(findings, fail_on)
    return formats.sarif(findings) if style == "sarif" else formats.json_report(findings)


def _is_stack_file(documents: list[Document]) -> bool:
    if not documents or not isinstance(top := documents[0].value, dict) or "kind" in top:
        return False
    return any(key.lower() in STACK_KEYS or key.lower().startswith("clearance:") for key in top)


def _audit_named_stack(stack: str, offline: bool) -> Audit:
    project = Project.around(Path.cwd())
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
    return audit_stack(file, decrypted, offline=offline)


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
