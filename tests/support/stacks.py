"""Sections and objects for tests that span the domains."""

import json

from clearance.core.types import dig
from clearance.kube.kinds import CONFIG_MAP

POOL = {
    "workloadIdentityPool": "acme-fleet.svc.id.goog",
    "identityProvider": "https://gkehub.googleapis.com/projects/acme/locations/global/memberships/oslo",
}


def gcp(namespace, *names, account="cart-app"):
    address = f"{account}@acme-prod.iam.gserviceaccount.com"
    return {
        "pool": POOL,
        "workloads": [{"name": name, "namespace": namespace, "serviceAccount": address} for name in names],
    }


def credential_file(namespace, name):
    return CONFIG_MAP.ref(namespace, f"{name}-gcp-auth")


def impersonated(admin, namespace, name):
    """The account in a workload's credential file, or None without one."""
    content = dig(admin.get(credential_file(namespace, name)), "data", "config")
    return (
        content
        and json.loads(content)["service_account_impersonation_url"].rpartition("/")[2].partition("@")[0]
    )
