# A CAPZ management cluster on its way from azure-operator's passwords to workload identity.
config:
  # Only `managedIdentity` needs the Azure provider.
  azure-native:subscriptionId: 0b1f6471-1bf0-4dda-aec3-111122223333
  clearance:cluster:
    context: management
  clearance:azure:
    # Give every cluster in its organization's namespace an identity from the legacy Secret.
    discover: true
    # Each identity must sign in, and may manage its clusters, before one of them relies on it.
    verify: true
    clusters:
      # Outside its organization's namespace, so it is migrated only because it is listed.
      - {name: legacy-eu, namespace: default}
      # Off passwords for good. It may be an AzureCluster or an AzureManagedControlPlane.
      - {name: blue, namespace: org-acme, identity: acme-capz}
    identities:
      - name: acme-capz
        namespace: org-acme
        type: WorkloadIdentity
        # Created in Azure by this stack, which then knows its client id and tenant id.
        managedIdentity:
          resourceGroup: platform-identities
          location: westeurope
          issuers:
            # The management cluster's own issuer. Matched exactly, the last slash included.
            management: https://oidc.platform.example.com/management/
          roles:
            - {role: Contributor, scope: /subscriptions/0b1f6471-1bf0-4dda-aec3-111122223333}
      # An identity that exists in Azure already, shared by the namespaces of test clusters.
      - name: testing
        namespace: capz-system
        type: WorkloadIdentity
        clientId: 3f2504e0-4f89-41d3-9a0c-0305e82c3301
        tenantId: 9b2c5d1e-8a47-4c3b-b6f0-7d1e2a3b4c5d
        allowedNamespaces:
          selector:
            matchLabels: {platform.example.com/stage: testing}
      # For a password, declare `type: ServicePrincipal` with the two ids, and run:
      #   pulumi config set --secret --path 'clearance:azure.identities[2].clientSecret'
