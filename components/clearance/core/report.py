"""Findings as text, for terminals and for Pulumi's diagnostics."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from clearance.core.findings import Finding, Severity, ordered

# Pulumi colours what follows `<{%`, and a GitHub runner obeys `##[` anywhere in a line.
_DIRECTIVES = re.compile(r"(?<=<\{)(?=%)|(?<=##)(?=\[)")
_WIDEST_SUBJECT = 50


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


def render_together(findings: Iterable[Finding]) -> str:
    """As `render_findings`, but subjects with the very same findings share them."""
    alike = defaultdict(list)
    for subject, group in groupby(ordered(findings), key=lambda finding: finding.subject):
        alike["\n".join(line for finding in group for line in _lines(finding))].append(subject)
    return "\n".join(f"{printable(', '.join(subjects))}\n{text}" for text, subjects in alike.items())


def render_columns(findings: Iterable[Finding]) -> str:
    """A line for each, the worst first. A fix stands once, below the findings that share it."""
    shown = sorted(ordered(findings), key=lambda f: (-list(Severity).index(f.severity), f.check, f.remedy))
    labels = {finding: f"{finding.severity} [{finding.check}]" for finding in shown}
    label_width = max(map(len, labels.values()), default=0)
    subject_width = max((len(f.subject) for f in shown if len(f.subject) <= _WIDEST_SUBJECT), default=0)
    lines = []
    for (_, remedy), group in groupby(shown, key=lambda finding: (finding.check, finding.remedy)):
        lines += [f"{labels[f]:<{label_width}}   {f.subject:<{subject_width}}   {f.message}" for f in group]
        lines += [f"  {line}" for line in f"fix: {remedy}".split("\n") if remedy]
    return "\n".join(map(printable, lines))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some(items: Iterable[object], shown: int = 3) -> str:
    """Such as `a, b, c and 2 more`."""
    texts = list(dict.fromkeys(map(str, items)))
    rest = f" and {len(texts) - shown} more" if len(texts) > shown else ""
    return ", ".join(texts[:shown]) + rest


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
