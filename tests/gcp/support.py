"""What the GCP tests share."""

import json

from clearance.core.config import parse
from clearance.core.types import dig
from clearance.gcp.domain import DOMAIN
from clearance.gcp.model.config import KEY, GcpConfig
from clearance.gcp.read.skiperator import APPLICATION, IGNORE_LABEL
from clearance.kube.kinds import CONFIG_MAP
from clearance.sandbox.world import manifest
from tests.support.sites import Evaluated

PROVIDER = "https://gkehub.googleapis.com/projects/acme-fleet/locations/global/memberships/oslo"
FLEET = {"workloadIdentityPool": "acme-fleet.svc.id.goog", "identityProvider": PROVIDER}
GKE = {"type": "gke", "workloadIdentityPool": "acme-prod.svc.id.goog", "projectNumber": 123456789012}
GENERIC = {
    "type": "generic",
    "workloadIdentityPool": "clusters",
    "identityProvider": "oslo",
    "projectNumber": "123456789012",
}
POOLS = "//iam.googleapis.com/projects/123456789012/locations/global/workloadIdentityPools"
CART = "cart-app@acme-prod.iam.gserviceaccount.com"
TILL = "till-app@acme-prod.iam.gserviceaccount.com"
ADMIN = "org-admin@acme-root.iam.gserviceaccount.com"
READER = {"role": "roles/storage.objectViewer", "bucket": "acme-photos"}
IGNORE = {"metadata": {"labels": {IGNORE_LABEL: "true"}}}


def config(**section):
    return parse(GcpConfig, {"pool": FLEET} | section, KEY)


def plan(site, **section):
    return Evaluated(DOMAIN, config(**section), site)


def workload(namespace="shop", name="cart", **keys):
    return {"name": name, "namespace": namespace, "serviceAccount": CART} | keys


def application(namespace, name="cart", address=CART, **spec):
    gcp = {} if address is None else {"gcp": {"auth": {"serviceAccount": address}}}
    spec = {"image": "image", "port": 8080} | gcp | spec
    return manifest(APPLICATION.api_version, APPLICATION.name, namespace, name, spec=spec)


def config_map(namespace, name="cart"):
    return CONFIG_MAP.ref(namespace, f"{name}-gcp-auth")


def planned_file(planned):
    (desired,) = (o for o in planned.objects if o.ref.kind == CONFIG_MAP)
    return desired.body["data"]["config"]


def impersonated(live):
    url = json.loads(dig(live, "data", "config"))["service_account_impersonation_url"]
    return url.rpartition("/")[2].removesuffix(":generateAccessToken")


def granted(planned):
    """`(ServiceAccount, target)` of every grant that the stack vouches for."""
    return {(g.holder.partition("/")[2], g.target) for i in planned.identities.values() for g in i.grants}
