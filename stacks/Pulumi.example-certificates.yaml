# Watches the certificates at the edge of a shop's cluster. It writes nothing to the cluster.
config:
  clearance:cluster:
    context: prod
  clearance:certificates:
    # Fail preview and up on an error. Leave this off in a stack that also deploys the certificates,
    # or an expired one would block its own repair.
    enforce: true
    # By default a certificate is late with 30 days left, or a quarter of its lifetime if that is less.
    # Set one number for all if you renew by hand and need longer.
    # warnDays: 45
    # Name the controllers' namespaces too: Istio's Secrets and ingress-nginx's default are found there.
    namespaces: [shop, checkout, edge, istio-system, ingress-nginx]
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
