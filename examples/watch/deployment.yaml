# `clearance watch` for the cluster that it runs in. Apply ../rbac/ and rbac.yaml first, and create:
#
#   kubectl -n clearance create configmap stacks --from-file stacks/
#   kubectl -n clearance create secret generic pulumi --from-literal PULUMI_ACCESS_TOKEN=...
#
# With a backend of your own, the Secret holds PULUMI_BACKEND_URL, PULUMI_CONFIG_PASSPHRASE and the bucket's keys.
apiVersion: apps/v1
kind: Deployment
metadata: {name: watch, namespace: clearance}
spec:
  replicas: 1
  # One at a time. An eviction can still overlap two, which then take turns by the stack's lock.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: clearance}
  template:
    metadata:
      labels: {app.kubernetes.io/name: clearance}
    spec:
      serviceAccountName: up
      # Time for a run to save its state and free the lock. Raise it if you use `confirm` or `verify`.
      terminationGracePeriodSeconds: 180
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: watch
          image: registry.example.com/platform/clearance:1
          # Add --observe for the first weeks.
          args: [watch, demo, "--listen=:9464", --log-format=json, --interval=900]
          envFrom:
            - secretRef: {name: pulumi}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Without subPath, so that an edit arrives, starts a run, and is the same for two pods.
            - {name: stacks, mountPath: /project/stacks, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: stacks
          configMap: {name: stacks}
        - name: scratch
          emptyDir: {medium: Memory, sizeLimit: 256Mi}
---
# For Prometheus. /metrics names credentials and needs no login, so do not expose it further.
apiVersion: v1
kind: Service
metadata:
  name: clearance
  namespace: clearance
  labels: {app.kubernetes.io/name: clearance}
spec:
  selector: {app.kubernetes.io/name: clearance}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
