"""Tells templates and patches from finished manifests, so that they are not blamed for being unfinished."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Location, skipped
from clearance.core.types import KeyPath, dig, dotted
from clearance.core.yamlfile import Document, load_mapping, read_bytes

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_NAMESPACE = ("metadata", "namespace")
_ACTION = re.compile(rb"\{[{%]")
# envsubst and clusterctl, Kustomize's vars, and Helm and Jinja.
_PLACEHOLDER = re.compile(r"\$\{[A-Za-z_][^{}]*\}|^\$[A-Z_][A-Z0-9_]*$|\$\([A-Z_][A-Z0-9_]*\)|\{\{[^{}]+\}\}")


def unrendered(content: bytes, refusal: Finding) -> Finding | None:
    """In place of a syntax error, if that is on a line with a Helm or Jinja action."""
    # Without its NULs, UTF-16 shows the same braces and line ends.
    lines = content.replace(b"\0", b"").splitlines()
    if refusal.location and any(
        map(_ACTION.search, lines[refusal.location.line - 1 : refusal.location.line])
    ):
        return _unfinished(refusal.location, "This is a template")
    return None


def is_kustomize_input(path: Path) -> bool:
    """A kustomization, or a file that one applies as a patch."""
    return path.name in _KUSTOMIZATIONS or path.resolve() in _patches_around(path)


def is_patch(document: Document) -> bool:
    """By its looks: a JSON patch, or one with a merge directive."""
    if isinstance(document.value, list):
        return bool(document.value) and all(dig(step, "op") for step in document.value)
    return any(path[-1:] == ("$patch",) for path, _ in _texts(document.value))


def unbuilt(document: Document) -> Finding:
    return _unfinished(document.locate(), "This is a patch or a kustomization")


def placeholders(manifest: Document) -> dict[Location, Finding]:
    """What to say in place of a verdict on a value that holds a placeholder, however deep."""
    # Controllers fill in annotations themselves, and Spring a Spinnaker's settings.
    live: list[KeyPath] = [("metadata", "annotations")]
    if manifest.value["kind"].startswith("Spinnaker"):
        live.append(("spec",))
    stand_ins: dict[Location, Finding] = {}
    for path, text in _texts(manifest.value):
        if _PLACEHOLDER.search(text) and not any(path[: len(start)] == start for start in live):
            finding = _unfinished(manifest.locate(*path), f"`{dotted(path)}` holds a placeholder")
            # Whatever the object refers to is looked up in its namespace.
            doubtful = [other for other, _ in _texts(manifest.value)] if path == _NAMESPACE else [path]
            for ancestor in (place[:length] for place in doubtful for length in range(len(place) + 1)):
                stand_ins.setdefault(manifest.locate(*ancestor), finding)
    return stand_ins


def _unfinished(location: Location, reason: str) -> Finding:
    remedy = "Render or build it first, and check the result, as in `kustomize build | clearance check -`."
    finding = skipped("file.template", location.file, f"{reason}, so it was not checked.", remedy)
    return replace(finding, location=location)


def _texts(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, (*path, step))


def _patches_around(path: Path) -> Iterator[Path]:
    """The files that a kustomization in this folder, or above it, applies as patches."""
    for file in (folder / name for folder in path.resolve().parents for name in _KUSTOMIZATIONS):
        with suppress(ClearanceError):
            kustomization = load_mapping(read_bytes(file), str(file), last_wins=True).value
            for _, text in _texts([kustomization.get(key) for key in ("patches", "patchesStrategicMerge")]):
                yield Path(os.path.normpath(file.parent / text))
