"""Cluster API identities for Azure."""
