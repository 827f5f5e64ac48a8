import json
import socket
import subprocess
import sys

import pytest
import yaml

from clearance.core.internet import proxy_for
from clearance.core.service import SealedError
from clearance.kube.issuer import Issuer, Reach, check_publication
from tests.support.cli import clearance
from tests.support.seal import sealed


@pytest.fixture
def reached(monkeypatch):
    return sealed(monkeypatch)


def connect(host):
    with socket.socket() as client:
        client.connect((host, 443))


WAYS = [connect, lambda host: socket.getaddrinfo(host, 443), lambda host: socket.gethostbyname(host)]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("host", ["a.invalid", b"a.invalid", "localhost.invalid", "192.0.2.1", "2001:db8::1"])
def test_another_host_is_refused_before_any_look_up(reached, way, host):
    with pytest.raises(SealedError):
        way(host)
    assert reached == []


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("host", ["localhost", "127.8.0.1", "::1"])
def test_loopback_is_let_through(reached, way, host):
    with pytest.raises(ConnectionRefusedError):
        way(host)
    assert reached == [host]


def kubeconfig():
    return {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": "https://api.invalid"}}],
        "users": [{"name": "a", "user": {"token": "a-token"}}],
    }


def registry(**settings):
    login = {"address": "https://registry.invalid", "username": "me", "repositories": ["shop/cart"]}
    return {"name": "hub", "type": "DockerRegistry", "dockerRegistry": login | settings}


def sections():
    guid = "00000000-0000-4000-8000-000000000001"
    accounts = {
        "registry": registry(password="a-password"),
        "kubernetes": {"name": "prod", "type": "Kubernetes", "kubernetes": {"kubeconfig": kubeconfig()}},
        "s3": registry(password="encrypted:s3!r:eu-west-1!b:bucket!f:file"),
        "vault": registry(password="encrypted:vault!e:secret!p:shop!k:password"),
    }
    identity = {"name": "acme", "namespace": "acme", "type": "ServicePrincipal", "clientSecret": "a-password"}
    identity |= {"clientId": guid, "tenantId": guid, "allowedNamespaces": {"list": ["acme"]}}
    return {name: {"spinnaker": {"accounts": [account]}} for name, account in accounts.items()} | {
        "entra": {"azure": {"verify": True, "authorityHost": "https://a.invalid", "identities": [identity]}},
    }


@pytest.mark.parametrize("kind", ["registry", "kubernetes", "s3", "vault", "entra"])
def test_a_live_check_is_skipped(reached, kind, tmp_path, monkeypatch):
    monkeypatch.setenv("VAULT_ADDR", "https://vault.invalid")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "https://aws.invalid")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "made-up")
    config = {f"clearance:{name}": section for name, section in sections()[kind].items()}
    (file := tmp_path / "Pulumi.a.yaml").write_text(yaml.safe_dump({"config": config}))
    result = clearance("check", "--format=json", file)
    found = {(finding["severity"], finding["check"]) for finding in json.loads(result.stdout)["findings"]}
    assert ("skipped", "sandbox.sealed") in found
    # The tests have no kubeconfig.
    assert ({check for severity, check in found if severity == "error"}, reached) == (
        {"cluster.kubeconfig"},
        [],
    )


def test_an_issuer_is_not_fetched(reached):
    found = check_publication(Issuer("https://issuer.invalid", "", ()))
    assert (found.reach, reached) == (Reach.UNKNOWN, [])


def test_only_an_online_command_is_unsealed_and_has_a_proxy(sandbox, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "")
    for online, module, proxy in (
        (True, "socket", "http://127.0.0.1:9"),
        (False, "clearance.core.seal", None),
    ):
        environment = sandbox.environment(online=online)
        program = "import clearance, socket; print(socket.getaddrinfo.__module__)"
        assert (
            subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
            == f"{module}\n"
        )
        monkeypatch.setenv("no_proxy", environment["no_proxy"])
        assert proxy_for("https://a.invalid") == proxy


@pytest.mark.trial
def test_the_demo_clusters_credentials_are_tried_nowhere(own_sandbox, reached, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(own_sandbox().kubeconfig))
    assert ("sandbox.sealed" in clearance("inventory", "--verify", "--format=json").stdout, reached) == (
        True,
        [],
    )


def test_the_tests_themselves_are_sealed():
    assert socket.getaddrinfo.__module__ == "clearance.core.seal"
