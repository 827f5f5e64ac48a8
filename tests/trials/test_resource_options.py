"""`depends_on` and `protect` in a user's own program, on the real engine."""

import json

import pytest

from clearance.kube.kinds import NAMESPACE
from tests.gcp.support import FLEET, application, workload
from tests.spinnaker.support import FROM_SECRET, kubernetes
from tests.support import echo_plugin
from tests.support.access import limited_kubeconfig, rule
from tests.support.stacks import impersonated

pytestmark = pytest.mark.trial

PROGRAM = """
import asyncio, json, pathlib
import pulumi
from pulumi_kubernetes.apiextensions import CustomResource
from pulumi_kubernetes.core.v1 import Namespace, Secret
from clearance import Cluster, GcpWorkloadIdentity, SpinnakerValidation

given = json.loads(pathlib.Path("given.json").read_text())
name, app = given["home"], given["application"]
home = Namespace("home", metadata={"name": name})
inside = pulumi.ResourceOptions(depends_on=[home])
secret = Secret("kc", metadata={"name": "kc", "namespace": name}, string_data=given["secret"], opts=inside)
# Written well after a component that did not wait would have listed the Applications.
late = CustomResource(
    app["metadata"]["name"], app["apiVersion"], app["kind"],
    spec=asyncio.sleep(3, app["spec"]), metadata=app["metadata"], opts=inside,
)

cluster = Cluster("cluster")
checked = SpinnakerValidation(
    "review", cluster=cluster, namespace=name, accounts=[given["account"]],
    opts=pulumi.ResourceOptions(depends_on=[home, secret]),
)
GcpWorkloadIdentity(
    "gcp", cluster=cluster, pool=given["pool"], workloads=[given["workload"]], manage_iam=True,
    discover=True, namespaces=[name], allowed_service_accounts={"*": ["*@acme-prod.iam.gserviceaccount.com"]},
    opts=pulumi.ResourceOptions(depends_on=[home, late], protect=True),
)
pulumi.export("review", checked.findings)
"""


def test_components_wait_for_what_the_program_makes_and_protect_all_they_make(project, admin, namespace):
    home = f"{namespace}-home"
    echo_plugin.install(project)
    project.write_program(PROGRAM)

    def give(kubeconfig, app):
        given = {
            "home": home,
            "secret": {"config": kubeconfig},
            "account": kubernetes("shop", {"namespaces": [namespace]}, **FROM_SECRET),
            "pool": FLEET,
            "workload": workload(home, createServiceAccount=True, createKubernetesServiceAccount=True),
            "application": application(home, app),
        }
        (project.folder / "given.json").write_text(json.dumps(given))

    give(admin.kubeconfig("revoked"), "early")
    previewed = project.preview().output
    assert "account/shop" in previewed
    assert ("skipped [" in previewed, "error [" in previewed, "warning [gcp." in previewed) == (
        True,
        False,
        False,
    )
    assert admin.get(NAMESPACE.ref("", home)) is None

    assert "error [kubernetes.rejected]" in project.up(fails=True).output

    give(limited_kubeconfig(admin, namespace, rule("pods")), "late")
    project.up()
    assert [impersonated(admin, home, name) for name in ("cart", "late")] == ["cart-app"] * 2

    state = json.loads(project.pulumi("stack", "export").stdout)["deployment"]["resources"]
    made = [r for r in state if "GcpWorkloadIdentity" in r["urn"] or r["type"].startswith("gcp:")]
    assert {"Account", "ConfigMap", "IAMMember", "ServiceAccount"} <= {r["type"].split(":")[-1] for r in made}
    assert [resource["urn"] for resource in made if not resource.get("protect")] == []
    assert "protect" in project.destroy(fails=True).output
    assert impersonated(admin, home, "cart") == "cart-app"
