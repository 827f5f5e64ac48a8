"""A released import path."""

from clearance.spinnaker.model.policy import AccountValidation, ProviderValidation, ValidationConfig

__all__ = ["AccountValidation", "ProviderValidation", "ValidationConfig"]
