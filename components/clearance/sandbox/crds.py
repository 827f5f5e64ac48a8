"""The CRDs of the projects that Clearance works with: schemaless ones of our own, or the real ones."""

import os
from pathlib import Path

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.types import Json, dig
from clearance.core.yamlfile import read_documents
from clearance.kube.kinds import Kind
from clearance.sandbox.admin import Admin

UPSTREAM_VARIABLE = "CLEARANCE_UPSTREAM_DATA"

_NAMESPACED = (
    Kind("gateway.networking.k8s.io/v1", "Gateway", "gateways"),
    Kind("gateway.networking.k8s.io/v1", "ReferenceGrant", "referencegrants"),
    Kind("infrastructure.cluster.x-k8s.io/v1beta1", "AzureCluster", "azureclusters"),
    Kind("infrastructure.cluster.x-k8s.io/v1beta1", "AzureClusterIdentity", "azureclusteridentities"),
    Kind("infrastructure.cluster.x-k8s.io/v1beta1", "AzureManagedControlPlane", "azuremanagedcontrolplanes"),
    Kind("operator.openshift.io/v1", "IngressController", "ingresscontrollers"),
    Kind("skiperator.kartverket.no/v1alpha1", "Application", "applications"),
    Kind("spinnaker.io/v1alpha2", "SpinnakerAccount", "spinnakeraccounts"),
    Kind("spinnaker.io/v1alpha2", "SpinnakerService", "spinnakerservices"),
)
_CLUSTER_SCOPED = (
    Kind("aro.openshift.io/v1alpha1", "Cluster", "clusters"),
    Kind("config.openshift.io/v1", "ClusterVersion", "clusterversions"),
)


def install_crds(admin: Admin) -> None:
    kinds = (*_NAMESPACED, *_CLUSTER_SCOPED)
    by_name = {dig(crd, "metadata", "name"): crd for crd in (*map(_minimal, kinds), *_upstream())}
    admin.apply(*({key: value for key, value in crd.items() if key != "status"} for crd in by_name.values()))
    for kind in kinds:
        admin.kind(kind.api_version, kind.name)


def _upstream() -> list[Json]:
    if not (folder := os.environ.get(UPSTREAM_VARIABLE)):
        return []
    if not (files := sorted(Path(folder).glob("*/crds/*.yaml"))):
        message = f"There are no CRDs in {folder}."
        raise ClearanceError(
            error("sandbox.crds", UPSTREAM_VARIABLE, message, "It must hold PROJECT/crds/*.yaml.")
        )
    return [document.value for file in files for document in read_documents(file)]


def _minimal(kind: Kind) -> Json:
    group, version = kind.api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{kind.plural}.{group}",
            # The API server demands this of groups under k8s.io.
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"},
        },
        "spec": {
            "group": group,
            "scope": "Cluster" if kind in _CLUSTER_SCOPED else "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": True,
                    "schema": schema,
                    "subresources": {"status": {}},
                }
            ],
        },
    }
