"""The rules of the one pipeline, on a cluster in memory."""

import json

import pulumi
import pytest

from clearance import Cluster, GcpWorkloadIdentity
from clearance.azure.model.kinds import CLUSTER, IDENTITY
from clearance.core.credential import Credential, differences
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.planlines import Mark, PlanLine, render_plan
from clearance.core.probe import CheckRequest, judge
from clearance.core.redaction import Secrets
from clearance.core.waivers import Waiver
from clearance.kube.kinds import CONFIG_MAP
from clearance.kube.memory import MemoryApi
from clearance.planning.ledger import encode_records
from clearance.planning.ownership import OWNER
from clearance.sandbox.world import manifest
from tests.azure.scene import reference
from tests.gcp.support import FLEET, workload
from tests.promise.machine import registry
from tests.promise.platform import BROKEN, KINDS, Platform
from tests.support.mocks import run_mocked
from tests.support.simulation import SimulatedStack


@pytest.fixture
def platform():
    with registry() as url:
        yield Platform(MemoryApi(kinds=KINDS), url)


@pytest.fixture
def stack(platform):
    return SimulatedStack(platform.api)


def lines(report):
    return [str(line) for line in report.lines]


@pytest.mark.parametrize(
    ("check", "is_waived", "failed", "rejected"),
    [
        ("x.rejected", False, True, False),
        ("x.rejected", True, False, True),
        ("x.unreachable", True, False, False),
    ],
)
def test_what_an_error_and_its_waiver_decide(check, is_waived, failed, rejected):
    subject = "account/acme-images"
    order = CheckRequest(
        findings=[error(check, subject, "No.", "Mend it.")],
        credentials=[Credential(subject=subject, kind="account")],
        waivers=[Waiver(check=check, subject=subject, until="2999-01-01", reason="outage")] * is_waived,
        secrets=Secrets.of("acme"),
    )
    verdict = judge(order, {})
    assert (subject in verdict.failed, subject in verdict.rejected) == (failed, rejected)


def test_a_rejected_account_is_not_written_when_a_secret_is_spelt_like_its_name(platform, stack):
    platform.set("spinnaker", "tenant-a", BROKEN)
    report = stack.up(secrets=["tenant"], **platform.sections())
    assert platform.delivered() == {}
    assert lines(report) == [
        "= account/[secret]-a   held, not created (open to everyone). "
        "The server rejects the credential [docker.rejected]."
    ]


@pytest.mark.parametrize("domain", ["azure", "gcp", "spinnaker"])
def test_hold_keeps_a_declared_credential_and_lets_the_others_go_on(platform, stack, domain):
    platform.manages_iam = True
    platform.set(domain, "own-a", "value-1")
    stack.up(**platform.sections())
    platform.set(domain, "own-a", BROKEN)
    platform.set(domain, "own-b", "value-2")
    with pytest.raises(ClearanceError):
        stack.up(**platform.sections())
    platform.cluster["onError"] = "hold"
    report = stack.up(**platform.sections())
    assert platform.delivered() == {(domain, "own-a"): "value-1", (domain, "own-b"): "value-2"}
    restarts = ["~"] * (domain == "spinnaker")
    assert sorted(line.mark for line in report.lines) == ["+", "=", *restarts]


def test_with_hold_a_failing_inline_account_keeps_no_other_from_being_restored(platform, stack):
    platform.set("spinnaker", "own-a", "value-1")
    inline = {"enabled": True, "accounts": [{"name": "theirs", "kubeconfigFile": "missing"}]}
    path = f"/apis/spinnaker.io/v1alpha2/namespaces/{platform.namespace}/spinnakerservices/spinnaker"
    platform.api.merge_patch(
        path, "", {"spec": {"spinnakerConfig": {"config": {"providers": {"kubernetes": inline}}}}}
    )
    platform.cluster["onError"] = "hold"
    assert "reference.missing" in [finding.check for finding in stack.up(**platform.sections()).findings]
    assert platform.delivered() == {("spinnaker", "own-a"): "value-1"}


def test_grants_are_part_of_the_plan(platform, stack):
    platform.manages_iam = True
    platform.set("gcp", "own-a", "value-1")
    stack.up(**platform.sections())
    platform.set("gcp", "own-a", "value-2")
    [line] = stack.up(**platform.sections()).lines
    assert line.text.replace("@acme-prod.iam.gserviceaccount.com", "").split("; ") == [
        "impersonates value-1 -> value-2",
        "grants roles/iam.workloadIdentityUser on account value-2",
        "revokes roles/iam.workloadIdentityUser on account value-1",
    ]


def test_an_identity_that_a_cluster_has_taken_up_since_is_kept(platform, stack):
    platform.set("azure", "own-a", "value-1")
    stack.up(**platform.sections())
    spec = {"identityRef": reference(platform.namespace, "own-a")}
    platform.api.put(manifest(CLUSTER.api_version, CLUSTER.name, "elsewhere", "blue", spec=spec))
    platform.remove("azure", "own-a")
    with pytest.raises(ClearanceError, match="still used by AzureCluster/elsewhere/blue"):
        stack.up(**platform.sections())
    assert IDENTITY.ref(platform.namespace, "own-a") in platform.api.objects


def test_the_ledger_holds_no_secret(platform, stack):
    for domain in ("azure", "spinnaker"):
        platform.set(domain, "own-a", "value-marker")
    stack.up(**platform.sections())
    assert all(map(encode_records, stack.state.ledgers.values()))
    text = json.dumps(stack.state.ledgers, default=vars)
    assert ("own-a" in text, "marker" in text) == (True, False)


def test_an_object_that_is_adopted_at_the_last_moment_is_not_deleted(platform, stack, monkeypatch):
    platform.set("gcp", "own-a", "value-1")
    stack.up(**platform.sections())
    api, ref = platform.api, CONFIG_MAP.ref(platform.namespace, "own-a-gcp-auth")
    send = api.send

    def racing(method, path, *arguments, **options):
        if method == "DELETE":
            api.merge_patch(path, "", {"metadata": {"annotations": {OWNER: "another/stack"}}})
        return send(method, path, *arguments, **options)

    monkeypatch.setattr(api, "send", racing)
    stack.destroy()
    assert ref in api.objects


def test_a_long_plan_counts_its_additions_and_lists_the_rest():
    added = [PlanLine(Mark.ADDED, f"shop/w{index}", "new") for index in range(50)]
    assert len(render_plan(added).splitlines()) == 50
    assert render_plan([PlanLine(Mark.REMOVED, "shop/old\x1b", "gone"), *added]).splitlines() == [
        "+ 50 new credentials (`clearance fleet preview --verbose` lists them)",
        "- shop/old\\x1b   gone",
    ]
    assert len(render_plan([PlanLine(Mark.REMOVED, "old", "gone"), *added], whole=True).splitlines()) == 51


def test_differences_name_what_a_reviewer_must_see():
    before, after = {"a": ["x", "y"], "b": "old", "c": 1}, {"a": ["y", "z"], "c": 1, "d": ["new"]}
    assert list(differences(before, after)) == ["a +z -x", "b old -> none", "d +new"]


def test_a_short_secret_does_not_make_an_objects_name_secret(sandbox, namespace):
    def program():
        declared = workload(namespace, project=pulumi.Output.secret(namespace))
        pool = FLEET | {"identityProvider": pulumi.Output.secret("v1")}
        GcpWorkloadIdentity(
            "gcp", cluster=Cluster("c", kubeconfig=sandbox.kubeconfig), pool=pool, workloads=[declared]
        )

    [file] = [resource.inputs for resource in run_mocked(program) if resource.type.endswith(":ConfigMap")]
    assert (file["apiVersion"], file["metadata"]["namespace"]) == ("v1", namespace)
    assert "4dabf18193072939515e22adb298388d" in file["data"]
