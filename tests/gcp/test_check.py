"""`clearance check --offline` on stack files and manifests."""

import pytest

from clearance.cli import check
from clearance.core.findings import Severity
from tests.support.engine import REPOSITORY
from tests.support.sites import checks

APPLICATION = """\
apiVersion: skiperator.kartverket.no/v1alpha1
kind: Application
metadata:
  name: {name}
spec:
  labels:
    team: {team}
  gcp:
    auth:
      serviceAccount: {address}
"""
SETTINGS = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: gcp-identity-config, namespace: skiperator-system}
data: {workloadIdentityPool: acme.svc.id.goog}
"""
STACK = """\
config:
  clearance:gcp:
    manageIam: true
    identityPool: {project: acme-prod, poolId: clusters, providerId: oslo}
    workloads:
      - {name: web, namespace: shop, serviceAccount: {secure: AAAA}}
      - {name: NAME, namespace: shop, serviceAccount: cart-app@acme-prod.iam.gserviceaccount.com}
""".replace("NAME", "a" * 101)


def application(name="cart", team="a", address="cart-app@acme-prod.iam.gserviceaccount.com"):
    return APPLICATION.format(name=name, team=team, address=address)


def findings_in(*paths):
    return check.run(paths, None, hosts=(), trust=(), offline=True).everything


def test_the_example_passes():
    findings = findings_in(REPOSITORY / "stacks" / "Pulumi.example-gcp.yaml")
    assert checks(findings) + checks(findings, Severity.WARNING) == []
    assert "gcp.pool" in checks(findings, Severity.OK)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (application(), []),
        (application(address="a@example.com"), [("gcp.address", Severity.WARNING, 10)]),
        (application(address="a/b"), [("gcp.address", Severity.ERROR, 10)]),
        (application(address="[a]"), [("gcp.application", Severity.ERROR, 10)]),
        (application(team="a b"), [("gcp.application", Severity.ERROR, 7)]),
        (application(team="7"), [("gcp.application", Severity.ERROR, 7)]),
        (application(name="Cart"), [("gcp.application", Severity.ERROR, 4)]),
        (SETTINGS, [("gcp.pool", Severity.ERROR, 4)]),
        (STACK, [("gcp.subject-length", Severity.ERROR, 7)]),
    ],
)
def test_findings_have_their_line(tmp_path, text, expected):
    path = tmp_path / "Pulumi.given.yaml"
    path.write_text(text)
    notable = [f for f in findings_in(path) if f.severity in (Severity.WARNING, Severity.ERROR)]
    assert [(f.check, f.severity, f.location.line) for f in notable] == expected


def test_skiperators_own_settings_are_understood(upstream):
    findings = findings_in(upstream / "skiperator" / "skiperator-config.yaml")
    assert ["`testPool`" in f.message for f in findings if f.check == "gcp.pool"] == [True]
