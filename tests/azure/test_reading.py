"""What is read from the management cluster, and what happens where that fails."""

import pytest

from clearance.azure.model.kinds import CLUSTER
from clearance.core.errors import ClearanceError
from clearance.core.findings import Severity
from clearance.kube.api import ApiError
from tests.support.access import gateway, limited_kubeconfig, rule
from tests.support.servers import Reply
from tests.support.sites import checks


def test_a_malformed_cluster_hides_no_other(org, sandbox, site, preview):
    """Only a schemaless CRD would store this, so the gateway puts it in."""
    org.credential()
    org.cluster()

    def interfere(request, forward):
        odd = b'"items":[{"metadata":{"name":"odd","namespace":"odd"},"spec":{"identityRef":[1]}},'
        reply = forward()
        return (
            Reply(body=reply.body.replace(b'"items":[', odd, 1))
            if request.path.endswith(CLUSTER.plural)
            else reply
        )

    with gateway(sandbox, interfere) as server:
        outcome = preview(site(kubeconfig=server.kubeconfig), discover=True, namespaces=[org.namespace])
    assert "`spec.identityRef`" in outcome.only("azure.malformed").message
    assert (outcome.blocks, list(outcome.plan.outputs["clusters"])) == (False, [f"{org.namespace}/blue"])


def test_without_secret_access_check_skips_and_up_stops(org, admin, site, preview):
    org.credential()
    org.foreign_identity("theirs")
    config = {"clusters": [org.cluster(), org.cluster("green", identityRef={"name": "theirs"})]}
    reader = limited_kubeconfig(admin, org.namespace, rule("azureclusters azureclusteridentities"))
    checked = preview(site(kubeconfig=reader, deploying=False), **config)
    assert checks(checked.findings, Severity.SKIPPED) == ["azure.migration", "cluster.forbidden"]
    assert checked.errors == ["azure.namespace-not-allowed"]
    with pytest.raises(ApiError, match="cannot list"):
        preview(site(kubeconfig=reader), **config)


def test_an_unknown_kubeconfig_cannot_migrate(site, preview):
    with pytest.raises(ClearanceError, match="a stack of its own"):
        preview(site(kubeconfig=None), discover=True)


def test_requests_do_not_grow_with_clusters_and_write_nothing(org, sandbox, site, preview, up):
    org.credential()
    counts = []
    for total in (1, 12):
        for number in range(total):
            org.cluster(f"c{number}")
        with gateway(sandbox) as server:
            preview(site(kubeconfig=server.kubeconfig), discover=True, namespaces=[org.namespace])
        assert all(r.method == "GET" or r.query["dryRun"] == "All" for r in server.requests)
        assert all(org.namespace in r.path or r.path.endswith("v1beta1") for r in server.requests)
        up(discover=True, namespaces=[org.namespace])
        with gateway(sandbox) as server:
            preview(site(kubeconfig=server.kubeconfig), discover=True, namespaces=[org.namespace])
        counts.append(len(server.requests))
    assert counts[0] == counts[1]


def test_a_cluster_without_capz_is_named_as_such(sandbox, site, preview):
    with gateway(sandbox, lambda *_: Reply(404)) as server:
        outcome = preview(site(kubeconfig=server.kubeconfig), discover=True)
    assert (outcome.errors, outcome.blocks) == (["azure.capz-missing"], True)
