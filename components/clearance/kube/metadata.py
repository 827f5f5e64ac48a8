"""Reads the parts that all Kubernetes objects share. An absent object has none of them."""

import base64

from clearance.core.types import Json, dig
from clearance.core.unknown import UNKNOWN


def labels(manifest: Json | None) -> dict[str, str]:
    return dig(manifest, "metadata", "labels") or {}


def annotations(manifest: Json | None) -> dict[str, str]:
    return dig(manifest, "metadata", "annotations") or {}


def secret_value(secret: Json | None, key: str) -> bytes | None:
    encoded = dig(secret, "data", key)
    return None if encoded is None else base64.b64decode(encoded)


class UnknownData(dict[str, str]):
    """The `data` of a Secret that is yet to be written: any key may be there, and no value is known."""

    def get(self, _key: str, _default: object = None) -> str:
        return base64.b64encode(UNKNOWN.encode()).decode()
