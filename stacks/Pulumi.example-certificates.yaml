# Watches the certificates at the edge of a shop's cluster. It writes nothing to the cluster.
config:
  clearance:cluster:
    context: prod
  clearance:certificates:
    # Fail preview and up on an error. Leave this off in a stack that also deploys the certificates,
    # or an expired one would block its own repair.
    enforce: true
    # cert-manager renews a 90-day certificate with 30 days left, so 21 means that renewal is stuck.
    warnDays: 21
    namespaces: [shop, checkout, edge]
    # Roots that your clients trust beside the public ones: paths from the project folder, or PEM text.
    # trust: [pki/corporate-root.pem]
    probes:
      # The Secret is that of the Ingress or listener for this host.
      - host: shop.example.com
      # Past the CDN, straight to the load balancer.
      - host: pay.example.com
        address: 192.0.2.10:8443
        secret: {namespace: checkout, name: pay-tls}
  clearance:waive:
    - check: certificate.expired
      subject: Secret/shop/legacy-tls
      until: "2027-03-31"
      reason: the old storefront is being retired
