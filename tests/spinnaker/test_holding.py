"""A working account stays when what replaces it could not work, and each account says what it is."""

import json
from datetime import UTC, datetime

import jwt
import pytest

from clearance.core.errors import ClearanceError
from clearance.core.findings import Severity
from clearance.core.unknown import b64
from clearance.kube.memory import MemoryApi
from clearance.sandbox import pki, world
from tests.spinnaker.support import (
    FROM_SECRET,
    OFFLINE,
    check,
    docker,
    kubeconfig,
    kubernetes,
    only,
    planned,
    provider,
    service,
)
from tests.support.access import limited_kubeconfig, rule
from tests.support.simulation import SimulatedStack
from tests.support.sites import checks, site_for

SERVER = "https://127.0.0.1:1"
ARMORY = "spinnaker.armory.io/v1alpha2"


@pytest.fixture
def up(operated):
    stack = SimulatedStack(operated.site().reader.api)
    common = {"namespace": operated.name, "discover": True, "validation": OFFLINE}
    return lambda **section: stack.up(spinnaker=common | section)


@pytest.mark.parametrize("path", ["/home/ann/.minikube/client.key", "client.key", "/data/client.key"])
def test_a_tenants_kubeconfig_that_names_files_is_held(operated, up, path):
    operated.secret("kc", config=kubeconfig(SERVER))
    operated.discoverable("a", kubernetes=FROM_SECRET)
    up()
    before = operated.content()
    operated.secret("kc", config=kubeconfig(SERVER, **{"client-key": path}))
    assert "--flatten" in only(up().findings, "kubernetes.kubeconfig").remedy
    assert operated.content() == before


@pytest.mark.parametrize("settings", [{"cacheIntervalSeconds": "30s"}, {"cacheThreads": "${PATH:1}"}])
def test_a_tenants_account_that_would_stop_clouddriver_is_held(operated, up, settings):
    operated.discoverable("a", kubernetes={"useServiceAccount": True})
    up()
    operated.discoverable("a", kubernetes={"useServiceAccount": True}, settings=settings)
    assert checks(up(accounts=[kubernetes("b")]).findings) == ["account.invalid"]
    assert operated.accounts() == {name: {"name": name, "serviceAccount": True} for name in "ab"}


def test_a_discovered_account_outlives_a_newer_namesake_in_the_service(operated, up):
    operated.discoverable("a", kubernetes={"useServiceAccount": True})
    up()
    before, providers = operated.content(), {"dockerRegistry": provider({"name": "a", "address": "h"})}
    operated.edit_service(spinnakerConfig={"config": {"providers": providers}})
    for _ in range(2):
        report = up()
        assert (checks(report.findings), operated.content()) == (["account.duplicate"], before)
        assert "cluster.kept" not in checks(report.findings, Severity.WARNING)
    assert (checks(up(discover=False, accounts=[]).findings), operated.content()) == ([], before)


@pytest.mark.parametrize(
    ("profiles", "words"), [({"gate": {"id": [2**53 + 1]}}, "in quotes"), ({"deck": None}, "refuses")]
)
def test_a_service_that_would_not_land_as_written_stops_all_writes(operated, up, profiles, words):
    with pytest.raises(ClearanceError, match=words):
        up(service=service(profiles=profiles), accounts=[kubernetes("a")], validation={"enabled": False})
    assert operated.content() is None


def test_a_repeated_key_in_the_service_is_read_as_kubectl_reads_it(tmp_path):
    (tmp_path / "service.yml").write_text(
        json.dumps(service()).replace('"version"', '"version": 1, "version"')
    )
    findings = check(service="service.yml", folder=tmp_path)
    assert (checks(findings), checks(findings, Severity.WARNING)) == ([], ["file.repeated-key"])


def test_armorys_objects_are_found_in_the_cluster():
    spinnaker, *rest = world.operator_spinnaker("cd")
    spec = {"type": "Kubernetes", "kubernetes": {"useServiceAccount": True}}
    tenant = world.manifest(ARMORY, "SpinnakerAccount", "cd", "tenant", spec=spec)
    api = MemoryApi([spinnaker | {"apiVersion": ARMORY}, tenant, *rest])
    stack, section = SimulatedStack(api), {"namespace": "cd", "discover": True, "validation": OFFLINE}
    written = {"namespace": "cd", "service": "spinnaker", "secrets": [world.CLOUDDRIVER_SECRET]}
    assert stack.up(spinnaker=section).outputs["spinnaker"] == written | {"accounts": ["tenant"]}
    with pytest.raises(ClearanceError, match="one SpinnakerService"):
        stack.up(spinnaker=section | {"service": service()})
    api.send("DELETE", f"/apis/{ARMORY}/namespaces/cd/spinnakeraccounts/tenant", "")
    assert stack.up(spinnaker=section).outputs["spinnaker"]["accounts"] == []


def test_nobody_needs_rights_in_a_group_that_the_cluster_does_not_serve(operated, site):
    rules = [rule("secrets deployments"), rule("*", group="spinnaker.io")]
    run = site(kubeconfig=limited_kubeconfig(operated.admin, operated.name, *rules))
    made = planned(run, namespace=operated.name, discover=True)
    assert (checks(made.findings), made.outputs["service"]) == ([], "spinnaker")


def test_permissions_that_are_given_but_empty_are_a_warning():
    findings = check(kubernetes("a") | {"permissions": {}}, kubernetes("b"), validation=OFFLINE)
    assert only(findings, "account.permissions").subject == "account/a"


def test_only_a_key_that_the_provider_knows_keeps_an_account_from_being_open(operated):
    groups = {"requiredGroupMembership": ["ops"]}
    accounts = [kubernetes("a", groups), docker("b", "h") | {"settings": groups}]
    made = operated.plan(*accounts)
    assert [made.credentials[f"account/{name}"].changes for name in "ab"] == [
        ("requiredGroupMembership ops",),
        ("open to everyone",),
    ]
    made.land()
    assert "now open to everyone" in operated.plan(kubernetes("a")).credentials["account/a"].changes


def test_the_plan_tells_a_new_token_from_a_new_server(operated):
    operated.up(kubernetes("a", kubeconfig=kubeconfig(SERVER, token="old")))
    for server, words in ((SERVER, "token rotated"), ("https://127.0.0.1:2", "kubeconfig changed")):
        made = operated.plan(kubernetes("a", kubeconfig=kubeconfig(server, token="new")))
        assert made.credentials["account/a"].changes == (words,)


def test_each_credential_has_its_identity_expiry_and_reach(tmp_path):
    end = datetime(2099, 1, 1, tzinfo=UTC)
    token = jwt.encode({"sub": "system:serviceaccount:shop:deployer", "exp": end}, "k" * 32)
    pair = pki.issue("ann", pki.issue("CA"))
    certified = {"client-certificate-data": b64(pair.certificate_pem), "client-key-data": b64(pair.key_pem)}
    (tmp_path / "kubeconfig").write_text(kubeconfig(SERVER, token=token))
    accounts = [
        kubernetes("token", {"namespaces": ["shop"]}, kubeconfig=kubeconfig(SERVER, token=token)),
        kubernetes("fetched", kubeconfigFile=str(tmp_path / "kubeconfig")),
        kubernetes("certificate", kubeconfig=kubeconfig(SERVER, **certified)),
        docker("hub", "https://u:hush@127.0.0.1:1", username="ci", password="hush", repositories=["a/b"]),
        {
            "name": "aws",
            "type": "AWS",
            "aws": {"accountId": "1" * 12, "assumeRole": "role/r", "regions": ["r1"]},
        },
    ]
    credentials = planned(site_for(None, tmp_path, deploying=False), accounts=accounts).credentials
    assert {s.partition("/")[2]: (c.identity, c.expires, c.reach) for s, c in credentials.items()} == {
        "token": ("system:serviceaccount:shop:deployer", end, ("shop",)),
        "fetched": ("system:serviceaccount:shop:deployer", end, ("*",)),
        "certificate": ("CN=ann", pair.certificate.not_valid_after_utc, ("*",)),
        "hub": ("ci", None, ("127.0.0.1:1/a/b",)),
        "aws": ("arn:aws:iam::111111111111:role/r", None, ("r1",)),
    }
    assert not any(secret in str(credentials) for secret in ("hush", token))
