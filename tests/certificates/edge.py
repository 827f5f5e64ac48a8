"""The kinds of object beyond Ingress and Gateway, and a way to check any of them as a file."""

from pathlib import Path

import yaml

from clearance.certificates.files import check_files
from clearance.core.findings import Severity
from clearance.core.yamlfile import load_documents
from clearance.planning.domain import Files
from clearance.sandbox import world
from tests.certificates.factory import HOST, MIDDLE, ROOT, issue, tls_secret
from tests.support.sites import site_for

GATEWAY_API = "gateway.networking.k8s.io/v1"
EXPIRED = issue(MIDDLE, days=(-100, -2))
OTHER = "blog.example.com"


def checked(*manifests, run=None):
    documents = load_documents(yaml.safe_dump_all(manifests), "edge.yaml")
    return check_files(
        Files(documents, trust=[ROOT.pem]), run or site_for(None, Path(), deploying=False)
    ).findings


def faults(findings):
    """Such as `["error certificate.expired Route/web"]`: all but the `ok` ones, without namespaces."""
    return sorted(
        f"{f.severity} {f.check} {f.subject.split('/')[0]}/{f.subject.split('/')[-1]}"
        for f in set(findings)
        if f.severity is not Severity.OK
    )


def secret_for(namespace, name, *hosts):
    return tls_secret(namespace, name, issue(MIDDLE, hosts))


def route(namespace, name, host=HOST, **tls):
    spec = {"to": {"kind": "Service", "name": "web"}, "tls": {"termination": "edge"} | tls}
    spec |= {"host": host} if host else {}
    return world.manifest("route.openshift.io/v1", "Route", namespace, name, spec=spec)


def inline(leaf):
    return {"certificate": leaf.pem, "key": leaf.key_pem, "caCertificate": MIDDLE.pem}


def router(name="default", domain="apps.example.com"):
    spec = {"domain": domain, "defaultCertificate": {"name": name}}
    return [
        world.manifest("operator.openshift.io/v1", "IngressController", "", name, spec=spec),
        secret_for("openshift-ingress", name, f"*.{domain}"),
    ]


def istio_gateway(namespace, name, *hosts, selector=None, **tls):
    server = {
        "port": {"number": 443, "name": "https", "protocol": "HTTPS"},
        "hosts": list(hosts or [HOST]),
        "tls": {"mode": "SIMPLE"} | (tls or {"credentialName": "web"}),
    }
    spec = {"selector": selector or {"istio": "edge"}, "servers": [server]}
    return world.manifest("networking.istio.io/v1", "Gateway", namespace, name, spec=spec)


def deployment(namespace, name, labels, **container):
    pod = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "it", "image": "it"} | container]},
    }
    spec = {"selector": {"matchLabels": labels}, "template": pod}
    made = world.manifest("apps/v1", "Deployment", namespace, name, spec=spec)
    made["metadata"]["labels"] = labels
    return made


def nginx(namespace, *arguments):
    variable = {"name": "POD_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}
    labels = {"app.kubernetes.io/name": "ingress-nginx"}
    return deployment(namespace, "nginx", labels, args=["/controller", *arguments], env=[variable])


def listener(name, secret, hostname=None, **fields):
    tls = {"certificateRefs": [secret if isinstance(secret, dict) else {"name": secret}]}
    named = {"hostname": hostname} if hostname else {}
    return {"name": name, "port": 443, "protocol": "HTTPS", "tls": tls} | named | fields


def gateway_with(namespace, *listeners, **fields):
    plain = {"name": "http", "port": 80, "protocol": "HTTP"}
    spec = {"gatewayClassName": "any", "listeners": [plain, *listeners]} | fields
    return world.manifest(GATEWAY_API, "Gateway", namespace, "edge", spec=spec)


def listener_set(namespace, *listeners, **parent):
    spec = {"parentRef": {"name": "edge"} | parent, "listeners": list(listeners)}
    return world.manifest(GATEWAY_API, "ListenerSet", namespace, "more", spec=spec)


def http_route(namespace, /, *hosts, **parent):
    spec = {"parentRefs": [{"name": "edge"} | parent], "hostnames": list(hosts)}
    return world.manifest(GATEWAY_API, "HTTPRoute", namespace, "app", spec=spec)


def certificate(namespace, secret, **status):
    spec = {"secretName": secret, "dnsNames": [HOST], "issuerRef": {"name": "acme"}}
    return world.manifest("cert-manager.io/v1", "Certificate", namespace, secret, spec=spec, status=status)
