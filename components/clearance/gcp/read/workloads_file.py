"""`workloadsFile`, which lifts Pulumi's limit on the size of the config."""

from dataclasses import replace
from pathlib import Path

from clearance.core.config import parse, valueless
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Location, error
from clearance.core.types import KeyPath, dig, dotted
from clearance.core.yamlfile import Document, load_documents, read_bytes
from clearance.core.yamlscalars import Dialect
from clearance.gcp.model.config import KEY, WorkloadIdentityConfig
from clearance.gcp.read.request import WorkloadRequest


class WorkloadsFile:
    """A list, whose entries come after those of `workloads`."""

    def __init__(self, config: WorkloadIdentityConfig, project_dir: Path) -> None:
        self._first, name = len(config.workloads), config.workloads_file
        self._document = _read(name, project_dir) if name else None
        self.config = self._joined(config, self._document) if self._document else config

    def location(self, path: KeyPath) -> Location | None:
        """None unless the path leads to one of the file's workloads."""
        key, index, *rest = (*path, "", "")
        if self._document and key == "workloads" and isinstance(index, int) and index >= self._first:
            return self._document.locate(index - self._first, *rest)
        return None

    def requests(self) -> list[WorkloadRequest]:
        """For all declared workloads."""
        by_path = {("workloads", index): each for index, each in enumerate(self.config.workloads)}
        return [
            WorkloadRequest(w, f"Workload/{w.key}", path, self.location(path)) for path, w in by_path.items()
        ]

    def _joined(self, config: WorkloadIdentityConfig, document: Document) -> WorkloadIdentityConfig:
        """Validated as a whole, since some rules span the workloads."""
        values = {key: getattr(config, key) for key in WorkloadIdentityConfig.model_fields}
        try:
            return parse(
                WorkloadIdentityConfig, values | {"workloads": [*config.workloads, *document.value]}, KEY
            )
        except ClearanceError as failure:
            raise ClearanceError(
                *(self._in_file(finding, config, document) for finding in failure.findings)
            ) from None

    def _in_file(self, finding: Finding, config: WorkloadIdentityConfig, document: Document) -> Finding:
        if (location := self.location(finding.path)) is None:
            return replace(finding, location=document.locate(*_first_repeat(config, document)))
        path = (int(finding.path[1]) - self._first, *finding.path[2:])
        return replace(finding, subject=dotted((document.file, *path)), location=location)


def _first_repeat(config: WorkloadIdentityConfig, document: Document) -> KeyPath:
    seen = {workload.key for workload in config.workloads}
    for index, entry in enumerate(document.value):
        if (key := f"{dig(entry, 'namespace')}/{dig(entry, 'name')}") in seen:
            return (index,)
        seen.add(key)
    return ()


def _read(name: str, project_dir: Path) -> Document:
    try:
        content = read_bytes(project_dir / Path(name).expanduser())
    except ClearanceError as failure:
        raise _refusal(
            failure.findings[0].message, "Correct the path, which starts at the project folder."
        ) from None
    documents = load_documents(content, name, Dialect.PULUMI)
    # An empty file is most likely a failed download or script, and would remove every workload.
    if len(documents) != 1 or not isinstance(documents[0].value, list):
        raise _refusal(
            f"{name} is not one list.", "Write one `- ` entry for each workload, or `[]` for none."
        )
    if end := documents[0].loose_end():
        raise ClearanceError(replace(valueless(dotted((name, *end))), location=documents[0].locate(*end)))
    return documents[0]


def _refusal(message: str, remedy: str) -> ClearanceError:
    return ClearanceError(
        error("config.invalid", f"{KEY}.workloadsFile", message, remedy).at("workloadsFile")
    )
