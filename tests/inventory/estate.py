"""An inherited platform with all four domains, in namespaces of its own."""

import json
import uuid

import yaml

from clearance.kube.kinds import CONFIG_MAP
from clearance.sandbox import pki, world
from clearance.sandbox.world import manifest, secret
from tests.support.cli import clearance

CAPZ = "infrastructure.cluster.x-k8s.io/v1beta1"
SKIPERATOR = "skiperator.kartverket.no/v1alpha1"
POOL = "acme-fleet.svc.id.goog"
PROVIDER = "https://gkehub.googleapis.com/projects/acme-fleet/locations/global/memberships/oslo"
TENANT, SUBSCRIPTION = "9b2c5d1e-8a47-4c3b-b6f0-7d1e2a3b4c5d", "0b1f6471-1bf0-4dda-aec3-111122223333"
CLIENTS = [f"3f2504e0-4f89-41d3-9a0c-0305e82c330{digit}" for digit in range(4)]
LEGACY_PASSWORD, OWN_PASSWORD = "legacy~Zq81-password", "handmade~Xw27-password"
ROOT = pki.issue("Estate Root")


def address(name):
    return f"{name}-app@acme-prod.iam.gserviceaccount.com"


def credential_file(account, **changes):
    """As skiperator writes it."""
    accounts = "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts"
    return json.dumps(
        {
            "type": "external_account",
            "audience": f"identitynamespace:{POOL}:{PROVIDER}",
            "service_account_impersonation_url": f"{accounts}/{address(account)}:generateAccessToken",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": "https://sts.googleapis.com/v1/token",
            "credential_source": {"file": "/var/run/secrets/tokens/gcp-ksa/token"},
        }
        | changes
    )


def deployment(namespace, name, container=None, **pod):
    labels = {"app": name}
    pod["containers"] = [{"name": name, "image": name, **(container or {})}]
    template = {"metadata": {"labels": labels}, "spec": pod}
    return manifest(
        "apps/v1",
        "Deployment",
        namespace,
        name,
        spec={"selector": {"matchLabels": labels}, "template": template},
    )


class Estate:
    def __init__(self, box):
        self.box, self.admin, self.organization = box, box.admin(), uuid.uuid4().hex[:6]
        self.namespaces = [f"{stem}-{self.organization}" for stem in ("spin", "shop", "org")]
        self.spin, self.shop, self.org = self.namespaces
        self.admin.apply(*(manifest("v1", "Namespace", "", name) for name in self.namespaces))
        self.admin.apply(*world.deployer(self.shop))
        self.secrets = [LEGACY_PASSWORD, OWN_PASSWORD]

    def whole(self):
        in_secret, in_files = self.kubeconfig(days=5), self.kubeconfig(days=60)
        self.admin.apply(secret(self.spin, "eu", {"config": in_secret}))
        limits = {"namespaces": [self.shop], "permissions": {"READ": ["dev"], "WRITE": ["ops"]}}
        self.spinnaker(
            files={"us.yml": in_files},
            kubernetes=[
                {"name": "eu", "kubeconfigFile": "encryptedFile:k8s!n:eu!k:config", **limits},
                {"name": "us", "kubeconfigFile": "us.yml", "namespaces": [self.shop]},
            ],
        )
        self.application("cart")
        self.application("drifted", has="former")
        self.config_map("batch")
        volume = {"name": "gcp", "projected": {"sources": [{"configMap": {"name": "batch-gcp-auth"}}]}}
        self.admin.apply(deployment(self.shop, "importer", serviceAccountName="jobs", volumes=[volume]))
        self.legacy_secret("k7", CLIENTS[0])
        self.azure_cluster("blue")
        self.azure_identity("ci", CLIENTS[1], OWN_PASSWORD, allowedNamespaces={})
        self.tls_secret("web", days=12)
        self.tls_secret("forgotten", days=200)
        tls = [{"secretName": "web", "hosts": ["web.example.com"]}]
        spec = {"tls": tls, "rules": [{"host": "web.example.com"}]}
        self.admin.apply(manifest("networking.k8s.io/v1", "Ingress", self.shop, "web", spec=spec))
        return self

    def kubeconfig(self, days=90, account="deployer"):
        self.admin.apply(manifest("v1", "ServiceAccount", self.shop, account))
        token = self.admin.token(self.shop, account, seconds=days * 86400 + 3600)
        self.secrets.append(token.rpartition(".")[2])
        return self.admin.kubeconfig(token)

    def spinnaker(self, files=None, accounts_file=None, **providers):
        service, config, clouddriver = world.operator_spinnaker(self.spin)
        inline = {name: {"enabled": True, "accounts": accounts} for name, accounts in providers.items()}
        service["spec"]["spinnakerConfig"]["config"]["providers"] = inline
        service["spec"]["spinnakerConfig"]["files"] = files or {}
        if accounts_file:
            listed = {"kubernetes": {"accounts": accounts_file}}
            config = secret(
                self.spin, world.CLOUDDRIVER_SECRET, {"clouddriver-accounts.yml": yaml.dump(listed)}
            )
        self.admin.apply(service, config, clouddriver)

    def spinnaker_account(self, name, kubeconfig, **spec):
        auth = {"kubeconfigSecret": {"name": name, "key": "config"}}
        spec = {"enabled": True, "type": "Kubernetes", "kubernetes": auth, **spec}
        spec["settings"] = {"namespaces": [self.shop]}
        self.admin.apply(
            secret(self.spin, name, {"config": kubeconfig}),
            manifest("spinnaker.io/v1alpha2", "SpinnakerAccount", self.spin, name, spec=spec),
        )

    def application(self, name, has=None):
        spec = {"image": name, "port": 80, "gcp": {"auth": {"serviceAccount": address(name)}}}
        self.admin.apply(manifest(SKIPERATOR, "Application", self.shop, name, spec=spec))
        self.config_map(name, has, {"app.kubernetes.io/managed-by": "skiperator"})

    def config_map(self, name, account=None, labels=None, **changes):
        data = {"config": credential_file(account or name, **changes)}
        self.admin.apply(manifest("v1", "ConfigMap", self.shop, f"{name}-gcp-auth", labels, data=data))

    def impersonated(self, name):
        file = json.loads(self.admin.get(CONFIG_MAP.ref(self.shop, f"{name}-gcp-auth"))["data"]["config"])
        return file["service_account_impersonation_url"].rpartition("/")[2].partition(":")[0]

    def legacy_secret(self, name, client_id, organization=None):
        values = {
            "clientid": client_id,
            "clientsecret": LEGACY_PASSWORD,
            "subscriptionid": SUBSCRIPTION,
            "tenantid": TENANT,
        }
        labels = {"app": "credentiald", "giantswarm.io/organization": organization or self.organization}
        data = {f"azure.azureoperator.{key}": value for key, value in values.items()}
        self.admin.apply(secret(self.org, f"credential-{name}", data, labels))

    def azure_cluster(self, name, identity=None, **spec):
        spec |= {"location": "westeurope", "subscriptionID": SUBSCRIPTION}
        if identity:
            spec["identityRef"] = {"kind": "AzureClusterIdentity", "name": identity, "namespace": self.org}
        labels = {"giantswarm.io/organization": self.organization}
        self.admin.apply(manifest(CAPZ, "AzureCluster", self.org, name, labels, spec=spec))

    def azure_identity(self, name, client_id, password=None, *, labels=None, kept_in=None, **spec):
        spec = {"type": "WorkloadIdentity", "clientID": client_id, "tenantID": TENANT} | spec
        spec.setdefault("allowedNamespaces", {"list": [self.org]})
        if password:
            home = kept_in or self.org
            spec |= {"type": "ServicePrincipal", "clientSecret": {"name": name, "namespace": home}}
            self.admin.apply(secret(home, name, {"clientSecret": password}, labels))
        self.admin.apply(manifest(CAPZ, "AzureClusterIdentity", self.org, name, labels, spec=spec))

    def tls_secret(self, name, days):
        leaf = pki.issue(name, ROOT, hosts=[f"{name}.example.com"], days=days)
        pair = {"tls.crt": leaf.certificate_pem + ROOT.certificate_pem, "tls.key": leaf.key_pem}
        self.secrets.append(leaf.key_pem.splitlines()[1])
        self.admin.apply(secret(self.shop, name, pair, type="kubernetes.io/tls"))

    def run(self, *arguments, **env):
        """Limited to its own namespaces, since other tests share the cluster."""
        scope = [f"--namespace={name}" for name in self.namespaces]
        return clearance(*arguments, *scope, env={"KUBECONFIG": str(self.box.kubeconfig)} | env)

    def inventory(self, *arguments, **env):
        """By subject."""
        return by_subject(self.run("inventory", "--format=json", *arguments, **env))


def by_subject(result):
    assert result.exit_code == 0, result.output
    return {row["subject"]: row for row in json.loads(result.stdout)["credentials"]}
