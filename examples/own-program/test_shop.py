"""Unit tests of the program beside this file. They need no cluster, no network and no Pulumi CLI."""

import json
from pathlib import Path

from clearance.testing import run_program

PROGRAM = Path(__file__).parent


def test_the_pods_mount_the_credential_of_their_account():
    run = run_program(PROGRAM, config={"namespace": "shop"})
    assert run.succeeded, run.error

    credential = json.loads(run.objects["ConfigMap/shop/cart-gcp-auth"]["data"]["config"])
    assert "cart-app@acme-prod" in credential["service_account_impersonation_url"]
    (volume,) = run.objects["Deployment/shop/cart"]["spec"]["template"]["spec"]["volumes"]
    assert volume["projected"]["sources"][1]["configMap"]["name"] == "cart-gcp-auth"
    assert "add-iam-policy-binding" in run.outputs["gcloud"][0]


def test_someone_elses_config_map_stops_the_run():
    theirs = """
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: cart-gcp-auth, namespace: storefront}
    """
    run = run_program(PROGRAM, objects=[theirs])

    assert not run.succeeded
    assert [finding.check for finding in run.errors] == ["cluster.ownership"]
    assert "Deployment/storefront/cart" not in run.objects
