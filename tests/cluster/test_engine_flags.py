import pytest

from clearance.cluster.engine import forced_replacements

URN = "urn:pulumi:dev::p::clearance:index:Cluster$pulumi-python:dynamic/clearance:Ledger::cluster/gcp"


@pytest.mark.parametrize(
    ("flags", "is_replaced"),
    [
        (["--replace", URN], True),
        (["--replace", "other", f"--target-replace={URN}"], True),
        (["--replace=**Ledger::*"], True),
        (["--replace=urn:*"], False),
        (["--replace", URN[:-1]], False),
        (["--target", URN], False),
        (["--replace"], False),
    ],
)
def test_a_urn_is_matched_as_the_engine_matches_it(flags, is_replaced):
    patterns = forced_replacements(["pulumi", "up", *flags])
    assert any(pattern.fullmatch(URN) for pattern in patterns) == is_replaced
