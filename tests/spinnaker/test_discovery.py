"""A tenant's SpinnakerAccount is rendered, and blocks nobody if it is bad."""

from functools import reduce

import pytest

from clearance.core.errors import ClearanceError
from tests.spinnaker.support import (
    kubernetes,
    only,
)
from tests.support.sites import checks


def test_discovered_accounts_are_rendered_and_a_bad_one_blocks_nobody(operated):
    operated.discoverable("good", kubernetes={"useServiceAccount": True}, permissions={"READ": ["dev"]})
    operated.discoverable("hub", type="DockerRegistry", settings={"address": "h"})
    operated.discoverable("off", enabled=False)
    operated.discoverable("no-auth")
    operated.discoverable("odd", type="Mainframe")
    operated.discoverable("shape", kubernetes={"useServiceAccount": True}, settings={"namespaces": {"a": 1}})
    operated.discoverable("mine", kubernetes={"kubeconfigFile": "/theirs"})
    findings = operated.up(kubernetes("mine"), discover=True)
    assert checks(findings) == ["account.auth", "account.duplicate", "account.invalid", "account.invalid"]
    assert not any(finding.blocks for finding in findings)
    assert operated.accounts() == {
        "good": {"name": "good", "serviceAccount": True, "permissions": {"READ": ["dev"]}},
        "mine": {"name": "mine", "serviceAccount": True},
    }
    assert list(operated.accounts("dockerRegistry")) == ["hub"]


def test_an_oversized_discovered_account_blocks_nobody(operated):
    operated.discoverable("big", kubernetes={"useServiceAccount": True}, settings={"note": "x" * 1_100_000})
    assert not only(operated.up(kubernetes("a"), discover=True), "spinnaker.too-large").blocks
    assert list(operated.accounts()) == ["a"]


def test_an_object_that_is_nested_without_end_gives_no_traceback(operated):
    deep = reduce(lambda inner, _: {"a": inner}, range(400), {})
    operated.discoverable("deep", kubernetes={"useServiceAccount": True}, settings=deep)
    assert checks(operated.up(kubernetes("a"), discover=True)) == ["account.invalid"]
    assert list(operated.accounts()) == ["a"]
    operated.edit_service(spinnakerConfig={"config": deep})
    with pytest.raises(ClearanceError, match="nested"):
        operated.plan()
