"""Reads the parts that all Kubernetes objects share. An absent object has none of them."""

import base64

from clearance.core.types import Json, dig


def labels(manifest: Json | None) -> dict[str, str]:
    return dig(manifest, "metadata", "labels") or {}


def annotations(manifest: Json | None) -> dict[str, str]:
    return dig(manifest, "metadata", "annotations") or {}


def secret_value(secret: Json | None, key: str) -> bytes | None:
    encoded = dig(secret, "data", key)
    return None if encoded is None else base64.b64decode(encoded)
