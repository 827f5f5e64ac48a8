"""Leads from a line of a build's output back to the file and line that a user would edit."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from clearance.core.findings import Finding, Location
from clearance.core.report import some
from clearance.core.types import KeyPath, dig, follow
from clearance.core.yamlfile import Document
from clearance.graph.fields import text_at
from clearance.repository.builds import Build

_MOST_NAMED = 5
_HELM_SOURCE = re.compile(rb"# Source: [^/]+/(.+)")


def found_in(finding: Finding, builds: Sequence[Build]) -> Finding:
    """A fault in a base is one finding, however many overlays have it."""
    names = sorted({build.name for build in builds})
    noun = ("chart" if builds[0].may_need_values else "overlay") + "s" * (len(names) > 1)
    return replace(finding, message=f"{finding.message} This is in the {noun} {some(names, _MOST_NAMED)}.")


class Origins:
    def __init__(
        self,
        build: Build,
        output: bytes,
        built: Sequence[Document],
        read: Callable[[Path], Sequence[Document]],
    ) -> None:
        self._build, self._output, self._built, self._read = build, output, built, read
        self._starts = [document.line for document in built]

    def trace(self, finding: Finding) -> Finding:
        location = self._origin(finding.location.line) if finding.location else None
        return replace(finding, location=location or Location(str(self._build.file), 1))

    def _origin(self, line: int) -> Location | None:
        if self._build.may_need_values:
            starts, files = self._templates
            file = self._build.file.parent / files[bisect(starts, line) - 1] if files else None
            return Location(str(file), 1) if file and file.is_file() else None
        if not self._built:
            return None
        built = self._built[bisect(self._starts, line) - 1]
        kind, name, path = (
            built.value.get("kind"),
            text_at(built.value, "metadata", "name"),
            built.path_at(line),
        )
        # Kustomize may have added a prefix, a suffix or a hash.
        names = self._sources[kind]
        own = name if name in names else max((each for each in names if each in name), key=len, default="")
        traced = [(source, _same_place(built.value, source.value, path)) for source in names.get(own, ())]
        if not traced:
            return None
        # An overlay's patch comes first, and wins if it leads as far as the base does.
        source, place = max(traced, key=lambda each: (len(each[1]), not path and "spec" in each[0].value))
        return source.locate(*place)

    @cached_property
    def _sources(self) -> dict[object, dict[str, list[Document]]]:
        """By kind and name."""
        found: dict[object, dict[str, list[Document]]] = defaultdict(lambda: defaultdict(list))
        for document in (document for file in self._build.inputs for document in self._read(file)):
            if name := text_at(document.value, "metadata", "name"):
                found[text_at(document.value, "kind")][name].append(document)
        return found

    @cached_property
    def _templates(self) -> tuple[list[int], list[str]]:
        lines = enumerate(map(_HELM_SOURCE.fullmatch, self._output.splitlines()), 1)
        found = {number: match[1].decode(errors="replace") for number, match in lines if match}
        return list(found), list(found.values())


def _same_place(built: Any, source: Any, path: KeyPath) -> KeyPath:
    """As much of `path` as `source` has. A patch may have moved a list's items, so they go by their names."""
    place: list[str | int] = []
    for step in path:
        built = follow(built, (step,))
        own: str | int | None = step
        if isinstance(source, list) and (name := dig(built, "name")):
            own = next((index for index, item in enumerate(source) if dig(item, "name") == name), None)
        if own is None or (source := follow(source, (own,))) is None:
            break
        place.append(own)
    return tuple(place)
