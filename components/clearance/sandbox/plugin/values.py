"""Pulumi's property values on the wire: JSON with markers for secrets and unknowns."""

from typing import Any

from clearance.core.types import Json

_SIGNATURE_KEY, _SECRET = "4dabf18193072939515e22adb298388d", "1b47061264138c4ac30d75fd1eb44270"
_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"


def plain(value: Any) -> Any:
    """Without secret markers, and with whole numbers as integers."""
    if _is_secret(value):
        return plain(value["value"])
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def has_unknown(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(has_unknown, value.values() if isinstance(value, dict) else value))
    return bool(value == _UNKNOWN)


def mark_secrets(manifest: Json, inputs: Json) -> Json:
    """A Secret's data and nothing else of it; in other kinds, whatever is secret in `inputs`."""
    if manifest.get("kind") == "Secret":
        return {
            key: _secret(value) if key in ("data", "stringData") else value for key, value in manifest.items()
        }
    marked: Json = _mark(manifest, inputs)
    return marked


def _mark(value: Any, model: Any) -> Any:
    if isinstance(value, dict) and isinstance(model, dict) and not _is_secret(model):
        return {key: _mark(item, model.get(key)) for key, item in value.items()}
    return _secret(value) if _has_secret(model) else value


def _secret(value: Any) -> Json:
    return {_SIGNATURE_KEY: _SECRET, "value": value}


def _is_secret(value: Any) -> bool:
    return isinstance(value, dict) and value.get(_SIGNATURE_KEY) == _SECRET


def _has_secret(value: Any) -> bool:
    if isinstance(value, dict):
        return _is_secret(value) or any(map(_has_secret, value.values()))
    return isinstance(value, list) and any(map(_has_secret, value))
