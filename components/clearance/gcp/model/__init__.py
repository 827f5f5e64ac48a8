"""The config of `clearance:gcp`."""

from clearance.gcp.model.config import GcpConfig, Role, Workload, WorkloadIdentityConfig

__all__ = ["GcpConfig", "Role", "Workload", "WorkloadIdentityConfig"]
