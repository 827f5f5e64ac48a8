"""A side channel from a Pulumi run to the script that started it.

The program and the dynamic provider append to the file that `CLEARANCE_JOURNAL` names. Stack outputs would
not do, since a failed run has none.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from clearance.core.types import Json

VARIABLE = "CLEARANCE_JOURNAL"

Topic = Literal["access", "credential", "deletion", "done", "file", "finding", "plan", "scope", "version"]


def is_kept() -> bool:
    return bool(os.environ.get(VARIABLE))


def record(topic: Topic, entries: Iterable[Json]) -> None:
    if is_kept():
        lines = "".join(json.dumps([topic, entry]) + "\n" for entry in entries)
        # One unbuffered append, so that the lines of two processes never mix.
        with Path(os.environ[VARIABLE]).open("ab", buffering=0) as file:
            file.write(lines.encode())


def replay(path: Path, topic: Topic) -> list[Json]:
    whole_lines = path.read_bytes().split(b"\n")[:-1]
    return [entry for found, entry in map(json.loads, whole_lines) if found == topic]
