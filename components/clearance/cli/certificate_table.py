"""The table of `clearance check`: every certificate, by soonest expiry."""

from collections.abc import Sequence
from datetime import datetime

from clearance.core.credential import Credential
from clearance.core.report import render_table

COLUMNS = ("EXPIRES", "DAYS", "VERDICT", "CERTIFICATE", "NAMES", "USED BY")


def certificate_table(credentials: Sequence[Credential], now: datetime) -> str:
    found = rows(credentials, now)
    return f"Certificates, by soonest expiry\n{render_table(COLUMNS, found)}" if found else ""


def rows(credentials: Sequence[Credential], now: datetime) -> list[tuple[str, ...]]:
    """Those without a date come first, since they cannot be served at all."""
    certificates = (credential for credential in credentials if credential.kind == "certificate")
    return [
        (
            str(c.expires.date()) if c.expires else "-",
            str((c.expires.date() - now.date()).days) if c.expires else "-",
            c.verdict.value,
            c.subject.removeprefix("Secret/"),
            _first(c.reach),
            _first([f"{user.partition('/')[0]}/{user.rpartition('/')[2]}" for user in c.users]),
        )
        for c in sorted(certificates, key=lambda c: (bool(c.expires), c.expires or now, c.subject))
    ]


def _first(items: Sequence[str]) -> str:
    return f"{items[0]} and {len(items) - 1} more" if len(items) > 1 else next(iter(items), "-")
