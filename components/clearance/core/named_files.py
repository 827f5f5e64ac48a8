"""The files that a run has read, so that `clearance watch` knows which edits concern it."""

from pathlib import Path

from clearance.core import journal, sealing


def note(path: Path) -> None:
    """Sealed, since what was taken for a path may be a credential that was meant as the contents."""
    if key := sealing.run_key():
        journal.record("file", [{"sealed": sealing.seal(str(path.absolute()), key)}])


def replay(notes: Path, key: str) -> set[Path]:
    return {Path(sealing.unseal(entry["sealed"], key)) for entry in journal.replay(notes, "file")}
