import pytest

from clearance.cluster.engine import forced_replacements, may_skip_resources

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


def test_a_replacement_is_seen_in_the_flags_variable_too(monkeypatch):
    monkeypatch.setenv("PULUMI_OPTION_TARGET_REPLACE", f"other,{URN}")
    assert [bool(pattern.fullmatch(URN)) for pattern in forced_replacements(["pulumi", "up"])] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("flags", "variables", "may_skip"),
    [
        (["--yes"], {}, False),
        (["--continue-on-error", "--yes"], {}, True),
        (["--continue-on-error=false"], {"PULUMI_CONTINUE_ON_ERROR": "true"}, False),
        ([], {"PULUMI_CONTINUE_ON_ERROR": "True"}, True),
        ([], {"PULUMI_OPTION_CONTINUE_ON_ERROR": "1"}, True),
        ([], {"PULUMI_OPTION_CONTINUE_ON_ERROR": "0"}, False),
        (["--exclude", URN], {}, True),
        ([], {"PULUMI_OPTION_EXCLUDE": URN}, True),
        (["--exclude-dependents"], {"PULUMI_OPTION_EXCLUDE": ""}, False),
    ],
)
def test_a_run_that_goes_on_without_some_resource_is_recognised(monkeypatch, flags, variables, may_skip):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert may_skip_resources(["pulumi", "up", *flags]) == may_skip
