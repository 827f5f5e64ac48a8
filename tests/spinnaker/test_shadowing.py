"""Our file hides or erases no account of clouddriver's other config unasked."""

import pytest
import yaml

from clearance.core.findings import Severity
from clearance.spinnaker.read.springfile import FILE
from tests.spinnaker.support import (
    clouddriver,
    docker,
    kubernetes,
    only,
    provider,
)
from tests.support.sites import checks


def listing(*names, prefix="kubernetes"):
    return yaml.safe_dump({prefix: {"accounts": [{"name": name} for name in names]}})


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("clouddriver.yml", listing("old", prefix="docker-registry")),
        ("clouddriver-local.yml", "a: 1\n---\ndockerRegistry.accounts: [{name: old}]\n"),
        ("spinnaker.yaml", listing("old", prefix="dockerRegistry")),
        ("clouddriver.yml", "dockerRegistry:\n  accounts[0].name: old\n"),
        ("clouddriver.yml", "dockerRegistry:\n  accounts:\n    0: {name: old}\n"),
        (
            "clouddriver.yml",
            listing("old", prefix="dockerRegistry")
            + "---\nspring.config.activate.on-profile: test\ndockerRegistry.accounts: []\n",
        ),
    ],
)
def test_accounts_in_other_files_are_not_hidden(operated, file, text):
    operated.put_file(file, text)
    assert "old" in only(operated.up(docker("new", "h")), "spinnaker.hidden").message
    assert operated.content() is None
    assert checks(operated.up(kubernetes("of-another-provider"))) == []
    assert checks(operated.up(docker("new", "h"), docker("old", "h"))) == []
    allowed = operated.up(docker("new", "h"), allowShadowing=True)
    assert checks(allowed, Severity.WARNING) == ["spinnaker.hidden"]
    assert list(operated.accounts("dockerRegistry")) == ["new"]


def test_accounts_in_the_service_are_not_hidden(operated):
    providers = {"kubernetes": provider({"name": "old", "serviceAccount": True}, primaryAccount="old")}
    operated.edit_service(spinnakerConfig={"config": {"providers": providers}})
    assert checks(operated.up(kubernetes("new"))) == ["spinnaker.hidden"]
    assert checks(operated.up(kubernetes("new"), kubernetes("old"))) == []


def test_a_later_profile_that_would_hide_ours_is_an_error(operated):
    operated.put_file("clouddriver-local.yml", listing())
    operated.admin.apply(clouddriver(operated.name, profiles="accounts, local"))
    assert checks(operated.up(kubernetes("a"))) == ["spinnaker.overridden"]


def test_the_operators_own_file_is_not_erased(operated):
    operated.put_file(FILE, listing("theirs"))
    assert "theirs" in only(operated.up(docker("hub", "h")), "spinnaker.erased").message
    assert list(operated.accounts()) == ["theirs"]
    assert checks(operated.plan(kubernetes("theirs")).findings) == []
    first = operated.up(kubernetes("a"), allowShadowing=True)
    assert list(operated.accounts()) == ["a"]
    assert operated.up(kubernetes("a"), allowShadowing=True) == first


@pytest.mark.parametrize("text", [listing("theirs", prefix="ecs"), "artifacts.s3.accounts[0].name: theirs"])
def test_accounts_of_any_kind_in_a_foreign_file_are_not_erased(operated, text):
    operated.put_file(FILE, text)
    assert "theirs" in only(operated.up(kubernetes("a")), "spinnaker.erased").message
    assert operated.content() == text.encode()
