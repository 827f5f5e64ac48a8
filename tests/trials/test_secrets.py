"""A marker in every secret that Clearance takes or reads shows in no output, report or state."""

import json

import pytest
import yaml

from clearance.core.unknown import b64
from clearance.kube.kinds import SECRET
from clearance.kube.metadata import secret_value
from clearance.sandbox import world
from tests.azure.scene import Organization
from tests.support.access import limited_kubeconfig, rule
from tests.support.demo import CLOUDDRIVER, COPY
from tests.support.servers import Reply, serve

pytestmark = pytest.mark.trial

GUID = "3f2504e0-4f89-41d3-9a0c-0305e82c3301"
PLANTED = ("legacy", "rotated", "last-applied", "declared", "docker", "referenced", "operators", "service")
MARKERS = {name: f"marker-{name}-9f41c7d2e6b8" for name in PLANTED}


def token_in(kubeconfig):
    return yaml.safe_load(kubeconfig)["users"][0]["user"]["token"][-60:]


def test_no_secret_shows_in_a_passing_or_a_failing_run(demo):
    admin, project = demo.admin, demo.project
    demo.rotate_azure_password(MARKERS["legacy"])
    admin.patch(CLOUDDRIVER, {"data": {"clouddriver.yml": b64(f"sql: {{password: {MARKERS['operators']}}}")}})
    admin.apply(world.secret("spinnaker", "registry", {"password": MARKERS["referenced"]}))
    labels = {"giantswarm.io/managed-by": "azure-operator", "giantswarm.io/organization": "acme"}
    by_kubectl = world.secret(COPY.namespace, COPY.name, {"clientSecret": MARKERS["last-applied"]}, labels)
    (project.folder / "copy.json").write_text(json.dumps(by_kubectl))
    project.run("kubectl", "apply", "--filename=copy.json")
    service = world.operator_spinnaker("spinnaker")[0]
    service["spec"]["spinnakerConfig"]["profiles"] = {"gate": {"redis": {"password": MARKERS["service"]}}}
    (project.folder / "service.json").write_text(json.dumps(service))

    kubeconfig = limited_kubeconfig(admin, "shop", rule("*", "*"), cluster_wide=True)
    ingress_key = secret_value(
        admin.get(SECRET.ref("openshift-ingress", f"{world.CLUSTER_ID}-ingress")), "tls.key"
    )
    account = secret_value(admin.get(SECRET.ref("spinnaker", "shop-eu")), "config")
    found = [token_in(kubeconfig), token_in(account), ingress_key.decode().splitlines()[1]]
    accepts = [True]

    def registry(request):
        if accepts and request.headers["Authorization"]:
            return Reply()
        # A careless server repeats what it was sent.
        return Reply(
            401, {"errors": [{"message": str(request.headers)}]}, {"WWW-Authenticate": 'Basic realm="r"'}
        )

    def show_everything(*, fails):
        for flags in (["--diff"], ["--json"]):
            project.preview(*flags, fails=fails)
        project.up("--diff", "--show-config", "--show-sames", fails=fails)
        for style in ("text", "json", "junit", "sarif"):
            project.run("clearance", "check", "--stack=demo", f"--format={style}", fails=fails)
        project.run("clearance", "fleet", "preview", "--summary=-", fails=fails)

    with serve(registry) as server:
        docker = {"type": "DockerRegistry", "dockerRegistry": {"address": server.url, "username": "ci"}}
        referring = docker["dockerRegistry"] | {"password": "encrypted:k8s!n:registry!k:password"}
        accounts = [docker | {"name": "inline"}, docker | {"name": "referring", "dockerRegistry": referring}]
        identity = {
            "name": "ci",
            "namespace": "org-acme",
            "type": "ServicePrincipal",
            "clientId": GUID,
            "tenantId": GUID,
        }
        demo.configure(
            cluster={"adopt": True},
            spinnaker={
                "service": "service.json",
                "accounts": [*json.loads(json.dumps(accounts)), *demo.sections["spinnaker"]["accounts"]],
                "validation": {"frequencySeconds": 1},
            },
            azure=demo.sections["azure"] | {"identities": [identity]},
        )
        project.set_secret("cluster.kubeconfig", kubeconfig)
        project.set_secret("spinnaker.accounts[0].dockerRegistry.password", MARKERS["docker"])
        project.set_secret("azure.identities[0].clientSecret", MARKERS["declared"])
        show_everything(fails=False)
        assert MARKERS["referenced"].encode() in secret_value(
            admin.get(CLOUDDRIVER), "clouddriver-accounts.yml"
        )

        demo.rotate_azure_password(MARKERS["rotated"])
        project.up("--diff", "--refresh")
        assert demo.azure_password() == MARKERS["rotated"]

        accepts.clear()
        show_everything(fails=True)
    project.pulumi("destroy", "--yes", "--diff")
    basic = [b64(f"ci:{MARKERS[name]}") for name in ("docker", "referenced")]
    project.assert_never_showed(*MARKERS.values(), *found, *basic)


def test_a_saved_plan_stops_at_the_check_before_a_secret_is_compared(project, admin):
    org, passwords = Organization(admin), ["first-marker-4c1d9e", "second-marker-7b2f0a"]
    project.env["PULUMI_EXPERIMENTAL"] = "true"
    project.configure(azure={"identities": [org.declared(clientSecret="to be replaced")]})
    project.set_secret("azure.identities[0].clientSecret", passwords[0])
    project.preview("--save-plan=plan.json")
    project.set_secret("azure.identities[0].clientSecret", passwords[1])
    # A current engine stops earlier still, at the providers, whose settings are the stack's config.
    refusal = project.up("--plan=plan.json", fails=True).output
    assert "cluster-identity violates plan" in refusal or "default violates plan" in refusal
    assert org.identity("ci") is None
    project.assert_never_showed(*passwords)
