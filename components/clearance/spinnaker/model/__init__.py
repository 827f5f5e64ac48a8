"""The config of `clearance:spinnaker`."""

from clearance.spinnaker.model.config import (
    AccountConfig,
    Aws,
    AwsRegion,
    CloudFoundry,
    Confirm,
    DockerRegistry,
    Google,
    KubernetesAuth,
    SecretKey,
    SpinnakerConfig,
)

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
