"""What a domain offers to the program and to `clearance check`, as `KEY` in its `section` module."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from clearance.core.config import ConfigModel
from clearance.core.yamlfile import Document
from clearance.kube.kinds import Kind
from clearance.planning.plan import Plan
from clearance.planning.run import Run

Config = TypeVar("Config", bound=ConfigModel)


@dataclass(frozen=True)
class Files:
    """What was handed to `clearance check` besides stack files."""

    manifests: Sequence[Document] = ()
    """Mappings with a string `apiVersion` and `kind`. A `List` is already unpacked."""
    pem_files: Sequence[Path] = ()
    hosts: Sequence[str] = ()
    trust: Sequence[str] = ()
    documents: Sequence[Document] = ()
    """The other mappings, such as Halyard's `config`. A domain takes one by locating a finding in it."""

    def of_kind(self, kind: Kind) -> list[Document]:
        """In any version of the kind's group."""
        wanted = (kind.api_version.rpartition("/")[0], kind.name)
        return [
            m for m in self.manifests if (m.value["apiVersion"].rpartition("/")[0], m.value["kind"]) == wanted
        ]


@dataclass(frozen=True)
class Domain(Generic[Config]):
    model: type[Config]
    plan: Callable[[Config, Run], Plan]
    check_files: Callable[[Files, Run], Plan | None] | None = None
    """Findings and a probe for the given files, or None if there is nothing in them for this domain."""
