"""A released import path."""

from clearance.gcp.model.pool import IdentityPoolConfig, Pool

__all__ = ["IdentityPoolConfig", "Pool"]
