"""A deployed credential gives way only to one that is no worse. This asks that for every domain."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from clearance.core import clock
from clearance.core.credential import Credential
from clearance.core.findings import BROKEN, Finding, error, warning

WORSE = "credential.worse"
SOON = timedelta(days=30)

# Those of shells, templates and samples, which somebody or something was meant to fill in.
_UNFILLED = re.compile(r"\$\{[^}]*\}|\{\{[^}]*\}\}|\$\([A-Z_][A-Z0-9_]*\)")
_SAMPLE = re.compile(
    r"\$[A-Z][A-Z0-9]*(_[A-Z0-9]+)+|<[\w -]+>|(?i:(change|replace)[-_ ]?me|todo|redacted|x{3,}|.{0,4}\*{3,})"
)


def is_placeholder(text: str) -> bool:
    return bool(_UNFILLED.search(text) or _SAMPLE.fullmatch(text.strip()))


def vanished(key: str, effect: str, empty: str) -> str:
    """One of `Deployed.losses`."""
    return f"`{key}` is missing now, so {effect} (to mean that, write `{key}: {empty}`)"


def worse(credential: Credential, findings: Sequence[Finding], now: datetime) -> Finding | None:
    """`findings` are those of the new credential that the deployed one was checked for too."""
    if credential.deployed is None:
        return None
    reasons = list(credential.deployed.losses)
    # Whatever signs in is better than what no longer does.
    if credential.deployed.failure is None:
        reasons += _setbacks(credential, findings, now)
    if not reasons:
        return None
    message = f"It was not written, because it is worse than the deployed one: {'; '.join(reasons)}."
    remedy = f"Correct it. If you mean it, waive `{WORSE}` for {credential.subject} in clearance:waive."
    finding = error(WORSE, credential.subject, message, remedy)
    return finding.isolate() if credential.is_lenient else finding


def broken(subject: str, failure: Finding, *, has_successor: bool) -> Finding:
    message = f"The deployed credential fails now. {failure.message}"
    remedy = (
        "`up` replaces it, unless the new one has an error." if has_successor else "Deliver one that works."
    )
    return warning(BROKEN, subject, message, remedy, breaks=False)


def _setbacks(credential: Credential, findings: Sequence[Finding], now: datetime) -> Iterator[str]:
    assert credential.deployed
    known = {finding.check for finding in credential.deployed.findings if finding.breaks}
    for check in sorted({finding.check for finding in findings if finding.breaks} - known):
        yield f"the new one has the finding {check}, which the deployed one does not have"
    end, old_end = credential.expires, credential.deployed.expires
    if end and end < now + SOON and (old_end is None or end < old_end):
        later = f"on {clock.timestamp(old_end)}" if old_end else "at no known time"
        yield f"it ends on {clock.timestamp(end)}, and the deployed one {later}"
