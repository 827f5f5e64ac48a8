"""`clearance.testing`, as a user's unit tests call it."""

import asyncio
import base64
import runpy
import socket
import subprocess
import sys

import pulumi
import pytest
import yaml

from clearance import (
    AzureClusterIdentity,
    Cluster,
    GcpIdentityPool,
    GcpWorkloadIdentity,
    IngressCertificateCheck,
    SpinnakerAccounts,
    SpinnakerValidation,
)
from clearance.core.findings import Severity
from clearance.sandbox import pki, world
from clearance.testing import run_program
from tests.gcp.support import FLEET, application, workload
from tests.spinnaker.support import FROM_SECRET, docker, kubeconfig, kubernetes
from tests.support.engine import REPOSITORY

EXAMPLE = runpy.run_path(REPOSITORY / "examples/own-program/test_shop.py")


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network in a unit test")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield
    assert attempts == []


def gcp(name="cluster", **arguments):
    return GcpWorkloadIdentity(f"{name}-gcp", cluster=Cluster(name), **{"pool": FLEET} | arguments)


@pytest.mark.parametrize("name", [name for name in EXAMPLE if name.startswith("test_")])
def test_the_examples_own_tests(name):
    EXAMPLE[name]()


def test_objects_come_as_manifests_text_or_files(tmp_path):
    a, b, c, d = (application("shop", name) for name in "abcd")
    text = yaml.safe_dump_all([c, None, {"apiVersion": "v1", "kind": "List", "items": [d]}])
    (file := tmp_path / "apps.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    run = run_program(lambda: gcp(discover=True), objects=[a, yaml.safe_dump(b), file])
    assert sorted(run.objects) == [f"ConfigMap/shop/{name}-gcp-auth" for name in "abcd"]
    assert run_program(lambda: gcp(discover=True)).objects == {}
    with pytest.raises(ValueError, match="Give a file as a Path"):
        run_program(gcp, objects=["apps.yaml"])
    with pytest.raises(ValueError, match=r"`stringData\.pin` of the Secret a is not text"):
        run_program(gcp, objects="{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {pin: 1}}")


def test_patches_are_shown_and_live_checks_are_skipped():
    def program():
        hub = docker("hub", "registry.example.com", username="u", password=pulumi.Output.secret("pass-7c1e"))
        pulumi.export("spinnaker", SpinnakerAccounts("s", cluster=Cluster("c"), accounts=[hub]).summary)

    run = run_program(program, objects=world.operator_spinnaker("spinnaker"))
    (fields,) = run.patches[f"Secret/spinnaker/{world.CLOUDDRIVER_SECRET}"]
    assert b"pass-7c1e" in base64.b64decode(fields["data"]["clouddriver-accounts.yml"])
    assert run.outputs["spinnaker"]["accounts"] == ["hub"]
    assert Severity.SKIPPED in {f.severity for f in run.findings if f.subject == "account/hub"}


@pytest.mark.parametrize(
    ("key", "preview", "succeeds"), [("config", False, True), ("other", False, False), ("other", True, True)]
)
def test_a_secret_of_the_same_program_is_read_in_up(key, preview, succeeds):
    from pulumi_kubernetes.core.v1 import Secret

    def program():
        secret = Secret(
            "kc",
            metadata={"name": "kc", "namespace": "spinnaker"},
            string_data={key: kubeconfig("https://shop")},
        )
        opts = pulumi.ResourceOptions(depends_on=[secret])
        SpinnakerValidation(
            "v", cluster=Cluster("c"), accounts=[kubernetes("shop", **FROM_SECRET)], opts=opts
        )

    run = run_program(program, preview=preview)
    assert run.succeeded == succeeds, run.error
    assert {finding.subject for finding in run.errors} == (set() if succeeds else {"account/shop"})


def test_certificates_are_checked_on_the_objects_given():
    leaf = pki.issue("shop", pki.issue("root"), hosts=["other.example.com"])
    pair = {"tls.crt": leaf.certificate_pem, "tls.key": leaf.key_pem}
    tls = {"tls": [{"hosts": ["shop.example.com"], "secretName": "tls"}]}
    objects = [
        world.secret("shop", "tls", pair, type="kubernetes.io/tls"),
        world.manifest("networking.k8s.io/v1", "Ingress", "shop", "shop", spec=tls),
    ]
    run = run_program(
        lambda: IngressCertificateCheck("e", cluster=Cluster("c"), enforce=True), objects=objects
    )
    assert not run.succeeded
    assert any("shop.example.com" in finding.message for finding in run.errors), run.error


def test_two_clusters_do_not_see_each_others_writes():
    def program():
        first = gcp("oslo", workloads=[workload()])
        gcp("bergen", workloads=[workload()], opts=pulumi.ResourceOptions(depends_on=[first]))

    run = run_program(program)
    assert [r.name for r in run.resources if r.type.endswith(":ConfigMap")] == [
        "oslo/shop/cart-gcp-auth",
        "bergen/shop/cart-gcp-auth",
    ]


def test_cloud_resources_get_ids_and_your_mocks_win():
    class Azure(pulumi.runtime.Mocks):
        def new_resource(self, args):
            return "id", {"clientId": client} if args.typ.endswith(":UserAssignedIdentity") else {}

        def call(self, args):
            return {}

    def program():
        cluster = Cluster("c")
        pool = GcpIdentityPool("p", cluster=cluster, project="acme-prod", pool_id="pool", provider_id="oslo")
        pulumi.export("number", pool.settings["projectNumber"])
        managed = {"resource_group": "rg", "issuers": {"main": "https://issuer.example.com"}}
        identity = {"name": "capz", "namespace": "a", "type": "WorkloadIdentity", "managed_identity": managed}
        AzureClusterIdentity("a", cluster=cluster, identities=[identity])

    client = "3f2504e0-4f89-41d3-9a0c-0305e82c3301"
    run = run_program(program, mocks=Azure())
    assert run.succeeded, run.error
    assert run.objects["AzureClusterIdentity/a/capz"]["spec"]["clientID"] == client
    assert run.outputs == {"number": "123456789012"}


def test_what_a_preview_does_not_know_is_none():
    def program():
        unknown = pulumi.Output.from_input(pulumi.UNKNOWN)
        pulumi.export("gcp", gcp(workloads=[workload(serviceAccount=unknown)]).summary)

    run = run_program(program, preview=True)
    assert run.succeeded, run.error
    assert run.objects["ConfigMap/shop/cart-gcp-auth"]["data"].get("config") is None


def test_bad_arguments_are_findings_and_your_own_exceptions_are_raised():
    run = run_program(lambda: gcp(workloads=[workload(servceAccount="a")]))
    assert (run.succeeded, [finding.check for finding in run.errors]) == (False, ["config.unknown-key"])
    with pytest.raises(ZeroDivisionError):
        run_program(lambda: 1 / 0)


def test_mock_cluster_in_pulumis_own_style_of_test():
    # In a process of its own, since `set_mocks` at the top level lasts for good.
    code = f"""
import pulumi
from clearance import Cluster, GcpWorkloadIdentity
from clearance.testing import mock_cluster

class Echo(pulumi.runtime.Mocks):
    def new_resource(self, args): return args.name, args.inputs
    def call(self, args): return {{}}

pulumi.runtime.set_mocks(Echo())
with mock_cluster([{application("shop")!r}]):
    gcp = GcpWorkloadIdentity("gcp", cluster=Cluster("c"), pool={FLEET!r}, discover=True)
    pulumi.runtime.test(lambda: gcp.summary.apply(lambda summary: print(*summary["checksums"])))()
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "shop/cart"


def test_a_program_that_failed_leaves_nothing_to_the_next():
    def failing():
        pulumi.Output.from_input(asyncio.sleep(3600)).apply(str)
        pulumi.Output.from_input("x").apply(int)

    with pytest.raises(ValueError, match="literal"):
        run_program(failing)
    assert run_program(lambda: pulumi.export("next", "clean")).outputs == {"next": "clean"}
