"""Finds the Pulumi project that a folder belongs to."""

from pathlib import Path


def find_project_file(start: Path) -> Path | None:
    folder = start.absolute()
    candidates = (
        parent / name for parent in (folder, *folder.parents) for name in ("Pulumi.yaml", "Pulumi.yml")
    )
    return next((path for path in candidates if path.is_file()), None)


def find_project_dir(start: Path) -> Path:
    """Where relative paths start: the project's folder, or `start` outside any project."""
    file = find_project_file(start)
    return file.parent if file else start.absolute()
