"""`enabled`, `failOnError`, `failFast`, `offline` and the throttle."""

import json
from datetime import timedelta

import pytest

from clearance.core import clock
from clearance.core.errors import ClearanceError
from clearance.core.findings import Severity, ordered
from clearance.core.waivers import Waiver
from tests.spinnaker.support import check, docker, kubeconfig, kubernetes, only, planned, service
from tests.support.servers import Reply, serve, silent_port
from tests.support.sites import checks, site_for


@pytest.fixture
def rejecting():
    with serve(lambda request: Reply(401)) as server:
        server.accounts = [docker("d", server.url), kubernetes("k", kubeconfig=kubeconfig(server.url))]
        yield server


@pytest.mark.parametrize(
    ("stack", "inherited", "errors"),
    [
        ({}, {}, "docker kubernetes"),
        ({"failOnError": False}, {}, ""),
        ({"failOnError": False, "providers": {"Docker": {"failOnError": True}}}, {}, "docker"),
        ({"failOnError": False, "providers": {"docker": {"enabled": True}}}, {}, ""),
        ({"providers": {"kubernetes": {"enabled": False}}}, {}, "docker"),
        ({}, {"failOnError": False}, ""),
        ({}, {"providers": {"docker": {"enabled": False}}, "frequencySeconds": "10"}, "kubernetes"),
        ({"failOnError": True}, {"providers": {"docker": {"failOnError": False}}}, "docker kubernetes"),
    ],
)
def test_the_stack_wins_over_the_service_and_providers_inherit(rejecting, stack, inherited, errors):
    findings = check(*rejecting.accounts, validation=stack, service=service(validation=inherited))
    assert checks(findings) == [f"{kind}.rejected" for kind in errors.split()]


@pytest.mark.parametrize("validation", [{"offline": True}, {"enabled": False}])
def test_offline_or_disabled_opens_no_connection_and_says_so(rejecting, validation):
    accounts = [account | {"validation": {"enabled": True}} for account in rejecting.accounts]
    findings = check(*accounts, validation=validation)
    assert {f.subject for f in findings if f.severity is Severity.SKIPPED} >= {"account/d", "account/k"}
    assert (checks(findings), rejecting.requests) == ([], [])


def test_an_unknown_key_is_reported_with_the_valid_ones():
    validation = {"providers": {"gce": {"enabled": False}}}
    with pytest.raises(ClearanceError, match=r"providers\.gce[\s\S]*docker, ecs, google"):
        check(validation=validation)
    assert "google" in only(check(service=service(validation=validation)), "service.validation").remedy


def test_the_rest_of_a_services_settings_outlive_a_bad_one(rejecting):
    validation = {"offline": True, "failFast": "maybe", "canary": {"azure": {}}, "providers": {"docker": 5}}
    findings = check(*rejecting.accounts, service=service(validation=validation))
    assert (checks(findings), rejecting.requests) == (["service.validation"] * 3, [])


def test_fail_fast_waits_for_no_other_check(rejecting):
    with silent_port() as port:
        accounts = [docker("slow", f"http://127.0.0.1:{port}"), rejecting.accounts[0]]
        findings = check(*accounts, validation={"failFast": True, "timeoutSeconds": 60})
    assert checks(findings) == ["docker.rejected"]
    assert only(findings, "validation.fail-fast").subject == "account/slow"


def test_fail_fast_tries_nothing_live_after_a_broken_rule(rejecting):
    findings = check(*rejecting.accounts, docker("Bad", rejecting.url), validation={"failFast": True})
    assert (checks(findings), rejecting.requests) == (["account.name"], [])


def test_fail_fast_does_not_stop_at_a_waived_error(rejecting, tmp_path):
    excused = {"account/Bad": "account.name", "account/d": "docker.rejected"}
    waivers = [Waiver(subject=s, check=c, until="2999-01-01", reason="known") for s, c in excused.items()]
    site = site_for(None, tmp_path, deploying=False, waivers=waivers)
    made = planned(site, accounts=[*rejecting.accounts, docker("Bad", "h")], validation={"failFast": True})
    assert "kubernetes.rejected" in checks(made.findings)


def test_the_throttle_skips_only_a_recent_pass_of_the_very_same_account(tmp_path, monkeypatch):
    memory, status, now = {}, 200, clock.now()
    monkeypatch.setattr(clock, "now", lambda: now)
    for name in ("embedded", "local"):
        (tmp_path / name).write_text("first")

    def run(password_file="embedded", **keys):
        """How many requests it made, and its findings."""
        account = docker("r", server.url, username="u", passwordFile=password_file, **keys)
        account["settings"] = {"catalogFile": "/in/the/pod"}
        probe = planned(site_for(None, tmp_path, deploying=False), accounts=[account]).probe
        server.requests.clear()
        verdict = probe.function(json.loads(json.dumps(probe.request)), json.loads(json.dumps(memory)))
        memory.update(verdict.memory)
        return len(server.requests), ordered(verdict.findings)

    with serve(lambda request: Reply(status)) as server:
        asked, findings = run()
        assert (asked, run()) == (1, (0, findings))
        assert run(email="an@edit")[0] == 1
        for file in ("embedded", str(tmp_path / "local")):
            run(file)
            (tmp_path / file).write_text("rotated")
            assert [run(file)[0], run(file)[0]] == [1, 0]
        now += timedelta(seconds=30)
        status = 401
        assert [run()[0], run()[0]] == [1, 1]
