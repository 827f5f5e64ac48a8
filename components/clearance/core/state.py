"""Reads a stack's state through the Pulumi CLI."""

import json
import subprocess
from pathlib import Path
from typing import Any

from clearance.core.types import Json, dig

_EXPORT_SECONDS = 120


def export_resources(
    stack: str, folder: Path | None = None, program: str = "pulumi"
) -> dict[str, Json] | None:
    """By URN, with their secrets decrypted. None without the CLI, the backend or the key."""
    command = [program, "stack", "export", "--show-secrets", "--non-interactive", f"--stack={stack}"]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_EXPORT_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return {entry["urn"]: entry for entry in dig(json.loads(done.stdout), "deployment", "resources") or ()}


def revealed(value: Any) -> Any:
    """Without the wrappers that mark secrets."""
    if not isinstance(value, dict):
        return value
    if "plaintext" in value:
        return revealed(json.loads(value["plaintext"]))
    return {key: revealed(item) for key, item in value.items()}
