"""Tells when a file that a run read is no longer as that run found it."""

import hashlib
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_ABSENT, _UNKNOWN = "absent", "unknown"


class FileFeed:
    """It polls by path, and so also follows a link that is swapped, as in a mounted ConfigMap."""

    def __init__(self) -> None:
        self._seen: dict[Path, str] = {}
        self._run_started = 0

    def before_run(self, paths: Iterable[Path] = ()) -> None:
        self._run_started = time.time_ns()
        self._seen = {path: _digest(path) for path in {*self._seen, *paths}}

    def after_run(self, paths: Iterable[Path], *, complete: bool) -> None:
        """A run that is not `complete` may not have come to all its files."""
        named = {path: self._seen.get(path) or self._first_sight(path) for path in paths}
        self._seen = named if complete else self._seen | named

    def edited(self) -> list[Path]:
        """Since the last call. Saving the same content again is no edit."""
        before, self._seen = self._seen, {path: _digest(path) for path in self._seen}
        return sorted(path for path in before if self._seen[path] != before[path])

    def _first_sight(self, path: Path) -> str:
        """If it was touched during the run, there is no telling what that read."""
        digest = _digest(path)
        with suppress(OSError, ValueError):
            if self._run_started <= path.stat().st_ctime_ns <= time.time_ns():
                return _UNKNOWN
        return digest


def _digest(path: Path) -> str:
    """Of the content, since two edits within one tick of the file system's clock have the same times."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return _ABSENT
