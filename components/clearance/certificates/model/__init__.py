"""The config of `clearance:certificates`."""

from clearance.certificates.model.config import CertificatesConfig, Endpoint, Pair, SecretName

__all__ = ["CertificatesConfig", "Endpoint", "Pair", "SecretName"]
