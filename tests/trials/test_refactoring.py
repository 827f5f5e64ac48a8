"""Slips and moves in a program of one's own, on the real engine. None may lose a credential."""

import pytest

from tests.gcp.support import CART, FLEET, application
from tests.support.stacks import credential_file

pytestmark = pytest.mark.trial

PROGRAM = """
import asyncio, pulumi
from clearance import Cluster, GcpWorkloadIdentity

def declare(name, names, **more):
    workloads = [dict(name=each, namespace={namespace!r}, service_account={account!r}) for each in names]
    GcpWorkloadIdentity(name, cluster=cluster, pool={pool!r}, workloads=workloads, **more)

cluster = Cluster("c", opts=pulumi.ResourceOptions(parent={parent}))
{body}
"""


def test_an_exception_a_move_to_a_batch_and_a_new_parent_lose_nothing(project, admin, namespace):
    def uids(body, *flags, parent=None, fails=False):
        project.write_program(
            PROGRAM.format(namespace=namespace, account=CART, pool=FLEET, parent=parent, body=body)
        )
        project.up(*flags, fails=fails)
        return {
            n: live["metadata"]["uid"] for n in "abcd" if (live := admin.get(credential_file(namespace, n)))
        }

    admin.apply(application(namespace, "d"))
    first = uids(
        f"declare('one', 'ac', batch=True, discover=True, namespaces=[{namespace!r}])\n"
        "cluster.provider.id.apply(lambda _: declare('late', 'b'))"
    )
    assert list(first) == ["a", "b", "c", "d"]
    assert uids("pulumi.Config().require('forgotten')", fails=True) == first
    assert uids("declare('one', 'abc', batch=True)") == first

    del first["c"]
    platform = "pulumi.ComponentResource('my:index:Platform', 'p')"
    assert uids("declare('one', 'ab', batch=True)", parent=platform) == first
    project.up_changes_nothing()


def test_a_component_that_moves_into_a_slow_apply_keeps_its_objects(project, admin, namespace):
    def uid(body):
        project.write_program(
            PROGRAM.format(namespace=namespace, account=CART, pool=FLEET, parent=None, body=body)
        )
        assert "no longer in the config" not in project.up().stdout
        return admin.get(credential_file(namespace, "a"))["metadata"]["uid"]

    first = uid("declare('one', 'a')")
    slow = "pulumi.Output.from_input(asyncio.sleep(6)).apply(lambda _: declare('one', 'a'))"
    assert uid(f"pulumi.export('kept', cluster.kept)\n{slow}") == first
