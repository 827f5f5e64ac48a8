# Optional, for `verify: true`, on top of up.yaml. Whoever may request a ServiceAccount's token can act as its
# cloud identity, so never bind these to the account that checks pull requests.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: clearance-gcp-verify, namespace: shop}
rules:
  # The workloads' ServiceAccounts.
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [cart], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: clearance-gcp-verify, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: clearance-gcp-verify}
subjects: [{kind: ServiceAccount, name: up, namespace: clearance}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: clearance-azure-verify, namespace: capz-system}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [capz-manager, azureserviceoperator-default]
    verbs: [create]
  - {apiGroups: [apps], resources: [deployments], resourceNames: [capz-controller-manager], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: clearance-azure-verify, namespace: capz-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: clearance-azure-verify}
subjects: [{kind: ServiceAccount, name: up, namespace: clearance}]
