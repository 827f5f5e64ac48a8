"""What a YAML file holds, and which parts of it no check took up."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Location, error, skipped
from clearance.core.yamlfile import Document


@dataclass(frozen=True)
class Contents:
    file: str
    documents: Sequence[Document]
    """Mappings, in the order of the file. A `List` is unpacked."""

    @classmethod
    def of(cls, file: str, documents: Iterable[Document]) -> "Contents":
        return cls(file, [mapping for document in documents for mapping in _unpacked(document)])

    @property
    def manifests(self) -> list[Document]:
        return [document for document in self.documents if _is_manifest(document)]

    @property
    def others(self) -> list[Document]:
        return [document for document in self.documents if not _is_manifest(document)]

    def passed_over(self, findings: Iterable[Finding]) -> list[Finding]:
        """What to say where `findings` say nothing, since silence would pass for approval."""
        lines = {f.location.line for f in findings if f.location and f.location.file == self.file}
        refused = [_refusal(other) for other in self.others if not self._holds_any(other, lines)]
        if lines or refused:
            return refused
        message = "Clearance has no check for what is in it." if self.documents else "The file is empty."
        finding = skipped("file.nothing-to-check", self.file, message)
        return [replace(finding, location=Location(self.file, 1))]

    def _holds_any(self, document: Document, lines: set[int]) -> bool:
        end = min((later.line for later in self.documents if later.line > document.line), default=None)
        return any(document.line <= line and (end is None or line < end) for line in lines)


def _is_manifest(document: Document) -> bool:
    return all(isinstance(document.value.get(key), str) for key in ("apiVersion", "kind"))


def _unpacked(document: Document) -> Iterator[Document]:
    value = document.value
    if not isinstance(value, dict):
        raise ClearanceError(_refusal(document))
    if _is_manifest(document) and value["kind"].endswith("List") and isinstance(value.get("items"), list):
        for index in range(len(value["items"])):
            yield from _unpacked(document.child("items", index))
    else:
        yield document


def _refusal(document: Document) -> Finding:
    message = "This is neither a stack file nor a Kubernetes manifest."
    remedy = "A stack file has `config:` at its top; a manifest has `apiVersion:` and `kind:`."
    return replace(error("file.invalid", document.file, message, remedy), location=document.locate())
