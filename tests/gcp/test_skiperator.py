"""Beside a skiperator that still runs, and with Applications that name two accounts."""

import pytest

from clearance.core.errors import ClearanceError
from clearance.gcp.decide.federation import GKE_ANNOTATION
from clearance.gcp.read.skiperator import APPLICATION
from clearance.kube.kinds import SERVICE_ACCOUNT
from clearance.kube.memory import MemoryApi
from clearance.kube.metadata import annotations
from clearance.sandbox.world import manifest
from tests.gcp.support import CART, FLEET, GENERIC, GKE, TILL, application, config_map, impersonated, workload
from tests.support.simulation import SimulatedStack
from tests.support.sites import checks

ACCOUNT = SERVICE_ACCOUNT.ref("shop", "cart")
BOTH = {"auth": {"serviceAccount": CART}, "cloudSqlProxy": {"serviceAccount": TILL}}


class Cluster:
    def __init__(self):
        namespaces = (manifest("v1", "Namespace", "", name) for name in ("shop", "skiperator-system"))
        self.api = MemoryApi(
            [*namespaces, manifest("v1", "ServiceAccount", "shop", "cart"), application("shop")]
        )
        self.stack = SimulatedStack(self.api)

    def get(self, ref):
        return self.api.get(ref.path, "it")

    def run_skiperator(self, replicas=1, image="ghcr.io/kartverket/skiperator:v2.9.0"):
        spec = {"replicas": replicas, "template": {"spec": {"containers": [{"image": image}]}}}
        self.api.put(manifest("apps/v1", "Deployment", "skiperator-system", "operator", spec=spec))

    def up(self, **keys):
        allowed = {"shop": [CART, TILL]}
        section = {"pool": FLEET, "discover": True, "manageIam": True, "allowedServiceAccounts": allowed}
        return self.stack.up(gcp=section | keys)

    def granted(self):
        return {entry.spec["target"] for entry in self.stack.state.remote.values()}


@pytest.fixture
def cluster():
    return Cluster()


@pytest.mark.parametrize("pool", [FLEET, GKE])
def test_while_it_runs_only_the_grants_are_managed(cluster, pool):
    cluster.run_skiperator()
    cluster.up(pool=pool)
    assert (cluster.granted(), cluster.get(config_map("shop")), annotations(cluster.get(ACCOUNT))) == (
        {CART},
        None,
        {},
    )
    cluster.run_skiperator(replicas=0)
    cluster.up(pool=pool)
    assert cluster.get(config_map("shop")) or annotations(cluster.get(ACCOUNT))


@pytest.mark.parametrize("pool", [FLEET, GKE])
def test_what_the_stack_wrote_stays_when_it_starts(cluster, pool):
    cluster.up(pool=pool)
    cluster.run_skiperator()
    for _ in range(2):
        cluster.up(pool=pool)
        on_gke = annotations(cluster.get(ACCOUNT)).get(GKE_ANNOTATION)
        assert (on_gke or impersonated(cluster.get(config_map("shop")))) == CART


def test_another_program_in_its_namespace_does_not_count(cluster):
    cluster.run_skiperator(image="example.com/skiperator/dashboard:1")
    cluster.up()
    assert impersonated(cluster.get(config_map("shop"))) == CART


def test_the_grant_goes_with_the_application(cluster):
    cluster.run_skiperator()
    cluster.up()
    cluster.api.send("DELETE", APPLICATION.ref("shop", "cart").path, "it")
    cluster.up()
    assert cluster.granted() == set()


def test_the_grants_outlast_a_typo_in_namespaces(cluster):
    cluster.run_skiperator()
    cluster.up()
    cluster.up(namespaces=["shpo"])
    assert cluster.granted() == {CART}


@pytest.mark.parametrize(
    ("keys", "check"),
    [
        ({"pool": GENERIC}, "gcp.skiperator"),
        ({"workloads": [workload(serviceAccount=TILL)]}, "gcp.overruled"),
    ],
)
def test_what_it_would_undo_stops_the_run(cluster, keys, check):
    cluster.run_skiperator()
    cluster.up()
    with pytest.raises(ClearanceError) as stopped:
        cluster.up(**keys)
    assert (checks(stopped.value.findings), cluster.granted()) == ([check], {CART})


@pytest.mark.parametrize("pool", [FLEET, GKE])
def test_the_container_and_the_proxy_are_both_vetted_and_granted(cluster, pool):
    cluster.api.put(application("shop", gcp=BOTH))
    assert (checks(cluster.up(pool=pool).findings), cluster.granted()) == ([], {CART, TILL})
    for allowed in (CART, TILL):
        report = cluster.up(pool=pool, allowedServiceAccounts={"shop": [allowed]})
        assert (checks(report.findings), cluster.granted()) == (["gcp.grant-refused"], {allowed})
