"""The component on the real engine."""

import pytest

from clearance.certificates.decide import aro
from clearance.kube.kinds import SECRET
from clearance.sandbox import world
from tests.certificates.factory import HOST, LEAF, MIDDLE, ROOT, day, entry, ingress, issue, tls_secret
from tests.support.engine import Project

EXPIRED = issue(MIDDLE, days=(-100, -2))

GATE = f"""
from pathlib import Path

import pulumi
from pulumi import dynamic

from clearance import Cluster, IngressCertificateCheck


class Issuer(dynamic.ResourceProvider):
    def create(self, props):
        return dynamic.CreateResult("issued", {{"chain": Path("tls.crt").read_text()}})


class Issued(dynamic.Resource):
    pass


cluster = Cluster("cluster")
issued = Issued(Issuer(), Path("order").read_text(), {{"chain": None}})
key = pulumi.Output.secret(Path("tls.key").read_text())
check = IngressCertificateCheck(
    "web",
    cluster=cluster,
    enforce=True,
    discover=False,
    trust=[Path("root.pem")],
    pairs=[{{"name": "web", "certificate": issued.chain, "key": key, "hosts": ["{HOST}"]}}],
)
pulumi.CustomResource(
    "kubernetes:core/v1:Secret",
    "web",
    {{
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {{"name": "web", "namespace": Path("namespace").read_text()}},
        "stringData": pulumi.Output.secret({{"tls.crt": issued.chain}}),
    }},
    pulumi.ResourceOptions(provider=cluster.provider, depends_on=[check]),
)
"""

NEW_CLUSTER = """
import os
from pathlib import Path

import pulumi
from pulumi import dynamic

from clearance import Cluster, IngressCertificateCheck


class Cloud(dynamic.ResourceProvider):
    def create(self, props):
        return dynamic.CreateResult("made", {"path": os.environ["KUBECONFIG"]})


class Made(dynamic.Resource):
    pass


path = Made(Cloud(), "made", {"path": None}).path
check = IngressCertificateCheck(
    "edge",
    cluster=Cluster("cluster", kubeconfig=path),
    namespaces=[Path("namespace").read_text()],
    write_condition=True,
    enforce=path.apply(lambda _: False),
    warn_days=path.apply(lambda _: 4000),
    trust=path.apply(lambda _: ["root.pem"]),
)
pulumi.export("condition", check.condition)
"""


def private_part(leaf):
    return leaf.key_pem.splitlines()[1][-20:]


def test_it_reports_without_blocking_until_it_is_enforced(project, admin, namespace):
    admin.apply(tls_secret(namespace, "web", EXPIRED), ingress(namespace, "web", entry("web")))
    config = {"namespaces": [namespace], "trust": [ROOT.pem]}
    project.configure(certificates=config)
    assert f"expired on {day(-2)}" in project.up().output
    assert project.outputs()["certificates"] == {"verdict": "error", "failing": [f"Secret/{namespace}/web"]}

    project.configure(certificates=config | {"enforce": True})
    assert "certificate.expired" in project.preview(fails=True).output

    admin.apply(tls_secret(namespace, "web"))
    project.up()
    renewed = issue(MIDDLE, days=(-1, 390))
    admin.apply(tls_secret(namespace, "web", renewed))
    project.up_changes_nothing()
    project.assert_never_showed(*map(private_part, (EXPIRED, LEAF, renewed)))


def test_a_program_gates_a_new_secret_on_the_check(project, admin, namespace):
    def order(name, leaf):
        files = {"order": name, "tls.crt": leaf.pem + MIDDLE.pem, "tls.key": leaf.key_pem}
        for file, content in (files | {"root.pem": ROOT.pem, "namespace": namespace}).items():
            (project.folder / file).write_text(content)

    project.write_program(GATE)
    order("first", EXPIRED)
    preview = project.preview().output
    assert "certificate.unknown" in preview
    assert "kubernetes:core/v1:Secret" in preview or "kubernetes:core:Secret" in preview
    assert "certificate.expired" in project.up(fails=True).output
    assert admin.get(SECRET.ref(namespace, "web")) is None

    order("second", LEAF)
    project.up()
    assert admin.get(SECRET.ref(namespace, "web"))
    project.assert_never_showed(private_part(EXPIRED), private_part(LEAF))


@pytest.mark.trial
def test_the_condition_is_written_in_up_beside_the_others(own_sandbox, tmp_path):
    box = own_sandbox()
    admin, project = box.admin(), Project(box, tmp_path / "project")
    other = {"type": "SomeoneElses", "status": "True"}

    def set_conditions(*conditions):
        admin.api.merge_patch(f"{aro.CLUSTER.path}/status", "it", {"status": {"conditions": conditions}})

    def conditions():
        return admin.get(aro.CLUSTER)["status"]["conditions"]

    set_conditions(other)
    project.configure(certificates={"writeCondition": True})
    project.preview()
    assert conditions() == [other]

    project.up()
    ours = project.outputs()["ingressCertificateCondition"]
    assert (ours["status"], ours["reason"]) == ("True", "CheckDone")
    assert conditions() == [other, ours | {"lastTransitionTime": conditions()[1]["lastTransitionTime"]}]
    project.up_changes_nothing()

    long_ago = {"lastTransitionTime": "2020-01-01T00:00:00Z"}
    set_conditions(other, ours | long_ago | {"message": "overwritten"})
    project.up()
    assert conditions() == [other, ours | long_ago]

    admin.delete(SECRET.ref("openshift-ingress", f"{world.CLUSTER_ID}-ingress"))
    project.up()
    failed = conditions()[1]
    assert (failed["status"], failed["reason"]) == ("False", "CheckFailed")
    assert "does not exist" in failed["message"]
    assert failed["lastTransitionTime"] != long_ago["lastTransitionTime"]

    admin.patch(aro.CLUSTER, {"spec": {"operatorflags": {"aro.checker.enabled": "false"}}})
    project.up()
    assert conditions()[1].keys() == {"type", "status", "lastTransitionTime"}
    project.up_changes_nothing()
    project.destroy()
    assert conditions()[1]["status"] == "Unknown"


@pytest.mark.trial
def test_with_unknown_arguments_the_check_waits_for_up(project, admin, namespace):
    admin.apply(tls_secret(namespace, "web", EXPIRED), ingress(namespace, "web", entry("web")))
    (project.folder / "namespace").write_text(namespace)
    project.write_program(NEW_CLUSTER)
    (project.folder / "root.pem").write_text(ROOT.pem)
    preview = project.preview().output
    assert "cluster.not-read" in preview
    assert "`warnDays` is not known yet" in preview
    output = project.up().output
    assert f'"Test Root" expires on {day(3000)}' in output
    assert "certificate.expired" in output
    assert "aro.not-written" in output
    assert project.outputs()["condition"]["message"] == 'clusters.aro.openshift.io "cluster" not found'
