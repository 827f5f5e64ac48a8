"""A Deployment with a Google Cloud identity, in a namespace that the same program creates."""

import pulumi
from pulumi_kubernetes.apps import v1 as apps
from pulumi_kubernetes.core import v1 as core
from pulumi_kubernetes.meta import v1 as meta

from clearance import Cluster, GcpWorkloadIdentity, IngressCertificateCheck

namespace = pulumi.Config().get("namespace") or "storefront"
home = core.Namespace("home", metadata=meta.ObjectMetaArgs(name=namespace))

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
container = core.ContainerArgs(
    name="cart", image="example.com/cart:1", env=pod.env, volume_mounts=[pod.mount]
)
apps.Deployment(
    "cart",
    # The sandbox has no nodes, so its pods never become ready.
    metadata=meta.ObjectMetaArgs(
        name="cart", namespace=namespace, annotations={"pulumi.com/skipAwait": "true"}
    ),
    spec=apps.DeploymentSpecArgs(
        selector=meta.LabelSelectorArgs(match_labels={"app": "cart"}),
        template=core.PodTemplateSpecArgs(
            metadata=meta.ObjectMetaArgs(labels={"app": "cart"}, annotations=pod.annotations),
            spec=core.PodSpecArgs(
                service_account_name=pod.service_account_name, volumes=[pod.volume], containers=[container]
            ),
        ),
    ),
)

certificates = IngressCertificateCheck("edge", cluster=cluster, namespaces=[namespace])

pulumi.export("gcloud", identity.summary["gcloud"])
pulumi.export("certificates", certificates.summary)
