"""The loopback Google, set up for the sandbox."""

import pytest

from clearance.kube.issuer import read_issuer
from tests.cloud.fixtures import cloud
from tests.cloud.google import Google
from tests.gcp.support import FLEET, GKE, PROVIDER

__all__ = ["cloud", "google"]


@pytest.fixture
def google(cloud, admin):
    """It trusts the sandbox through the fleet, the GKE and the generic pool of `support`."""
    google, issuer = Google(cloud), read_issuer(admin.api, "issuer")
    google.trust_fleet(FLEET["workloadIdentityPool"], PROVIDER, issuer)
    google.trust_fleet(GKE["workloadIdentityPool"], issuer.url, issuer)
    google.trust_generic("clusters", "oslo", issuer.url, issuer.keys)
    return google
