"""The config of `clearance:azure`."""

from clearance.azure.model.config import (
    AllowedNamespaces,
    AzureClusterConfig,
    AzureConfig,
    Environment,
    IdentityConfig,
)

__all__ = ["AllowedNamespaces", "AzureClusterConfig", "AzureConfig", "Environment", "IdentityConfig"]
