"""A Deployment with a Google Cloud identity, in a namespace that the same program creates."""

import pulumi
import pulumi_kubernetes as kubernetes

from clearance import Cluster, GcpWorkloadIdentity, IngressCertificateCheck

namespace = pulumi.Config().get("namespace") or "storefront"
home = kubernetes.core.v1.Namespace("home", metadata={"name": namespace})

cluster = Cluster("cluster")
identity = GcpWorkloadIdentity(
    "identity",
    cluster=cluster,
    pool={
        "workload_identity_pool": "acme-fleet.svc.id.goog",
        "identity_provider": "https://gkehub.googleapis.com/projects/acme-fleet/locations/global/memberships/oslo",
    },
    workloads=[
        {
            "name": "cart",
            "namespace": namespace,
            "service_account": "cart-app@acme-prod.iam.gserviceaccount.com",
            "create_kubernetes_service_account": True,
        }
    ],
    opts=pulumi.ResourceOptions(depends_on=[home]),
)

# The Deployment waits for the credential, and rolls when it changes.
pod = identity.pod(namespace, "cart")
kubernetes.apps.v1.Deployment(
    "cart",
    # The sandbox has no nodes, so its pods never become ready.
    metadata={"name": "cart", "namespace": namespace, "annotations": {"pulumi.com/skipAwait": "true"}},
    spec={
        "selector": {"match_labels": {"app": "cart"}},
        "template": {
            "metadata": {"labels": {"app": "cart"}, "annotations": pod.annotations},
            "spec": {
                "service_account_name": pod.service_account_name,
                "volumes": [pod.volume],
                "containers": [
                    {
                        "name": "cart",
                        "image": "example.com/cart:1",
                        "env": pod.env,
                        "volume_mounts": [pod.mount],
                    }
                ],
            },
        },
    },
)

certificates = IngressCertificateCheck("edge", cluster=cluster, namespaces=[namespace])

pulumi.export("gcloud", identity.summary["gcloud"])
pulumi.export("certificates", certificates.summary)
