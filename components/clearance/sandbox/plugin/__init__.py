"""The offline plugin: a stand-in for `pulumi-resource-kubernetes` on machines that cannot download it.

It applies to a real API server on loopback, and follows the official plugin's rules for diffs, replacement
and state. It waits for no readiness, and has no Helm, YAML or Patch resources.
"""
