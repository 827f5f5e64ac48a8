"""`--verify`, against the loopback clouds."""

from clearance.kube.issuer import read_issuer
from clearance.sandbox.world import manifest
from tests.cloud.azure import Azure
from tests.cloud.fixtures import cloud
from tests.cloud.google import IMPERSONATOR, Google
from tests.inventory.estate import CLIENTS, LEGACY_PASSWORD, POOL, PROVIDER, SUBSCRIPTION, TENANT, address

__all__ = ["cloud"]


def test_each_identity_signs_in_as_its_consumer_would(estate, cloud):
    google, azure, shop, org = Google(cloud), Azure(cloud, TENANT), estate.shop, estate.org
    google.trust_fleet(POOL, PROVIDER, read_issuer(estate.admin.api, "issuer"))
    google.grant(f"accounts/{address('cart')}", IMPERSONATOR, f"serviceAccount:{POOL}[{shop}/cart]")
    for name in ("cart", "ungranted"):
        estate.application(name)
        estate.admin.apply(manifest("v1", "ServiceAccount", shop, name))
    for client in CLIENTS[:2]:
        azure.register(client, LEGACY_PASSWORD, Contributor=f"/subscriptions/{SUBSCRIPTION}")
    estate.legacy_secret("k7", CLIENTS[0])
    estate.azure_identity("stale", CLIENTS[1], "last-years-password")

    assert {row["verdict"] for row in estate.inventory().values()} == {"skipped"}
    assert cloud.requests == []
    assert {subject: row["verdict"] == "error" for subject, row in estate.inventory("--verify").items()} == {
        f"Application/{shop}/cart": False,
        f"Application/{shop}/ungranted": True,
        f"Secret/{org}/credential-k7": False,
        f"AzureClusterIdentity/{org}/stale": True,
    }
