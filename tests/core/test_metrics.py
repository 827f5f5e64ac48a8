from datetime import UTC, datetime

from prometheus_client.parser import text_string_to_metric_families

from clearance.core.credential import Credential
from clearance.core.findings import error, ok
from clearance.core.metrics import CredentialCollector, exposition

MAY, JUNE = datetime(2030, 5, 1, tzinfo=UTC), datetime(2030, 6, 1, tzinfo=UTC)


def samples(*credentials):
    text = exposition(CredentialCollector(credentials, {"stack": "dev"}))
    return [s[:3] for family in text_string_to_metric_families(text) for s in family.samples]


def test_a_credential_without_an_end_has_a_verdict_and_no_expiry():
    subject = 'account/a"b\\c\nd'
    labels = {"stack": "dev", "subject": subject, "kind": "account", "verdict": "ok"}
    assert samples(Credential(subject=subject, kind="account")) == [
        ("clearance_credential_verdict", labels, 1)
    ]


def test_subjects_that_redaction_made_one_give_one_series_with_the_worst_of_both():
    labels = {"stack": "dev", "subject": "[secret]", "kind": "account"}
    assert samples(
        Credential(subject="[secret]", kind="account", expires=JUNE, findings=(error("a.b", "", "", ""),)),
        Credential(subject="[secret]", kind="account", expires=MAY, findings=(ok("a.b", "", ""),)),
    ) == [
        ("clearance_credential_expiry_timestamp_seconds", labels, MAY.timestamp()),
        ("clearance_credential_verdict", labels | {"verdict": "error"}, 1),
    ]
