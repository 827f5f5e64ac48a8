"""Where a stack's program and config come from: a project folder, or models in memory."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from clearance.automation.engine import Engine, EngineError
from clearance.automation.sdk import Workspace
from clearance.automation.values import Values
from clearance.core import sealing
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.project import find_project_file
from clearance.core.types import Json, dig
from clearance.core.yamlfile import read_bytes
from clearance.stack.file import Project, StackFile

# Not the stack file, since the backend keeps a plain copy of that in its history.
_PROGRAM = """\
from pathlib import Path

from clearance.core import sealing
from clearance.program import run

values = sealing.unseal({sealed!r}, sealing.run_key())
run(values["config"], secret_paths=values["secret_paths"], project_dir=Path({project_dir!r}))
"""


@dataclass(frozen=True)
class FolderSource:
    folder: Path
    create: bool
    secrets_provider: str | None

    @contextmanager
    def open(self, stack: str, engine: Engine, key: str) -> Iterator[Path]:
        project = Project.around(self.folder)
        if not project.manifest:
            remedy = "Run this in a project's folder, or make one with `clearance init`."
            raise ClearanceError(
                error("config.no-project", str(self.folder), "There is no Pulumi.yaml.", remedy)
            )
        _read_stack_file(project.stack_path(stack), stack)
        if self.create:
            _create_if_missing(Workspace(project.folder, engine), stack, self.secrets_provider)
        yield project.folder

    def stack_file(self, stack: str) -> StackFile:
        path = Project.around(self.folder).stack_path(stack)
        return StackFile.parse(_read_stack_file(path, stack), path, os.path.relpath(path, self.folder))

    def files(self, stack: str) -> set[Path]:
        """Those that the engine reads itself, and so may refuse before the program could name them."""
        files = {self.folder / "__main__.py", find_project_file(self.folder) or self.folder / "Pulumi.yaml"}
        with suppress(ClearanceError):
            files.add(Project.around(self.folder).stack_path(stack))
        return files


@dataclass(frozen=True)
class MemorySource:
    project: str
    values: Values
    folder: Path
    """Where relative paths start."""
    secrets_provider: str | None

    @contextmanager
    def open(self, stack: str, engine: Engine, key: str) -> Iterator[Path]:
        with TemporaryDirectory(prefix="clearance-") as temporary:
            folder = Path(temporary)
            (folder / "Pulumi.yaml").write_text(yaml.safe_dump({"name": self.project, "runtime": "python"}))
            sealed = sealing.seal(asdict(self.values), key)
            (folder / "__main__.py").write_text(
                _PROGRAM.format(sealed=sealed, project_dir=str(self.folder)), encoding="utf-8"
            )
            if state := _create_if_missing(Workspace(folder, engine), stack, self.secrets_provider):
                Project(folder, {}).stack_path(stack).write_text(
                    yaml.safe_dump(_secrets_settings(state, self.secrets_provider))
                )
            yield folder

    def stack_file(self, stack: str) -> None:
        """The user has none."""

    def files(self, stack: str) -> set[Path]:
        return set()


def export_state(workspace: Workspace, stack: str) -> Json:
    """Still encrypted, unlike what the Automation API's own export gives."""
    exported = workspace.pulumi_command.run(["stack", "export", f"--stack={stack}"], workspace.work_dir, {})
    state: Json = json.loads(exported.stdout)
    return state


def _read_stack_file(path: Path, stack: str) -> bytes:
    """The engine would take a lost or emptied file for a stack without config."""
    if path.is_file() and (content := read_bytes(path)).strip():
        return content
    message = f"{path.name} is missing or empty."
    remedy = "Check the name, or restore the file. A stack without config needs `config: {}`."
    raise ClearanceError(error("config.unknown-stack", f"stack/{stack}", message, remedy))


def _create_if_missing(workspace: Workspace, stack: str, secrets_provider: str | None) -> Json | None:
    """The stack's state, if it existed."""
    try:
        return export_state(workspace, stack)
    except EngineError as failure:
        if not failure.is_stack_missing:
            raise
        workspace.create_stack(stack, secrets_provider)
        return None


def _secrets_settings(state: Json, wanted: str | None) -> Mapping[str, str]:
    """Without these in a stack file, the engine would move the stack to the default secrets provider."""
    settings = dig(state, "deployment", "secrets_providers", "state") or {}
    if "encryptedkey" in settings:
        return {"secretsprovider": settings["url"], "encryptedkey": settings["encryptedkey"]}
    if "salt" in settings:
        return {"encryptionsalt": settings["salt"]}
    return {"secretsprovider": wanted} if wanted and not settings else {}
