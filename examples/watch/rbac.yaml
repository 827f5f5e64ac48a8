# What `clearance watch` needs on top of ../rbac/check.yaml and ../rbac/up.yaml. The namespaces are the demo's.
# Leave out the rules of the sections that you do not use. What may not be watched waits for the interval.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: clearance-watch}
rules:
  - {apiGroups: [""], resources: [namespaces, configmaps, serviceaccounts], verbs: [watch]}
  # Spinnaker
  - apiGroups: [spinnaker.io, spinnaker.armory.io]
    resources: [spinnakerservices, spinnakeraccounts]
    verbs: [watch]
  - {apiGroups: [apps], resources: [deployments], verbs: [watch]}
  # GCP
  - {apiGroups: [skiperator.kartverket.no], resources: [applications], verbs: [watch]}
  # Azure
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [azureclusters, azuremanagedcontrolplanes, azureclusteridentities]
    verbs: [watch]
  # Certificates
  - {apiGroups: [networking.k8s.io], resources: [ingresses, ingressclasses], verbs: [list, watch]}
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, listenersets, httproutes, grpcroutes, referencegrants]
    verbs: [watch]
  - {apiGroups: [gateway.networking.x-k8s.io], resources: [xlistenersets], verbs: [watch]}
  - {apiGroups: [networking.istio.io], resources: [gateways], verbs: [watch]}
  - {apiGroups: [route.openshift.io], resources: [routes], verbs: [watch]}
  - {apiGroups: [""], resources: [pods], verbs: [watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [watch]}
  - {apiGroups: [cert-manager.io], resources: [certificates], verbs: [watch]}
  - {apiGroups: [operator.openshift.io], resources: [ingresscontrollers], verbs: [watch]}
  - {apiGroups: [aro.openshift.io], resources: [clusters], verbs: [list, watch]}
  - {apiGroups: [config.openshift.io], resources: [clusterversions], verbs: [list, watch]}
  # With `report: true`
  - {apiGroups: [""], resources: [events], verbs: [list, create]}
  - apiGroups: [spinnaker.io, spinnaker.armory.io]
    resources: [spinnakerservices/status, spinnakeraccounts/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: clearance-watch}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clearance-watch}
subjects: [{kind: ServiceAccount, name: up, namespace: clearance}]
---
# Bind it only where up.yaml lets the stack read Secrets. Its Azure role has these verbs already.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: clearance-watch-secrets}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: clearance-watch-secrets, namespace: spinnaker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clearance-watch-secrets}
subjects: [{kind: ServiceAccount, name: up, namespace: clearance}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: clearance-watch-secrets, namespace: openshift-ingress}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clearance-watch-secrets}
subjects: [{kind: ServiceAccount, name: up, namespace: clearance}]
