# One account of each type, for a Spinnaker that the operator or Kustomize installed.
# Try it with: clearance check --offline stacks/Pulumi.example-spinnaker.yaml
config:
  clearance:spinnaker:
    namespace: spinnaker
    # Teams may add SpinnakerAccount objects of their own. A broken one blocks nobody else.
    discover: true
    accounts:
      # Kustomize's default account. Our list replaces its list, so it is declared here too.
      - name: managing
        type: Kubernetes
        kubernetes: {useServiceAccount: true}
        permissions: {READ: [platform], WRITE: [platform]}

      # The kubeconfig is copied out of the Secret on every `up`, and so follows its rotation.
      - name: shop-eu
        type: Kubernetes
        kubernetes:
          kubeconfigSecret: {name: shop-eu, key: config}
        permissions: {READ: [dev, ops], WRITE: [ops]}
        settings:
          namespaces: [shop, checkout]
          onlySpinnakerManaged: true

      - name: images
        type: DockerRegistry
        dockerRegistry:
          address: registry.example.com
          username: spinnaker
          password: encrypted:k8s!n:registry!k:password
          repositories: [shop/cart, shop/checkout]

      - name: aws-prod
        type: AWS
        aws:
          accountId: "012345678901" # In quotes, or YAML drops the zero.
          assumeRole: role/spinnaker-managed
          regions: [eu-west-1, eu-north-1]

      # Clouddriver fetches this key itself, so it never passes through the cluster.
      - name: gce-prod
        type: Google
        google:
          project: acme-prod
          jsonPath: encryptedFile:google-secrets-manager!p:123456789012!s:spinnaker-gce

      - name: foundry
        type: CloudFoundry
        cloudfoundry:
          api: api.sys.example.com
          user: spinnaker
          password: encrypted:secrets-manager!r:eu-west-1!s:spinnaker!k:foundry

    # After a change, `up` waits for clouddriver, and puts the old file back if it fails or loses an account.
    confirm:
      url: https://gate.example.com

    validation:
      timeoutSeconds: 15
      providers:
        # The foundation is often down for maintenance, which should not hold up a deploy.
        cloudfoundry: {failOnError: false}
