"""Slips and moves in a program of one's own, on the real engine. None may lose a credential."""

from dataclasses import dataclass

import pytest

from clearance.gcp.read.skiperator import APPLICATION
from tests.gcp.support import CART, FLEET, application
from tests.support.stacks import credential_file

pytestmark = pytest.mark.trial

HELPERS = """
import asyncio, pulumi
from pulumi.runtime.sync_await import _sync_await
from clearance import Cluster, GcpWorkloadIdentity

def declare(name, names, on=None, account={account!r}, **more):
    workloads = [dict(name=each, namespace={namespace!r}, service_account=account) for each in names]
    GcpWorkloadIdentity(name, cluster=on or cluster, pool={pool!r}, workloads=workloads, **more)

def slowly(*arguments, **more):
    pulumi.Output.from_input(asyncio.sleep(8)).apply(lambda _: declare(*arguments, **more))
"""
PROGRAM = HELPERS + "cluster = Cluster({cluster!r}, opts=pulumi.ResourceOptions(parent={parent}))\n{body}\n"
PLATFORM = "pulumi.ComponentResource('my:index:Platform', 'p')"
LATE = "cluster.provider.id.apply(lambda _: declare('late', 'b'))"
IMPATIENT = "from clearance.cluster import sdk; sdk._LONGEST_COROUTINE_SECONDS = 0"
# A failure after the program's end makes CLI 3.260 interrupt any Python program, which prints a traceback.
QUIET = "import os, signal; signal.signal(signal.SIGINT, lambda *_: os._exit(32))\n"
BRITTLE = f"""{QUIET}
import sys

class Brittle(pulumi.dynamic.ResourceProvider):
    def create(self, props):
        sys.tracebacklimit = 0
        assert not props['breaks'], 'The database is down.'
        return pulumi.dynamic.CreateResult('id', props)

class Database(pulumi.dynamic.Resource): ...

database = Database(Brittle(), {{name!r}}, dict(breaks={{breaks}}))
"""


@dataclass
class Program:
    project: object
    admin: object
    namespace: str
    output: str = ""

    def up(self, body, *flags, cluster="c", parent=None, fails=False):
        """The UIDs of the credential files afterwards."""
        facts = {"namespace": self.namespace, "account": CART, "pool": FLEET}
        self.project.write_program(PROGRAM.format(cluster=cluster, parent=parent, body=body, **facts))
        self.output = self.project.up(*flags, fails=fails).output
        files = {name: self.admin.get(credential_file(self.namespace, name)) for name in "abcd"}
        return {name: live["metadata"]["uid"] for name, live in files.items() if live}


@pytest.fixture
def program(project, admin, namespace):
    return Program(project, admin, namespace)


def test_an_exception_a_move_to_a_batch_and_a_new_parent_lose_nothing(program, admin, namespace):
    admin.apply(application(namespace, "d"))
    first = program.up(f"declare('one', 'ac', batch=True, discover=True, namespaces=[{namespace!r}])\n{LATE}")
    assert list(first) == ["a", "b", "c", "d"]
    assert program.up("pulumi.Config().require('forgotten')", fails=True) == first
    assert program.up("declare('one', 'abc', batch=True)") == first

    del first["c"]
    assert program.up("declare('one', 'ab', batch=True)", parent=PLATFORM) == first
    program.project.up_changes_nothing()


def test_renaming_and_declaring_late_lose_nothing(program, admin, namespace):
    def uids(cluster, name, early, late, pause=0):
        blocking_invoke = f"_sync_await(asyncio.sleep({pause}))"
        in_an_apply = f"cluster.provider.id.apply(lambda _: declare('late', {late!r}))"
        return program.up(f"{blocking_invoke}\ndeclare({name!r}, {early!r})\n{in_an_apply}", cluster=cluster)

    first = uids("c", "one", "ab", "c")
    assert uids("c", "two", "a", "bc", pause=2) == first
    program.project.up_changes_nothing()
    assert uids("d", "two", "a", "bc") == first
    assert uids("d", "two", "", "b") == {"b": first["b"]}
    program.project.destroy()
    assert admin.get(credential_file(namespace, "b")) is None


def test_a_late_component_outlasts_a_new_parent_of_its_cluster_and_goes_when_it_is_removed(program):
    first = program.up(f"declare('one', 'a')\n{LATE}")
    assert program.up(f"declare('one', 'a')\n{LATE}", parent=PLATFORM) == first
    assert program.up("declare('one', 'a')", parent=PLATFORM) == {"a": first["a"]}


def test_what_moves_into_a_slow_apply_keeps_its_objects(program):
    first = program.up("declare('one', 'a')\ndeclare('two', 'bc')")
    for body in ("slowly('three', 'c')\ndeclare('one', 'a')", "slowly('three', 'c')\nslowly('one', 'a')"):
        assert program.up(f"pulumi.export('kept', cluster.kept)\ndeclare('two', 'b')\n{body}") == first
        assert "no longer in the config" not in program.output


def test_removing_the_only_component_from_an_apply_keeps_what_it_discovered(program, admin, namespace):
    admin.apply(application(namespace, "d"))
    component = f"declare('one', 'a', discover=True, namespaces=[{namespace!r}])"
    first = program.up(f"cluster.provider.id.apply(lambda _: {component})")
    assert program.up("") == {"d": first["d"]}
    assert "cluster.kept" in program.output
    program.project.up_changes_nothing()
    program.project.destroy()
    assert admin.get(credential_file(namespace, "d")) is None


def test_removing_the_only_component_while_its_cluster_is_renamed_follows_the_rule(program, admin, namespace):
    for name in "cd":
        admin.apply(application(namespace, name))
    first = program.up(f"declare('one', 'a', discover=True, namespaces=[{namespace!r}])")
    admin.delete(APPLICATION.ref(namespace, "c"))
    assert program.up("", cluster="d") == {"d": first["d"]}


@pytest.mark.parametrize("flags", [(), ("--continue-on-error",)], ids=["plain", "continuing"])
def test_a_failed_resource_does_not_remove_the_component_in_its_apply(program, flags):
    body = BRITTLE + "database.id.apply(lambda _: declare('late', 'b'))\ndeclare('one', 'a')"
    first = program.up(body.format(name="old", breaks=False))
    assert program.up(body.format(name="new", breaks=True), *flags, fails=True) == first
    assert "The database is down." in program.output
    assert program.up(body.format(name="new", breaks=False), *flags) == first
    assert "cluster.kept" not in program.output


@pytest.mark.parametrize("has_gone", [False, True], ids=["delivered", "kept"])
def test_a_failed_resource_does_not_remove_the_cluster_in_its_apply(project, admin, namespace, has_gone):
    def up(late, name="old", breaks=False):
        helpers = HELPERS.format(namespace=namespace, account=CART, pool=FLEET)
        database = BRITTLE.format(name=name, breaks=breaks)
        project.write_program(f"{helpers}{database}database.id.apply(lambda _: {late} and None)")
        return project.up("--continue-on-error", fails=breaks).output

    admin.apply(application(namespace, "d"))
    late = f"declare('late', '', Cluster('c'), discover=True, namespaces=[{namespace!r}])"
    up(late)
    before = admin.get(credential_file(namespace, "d"))
    assert before
    if has_gone:
        up(late := "Cluster('c')")
    assert "The `Cluster` is missing" in up(late, "new", breaks=True)
    assert admin.get(credential_file(namespace, "d")) == before
    up(late, "new")
    assert admin.get(credential_file(namespace, "d")) == before
    project.destroy("--continue-on-error")
    assert admin.get(credential_file(namespace, "d")) is None


@pytest.mark.parametrize("batch", [False, True], ids=["objects", "batch"])
def test_a_value_from_a_failed_resource_is_not_written(program, admin, namespace, batch):
    body = f"{BRITTLE}declare('one', 'a', account=database.id.apply(lambda _: {CART!r}), batch={batch})"
    program.up(body.format(name="old", breaks=False))
    before = admin.get(credential_file(namespace, "a"))
    program.up(body.format(name="new", breaks=True), "--continue-on-error", fails=True)
    assert "The database is down." in program.output
    assert admin.get(credential_file(namespace, "a")) == before


def test_a_run_that_goes_on_after_errors_leaves_the_removal_of_a_component_to_a_plain_one(program):
    first = program.up("declare('one', 'a')")
    assert program.up("", "--continue-on-error") == first
    assert "without `--continue-on-error`" in program.output
    assert program.up("") == {}


def test_a_component_that_is_slower_than_last_time_has_not_gone(program, admin, namespace):
    admin.apply(application(namespace, "d"))
    component = f"slowly('one', 'a', discover=True, namespaces=[{namespace!r}])"
    first = program.up(component)
    assert program.up(f"{IMPATIENT}\n{component}") == first
    assert program.up("") == {"d": first["d"]}


def test_a_component_that_comes_after_the_sweep_follows_the_same_rule(program, admin, namespace):
    def up(names, namespaces):
        return program.up(f"{IMPATIENT}\nslowly('one', {names!r}, discover=True, namespaces={namespaces!r})")

    admin.apply(application(namespace, "d"))
    first = up("abc", [namespace])
    assert list(first) == ["a", "b", "c", "d"]
    admin.patch(
        credential_file(namespace, "b"), {"metadata": {"annotations": {"clearance/owner": "other/dev"}}}
    )
    del first["c"]
    assert up("a", ["default"]) == first
    assert "cluster.kept" in program.output
    assert "no longer in the config" in program.output
    program.project.up_changes_nothing()
    program.project.destroy()
    assert [name for name in "abcd" if admin.get(credential_file(namespace, name))] == ["b"]


def test_renaming_the_cluster_of_a_protected_component_deletes_nothing(program):
    body = QUIET + "declare('one', 'a', opts=pulumi.ResourceOptions(protect=True))"
    first = program.up(body)
    assert program.up(body, cluster="d", fails=True) == first
    assert "protect" in program.output


def test_a_workload_may_move_to_a_second_name_for_the_same_cluster(program):
    first = program.up("declare('one', 'ab')")
    assert program.up("declare('one', 'a')\ndeclare('two', 'b', on=Cluster('d'))") == first
    assert "no longer in the config" not in program.output
