# For preview, up, refresh and destroy, on top of check.yaml. Each role but the last is bound only in the
# namespaces that the stack names; these are the demo's. docs/ci.md lists what the optional features add.
apiVersion: v1
kind: ServiceAccount
metadata: {name: up, namespace: clearance}
---
# For an operator install.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: clearance-spinnaker}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, patch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: clearance-spinnaker, namespace: spinnaker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clearance-spinnaker}
subjects: [{kind: ServiceAccount, name: up, namespace: clearance}]
---
# The Kubernetes provider watches an object until it is deleted.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: clearance-gcp}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create, patch, delete, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: clearance-gcp, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clearance-gcp}
subjects: [{kind: ServiceAccount, name: up, namespace: clearance}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: clearance-azure}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, create, patch, delete, watch]}
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [azureclusteridentities]
    verbs: [create, patch, delete, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [azureclusters, azuremanagedcontrolplanes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: clearance-azure, namespace: org-acme}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clearance-azure}
subjects: [{kind: ServiceAccount, name: up, namespace: clearance}]
---
# Bind it wherever there are TLS Secrets at the edge.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: clearance-certificates}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: clearance-certificates, namespace: openshift-ingress}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clearance-certificates}
subjects: [{kind: ServiceAccount, name: up, namespace: clearance}]
---
# A Route can hold its private key, so check.yaml leaves Routes out. With `namespaces`, bind it only there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: clearance-routes}
rules:
  - {apiGroups: [route.openshift.io], resources: [routes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: clearance-routes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clearance-routes}
subjects: [{kind: ServiceAccount, name: up, namespace: clearance}]
