"""Arguments that are unknown Outputs in a preview."""

from pathlib import Path

import pytest

from clearance.core.unknown import UNKNOWN
from tests.certificates.edge import EXPIRED
from tests.certificates.factory import HOST, MIDDLE, issue, notable, verdict_of
from tests.support.sites import site_for

LATE = issue(MIDDLE, days=(-300, 8))


def previewed(leaf, **config):
    pair = {"name": "web", "certificate": leaf.pem + MIDDLE.pem, "key": leaf.key_pem, "hosts": [HOST]}
    return verdict_of(site_for(None, Path()), discover=False, pairs=[pair], **config).findings


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"warnDays": UNKNOWN}, ["skipped certificate.unknown"]),
        ({"enforce": UNKNOWN}, ["skipped certificate.unknown", "warning certificate.expiring"]),
        ({"trust": UNKNOWN}, ["skipped certificate.trust-unknown", "warning certificate.expiring"]),
    ],
)
def test_only_what_needs_the_value_waits(config, expected):
    assert notable(previewed(LATE, **config)) == expected


def test_an_error_is_shown_but_stops_no_preview_while_enforce_is_unknown():
    findings = previewed(EXPIRED, enforce=UNKNOWN, warnDays=UNKNOWN)
    assert "error certificate.expired" in notable(findings)
    assert not any(finding.blocks for finding in findings)
