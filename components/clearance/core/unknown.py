"""Values that are not known yet: an Output during a preview, or a `secure:` value without its key.

Such a value is a marker string. It survives formatting and JSON encoding, so the pure code that builds
manifests needs no second path, and whatever contains the marker goes back to Pulumi as unknown.
"""

import base64
import hashlib
import secrets
from collections.abc import Mapping
from typing import Any

# Random, so that nothing that a tenant writes can pass for it.
UNKNOWN = f"unknown-{secrets.token_hex(8)}"


def is_unknown(value: Any) -> bool:
    """Whether `value`, or anything inside it, was built from an unknown value."""
    if isinstance(value, str):
        return UNKNOWN in value
    if isinstance(value, Mapping):
        return any(map(is_unknown, value.values()))
    return isinstance(value, list | tuple) and any(map(is_unknown, value))


def digest(text: str) -> str:
    """SHA-256 in hex, or unknown if `text` is."""
    return UNKNOWN if is_unknown(text) else hashlib.sha256(text.encode()).hexdigest()


def b64(text: str) -> str:
    """Base64 as a Secret's `data` holds it, or unknown if `text` is."""
    return UNKNOWN if is_unknown(text) else base64.b64encode(text.encode()).decode()
