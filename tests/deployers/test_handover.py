"""A deployer that leaves: it stays for a rename, and ends at once for off-boarding."""

from contextlib import contextmanager
from datetime import timedelta
from unittest.mock import patch

import pytest

from clearance.core import clock
from clearance.deployers.read.tokens import deployers_in
from clearance.kube.kinds import SERVICE_ACCOUNT
from clearance.kube.reader import Reader
from tests.deployers.support import may_deploy, texts


@contextmanager
def cut_short():
    """The run fails after its writes."""
    with (
        patch("clearance.deployers.act.settle.accounts_by_deployer", side_effect=KeyError),
        pytest.raises(KeyError),
    ):
        yield


def renamed_with_its_account(team, **changes):
    team.entry, team.account = {"name": "store"}, {"kubernetes": {"deployer": "store"}}
    return team.up(**changes)


@pytest.mark.parametrize(
    "way", ["renamed", "cut short", "to an existing one", "cut short, to an existing one"]
)
def test_a_deployer_that_an_account_gives_up_works_until_the_rollout_is_complete(team, way):
    both = [{"name": name, "namespaces": [team.shop]} for name in ("shop", "store")]
    team.up(**({"deployers": {"namespace": team.home, "accounts": both}} if "existing" in way else {}))
    team.finish_the_rollout()
    old = team.spinnakers()["kubeconfigContents"]
    if "cut short" in way:
        with cut_short():
            renamed_with_its_account(team)

    for _ in range(2):
        report = renamed_with_its_account(team)
        assert "held, not removed, because deployer/store takes over" in texts(report, "deployer/shop")
        assert report.credentials["deployer/store"].due < clock.now() + timedelta(minutes=1)
        assert team.spinnakers()["kubeconfigContents"] != old
        assert may_deploy(old, team.shop)

    team.finish_the_rollout()
    assert "its tokens and its rights" in texts(team.up(), "deployer/shop")
    assert team.admin.get(SERVICE_ACCOUNT.ref(team.home, "shop")) is None


@pytest.mark.parametrize("first", ["nothing", "a rename", "a run that fails"])
def test_a_team_that_leaves_its_namespace_to_another_is_cut_off_at_once(team, first):
    team.up()
    if first == "a rename":
        renamed_with_its_account(team)
    team.entry, team.account = {"name": "next"}, {"name": "next-eu", "kubernetes": {"deployer": "next"}}
    if first == "a run that fails":
        with cut_short():
            team.up()

    team.up()
    assert list(deployers_in(team.home, Reader(team.admin.api))) == [SERVICE_ACCOUNT.ref(team.home, "next")]


def test_a_secret_namespace_does_not_hide_a_rename(team):
    team.up(secrets=[team.home])
    assert "takes over from it" in texts(renamed_with_its_account(team, secrets=[team.home]), "deployer/shop")


def test_a_rollout_that_never_ends_is_looked_at_every_hour(team, wait):
    team.up()
    renamed_with_its_account(team)
    wait(days=3)
    due = team.up().credentials["deployer/store"].due
    assert timedelta(minutes=59) < due - clock.now() <= timedelta(hours=1)
