"""Ingress certificate checks."""
