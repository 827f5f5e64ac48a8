"""Spinnaker accounts and their validation."""
