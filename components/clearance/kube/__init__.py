"""Talks to a Kubernetes API server as kubectl would."""
