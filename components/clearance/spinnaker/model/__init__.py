"""The config of `clearance:spinnaker`."""

from clearance.spinnaker.model.blocks import (
    Aws,
    AwsRegion,
    CloudFoundry,
    DockerRegistry,
    Google,
    KubernetesAuth,
    SecretKey,
)
from clearance.spinnaker.model.config import AccountConfig, Confirm, SpinnakerConfig

__all__ = [
    "AccountConfig",
    "Aws",
    "AwsRegion",
    "CloudFoundry",
    "Confirm",
    "DockerRegistry",
    "Google",
    "KubernetesAuth",
    "SecretKey",
    "SpinnakerConfig",
]
