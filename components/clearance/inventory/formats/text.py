"""For a terminal of 120 columns. What does not fit is shortened, and the other formats have it whole."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from clearance.core.findings import Severity
from clearance.core.report import counted, printable
from clearance.inventory.rows import MEANINGS, UNREACHABLE, Inventory, Row

WIDTH = 120
_COLUMNS = ("EXPIRES", "DAYS", "VERDICT", "CREDENTIAL", "IDENTITY")
_GAP = "  "
_INDENT = " " * 12
_MOST_NAMED = 5


def render(inventory: Inventory) -> str:
    heading = f"Credentials at {inventory.taken:%Y-%m-%d %H:%M} UTC: {inventory.scope}"
    parts = (_wrapped(heading), _table(inventory), _notes(inventory), _faults(inventory), _totals(inventory))
    return "\n\n".join(filter(None, map("\n".join, parts))) + "\n"


def _table(inventory: Inventory) -> Iterator[str]:
    cells = [[printable(cell) for cell in _cells(row, inventory)] for row in inventory.rows]
    if not cells:
        return
    widths = _shared_out([max(map(_width, column)) for column in zip(_COLUMNS, *cells, strict=True)])

    def line(values: Sequence[str]) -> str:
        return _GAP.join(map(_fitted, values, widths)).rstrip()

    yield line(_COLUMNS)
    for row, values in zip(inventory.rows, cells, strict=True):
        yield line(values)
        yield from _wrapped(_whereabouts(row, inventory), _INDENT, _INDENT)


def _cells(row: Row, inventory: Inventory) -> tuple[str, ...]:
    credential, days = row.credential, row.days_left(inventory.taken)
    return (
        row.expires_on,
        "" if days is None else str(days),
        credential.verdict.value,
        credential.subject,
        credential.identity or "unknown",
    )


def _whereabouts(row: Row, inventory: Inventory) -> str:
    credential, entry = row.credential, row.entry
    if credential.kind == UNREACHABLE:
        return "could not be read"
    parts = [f"on {row.cluster}"] * inventory.is_fleet
    # A certificate reaches the hosts that it names.
    has_reach = credential.reach and ", ".join(credential.reach) != credential.identity
    parts += [f"reaches {_some(credential.reach, 3)}"] * bool(has_reach)
    parts += [f"used by {_some(credential.users, 1)}"] * bool(credential.users)
    parts += [f"kept in {entry.source}"] * (entry.source != credential.subject)
    parts += entry.facts
    parts += [f"stack {entry.stack}"] * bool(entry.stack)
    return "; ".join(parts)


def _notes(inventory: Inventory) -> Iterator[str]:
    for note, meaning in MEANINGS.items():
        if named := [_name(row, inventory) for row in inventory.rows if note in row.notes]:
            yield from _wrapped(f"{meaning}: {_some(named, _MOST_NAMED)}")


def _faults(inventory: Inventory) -> Iterator[str]:
    for row in inventory.rows:
        for finding in row.findings:
            if finding.severity is not Severity.SKIPPED:
                name = _name(row, inventory)
                # A fault between two objects is told of the one that uses the other.
                name = name.replace(row.credential.subject, finding.subject) if finding.credential else name
                yield from _wrapped(f"{finding.severity} [{finding.check}] {name}: {finding.message}")
    yield from _skips(inventory)
    for cluster, finding in inventory.unseen:
        where = f" on {cluster}" * inventory.is_fleet
        yield from _wrapped(f"not seen [{finding.check}] {finding.subject}{where}: {finding.message}")


def _skips(inventory: Inventory) -> Iterator[str]:
    """Why a verdict is `skipped`, with a line for each reason."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for row in (row for row in inventory.rows if row.credential.verdict is Severity.SKIPPED):
        for finding in row.findings:
            found[finding.check][_name(row, inventory)] = finding.message
    for check, messages in sorted(found.items()):
        first, *others = set(messages.values())
        reason = "`clearance why` gives the reason for each." if others else first
        yield from _wrapped(f"skipped [{check}] {_some(list(messages), _MOST_NAMED)}: {reason}")


def _totals(inventory: Inventory) -> Iterator[str]:
    count = len(inventory.listed)
    counts = [f"{number:,} {what}" for what, number in inventory.totals().items() if number]
    text = f"{counted(count, 'credential')}{': ' * bool(counts)}{', '.join(counts)}."
    if unknown := len(inventory.not_examined):
        text += f" Nothing was recognised in {counted(unknown, 'Secret')}."
    if inventory.undated:
        text += f" Not listed: {inventory.undated:,} of unknown expiry."
    if any(view.unseen or view.failure for view in inventory.clusters):
        text += " There may be more, since not everything was seen."
    return _wrapped(text)


def _name(row: Row, inventory: Inventory) -> str:
    is_placed = inventory.is_fleet and row.credential.kind != UNREACHABLE
    return row.credential.subject + f" on {row.cluster}" * is_placed


def _some(items: Sequence[str], most: int) -> str:
    return ", ".join(items[:most]) + f" +{len(items) - most:,}" * (len(items) > most)


def _shared_out(widths: list[int]) -> list[int]:
    """The widest columns give way."""
    widths = [min(width, WIDTH) for width in widths]
    while sum(widths) + len(_GAP) * (len(widths) - 1) > WIDTH:
        widths[widths.index(max(widths))] -= 1
    return widths


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def _start(text: str, width: int) -> str:
    text = text[:width]
    while _width(text) > width:
        text = text[:-1]
    return text


def _fitted(text: str, width: int) -> str:
    """Shortened in the middle, since names differ at either end."""
    if _width(text) > width:
        tail = _start(text[::-1], (width - 3) // 2)[::-1]
        text = f"{_start(text, width - 3 - _width(tail))}...{tail}"
    return text + " " * (width - _width(text))


def _wrapped(text: str, first: str = "", later: str = "  ") -> Iterator[str]:
    """Unlike textwrap, by the columns that characters take up."""
    rest, indent = printable(text), first
    while rest:
        line = _start(rest, WIDTH - len(indent))
        if line != rest:
            line = "".join(line.rpartition("; ")[:2]).rstrip() or line.rpartition(" ")[0] or line
        yield indent + line
        rest, indent = rest[len(line) :].lstrip(), later
