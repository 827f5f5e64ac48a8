name: clearance
description: Deploy accounts and cloud identities for a Kubernetes platform, proven before they land.
runtime: python
stackConfigDir: stacks
