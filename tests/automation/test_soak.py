"""`watch` as examples/watch runs it: its ServiceAccount, its arguments, its probes and its alert rules."""

import json
import shutil
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
import urllib3

from clearance.core.errors import ClearanceError
from clearance.core.types import dig
from clearance.kube.api import ApiError
from clearance.kube.connection import Connection
from clearance.kube.events import EVENT
from clearance.kube.kinds import NAMESPACE, SECRET, Kind
from clearance.kube.metadata import secret_value
from clearance.sandbox import pki, world
from clearance.sandbox.admin import wait_for
from clearance.sandbox.control_plane import API_SERVER
from clearance.spinnaker.model.config import SPINNAKER_SERVICE
from tests.automation.watching import EXAMPLE, PATIENCE, example_pod, manifests, prometheus, watching
from tests.gcp.support import application
from tests.spinnaker.support import provider
from tests.support.demo import CLOUDDRIVER
from tests.support.processes import living
from tests.support.stacks import credential_file

SERVICE = SPINNAKER_SERVICE.ref("spinnaker", "spinnaker")


@pytest.mark.trial
@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is in Debian's package `prometheus`")
def test_the_alert_rules_pass_their_own_tests():
    done = subprocess.run(
        ["promtool", "test", "rules", "alerts.test.yaml"], cwd=EXAMPLE, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def deploy_the_example(demo, kubeconfig):
    admin, pod = demo.admin, example_pod()
    for name in ("../rbac/check.yaml", "../rbac/up.yaml", "rbac.yaml", "deployment.yaml"):
        admin.apply(*manifests(EXAMPLE / name))
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    admin.patch(NAMESPACE.ref("", "clearance"), {"metadata": {"labels": restricted}})
    pod["metadata"]["name"] = "watch"
    assert admin.api.send(
        "POST", Kind("v1", "Pod", "pods").path("clearance"), "pod", pod, query={"dryRun": "All"}
    )
    kubeconfig.write_text(admin.kubeconfig(admin.token("clearance", pod["spec"]["serviceAccountName"])))
    demo.project.env["KUBECONFIG"] = str(kubeconfig)


def write_certificate(path, days):
    root = pki.issue("Root", days=3650)
    leaf = pki.issue("edge", root, hosts=["edge.example.com"], days=days)
    path.write_text(leaf.certificate_pem + root.certificate_pem)


def revoke_the_account(admin):
    """The API server goes on accepting a token for some seconds."""
    api = Connection(secret_value(admin.get(SECRET.ref("spinnaker", "shop-eu")), "config").decode()).open()
    world.revoke_account_token(admin)
    with pytest.raises(ApiError, match="rejects"):
        wait_for(lambda: api.get("/api", "api") is None or time.sleep(0.5), "the rejection")


def of(events, event, *keys):
    return [tuple(e[key] for key in keys) for e in events if e["event"] == event]


def reasons(admin):
    return [event["reason"] for event in admin.api.get(EVENT.path("shop"), "events")["items"]]


def kill_during_a_run(watch, project):
    """Returns the processes that it had. Once the program runs, the engine has the lock and heeds SIGINT."""
    children = []

    def runs_the_program():
        children[:] = psutil.Process(watch.process.pid).children(recursive=True)
        with suppress(psutil.Error):
            if any("pulumi-language-python-exec" in str(child.cmdline()) for child in children):
                return True
        if watch.is_idle():
            with project.stack_file.open("a") as file:
                file.write("# edited\n")
            time.sleep(3)
        return time.sleep(0.3)

    wait_for(runs_the_program, "a run", PATIENCE)
    watch.process.kill()
    return children


def expect_alerts(query, expected):
    """Once is enough: a scrape that times out on a busy machine changes them for a moment."""
    firing = []

    def are_right():
        firing.append({(a["alertname"], a.get("subject")) for a in query('ALERTS{alertstate="firing"}')})
        return firing[-1] == expected or time.sleep(1)

    with suppress(ClearanceError):
        wait_for(are_right, "the alerts", PATIENCE)
    assert firing[-1] == expected


@pytest.mark.trial
def test_a_soak_ends_converged_with_the_right_alerts_and_flat_memory(demo, tmp_path):
    admin, project = demo.admin, demo.project
    deploy_the_example(demo, tmp_path / "kubeconfig")
    write_certificate(edge := project.folder / "edge.pem", 365)
    demo.sections["spinnaker"]["validation"] = {"frequencySeconds": 1}
    demo.sections["gcp"] |= {"discover": True, "namespaces": ["shop"]}
    demo.sections["certificates"] = {"pairs": [{"name": "edge", "certificate": edge.name}]}
    demo.configure(cluster={"report": True})
    admin.apply(application("shop", "tenant", "not an address"))

    with watching(project, tmp_path / "observing", "--observe") as watch:
        assert ("+", "account/shop-eu", False) in of(watch.run("Observing"), "plan", "mark", "name", "done")
        drift = b'clearance_credential_drifted{stack="demo",subject="account/shop-eu"} 1'
        assert drift in urllib3.request("GET", f"{watch.url}/metrics").data
    assert (demo.workloads(), reasons(admin), admin.get(SERVICE).get("status")) == ({}, [], None)
    assert not dig(json.loads(project.pulumi("stack", "export").stdout), "deployment", "resources")

    with (
        watching(project, tmp_path / "log") as watch,
        prometheus(tmp_path / "prometheus", watch.url) as query,
    ):
        assert of(watch.run("start"), "run", "succeeded", "errors", "held") == [(True, 1, 1)]
        assert (reasons(admin), list(admin.get(SERVICE)["status"]["lastDeployed"])) == (
            ["CredentialHeld"],
            ["validation"],
        )
        assert watch.rest() == [], "our own reports started a run"

        # An account that the stack does not manage fails, and the operator rewrites clouddriver's files.
        inline = {"name": "theirs", "address": admin.api.server, "password": "without-a-user"}
        config = {"providers": {"dockerRegistry": provider(inline)}}
        admin.patch(SERVICE, {"spec": {"spinnakerConfig": {"config": config}}})
        admin.patch(CLOUDDRIVER, {"data": {"clouddriver-accounts.yml": None}})
        assert watch.next("missing")["names"] == ["account/shop-eu"]
        demo.configure(cluster={"report": True, "onError": "hold"})
        assert watch.next("run", "Needs attention")["errors"] == 2
        assert [account["name"] for account in demo.accounts()] == ["shop-eu"]
        watch.rest()
        memory = watch.memory()

        revoke_the_account(admin)
        write_certificate(edge, -1)
        # How the two fall into runs depends on the machine. But only the edit starts one for the file.
        expired = watch.unseen("finding", check="certificate.expired", state="new")["subject"]
        watch.unseen("finding", check="kubernetes.rejected", state="new")
        watch.unseen("plan", name="account/shop-eu", mark="=")
        failing = ["account/shop-eu", "account/theirs", "Application/shop/tenant", expired]
        expect_alerts(
            query,
            {("ClearanceCredentialExpired", expired), *(("ClearanceCredentialFailing", s) for s in failing)},
        )
        assert watch.status(example_pod()["spec"]["containers"][0]["livenessProbe"]["httpGet"]["path"]) == 200

        demo.box.control_plane.processes.stop(API_SERVER)
        demo.box.control_plane.start_api_server()
        world.issue_account_token(admin)
        admin.apply(application("shop", "tenant"))
        admin.patch(SERVICE, {"spec": {"spinnakerConfig": {"config": {"providers": None}}}})
        wait_for(lambda: reasons(admin)[-1] == "CredentialRecovered" or time.sleep(1), "recovery", PATIENCE)

        # A rollout: the second watcher overlaps the first, and is then killed in the middle of a run.
        with watching(project, tmp_path / "second") as second:
            admin.delete(credential_file("shop", "cart"))
            wait_for(lambda: "cart" in demo.workloads() or time.sleep(1), "the repair", PATIENCE)
            second.next("run", "Needs attention")
            demo.rotate_azure_password("rotated-password")
            children = kill_during_a_run(second, project)
        wait_for(lambda: not living(children), "the killed watcher's children to end", PATIENCE)

        demo.sections["gcp"]["workloads"] = []
        demo.configure(cluster={"report": True, "onError": "hold"})
        watch.next("plan", "- shop/cart")
        assert "was deleted" not in str(watch.rest()), "our own deletion started a run"
        expect_alerts(
            query, {("ClearanceCredentialExpired", expired), ("ClearanceCredentialFailing", expired)}
        )
        assert watch.memory() < memory * 1.1

    assert watch.process.returncode == 0
    assert (demo.workloads(), demo.azure_password()) == ({"tenant": "cart-app"}, "rotated-password")
    assert list(project.backend.rglob("locks/**/*.json")) == []
    nightly = ["preview", "--refresh", "--expect-no-changes", "--fail-on=error", "--format=json"]
    [record] = json.loads(project.run("clearance", "fleet", *nightly, fails=True).stdout)["stacks"]
    assert (record["succeeded"], record["plan"], record["changes"]) == (True, [], [])
    assert [f["check"] for f in record["findings"] if f["severity"] == "error"] == ["certificate.expired"]
    project.transcript += [watch.log.read_text(), second.log.read_text()]
    project.assert_never_showed("rotated-password", "without-a-user")
