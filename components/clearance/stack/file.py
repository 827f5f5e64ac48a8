"""Reads a stack file as the engine does, but with lines, and without the key to its secrets."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Location, error
from clearance.core.project import find_project_file
from clearance.core.types import Json, KeyPath, dig
from clearance.core.unknown import UNKNOWN
from clearance.core.yamlfile import Document, load_mapping, read_bytes
from clearance.core.yamlscalars import Dialect

STACK_KEYS = frozenset({"config", "encryptedkey", "encryptionsalt", "environment", "secretsprovider"})
STACK_FILE_NAME = re.compile(r"Pulumi\.(.+)\.ya?ml")
# In a run that a script started, this names the stack file as the script read it.
COPY_VARIABLE = "CLEARANCE_STACK_FILE_COPY"


@dataclass(frozen=True)
class Project:
    folder: Path
    manifest: Json
    suffix: str = ".yaml"
    """That of its own file. The engine reads no stack file with another."""

    @classmethod
    def around(cls, folder: Path) -> "Project":
        """Outside any project, a stack file is taken to be for this repository's program."""
        if file := find_project_file(folder):
            return cls(
                file.parent, load_mapping(read_bytes(file), str(file), Dialect.PULUMI).value, file.suffix
            )
        return cls(folder.absolute(), {})

    @property
    def name(self) -> str:
        return str(self.manifest.get("name", "clearance"))

    @property
    def stack_dir(self) -> Path:
        # A text under `config` is the setting's older spelling.
        older = config if isinstance(config := self.manifest.get("config"), str) else ""
        return self.folder / str(self.manifest.get("stackConfigDir", older))

    @cached_property
    def program(self) -> str:
        """The text of its entry point. Empty if that is not a Python file."""
        main = self.folder / str(self.manifest.get("main", ""))
        file = main / "__main__.py" if main.is_dir() else main
        return read_bytes(file).decode(errors="replace") if self.manifest and file.is_file() else ""

    @property
    def uses_clearance(self) -> bool:
        return not self.manifest or "clearance" in self.program

    @property
    def has_own_program(self) -> bool:
        """It declares its components in code, which only the engine runs."""
        return bool(self.program) and not re.search(r"clearance\.program|import program", self.program)

    def stack_path(self, stack: str) -> Path:
        """`stack` may be qualified, as in `acme/platform/prod`."""
        return self.stack_dir / f"Pulumi.{stack.rpartition('/')[2]}{self.suffix}"

    def stack_names(self) -> list[str]:
        paths = self.stack_dir.glob(f"Pulumi.*{self.suffix}")
        return sorted(named[1] for path in paths if (named := STACK_FILE_NAME.fullmatch(path.name)))

    def qualify(self, key: str) -> str:
        return key if ":" in key else f"{self.name}:{key}"

    def defaults(self) -> Json:
        """The project's own `config`, for the keys that a stack does not set."""
        config = self.manifest.get("config")
        return {
            self.qualify(key): entry.get("value", entry.get("default")) if isinstance(entry, dict) else entry
            for key, entry in (config.items() if isinstance(config, dict) else ())
        }


@dataclass(frozen=True)
class StackFile:
    name: str
    project: Project
    document: Document
    content: bytes = field(repr=False)

    @classmethod
    def read(cls, path: Path) -> "StackFile":
        return cls.parse(read_bytes(path), path)

    @classmethod
    def parse(cls, content: bytes, path: Path, shown_as: str = "") -> "StackFile":
        document = load_mapping(content, shown_as or str(path), Dialect.PULUMI)
        if not isinstance(document.value.get("config"), dict | None):
            finding = error(
                "config.invalid", "config", "Expected a mapping.", "Write it as key: value pairs."
            )
            raise ClearanceError(replace(finding, location=document.locate("config")))
        named = STACK_FILE_NAME.fullmatch(path.name)
        return cls(named[1] if named else path.stem, Project.around(path.parent), document, content)

    def copy_into(self, folder: Path) -> Path | None:
        """For `--config-file`. The CLI rewrites a file in which it finds no salt, even during a save.

        None if Pulumi Cloud may hold the stack's config, which that flag would hide.
        """
        if not any(value for key, value in self.document.value.items() if key != "environment"):
            return None
        (copy := folder / f"Pulumi.{self.name}.yaml").write_bytes(self.content)
        return copy

    def config(self) -> Json:
        """By qualified key, with every `secure:` value unknown."""
        own = {self.project.qualify(key): _hidden(value) for key, value in self._raw().items()}
        return self.project.defaults() | own

    def secure_paths(self) -> list[KeyPath]:
        return [
            path
            for key, value in self._raw().items()
            for path in _secure(value, (self.project.qualify(key),))
        ]

    @property
    def has_config(self) -> bool:
        return self.document.value.get("config") is not None

    @property
    def needs_pulumi(self) -> bool:
        """Whether only the Pulumi CLI can give the whole config."""
        return bool(self.secure_paths()) or self.imports_environment

    @property
    def imports_environment(self) -> bool:
        return bool(self.document.value.get("environment"))

    def locate(self, finding: Finding, key: str) -> Finding:
        """Give a finding of the section `key` its line."""
        return finding if finding.location else replace(finding, location=self._location(key, finding.path))

    def _location(self, key: str, path: KeyPath) -> Location:
        spelling = next((written for written in self._raw() if self.project.qualify(written) == key), key)
        return self.document.locate("config", spelling, *path)

    def _raw(self) -> Json:
        return dig(self.document.value, "config") or {}


def _is_secure(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["secure"] and isinstance(value["secure"], str)


def _hidden(value: Any) -> Any:
    if _is_secure(value):
        return UNKNOWN
    if isinstance(value, dict):
        return {key: _hidden(item) for key, item in value.items()}
    return [_hidden(item) for item in value] if isinstance(value, list) else value


def _secure(value: Any, path: KeyPath) -> Iterator[KeyPath]:
    if _is_secure(value):
        yield path
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _secure(item, (*path, step))
