"""Organizations, their legacy Secrets and their clusters, in namespaces of one test's own."""

import uuid
from datetime import timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from clearance.azure.model.kinds import AKS, CLUSTER, IDENTITY, MANAGED_BY, ORGANIZATION
from clearance.core import clock
from clearance.core.types import dig
from clearance.kube.api import ApiError
from clearance.kube.kinds import SECRET
from clearance.kube.metadata import secret_value
from clearance.sandbox.admin import wait_for
from clearance.sandbox.world import manifest, secret

CLIENT = "3f2504e0-4f89-41d3-9a0c-0305e82c3301"
OTHER_CLIENT = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
TENANT = "9b2c5d1e-8a47-4c3b-b6f0-7d1e2a3b4c5d"
SUBSCRIPTION = "0b1f6471-1bf0-4dda-aec3-111122223333"
SCOPE = f"/subscriptions/{SUBSCRIPTION}"
PASSWORD = "first~Q8marker.41d7c0ffee"
ROTATED = "second~Q8marker.99b2decade"
MIGRATED = "org-credential-k7"

_ADMISSION = "admissionregistration.k8s.io/v1"


def legacy_secret(namespace, name, organization, **values):
    values = {
        "clientid": CLIENT,
        "clientsecret": PASSWORD,
        "tenantid": TENANT,
        "subscriptionid": SUBSCRIPTION,
    } | values
    data = {f"azure.azureoperator.{key}": value for key, value in values.items() if value is not None}
    return secret(namespace, name, data, {"app": "credentiald", ORGANIZATION: organization})


def reference(namespace, name):
    return {"apiVersion": IDENTITY.api_version, "kind": IDENTITY.name, "name": name, "namespace": namespace}


class Organization:
    def __init__(self, admin):
        self.admin = admin
        self.name = f"o{uuid.uuid4().hex[:8]}"
        self.namespace = f"org-{self.name}"
        admin.apply(*(manifest("v1", "Namespace", "", name) for name in (self.namespace, "giantswarm")))

    def credential(self, name="credential-k7", namespace=None, **values):
        self.admin.apply(legacy_secret(namespace or self.namespace, name, self.name, **values))
        return SECRET.ref(namespace or self.namespace, name)

    def cluster(self, name="blue", namespace=None, **spec):
        """Returns its entry for `clusters`."""
        namespace = namespace or self.namespace
        spec = {"location": "westeurope", "subscriptionID": SUBSCRIPTION} | spec
        spec = {key: value for key, value in spec.items() if value is not None}
        self.admin.apply(
            manifest(CLUSTER.api_version, CLUSTER.name, namespace, name, {ORGANIZATION: self.name}, spec=spec)
        )
        return {"name": name, "namespace": namespace}

    def aks(self, name="aks", identity="elsewhere", **spec):
        """With all that the real CRD requires. Returns its entry for `clusters`."""
        spec = {
            "location": "westeurope",
            "version": "v1.33.0",
            "resourceGroupName": f"{name}-group",
            "subscriptionID": SUBSCRIPTION,
            "identityRef": reference(self.namespace, identity),
        } | spec
        self.admin.apply(
            manifest(AKS.api_version, AKS.name, self.namespace, name, {ORGANIZATION: self.name}, spec=spec)
        )
        return {"name": name, "namespace": self.namespace}

    def capz(self, audience=None):
        """CAPZ's and ASO's ServiceAccounts, and with `audience` CAPZ's Deployment. Returns their subjects."""
        names = ("capz-manager", "azureserviceoperator-default")
        self.admin.apply(*(manifest("v1", "ServiceAccount", self.namespace, name) for name in names))
        if audience:
            source = {"serviceAccountToken": {"audience": audience, "path": "token"}}
            pod = {
                "serviceAccountName": names[0],
                "containers": [{"name": "manager", "image": "capz"}],
                "volumes": [{"name": "azure-identity-token", "projected": {"sources": [source]}}],
            }
            labels = {"app": "capz"}
            spec = {
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": pod},
            }
            self.admin.apply(
                manifest("apps/v1", "Deployment", self.namespace, "capz-controller-manager", spec=spec)
            )
        return [f"system:serviceaccount:{self.namespace}:{name}" for name in names]

    def foreign_identity(self, name, labels=None, **spec):
        spec = {"type": "WorkloadIdentity", "clientID": OTHER_CLIENT, "tenantID": TENANT} | spec
        self.admin.apply(
            manifest(IDENTITY.api_version, IDENTITY.name, self.namespace, name, labels, spec=spec)
        )

    def operators_pair(self, name=MIGRATED, **spec):
        labels = {MANAGED_BY: "azure-operator", ORGANIZATION: self.name}
        self.admin.apply(secret(self.namespace, name, {"clientSecret": "stale", "other": "kept"}, labels))
        where = {"name": name, "namespace": self.namespace}
        self.foreign_identity(name, labels, **{"type": "ServicePrincipal", "clientSecret": where} | spec)

    def declared(self, name="ci", type="ServicePrincipal", **keys):  # noqa: A002
        """An entry for `identities`."""
        own = {"clientSecret": PASSWORD} if type == "ServicePrincipal" else {}
        entry = {
            "name": name,
            "namespace": self.namespace,
            "type": type,
            "clientId": CLIENT,
            "tenantId": TENANT,
        }
        return entry | own | keys

    def identity(self, name=MIGRATED):
        return self.admin.get(IDENTITY.ref(self.namespace, name))

    def secret(self, name=MIGRATED):
        return self.admin.get(SECRET.ref(self.namespace, name))

    def password(self, name=MIGRATED):
        value = secret_value(self.secret(name), "clientSecret")
        return value and value.decode()

    def spec(self, cluster="blue", kind=CLUSTER):
        return self.admin.get(kind.ref(self.namespace, cluster))["spec"]

    def identity_of(self, cluster="blue", kind=CLUSTER):
        return dig(self.spec(cluster, kind), "identityRef", "name")

    def enforce_webhook_rules(self, cluster="blue", reason="Invalid"):
        """CAPZ's rules for an update, in this namespace only. `cluster` must exist."""
        rules = {
            "has(object.spec.identityRef) && has(object.spec.identityRef.kind)"
            " && object.spec.identityRef.kind == 'AzureClusterIdentity'": "spec.identityRef: Required value",
            "object.spec.?subscriptionID.orValue('') == oldObject.spec.?subscriptionID.orValue('')": (
                "spec.subscriptionID: field is immutable"
            ),
        }
        self.enforce(rules, cluster, reason)

    def enforce(self, rules, cluster="blue", reason="Invalid"):
        """The rules must refuse a new `subscriptionID`, by which we see that they are in force."""
        resources = {
            "apiGroups": [CLUSTER.api_version.split("/")[0]],
            "apiVersions": ["*"],
            "resources": [CLUSTER.plural],
        }
        here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}}}
        policy = {
            "matchConstraints": here | {"resourceRules": [resources | {"operations": ["UPDATE"]}]},
            "validations": [{"expression": e, "message": m, "reason": reason} for e, m in rules.items()],
        }
        binding = {"policyName": self.name, "validationActions": ["Deny"], "matchResources": here}
        self.admin.apply(
            manifest(_ADMISSION, "ValidatingAdmissionPolicy", "", self.name, spec=policy),
            manifest(_ADMISSION, "ValidatingAdmissionPolicyBinding", "", self.name, spec=binding),
        )
        wait_for(lambda: self._refuses(CLUSTER.ref(self.namespace, cluster)), "the policy to apply")

    def _refuses(self, ref):
        try:
            self.admin.api.merge_patch(ref.path, str(ref), {"spec": {"subscriptionID": "x"}}, dry_run=True)
        except ApiError as failure:
            return "denied request" in failure.message
        return False


def rsa_key():
    return rsa.generate_private_key(65537, 2048)


def certificate_pem(key, *, starts=-1, ends=365):
    name, now = x509.Name.from_rfc4514_string("CN=capz"), clock.now()
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now + timedelta(days=starts), now + timedelta(days=ends)
    )
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def key_pem(key, password=None, form=serialization.PrivateFormat.PKCS8):
    encryption = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, form, encryption).decode()
