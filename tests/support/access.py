"""Real identities with few rights, and a faulty way to the real API server."""

import uuid
from contextlib import contextmanager

from clearance.core.http import Http
from clearance.core.unknown import b64
from clearance.kube.connection import Connection
from clearance.kube.login import authenticate
from clearance.sandbox.admin import wait_for
from clearance.sandbox.control_plane import kubeconfig_text
from clearance.sandbox.world import manifest
from tests.support.servers import Reply, serve

_RBAC = "rbac.authorization.k8s.io"


def rule(resources, verbs="get list", group="*"):
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


def limited_kubeconfig(admin, namespace, *rules, cluster_wide=False):
    """The contents of a kubeconfig for a new ServiceAccount with these rules and no others."""
    name = f"limited-{uuid.uuid4().hex[:8]}"
    role, scope = ("ClusterRole", "") if cluster_wide else ("Role", namespace)
    admin.apply(
        manifest("v1", "ServiceAccount", namespace, name),
        manifest(f"{_RBAC}/v1", role, scope, name, rules=list(rules)),
        manifest(
            f"{_RBAC}/v1",
            f"{role}Binding",
            scope,
            name,
            roleRef={"apiGroup": _RBAC, "kind": role, "name": name},
            subjects=[{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        ),
    )
    if rules:
        first = {key: rules[0][f"{key}s"][0] for key in ("resource", "verb", "apiGroup")}
        attributes = {"namespace": scope, "group": first.pop("apiGroup"), **first}
        review = {
            "spec": {"user": f"system:serviceaccount:{namespace}:{name}", "resourceAttributes": attributes}
        }
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_for(lambda: admin.api.send("POST", path, name, review)["status"]["allowed"], "the role to apply")
    return admin.kubeconfig(admin.token(namespace, name))


@contextmanager
def gateway(sandbox, interfere=lambda request, forward: forward()):
    """A loopback server in front of the API server, with a `kubeconfig`. It records every request.

    `interfere` returns its own `Reply`, or what `forward()` gives.
    """
    access = Connection(str(sandbox.kubeconfig)).access()
    http = Http(authenticate(access)[0])

    def answer(request):
        def forward():
            headers = {
                name: request.headers[name] for name in ("Accept", "Content-Type") if request.headers[name]
            }
            url = access.cluster["server"] + request.target
            response = http.request(
                request.method, url, seconds=30, headers=headers, body=request.body or None
            )
            return Reply(
                response.status, response.body, {"Content-Type": response.headers.get("Content-Type", "")}
            )

        return interfere(request, forward)

    with serve(answer, tls=True) as server:
        cluster = {"server": server.url, "certificate-authority-data": b64(server.ca_pem)}
        server.kubeconfig = kubeconfig_text(cluster, {"token": "through-the-gateway"})
        yield server
