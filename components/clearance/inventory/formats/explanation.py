"""`clearance why`, for a terminal and for scripts."""

import json
from collections.abc import Iterator

from clearance.core.findings import Finding, Severity
from clearance.core.report import printable, some
from clearance.inventory.explanation import Explanation
from clearance.inventory.formats.json import entry_of
from clearance.inventory.found import REFERENCE
from clearance.inventory.rows import MEANINGS, Row

# Together these keep the text under 25 lines.
_MOST_ROWS, _MOST_FINDINGS = 4, 6
_HEADINGS = {Severity.ERROR: "is broken", Severity.WARNING: "needs attention"}


def as_json(explanation: Explanation) -> str:
    report = {
        "credentials": [entry_of(row) for row in explanation.rows],
        "findings": [finding.to_json() for finding in explanation.findings],
    }
    return json.dumps(report, indent=2)


def as_text(explanation: Explanation) -> str:
    findings = list(explanation.findings)
    if findings and (heading := _HEADINGS.get(findings[0].severity)):
        first, *findings = (finding for finding in findings if finding.severity is not Severity.OK)
        lead = [f"{explanation.subject} {heading}.", _line(first, explanation.subject)]
        lead += [f"  fix: {' '.join(first.remedy.split())}"] * bool(first.remedy)
    else:
        lead = [f"No fault was found in {explanation.subject}."]
        lead += ["It uses no credential that Clearance recognises."] * (not explanation.rows)
    chains = [line for row in explanation.rows[:_MOST_ROWS] for line in _chain(row, explanation)]
    others = [_line(finding, explanation.subject) for finding in findings[:_MOST_FINDINGS]]
    is_cut = len(explanation.rows) > _MOST_ROWS or len(findings) > _MOST_FINDINGS
    parts = (lead, chains, others, ["There is more. `--format json` lists all of it."] * is_cut)
    return "\n\n".join("\n".join(map(printable, part)) for part in parts if part)


def _line(finding: Finding, subject: str) -> str:
    about = "" if finding.subject == subject else f"{finding.subject}: "
    return f"{finding.severity} [{finding.check}] {about}{finding.message}"


def _chain(row: Row, explanation: Explanation) -> Iterator[str]:
    credential, entry = row.credential, row.entry
    secrets = [place for place in entry.places if place.startswith("Secret/") and "/*/" not in entry.source]
    held_in = list(dict.fromkeys([*secrets[:1], entry.source, *secrets[1:], credential.subject]))
    makers = explanation.makers.get(held_in[0], ())
    yield " -> ".join([*makers[:1], *held_in, *filter(None, [some(credential.users, 2)])])
    if credential.kind != REFERENCE and (credential.identity or credential.expires):
        facts = [f"{credential.kind} {credential.identity}".strip(), f"expires: {row.expires_on}"]
        has_reach = credential.reach and ", ".join(credential.reach) != credential.identity
        facts += [f"reaches {some(credential.reach)}"] * bool(has_reach)
        yield "  " + "; ".join([*facts, *entry.facts, *(MEANINGS[note].lower() for note in row.notes)])
