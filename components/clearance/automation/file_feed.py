"""Tells when a file that a run read is no longer as that run found it."""

import hashlib
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class _Sight:
    stamp: tuple[int, ...] = ()
    content: bytes | None = b""
    """A digest. Empty for what is no readable file, and None if there is no telling what the run read."""


class FileFeed:
    """It polls by path, and so also follows a link that is swapped, as in a mounted ConfigMap."""

    def __init__(self) -> None:
        self._seen: dict[Path, _Sight] = {}
        self._run_started = 0

    def before_run(self, paths: Iterable[Path] = ()) -> None:
        self._run_started = time.time_ns()
        self._seen = {path: _look(path) for path in {*self._seen, *paths}}

    def after_run(self, paths: Iterable[Path], *, complete: bool) -> None:
        """A run that is not `complete` may not have come to all its files."""
        named = {path: self._seen.get(path) or self._first_sight(path) for path in paths}
        self._seen = named if complete else self._seen | named

    def edited(self) -> list[Path]:
        """Since the last call. Saving the same content again is no edit."""
        before = self._seen
        self._seen = {path: _look(path, sight) for path, sight in before.items()}
        return sorted(path for path, sight in self._seen.items() if sight.content != before[path].content)

    def _first_sight(self, path: Path) -> _Sight:
        sight = _look(path)
        was_touched = sight.stamp and self._run_started <= sight.stamp[0] <= time.time_ns()
        return _Sight(content=None) if was_touched else sight


def _look(path: Path, last: _Sight | None = None) -> _Sight:
    with suppress(OSError, ValueError):
        stat = path.stat()
        stamp = (stat.st_ctime_ns, stat.st_mtime_ns, stat.st_ino, stat.st_size)
        if last and last.stamp == stamp:
            return last
        if path.is_file():
            with path.open("rb") as file:
                return _Sight(stamp, hashlib.file_digest(file, "sha256").digest())
    return _Sight()
