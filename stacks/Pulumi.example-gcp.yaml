# A fleet cluster that is moving from skiperator. Try it with:
#   clearance check --offline stacks/Pulumi.example-gcp.yaml
config:
  clearance:cluster:
    context: oslo
  clearance:gcp:
    # Without `pool`, both values are read from skiperator's settings in the cluster.
    pool:
      workloadIdentityPool: acme-fleet.svc.id.goog
      identityProvider: https://gkehub.googleapis.com/projects/acme-fleet/locations/global/memberships/oslo
      projectNumber: "123456789012"

    # Make the grants too. This needs Google credentials; without it, the output lists gcloud commands.
    manageIam: true

    # Sign in with each workload's own token, and write no credential that Google refuses.
    verify: true

    # The teams' Applications. Each may be granted only the accounts that are allowed in its namespace.
    discover: true
    namespaces: [shop, billing]
    allowedServiceAccounts:
      shop: [cart-app@acme-prod.iam.gserviceaccount.com]
      "*": ["*@acme-{namespace}.iam.gserviceaccount.com"]

    workloads:
      # Impersonates an account that exists.
      - name: invoices
        namespace: billing
        serviceAccount: invoices@acme-billing.iam.gserviceaccount.com
        roles:
          - {role: roles/secretmanager.secretAccessor, secret: projects/acme-billing/secrets/smtp}
          - {role: roles/pubsub.subscriber, subscription: projects/acme-prod/subscriptions/orders-billing}

      # Gets a Google service account and a Kubernetes ServiceAccount of its own.
      - name: reports
        namespace: billing
        project: acme-billing
        createServiceAccount: true
        createKubernetesServiceAccount: true
        roles:
          - {role: roles/bigquery.jobUser, project: acme-billing}

      # Direct access: no Google service account at all.
      - name: thumbnails
        namespace: shop
        kubernetesServiceAccount: image-workers
        roles:
          - {role: roles/storage.objectUser, bucket: acme-photos}
