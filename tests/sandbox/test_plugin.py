"""The provider's contract. `CLEARANCE_PLUGIN=official` holds the official plugin to the same trial."""

import pytest

from clearance.kube.kinds import CONFIG_MAP
from clearance.sandbox.control_plane import kubeconfig_text
from clearance.sandbox.plugin import rules
from clearance.sandbox.plugin.objects import Objects, PluginError
from clearance.sandbox.world import manifest

HERE, THERE = (kubeconfig_text({"server": f"https://127.0.0.1:{port}"}, {"token": "a"}) for port in (1, 2))


@pytest.mark.parametrize(
    "cluster",
    [
        {"server": "https://cluster.test"},
        {"server": "https://127.0.0.1:1", "proxy-url": "http://127.0.0.1:2"},
    ],
)
def test_only_loopback_is_served(cluster):
    with pytest.raises(PluginError, match="loopback only"):
        Objects({"kubeconfig": kubeconfig_text(cluster, {})})


@pytest.mark.parametrize(
    ("old", "new", "replaces"),
    [
        ({"kubeconfig": HERE}, {"kubeconfig": THERE}, ["kubeconfig"]),
        ({"kubeconfig": HERE}, {"kubeconfig": HERE.replace("token: a", "token: b")}, []),
        ({"kubeconfig": HERE, "clusterIdentifier": "c"}, {"kubeconfig": THERE, "clusterIdentifier": "c"}, []),
        ({"clusterIdentifier": "c"}, {"clusterIdentifier": "d"}, ["clusterIdentifier"]),
    ],
)
def test_when_a_providers_change_replaces_everything(old, new, replaces):
    assert rules.provider_replaces(old, new) == replaces


@pytest.mark.trial
def test_creation_replacement_and_a_vanished_object(project, admin, namespace):
    metadata = {"name": "a", "namespace": namespace, "annotations": {"pulumi.com/patchForce": "true"}}

    def declare(value, **flags):
        project.write_program(
            # After a failed step, a current engine interrupts any program.
            "import signal; signal.signal(signal.SIGINT, signal.SIG_DFL)\n"
            "import pulumi, pulumi_kubernetes as k8s\n"
            f"opts = pulumi.ResourceOptions(provider=k8s.Provider('p', **{flags!r}))\n"
            f"k8s.core.v1.ConfigMap('a', metadata={metadata!r}, data={{'v': {value!r}}}, opts=opts)\n"
        )

    ref = CONFIG_MAP.ref(namespace, "a")
    admin.apply(manifest("v1", "ConfigMap", namespace, "a"))
    declare("1")
    project.preview()
    assert "already exists" in project.up(fails=True).output
    declare("1", upsert_existing_objects=True)
    project.up()
    declare("2", upsert_existing_objects=True)
    assert ("replace", "a") in project.steps()
    declare("2", upsert_existing_objects=True, enable_config_map_mutable=True)
    assert project.steps() == [("update", "a"), ("update", "p")]
    admin.delete(ref)
    assert "not found" in project.up(fails=True).output
    project.refresh()
    project.up()
    assert admin.get(ref)["data"] == {"v": "2"}
