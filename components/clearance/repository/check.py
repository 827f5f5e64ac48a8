"""Sorts files into builds, stack files, manifests and credentials, and has each of them checked."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from clearance.core import progress
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Location, Severity
from clearance.core.yamlfile import MAX_BYTES, Document, load_documents, read_bytes
from clearance.graph.fields import text_at
from clearance.repository import helm, templates
from clearance.repository.audit import Auditor
from clearance.repository.builds import Build
from clearance.repository.contents import NOTHING_TO_CHECK, Contents, nothing_to_check
from clearance.repository.kustomize import NAMES, Kustomizations
from clearance.repository.origins import Origins, found_in
from clearance.repository.walk import files_in
from clearance.stack.audit import Audit
from clearance.stack.file import STACK_FILE_NAME, StackFile
from clearance.stack.named import audit_stack_file
from clearance.stack.slips import has_sections, is_meant_as_stack_file

_PEM_SUFFIXES = (".cer", ".crt", ".der", ".key", ".pem")
_YAML_SUFFIXES = (".json", ".yaml", ".yml")
_CREDENTIAL_NAMES = ("config", "kubeconfig", ".dockerconfigjson")
# Inside YAML, a PEM block is indented.
_PEM_BLOCK = re.compile(rb"^(?:\xef\xbb\xbf)?-----BEGIN ", re.MULTILINE)
_MEANT_FOR_US = re.compile(rb"""^(?:\xef\xbb\xbf)?(?:kind:|\s*["']?clearance:\w)""", re.MULTILINE)
_NAME = re.compile(r"""\bname:\s*["']?([\w.-]+)""")


class Check:
    def __init__(self, auditor: Auditor, *, offline: bool) -> None:
        self.audit = Audit()
        self._auditor, self._offline, self._kustomizations = auditor, offline, Kustomizations()
        self._loose: list[Contents] = []
        self._pem_files: list[Path] = []
        self._found: set[str] = set()
        """The files that a folder holds, as opposed to those that were named."""
        self._credential_files: set[str] = set()
        self._documents: dict[Path, Sequence[Document]] = {}
        self._of_builds = Audit()
        self._builds_with: dict[tuple[Finding, Location | None], list[Build]] = defaultdict(list)

    def attempt(self, step: Callable[[], Audit]) -> None:
        try:
            self.audit.add(step())
        except ClearanceError as failure:
            self.audit.fatal += failure.findings

    def add_file(self, path: Path) -> None:
        self.attempt(partial(self._take, path, self._loose))

    def add_folder(self, folder: Path) -> None:
        files = [Path(os.path.normpath(file)) for file in files_in(folder)]
        self._found |= set(map(str, files))
        charts = helm.charts(files)
        in_charts = {file for chart in charts for file in chart.inputs}
        builds = [*self._kustomizations.builds([file for file in files if file not in in_charts]), *charts]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for build, result in progress.through(
                zip(builds, pool.map(Build.run, builds), strict=True), len(builds), "Building"
            ):
                self.attempt(
                    partial(self._built, build, result)
                    if isinstance(result, bytes)
                    else partial(self._unbuilt, build, result)
                )
        covered = {file for build in builds for file in build.inputs}
        for file in progress.through((file for file in files if file not in covered), len(files), "Reading"):
            self.add_file(file)

    def finish(self, *, has_hosts: bool) -> Audit:
        """The files that belong to no build are checked together."""
        progress.doing("Checking")
        if self._loose or self._pem_files or has_hosts:
            self.attempt(partial(self._check, self._loose, self._pem_files))
        merged = {key: found_in(key[0], builds) for key, builds in self._builds_with.items()}
        self.audit.add(self._of_builds, lambda finding: merged[finding, finding.location])
        self.audit.add(self._auditor.opening)
        return self.audit

    def _take(self, path: Path, into: list[Contents]) -> Audit:
        is_found, suffix = str(path) in self._found, path.suffix.lower()
        is_yaml = suffix in _YAML_SUFFIXES or not is_found
        if not (is_yaml or suffix in (*_PEM_SUFFIXES, ".kubeconfig") or path.name in _CREDENTIAL_NAMES):
            return Audit(passed_over={str(path)})
        if is_found and path.stat().st_size > MAX_BYTES:
            return Audit([nothing_to_check(str(path), f"The file is larger than {MAX_BYTES // 2**20} MiB.")])
        content = read_bytes(path)
        if not is_found and (suffix in _PEM_SUFFIXES or _PEM_BLOCK.search(content)):
            self._pem_files.append(path)
            return Audit()
        try:
            documents = load_documents(content, str(path), last_wins=True) if is_yaml else []
        except ClearanceError as failure:
            return self._unreadable(path, content, failure)
        if is_meant_as_stack_file(path, documents):
            return self._stack(StackFile.parse(content, path))
        contents = Contents.of(str(path), documents, is_patch=self._kustomizations.is_part(path))
        is_kubeconfig = [text_at(document.value, "kind") for document in documents] == ["Config"]
        if (is_kubeconfig or not contents.manifests) and (
            own := self._auditor.content(str(path), content)
        ).findings:
            # Halyard's config may hold a key, and has accounts too.
            into += [] if is_kubeconfig else [contents]
            self._credential_files.add(str(path))
            return own
        into.append(contents)
        return Audit()

    def _unreadable(self, path: Path, content: bytes, failure: ClearanceError) -> Audit:
        if STACK_FILE_NAME.fullmatch(path.name):
            raise failure
        template = templates.unrendered(content, failure.findings[0])
        is_ours = path.name in NAMES or _MEANT_FOR_US.search(content)
        if str(path) in self._found and (template or templates.has_bare_action(content) or not is_ours):
            return Audit(passed_over={str(path)})
        if template:
            return Audit([template])
        raise failure

    def _stack(self, file: StackFile) -> Audit:
        is_anothers = not (has_sections(file.config()) or file.project.uses_clearance)
        if is_anothers and file.document.file in self._found:
            return Audit(passed_over={file.document.file})
        return audit_stack_file(file, None, offline=self._offline)

    def _built(self, build: Build, output: bytes) -> Audit:
        documents = load_documents(output, build.name, last_wins=True)
        contents = Contents.of(build.name, documents)
        # Whatever applies it chooses the namespace, so there is no telling where to look in the cluster.
        is_placed = any(text_at(manifest.value, "metadata", "namespace") for manifest in contents.manifests)
        audit, traced = self._auditor.files([contents], uses_cluster=is_placed), Audit()
        traced.add(audit, Origins(build, output, contents.documents, self._read).trace)
        for finding in traced.everything:
            self._builds_with[finding, finding.location].append(build)
        self._of_builds.add(traced)
        return Audit()

    def _unbuilt(self, build: Build, reason: Finding) -> Audit:
        contents: list[Contents] = []
        for file in (file for file in build.inputs if file not in build.patches):
            self._found.add(str(file))
            self.attempt(partial(self._take, file, contents))
        for file in (file for file in build.patches if file.name in NAMES):
            self.attempt(partial(self._parse, file))
        audit = self._check(contents, ())
        parts = b"\n".join(map(read_bytes, build.patches)).decode(errors="replace")
        altered = set(_NAME.findall(parts))
        audit.findings = [reason, *(_in_part(finding, altered) for finding in audit.findings)]
        return audit

    def _parse(self, path: Path) -> Audit:
        content = read_bytes(path)
        try:
            load_documents(content, str(path), last_wins=True)
        except ClearanceError as failure:
            return self._unreadable(path, content, failure)
        return Audit()

    def _check(self, contents: Sequence[Contents], pem_files: Sequence[Path]) -> Audit:
        audit = self._auditor.files(contents, pem_files)
        lines = _lines_of(audit.everything)
        for remark in (remark for file in contents for remark in file.remarks(lines[file.file])):
            if remark.check == NOTHING_TO_CHECK and remark.subject in self._credential_files:
                continue
            if remark.check == NOTHING_TO_CHECK and remark.subject in self._found:
                audit.passed_over.add(remark.subject)
            else:
                (audit.fatal if remark.severity is Severity.ERROR else audit.findings).append(remark)
        return audit

    def _read(self, file: Path) -> Sequence[Document]:
        if file not in self._documents:
            self._documents[file] = ()
            with suppress(ClearanceError):
                self._documents[file] = load_documents(read_bytes(file), str(file), last_wins=True)
        return self._documents[file]


def _in_part(finding: Finding, altered: Set[str]) -> Finding:
    """Without the build, whatever it would add or patch is not known."""
    names = {subject.rpartition("/")[2] for subject in (finding.subject, finding.credential)}
    is_between = finding.credential not in ("", finding.subject)
    if finding.severity is Severity.OK or not (
        finding.check.endswith("missing") or (is_between and names & altered)
    ):
        return finding
    return replace(
        finding, severity=Severity.SKIPPED, message=f"{finding.message} The build may change that."
    )


def _lines_of(findings: Iterable[Finding]) -> dict[str, set[int]]:
    lines = defaultdict(set)
    for place in filter(None, (finding.location for finding in findings)):
        lines[place.file].add(place.line)
    return lines
