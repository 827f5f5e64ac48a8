"""Dry runs show which changes to a cluster the API server would take."""

import pytest

from clearance.core.findings import Severity
from clearance.kube.api import ApiError
from clearance.planning.plan import Mode
from tests.azure.scene import (
    MIGRATED,
    OTHER_CLIENT,
    reference,
)
from tests.support.access import gateway, limited_kubeconfig, rule
from tests.support.servers import Reply
from tests.support.sites import checks


def test_an_existing_subscription_is_never_touched(org, up):
    org.credential()
    outcome = up(clusters=[org.cluster(subscriptionID=OTHER_CLIENT)])
    assert ([p.purpose for p in outcome.plan.patches], org.spec()["subscriptionID"]) == (
        ["identity"],
        OTHER_CLIENT,
    )


@pytest.mark.parametrize("reason", ["Invalid", "Forbidden"])
def test_the_webhooks_refusal_is_a_warning(org, up, reason):
    org.credential()
    config = {"clusters": [org.cluster(subscriptionID=None)]}
    org.enforce_webhook_rules(reason=reason)
    outcome = up(**config)
    assert "field is immutable" in outcome.only("azure.subscription-empty").message
    assert (outcome.errors, org.identity_of(), "subscriptionID" in org.spec()) == ([], MIGRATED, False)


def test_rbac_is_not_such_a_refusal(org, admin, site, preview):
    org.credential()
    config = {"clusters": [org.cluster(subscriptionID=None)]}
    reader = limited_kubeconfig(admin, org.namespace, rule("secrets azureclusters azureclusteridentities"))
    with pytest.raises(ApiError, match="cannot patch"):
        preview(site(kubeconfig=reader), **config)
    checked = preview(site(kubeconfig=reader, deploying=False), **config)
    assert (checked.errors, checked.warnings) == ([], [])
    assert checks(checked.findings, Severity.SKIPPED) == [
        "azure.credential",
        "azure.patch-refused",
        "cluster.forbidden",
    ]


def test_a_webhook_that_is_down_stops_no_rotation(org, sandbox, site, preview):
    org.credential()
    blue = org.cluster(subscriptionID=None, identityRef=reference(org.namespace, MIGRATED))
    down = Reply(500, {"message": "failed calling webhook"}, {"Retry-After": 60})
    with gateway(
        sandbox, lambda request, forward: down if request.method == "PATCH" else forward()
    ) as server:
        outcome = preview(site(kubeconfig=server.kubeconfig), clusters=[blue])
    assert outcome.only("azure.subscription-empty").severity is Severity.SKIPPED
    assert [desired.mode for desired in outcome.plan.objects] == [Mode.WRITE, Mode.WRITE]


def test_a_cluster_that_refuses_every_change_gets_no_password(org, up):
    org.credential()
    config = {"clusters": [org.cluster()]}
    org.enforce({"false": "frozen"})
    outcome = up(**config)
    assert (outcome.errors, outcome.blocks, org.secret()) == (["azure.patch-refused"], False, None)
