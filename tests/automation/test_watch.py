import json
import queue
import signal
import subprocess
import time

import pytest

from clearance.automation.change_feed import ChangeFeed
from clearance.automation.watch import next_pause
from clearance.core import journal
from clearance.kube import patching
from clearance.kube.connection import Connection
from clearance.kube.kinds import CONFIG_MAP, DEPLOYMENT, SECRET
from clearance.kube.read_set import ReadSet
from clearance.sandbox import world
from clearance.sandbox.admin import wait_for
from clearance.sandbox.control_plane import API_SERVER
from clearance.sandbox.world import manifest
from tests.support.access import gateway, limited_kubeconfig
from tests.support.servers import Reply
from tests.support.simulation import SimulatedStack
from tests.support.stacks import credential_file, gcp, impersonated


def test_failures_back_off_up_to_ten_minutes_and_never_past_the_interval():
    assert [next_pause(failures, 3600) for failures in (0, 1, 2, 3, 9, 10**6)] == [3600, 5, 10, 20, 600, 600]
    assert next_pause(9, 30) == 30


@pytest.fixture
def look(sandbox, tmp_path, monkeypatch):
    """Starts a feed on all that the test has read and written so far."""
    (notes := tmp_path / "journal").touch()
    monkeypatch.setenv(journal.VARIABLE, str(notes))
    heard, lookouts = queue.SimpleQueue(), []

    def start(kubeconfig=sandbox.kubeconfig):
        lookouts.append(
            ChangeFeed(
                Connection(str(kubeconfig)).access(),
                ReadSet.replay(notes),
                heard.put,
                heard.put,
            )
        )
        return lambda: heard.get(timeout=30)

    yield start
    for feed in lookouts:
        feed.close()


def test_our_own_writes_status_and_bystanders_set_nothing_off(look, site, admin, namespace):
    admin.apply(*world.operator_spinnaker(namespace))
    deployment = DEPLOYMENT.ref(namespace, "spin-clouddriver")
    site().reader.list(DEPLOYMENT, namespace, "app=spin")
    patching.write(admin.api, deployment, {"spec": {"replicas": 2}})
    next_change = look()
    admin.api.merge_patch(f"{deployment.path}/status", "status", {"status": {"replicas": 2}})
    admin.apply(manifest("v1", "ConfigMap", namespace, "bystander"))
    # One watch delivers in order, so anything set off above would come first.
    admin.delete(deployment)
    assert next_change() == f"{deployment} was deleted"


def test_a_change_between_the_read_and_the_watch_is_not_missed(look, site, admin, namespace):
    ref = CONFIG_MAP.ref(namespace, "late")
    site().reader.get(ref)
    admin.apply(manifest("v1", "ConfigMap", namespace, "late"))
    assert look()() == f"{ref} changed"


def test_our_own_deletion_sets_nothing_off(look, site, admin, namespace, tmp_path):
    stack = SimulatedStack(admin.api)
    stack.up(gcp=gcp(namespace, "cart"))
    (tmp_path / "journal").write_text("")
    site().reader.list(CONFIG_MAP, namespace)
    stack.up(gcp=gcp(namespace))
    assert impersonated(admin, namespace, "cart") is None
    next_change = look()
    for name in ("first", "second"):
        admin.apply(manifest("v1", "ConfigMap", namespace, name))
        assert next_change() == f"ConfigMap/{namespace}/{name} changed"


def test_an_expired_watch_lists_again(look, sandbox, site, admin, namespace):
    site().reader.list(CONFIG_MAP, namespace)

    def expire(request, forward):
        if "watch" not in request.query:
            return forward()
        admin.apply(manifest("v1", "ConfigMap", namespace, "meanwhile"))
        return Reply(body=json.dumps({"type": "ERROR", "object": {"code": 410}}).encode() + b"\n")

    with gateway(sandbox, expire) as server:
        assert look(server.kubeconfig)() == f"ConfigMap/{namespace}/meanwhile changed"


def test_a_young_feed_asks_for_short_watches_so_that_its_threads_end_soon(look, sandbox, site, namespace):
    site().reader.list(CONFIG_MAP, namespace)

    def refuse_watches(request, forward):
        return Reply(403, {"code": 403}) if "watch" in request.query else forward()

    with gateway(sandbox, refuse_watches) as server:
        look(server.kubeconfig)()
    assert next(int(r.query["timeoutSeconds"]) for r in server.requests if "watch" in r.query) < 30


def test_what_may_not_be_watched_is_reported(look, site, admin, namespace):
    site().reader.list(SECRET, namespace)
    assert "answered 403" in look(limited_kubeconfig(admin, namespace))()


def test_a_rejected_token_is_reported_and_its_renewal_is_picked_up(look, sandbox, site, admin, namespace):
    site().reader.list(CONFIG_MAP, namespace)
    rejects = [True]
    with gateway(sandbox, lambda _, forward: Reply(401, {"code": 401}) if rejects else forward()) as server:
        next_change = look(server.kubeconfig)
        assert "rejects the credential" in next_change()
        admin.apply(manifest("v1", "ConfigMap", namespace, "meanwhile"))
        rejects.clear()
        assert next_change() == f"ConfigMap/{namespace}/meanwhile changed"


@pytest.mark.trial
def test_watch_repairs_without_a_command_and_then_goes_quiet(demo, tmp_path):
    box, admin, project = demo.box, demo.admin, demo.project
    lock = project.backend / ".pulumi/locks/organization/clearance/demo/someone.json"
    lock.parent.mkdir(parents=True, exist_ok=True)
    lock.write_text(
        json.dumps({"pid": 1, "username": "ada", "hostname": "h", "timestamp": "2026-01-01T00:00:00Z"})
    )
    log = tmp_path / "log"
    with log.open("w") as output:
        command = ["clearance", "watch", "demo", "--debounce", "1"]
        watch = subprocess.Popen(command, cwd=project.folder, env=project.env, stdout=output, stderr=output)

    def until(text, times=1):
        wait_for(lambda: log.read_text().count(text) >= times or watch.poll() is not None, text, seconds=300)
        assert watch.poll() is None, log.read_text()

    try:
        until("holds the stack's lock")
        lock.unlink()
        until("Watching")

        demo.rotate_azure_password("rotated-password")
        until("Watching", 2)
        assert demo.azure_password() == "rotated-password"

        box.control_plane.processes.stop(API_SERVER)
        box.control_plane.start_api_server()
        admin.delete(credential_file("shop", "cart"))
        until("Watching", 3)
        assert impersonated(admin, "shop", "cart") == "cart-app"

        # Several debounce periods, in which a loop that set itself off would start again.
        time.sleep(5)
        assert log.read_text().count("Watching") == 3
        assert "Watching" in log.read_text().splitlines()[-1]
    finally:
        watch.send_signal(signal.SIGTERM)
        status = watch.wait(60)
    assert (status, log.read_text().endswith("Stopped.\n")) == (0, True)
    assert "rotated-password" not in log.read_text()
