"""Keeps the names of existing grants and accounts through a preview in which a part of them is unknown.

They are named after their content, which `up` always knows. A preview takes the name that the last `up` gave
to the same workload's matching grant, since under any other name that grant would show as deleted.
"""

import re
from collections.abc import Mapping, Sequence

from clearance.core.probe import Probe, Verdict
from clearance.core.types import Json
from clearance.core.unknown import UNKNOWN
from clearance.gcp.decide.iam import Account, Grant


def probe(wanted: Mapping[str, Sequence[Account | Grant]]) -> Probe:
    """Its result has, for each workload with an unknown part, a name or None for each of `wanted`."""
    return Probe(recall, {key: [[e.name, e.content] for e in entries] for key, entries in wanted.items()})


def recall(request: Json, memory: Json) -> Verdict:
    recalled = {
        key: _names(entries, memory.get(key, []))
        for key, entries in request.items()
        if not all(name for name, _ in entries)
    }
    return Verdict(result=recalled, memory=memory if recalled else request)


def _names(entries: list[list[str]], former: list[list[str]]) -> list[str | None]:
    unclaimed = dict(entry for entry in former if entry not in entries)

    def claim(content: str) -> str | None:
        pattern = re.compile(r"\S*".join(map(re.escape, content.split(UNKNOWN))))
        name = next((name for name, known in unclaimed.items() if pattern.fullmatch(known)), None)
        if name:
            del unclaimed[name]
        return name

    return [name or claim(content) for name, content in entries]
