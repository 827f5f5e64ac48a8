import json

import pytest

from clearance.automation import ClearanceError, Severity, Stack
from clearance.automation.projects import _secrets_settings
from clearance.cluster.model import ClusterConfig
from clearance.gcp.model.config import GcpConfig
from clearance.sandbox.world import manifest
from tests.support.access import limited_kubeconfig, rule
from tests.support.stacks import credential_file, gcp, impersonated


def config_maps(result):
    return [
        (change.operation, change.name.rpartition("/")[2])
        for change in result.changes
        if change.kind == "ConfigMap"
    ]


def test_a_stack_from_models_through_its_whole_life(project, refusing_proxy, admin, namespace):
    kubeconfig = limited_kubeconfig(admin, namespace, rule("configmaps", "*"))
    env = {name: value for name, value in project.env.items() if not name.lower().endswith("_proxy")}

    def stack(*names):
        config = GcpConfig.model_validate(gcp(namespace, *names))
        return Stack.from_config("memory", cluster=ClusterConfig(kubeconfig=kubeconfig), gcp=config, env=env)

    previewed = stack("a").preview()
    assert (previewed.succeeded, config_maps(previewed)) == (True, [("create", "a-gcp-auth")])
    assert list(previewed.outputs["gcp"]["checksums"]) == [f"{namespace}/a"]
    assert impersonated(admin, namespace, "a") is None

    heard = []
    updated = stack("a").up(on_change=heard.append)
    assert (updated.succeeded, sorted(heard), updated.outputs) == (True, updated.changes, previewed.outputs)

    admin.apply(manifest("v1", "ConfigMap", namespace, "taken-gcp-auth"))
    failed = stack("a", "taken").up()
    assert (failed.succeeded, failed.changes, failed.outputs) == (False, [], updated.outputs)
    assert [f.check for f in failed.findings if f.severity is Severity.ERROR] == ["cluster.ownership"]

    admin.delete(credential_file(namespace, "a"))
    assert config_maps(stack("a").refresh()) == [("delete", "a-gcp-auth")]
    assert stack("a").destroy().succeeded
    project.transcript += [result.log for result in (previewed, updated, failed)]
    project.assert_never_showed(kubeconfig.split("token: ")[1].strip()[-40:])


def test_bad_config_in_memory_is_refused_at_once():
    with pytest.raises(ClearanceError, match="Did you mean `discover`"):
        Stack.from_config("memory", gcp={"discovr": True})


def test_a_stack_without_its_file_is_never_run_and_the_selection_stays(project):
    project.pulumi("stack", "init", "--stack", "other")
    for lose in (lambda path: path.write_text("\n"), lambda path: path.unlink()):
        lose(project.stack_file)
        result = Stack.from_project("test", project.folder, env=project.env).up()
        assert (result.succeeded, [f.check for f in result.findings]) == (False, ["config.unknown-stack"])

    project.stack_file.with_name("Pulumi.new.yaml").write_text("config: {}\n")
    with pytest.raises(ClearanceError, match="pulumi stack init new"):
        Stack.from_project("new", project.folder, env=project.env).verify()
    Stack.from_project("new", project.folder, create=True, env=project.env).verify()
    stacks = json.loads(project.run("pulumi", "stack", "ls", "--json").stdout)
    assert {entry["name"]: entry["current"] for entry in stacks} == {
        "new": False,
        "other": True,
        "test": False,
    }


def test_a_key_service_stays_the_stacks_secrets_provider():
    state = {
        "deployment": {
            "secrets_providers": {"type": "cloud", "state": {"url": "awskms://k", "encryptedkey": "e"}}
        }
    }
    assert _secrets_settings(state, "passphrase") == {"secretsprovider": "awskms://k", "encryptedkey": "e"}
