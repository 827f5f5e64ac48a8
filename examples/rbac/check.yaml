# For `clearance check` on pull requests: no Secret, and no verb that writes. What needs either is skipped.
# SpinnakerServices and SpinnakerAccounts can hold credentials inline. If yours do, leave that rule out.
apiVersion: v1
kind: Namespace
metadata: {name: clearance}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: check, namespace: clearance}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: clearance-check}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  # Spinnaker
  - {apiGroups: [spinnaker.io], resources: [spinnakerservices, spinnakeraccounts], verbs: [get, list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list]}
  # Spinnaker and GCP
  - {apiGroups: [""], resources: [configmaps, serviceaccounts], verbs: [get, list]}
  - {apiGroups: [skiperator.kartverket.no], resources: [applications], verbs: [list]}
  # Azure
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [azureclusters, azureclusteridentities]
    verbs: [get, list]
  # Certificates
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways, referencegrants], verbs: [list]}
  - {apiGroups: [cert-manager.io], resources: [certificates], verbs: [list]}
  - {apiGroups: [operator.openshift.io], resources: [ingresscontrollers], verbs: [list]}
  - {apiGroups: [aro.openshift.io], resources: [clusters], verbs: [get]}
  - {apiGroups: [config.openshift.io], resources: [clusterversions], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: clearance-check}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clearance-check}
subjects:
  - {kind: ServiceAccount, name: check, namespace: clearance}
  - {kind: ServiceAccount, name: up, namespace: clearance}
