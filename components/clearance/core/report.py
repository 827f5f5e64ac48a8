"""Findings as text, for terminals and for Pulumi's diagnostics."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from clearance.core.findings import Finding, Severity, ordered

# Pulumi colours what follows `<{%`, and a GitHub runner obeys `##[` anywhere in a line.
_DIRECTIVES = re.compile(r"(?<=<\{)(?=%)|(?<=##)(?=\[)")


def printable(text: str) -> str:
    """Text on one line, with nothing left in it that a terminal or a CI runner would act on."""
    escaped = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return _DIRECTIVES.sub(" ", escaped)


def render_findings(findings: Iterable[Finding]) -> str:
    lines = []
    for subject, group in groupby(ordered(findings), key=lambda finding: finding.subject):
        lines.append(printable(subject))
        for finding in group:
            lines.extend(_lines(finding))
    return "\n".join(lines)


def render_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [[printable(cell) for cell in row] for row in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def summary(findings: Iterable[Finding]) -> str:
    """Such as `1 error, 2 warnings, 0 skipped, 5 ok`."""
    counts = Counter(finding.severity for finding in findings)
    errors, warnings = counts[Severity.ERROR], counts[Severity.WARNING]
    return (
        f"{errors} error{'s' * (errors != 1)}, {warnings} warning{'s' * (warnings != 1)}, "
        f"{counts[Severity.SKIPPED]} skipped, {counts[Severity.OK]} ok"
    )


def _lines(finding: Finding) -> list[str]:
    where = f" ({finding.location})" if finding.location else ""
    lines = [f"  {finding.severity} [{finding.check}] {finding.message}{where}"]
    if finding.remedy:
        first, *rest = finding.remedy.split("\n")
        lines += [f"    fix: {first}", *(f"    {line}" for line in rest)]
    return [printable(line) for line in lines]
