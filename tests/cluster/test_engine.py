"""The rules that every component keeps, on the real engine."""

import json
import shutil
from pathlib import Path

import pytest

from clearance.core.types import dig
from clearance.kube.kinds import CONFIG_MAP, SECRET
from clearance.kube.metadata import secret_value
from clearance.planning.ownership import OWNER
from clearance.sandbox.world import manifest, secret
from tests.support.access import limited_kubeconfig, rule
from tests.support.servers import closed_port

MARKER = "marker-7c1d9e44b2a6"


@pytest.fixture
def declare(project, namespace):
    shutil.copy(Path(__file__).with_name("toy.py"), project.folder)

    def write(cluster="", extra="", parent="None", **arguments):
        values = ", ".join(
            f"{key}={value if isinstance(value, str) else repr(value)}" for key, value in arguments.items()
        )
        project.write_program(
            "import pulumi\nfrom clearance import Cluster\nfrom toy import Toy\n"
            f"{extra}\ncluster = Cluster('c', {cluster})\n"
            f"opts = pulumi.ResourceOptions(parent={parent})\n"
            f"toy = Toy('toy', cluster=cluster, namespace={namespace!r}, {values}, opts=opts)\n"
            "pulumi.export('toy', toy.summary)\npulumi.export('findings', toy.findings)\n"
        )

    return write


@pytest.fixture
def value(admin, namespace):
    return lambda name: dig(admin.get(CONFIG_MAP.ref(namespace, name)), "data", "value")


@pytest.fixture
def uid(admin, namespace):
    return lambda name: admin.get(CONFIG_MAP.ref(namespace, name))["metadata"]["uid"]


def test_objects_and_patches_through_their_whole_life(
    project, declare, admin, namespace, value, uid, offline_plugin
):
    theirs = SECRET.ref(namespace, "theirs")
    admin.apply(secret(namespace, "theirs", {"kept": "yes"}))
    project.env["KUBECONFIG"] = f"/no/such/file:{project.env['KUBECONFIG']}"
    declare(maps={"a": "odd", "b": "2"}, secrets={"s": MARKER}, patches={"theirs": MARKER})
    assert "warning [toy.odd]" in project.up("--diff").output
    assert (value("a"), secret_value(admin.get(theirs), "ours")) == ("odd", MARKER.encode())
    assert [finding["check"] for finding in project.outputs()["findings"]] == ["toy.odd"]
    assert admin.get(CONFIG_MAP.ref(namespace, "a"))["metadata"]["annotations"][OWNER] == "clearance/test"
    first = uid("a")

    # Drift of every kind, and no refresh.
    admin.patch(CONFIG_MAP.ref(namespace, "a"), {"data": {"value": "edited"}})
    admin.delete(CONFIG_MAP.ref(namespace, "b"))
    admin.patch(theirs, {"data": {"ours": None}})
    project.up("--diff")
    assert (value("a"), value("b"), uid("a")) == ("odd", "2", first)
    assert secret_value(admin.get(theirs), "ours") == MARKER.encode()
    project.refresh()
    assert ("offline plugin" in project.up_changes_nothing().output) == offline_plugin

    project.destroy()
    assert (value("a"), list(admin.get(theirs)["data"])) == (None, ["kept"])
    project.assert_never_showed(MARKER)


def test_an_error_or_a_strangers_object_stops_every_write(project, declare, admin, namespace, value):
    admin.apply(manifest("v1", "ConfigMap", namespace, "taken", data={"value": "theirs"}))
    declare(maps={"good": "1", "a": "bad", "taken": "ours"})
    output = project.up(fails=True).output
    assert "error [toy.bad]" in output
    assert f"ConfigMap/{namespace}/taken" in output
    assert (value("good"), value("taken")) == (None, "theirs")

    waiver = {"check": "toy.bad", "subject": "toy/a", "until": "2999-01-01", "reason": "outage"}
    declare(f"adopt=True, waive=[{waiver!r}]", maps={"good": "1", "a": "bad", "taken": "ours"})
    assert "Waived until 2999-01-01: outage" in project.up().output
    assert (value("good"), value("taken")) == ("1", "ours")


def test_a_new_token_and_address_replace_nothing(project, declare, admin, namespace, uid):
    admin.apply(secret(namespace, "theirs", {}))
    rights = rule("configmaps secrets", "*", group="")
    old, new = (limited_kubeconfig(admin, namespace, rights) for _ in range(2))
    declare(f"kubeconfig={old!r}", maps={"a": "1"}, patches={"theirs": "x"})
    project.up()
    first = uid("a")
    declare(f"kubeconfig={new.replace('127.0.0.1', 'localhost')!r}", maps={"a": "1"}, patches={"theirs": "x"})
    assert {operation for operation, _ in project.steps()} == {"update"}
    project.up()
    assert uid("a") == first
    project.assert_never_showed(*(text.split("token: ")[1].strip()[-40:] for text in (old, new)))


@pytest.mark.trial
def test_held_and_released_objects(project, declare, value):
    declare(maps={"held": "1", "released": "2"})
    project.up()
    declare(maps={"held": "hold", "released": "release", "absent": "hold"})
    project.up()
    project.up_changes_nothing()
    assert (value("held"), value("released"), value("absent")) == ("1", "2", None)
    declare(maps={"held": "hold", "released": "3"})
    project.up()
    assert value("released") == "3"
    declare(maps={"held": "hold", "released": "release"})
    project.up()
    declare(maps={})
    project.up()
    assert (value("held"), value("released")) == (None, "3")


@pytest.mark.trial
def test_moving_a_component_loses_nothing(project, declare, admin, namespace, uid):
    admin.apply(secret(namespace, "theirs", {}))
    declare(maps={"a": "1"}, patches={"theirs": "x"})
    project.up()
    first = uid("a")
    declare(
        parent="pulumi.ComponentResource('my:index:Platform', 'p')", maps={"a": "1"}, patches={"theirs": "x"}
    )
    project.up()
    assert (uid("a"), secret_value(admin.get(SECRET.ref(namespace, "theirs")), "ours")) == (first, b"x")
    project.up_changes_nothing()


@pytest.mark.trial
def test_unknown_values_preview_as_updates_and_secrets_stay_secret(project, declare, sandbox, value):
    later = (
        "import pulumi_kubernetes as k8s\n"
        "later = lambda name, text: k8s.core.v1.Namespace(name).id.apply(lambda _: text)\n"
    )
    declare(maps={"a": "1"})
    project.up()
    declare(
        f"kubeconfig=later('one', {str(sandbox.kubeconfig)!r})",
        later,
        maps=f"{{'a': later('two', '2'), 'b': pulumi.Output.secret({MARKER!r})}}",
    )
    steps = project.steps()
    assert {operation for operation, _ in steps} == {"create", "update"}, steps
    project.up("--diff")
    assert (value("a"), value("b")) == ("2", MARKER)
    project.up_changes_nothing()
    project.assert_never_showed(MARKER)


@pytest.mark.trial
def test_another_cluster_is_refused_by_up_refresh_and_destroy(project, declare, namespace, own_sandbox):
    declare(maps={"a": "1"})
    project.up()
    other = own_sandbox(crds=False, demo_objects=False)
    there, ref = other.admin(), CONFIG_MAP.ref(namespace, "a")
    there.apply(manifest("v1", "Namespace", "", namespace), manifest("v1", "ConfigMap", namespace, "a"))
    declare(f"kubeconfig={str(other.kubeconfig)!r}", maps={"a": "1"})
    project.up(fails=True)
    assert str(other.kubeconfig) not in project.pulumi("stack", "export").stdout

    declare(maps={"a": "1"})
    project.env["KUBECONFIG"] = str(other.kubeconfig)
    refusal = project.up(fails=True).output
    assert "not the stack's cluster" in refusal
    assert "not the stack's cluster" in project.destroy(fails=True).output
    assert "not the stack's cluster" in project.refresh(fails=True).output
    assert there.get(ref)

    there.delete(ref)
    declare(f"move_to={json.loads(refusal.split('moveTo: ')[1].split('`')[0])!r}", maps={"a": "1"})
    project.up()
    assert there.get(ref)["data"] == {"value": "1"}


def test_a_misspelt_key_and_a_wrong_type_are_reported_with_their_lines(project):
    project.configure(cluster={"contxt": "x", "adopt": [1]})
    output = project.up(fails=True).output
    assert "clearance:cluster.contxt" in output
    assert "Did you mean `context`?" in output
    assert "Expected true or false, but found a list. (stacks/Pulumi.test.yaml:3)" in output


def test_an_unknown_context_is_reported(project):
    project.configure(cluster={"context": "prod"})
    output = project.preview(fails=True).output
    assert "clearance:cluster.context" in output
    assert "Valid here: sandbox." in output


def test_an_unreachable_cluster_is_reported(project, admin):
    with closed_port() as port:
        kubeconfig = admin.kubeconfig(MARKER).replace(admin.api.server, f"https://127.0.0.1:{port}")
        project.configure(cluster={"kubeconfig": kubeconfig})
        output = project.up(fails=True).output
    assert "clearance:cluster\n" in output
    assert "it does not accept connections" in output
    assert MARKER not in output
