# The demo's stack. It fits the objects that `clearance sandbox up` creates.
# yaml-language-server: $schema=clearance.schema.json
config:
  clearance:spinnaker:
    namespace: spinnaker
    accounts:
      - name: shop-eu
        type: Kubernetes
        kubernetes:
          kubeconfigSecret: {name: shop-eu, key: config}
        permissions: {READ: [dev, ops], WRITE: [ops]}
        settings: {namespaces: [shop]}
  clearance:gcp:
    pool:
      workloadIdentityPool: acme-fleet.svc.id.goog
      identityProvider: https://gkehub.googleapis.com/projects/acme-fleet/locations/global/memberships/oslo
    workloads:
      - {name: cart, namespace: shop, serviceAccount: cart-app@acme-prod.iam.gserviceaccount.com}
  clearance:azure:
    clusters:
      - {name: blue, namespace: org-acme}
  clearance:certificates: {}
# For the sandbox's public passphrase, so that `pulumi stack init demo` leaves this file as it is.
encryptionsalt: v1:6ZvwjlBk4jE=:v1:UM6vH17Cq/UeDiEQ:hDwQRyenSMGZJboY4lmEhZtGnUM0qQ==
