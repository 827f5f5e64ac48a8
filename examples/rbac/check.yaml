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
  # `list` is optional, and saves a request for each namespace.
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list]}
  # Spinnaker
  - apiGroups: [spinnaker.io, spinnaker.armory.io]
    resources: [spinnakerservices, spinnakeraccounts]
    verbs: [get, list]
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list]}
  # Spinnaker and GCP
  - {apiGroups: [""], resources: [configmaps, serviceaccounts], verbs: [get, list]}
  - {apiGroups: [skiperator.kartverket.no], resources: [applications], verbs: [list]}
  # Azure
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [azureclusters, azuremanagedcontrolplanes, azureclusteridentities]
    verbs: [get, list]
  # Certificates
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [get]}
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, listenersets, httproutes, grpcroutes, referencegrants]
    verbs: [list]
  - {apiGroups: [gateway.networking.x-k8s.io], resources: [xlistenersets], verbs: [list]}
  - {apiGroups: [networking.istio.io], resources: [gateways], verbs: [list]}
  # To find Istio's gateway pods and ingress-nginx, with the Deployments above.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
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
