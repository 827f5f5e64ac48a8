"""Follows values that the user marked secret, after they have become plain strings."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from clearance.core.findings import Finding
from clearance.core.unknown import UNKNOWN, is_unknown

# Masking shorter values would shred ordinary words, and so give the value away.
_SHORTEST_MASKED = 4


@dataclass(frozen=True)
class Secrets:
    values: frozenset[str] = frozenset()

    @classmethod
    def of(cls, *values: Any) -> "Secrets":
        """Every string inside `values`, also as JSON and `repr` would spell it."""
        texts = {text.strip() for text in _strings(values)} - {"", UNKNOWN}
        spellings = ((text, json.dumps(text)[1:-1], repr(text)[1:-1]) for text in texts)
        return cls(frozenset(spelling for group in spellings for spelling in group))

    def __or__(self, other: "Secrets") -> "Secrets":
        return Secrets(self.values | other.values)

    def found_in(self, text: str) -> bool:
        return any(map(text.__contains__, self.values))

    def mask(self, text: str) -> str:
        for value in self._longest_first:
            text = text.replace(value, "[secret]")
        return text.replace(UNKNOWN, "[unknown]")

    def redact(self, findings: Iterable[Finding]) -> list[Finding]:
        """For showing only. Nothing may be decided on the result, whose subjects may no longer match."""
        mask = self.mask
        return [
            replace(f, subject=mask(f.subject), message=mask(f.message), remedy=mask(f.remedy))
            if self.values or is_unknown(f.subject + f.message + f.remedy)
            else f
            for f in findings
        ]

    @cached_property
    def _longest_first(self) -> list[str]:
        return sorted((v for v in self.values if len(v) >= _SHORTEST_MASKED), key=lambda v: (-len(v), v))


def _strings(value: Any) -> Iterable[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)
