import pytest

from clearance.gcp.decide import rules
from clearance.gcp.model import Workload
from clearance.gcp.model.pool import Pool
from clearance.gcp.read.request import WorkloadRequest
from tests.gcp.support import CART, FLEET, PROVIDER, workload


@pytest.mark.parametrize(
    ("provider", "severity"),
    [
        (PROVIDER, "ok"),
        (
            "https://container.googleapis.com/v1/projects/acme-prod/locations/europe-north1/clusters/oslo",
            "ok",
        ),
        ("oslo", "warning"),
        (PROVIDER.removeprefix("https://"), "warning"),
        (PROVIDER.replace("memberships", "membership"), "warning"),
    ],
)
def test_the_form_of_a_fleets_provider(provider, severity):
    assert rules.check_pool(Pool(**FLEET | {"identityProvider": provider}), "pool").severity == severity


@pytest.mark.parametrize(
    ("address", "severity"),
    [
        (CART, "ok"),
        ("123456789012-compute@developer.gserviceaccount.com", "ok"),
        ("acme-prod@appspot.gserviceaccount.com", "ok"),
        ("cart-app@acme-prod.gserviceaccount.com", "warning"),
        ("cart-app@acmeprod.gserviceaccount.com", "warning"),
        ("cart@acme-shop.iam.gserviceaccount.com", "warning"),
    ],
)
def test_the_form_of_an_address(address, severity):
    request = WorkloadRequest.declared(Workload(**workload(serviceAccount=address)), 0)
    assert [finding.severity for finding in rules.check_address(request)] == [severity]
