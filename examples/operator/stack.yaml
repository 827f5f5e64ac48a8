# The Pulumi Kubernetes Operator (v2) runs a project from `clearance init` as the ServiceAccount of
# ../rbac/up.yaml. Leave `clearance:cluster.kubeconfig` unset, so that the pod's own account is used.
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: platform, namespace: clearance}
spec:
  stack: acme/platform/prod
  projectRepo: https://git.example.com/acme/platform.git
  branch: main
  serviceAccountName: up
  # Without it, the operator would create a misspelt stack.
  useLocalStackOnly: true
  refresh: true
  # Clearance reads the cluster, so the same commit can lead to another result.
  continueResyncOnCommitMatch: true
  resyncFrequencySeconds: 600
  # Deleting this object must not delete credentials.
  destroyOnFinalize: false
  envRefs:
    PULUMI_ACCESS_TOKEN:
      type: Secret
      secret: {name: pulumi-access-token, key: token}
---
# The operator's workspace pod authenticates its callers through the API server.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: clearance-auth-delegator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects: [{kind: ServiceAccount, name: up, namespace: clearance}]
