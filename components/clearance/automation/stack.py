"""One stack: preview, up, refresh and destroy, each with a `Result`."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from pulumi import automation
from pydantic import BaseModel

from clearance.automation.change_feed import ChangeFeed
from clearance.automation.engine import Engine, EngineError
from clearance.automation.projects import FolderSource, MemorySource, export_state
from clearance.automation.result import OnChange, OnWarning, Recorder, Result
from clearance.automation.sdk import Workspace
from clearance.automation.values import Values
from clearance.core import journal, named_files, sealing, wire
from clearance.core.credential import Credential, joined
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, error, ordered
from clearance.core.planlines import Mark, PlanLine, in_order
from clearance.core.project import find_project_dir
from clearance.kube.kubeconfig import Access, is_contents
from clearance.kube.read_set import ReadSet, replay_access
from clearance.stack.config import NAMESPACE
from clearance.stack.file import COPY_VARIABLE

Operation = Literal["preview", "up", "refresh", "destroy"]
Section = BaseModel | Mapping[str, Any] | None


class Stack:
    """The backend is the one that `pulumi` would use: `PULUMI_BACKEND_URL`, the project's, or the login.

    A run that fails gives a `Result` too. `env` is added to the environment of every run.
    """

    def __init__(self, name: str, source: FolderSource | MemorySource, env: Mapping[str, str] | None) -> None:
        self.name = name
        self._source = source
        self._engine = Engine(env or {})
        self._access: Access | None = None
        self._files_read: set[Path] = set()

    @classmethod
    def from_project(
        cls,
        name: str,
        folder: Path | str = ".",
        *,
        create: bool = False,
        secrets_provider: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> "Stack":
        """A stack with a stack file. `create` adds it to the backend if need be, with `secrets_provider`."""
        return cls(name, FolderSource(find_project_dir(Path(folder)), create, secrets_provider), env)

    @classmethod
    def from_config(
        cls,
        name: str,
        *,
        project: str = "clearance",
        cluster: Section = None,
        waive: Sequence[Section] | None = None,
        deployers: Section = None,
        spinnaker: Section = None,
        gcp: Section = None,
        azure: Section = None,
        certificates: Section = None,
        secrets_provider: str | None = None,
        env: Mapping[str, str] | None = None,
        **further: Section,
    ) -> "Stack":
        """A stack without files, created on first use. Bad config raises `ClearanceError` at once.

        Relative paths start at the working directory. `secrets_provider` counts for a new stack only.
        A `SecretStr`, `SecretBytes` or `bytes` is treated as a `secure:` value is.
        """
        sections = {
            "cluster": cluster,
            "waive": waive,
            "deployers": deployers,
            "spinnaker": spinnaker,
            "gcp": gcp,
            "azure": azure,
            "certificates": certificates,
        }
        values = Values.of(sections | further)
        kubeconfig = values.parse().cluster.kubeconfig
        if kubeconfig and not is_contents(kubeconfig):
            # The providers run in a temporary folder.
            absolute = Path(kubeconfig).expanduser().absolute()
            values.config[f"{NAMESPACE}:cluster"]["kubeconfig"] = str(absolute)
        return cls(name, MemorySource(project, values, Path.cwd(), secrets_provider), env)

    def preview(self, *, refresh: bool = False, on_change: OnChange = None) -> Result:
        return self._run("preview", on_change, refresh=refresh)

    def up(
        self, *, refresh: bool = False, on_change: OnChange = None, on_warning: OnWarning = None
    ) -> Result:
        """`on_warning` is told, before the writes, if they will be slow."""
        return self._run("up", on_change, on_warning, refresh=refresh)

    def refresh(self, *, on_change: OnChange = None) -> Result:
        return self._run("refresh", on_change)

    def destroy(self, *, on_change: OnChange = None) -> Result:
        return self._run("destroy", on_change)

    def verify(self) -> None:
        """Raise `ClearanceError` if no run could start: no project, no stack file, or no such stack."""
        try:
            with self._source.open(self.name, self._engine, sealing.new_key()) as folder:
                export_state(Workspace(folder, self._engine), self.name)
        except EngineError as failure:
            if not failure.is_stack_missing:
                raise failure.refusal() from None
            raise self._unknown() from None

    def interrupt(self) -> None:
        """From any thread: the engine finishes its steps and saves its state, and no further run starts."""
        self._engine.interrupt()

    def follow(
        self, read: ReadSet, on_change: Callable[[str], object], on_blind: Callable[[str], object]
    ) -> ChangeFeed | None:
        """Watches `read` with the credential of the last run. None if that run reached no cluster."""
        return ChangeFeed(self._access, read, on_change, on_blind) if self._access else None

    def files(self) -> set[Path]:
        """The stack's own, and those that the last run read or looked for."""
        return self._source.files(self.name) | self._files_read

    def _unknown(self) -> ClearanceError:
        remedy = f"Run `pulumi stack init {self.name}`, or log in to the backend that has it."
        return ClearanceError(
            error("config.unknown-stack", f"stack/{self.name}", "The backend has no such stack.", remedy)
        )

    def _run(
        self, operation: Operation, on_change: OnChange, on_warning: OnWarning = None, **options: object
    ) -> Result:
        recorder = Recorder(on_change, on_warning, is_refresh=operation == "refresh")
        failure: Exception | None = None
        log, outputs, key, start = "", {}, sealing.new_key(), time.monotonic()
        with TemporaryDirectory(prefix="clearance-") as private:
            (notes := Path(private, "journal")).touch()
            try:
                with self._source.open(self.name, self._engine, key) as folder:
                    # The Kubernetes plugin copies its kubeconfig to a temporary file, and leaves it behind.
                    env = {journal.VARIABLE: str(notes), sealing.VARIABLE: key, "TMPDIR": private}
                    file = self._source.stack_file(self.name)
                    if file and (copy := file.copy_into(Path(private))):
                        # The program gets its own copy, since a salt that the engine adds moves the lines.
                        (unchanged := Path(private, "stack-file")).write_bytes(file.content)
                        options["config_file"], env[COPY_VARIABLE] = str(copy), str(unchanged)
                    stack = automation.Stack.select(self.name, Workspace(folder, self._engine, env))
                    log, failure = _operate(stack, operation, recorder, options)
                    outputs = recorder.outputs if operation == "preview" else _stored_outputs(stack)
            except (EngineError, ClearanceError) as problem:
                failure = problem
            if isinstance(failure, EngineError) and failure.is_stack_missing:
                failure = self._unknown()
            self._access, self._files_read = replay_access(notes, key), named_files.replay(notes, key)
            plan = in_order(wire.from_json(list[PlanLine], journal.replay(notes, "plan")))
            written = {entry["name"] for entry in journal.replay(notes, "done")}
            is_complete = operation == "up" and failure is None
            findings = [
                *map(Finding.from_record, journal.replay(notes, "finding")),
                *getattr(failure, "findings", ()),
            ]
            return Result(
                stack=self.name,
                succeeded=failure is None,
                changes=sorted(recorder.changes.values()),
                findings=ordered(findings),
                plan=plan,
                done=[x for x in plan if x.mark is not Mark.HELD and (is_complete or x.name in written)],
                credentials=joined(wire.from_json(list[Credential], journal.replay(notes, "credential"))),
                errors=[] if failure is None else list(dict.fromkeys(recorder.errors)) or [str(failure)],
                outputs=outputs,
                log=log,
                locked=isinstance(failure, EngineError) and failure.is_locked,
                seconds=time.monotonic() - start,
                footprint=ReadSet.replay(notes),
            )


def _operate(
    stack: automation.Stack, operation: Operation, recorder: Recorder, options: Mapping[str, object]
) -> tuple[str, Exception | None]:
    if operation != "preview":
        # To decrypt its summary, the SDK would have the CLI open the stack file itself, and perhaps save it.
        options = {**options, "show_secrets": False}
    try:
        return getattr(stack, operation)(on_event=recorder, color="never", **options).stdout, None
    except EngineError as failure:
        return failure.log, failure


def _stored_outputs(stack: automation.Stack) -> dict[str, Any]:
    with suppress(EngineError):
        # Not `stack.outputs()`, which decrypts secrets.
        command = ["stack", "output", "--json", f"--stack={stack.name}"]
        return dict(
            json.loads(stack.workspace.pulumi_command.run(command, stack.workspace.work_dir, {}).stdout)
        )
    return {}
