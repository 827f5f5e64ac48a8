"""Sections given as Python values, turned into the JSON that a stack file would hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import AnyUrl, BaseModel, Secret, SecretBytes, SecretStr

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.redaction import Secrets
from clearance.core.types import Json, KeyPath, dotted, follow
from clearance.stack.config import NAMESPACE, StackConfig, parse_stack


@dataclass(frozen=True)
class Values:
    config: Json = field(default_factory=dict, repr=False)
    """By qualified key."""
    secret_paths: list[KeyPath] = field(default_factory=list)

    @classmethod
    def of(cls, sections: Mapping[str, object]) -> "Values":
        values = cls()
        for name, section in sections.items():
            if section is not None:
                values.config[f"{NAMESPACE}:{name}"] = values._json(section, (f"{NAMESPACE}:{name}",))
        return values

    def parse(self) -> StackConfig:
        try:
            return parse_stack(self.config)
        except ClearanceError as failure:
            secrets = Secrets.of([follow(self.config, path) for path in self.secret_paths])
            raise ClearanceError(*secrets.redact(failure.findings)) from None

    def _json(self, value: Any, path: KeyPath) -> Any:
        match value:
            case BaseModel():
                # Not in JSON mode, which would put stars in place of a secret.
                return self._json(value.model_dump(exclude_unset=True), path)
            case Mapping():
                keys = [_key(key, path) for key in value]
                return {k: self._json(item, (*path, k)) for k, item in zip(keys, value.values(), strict=True)}
            case list() | tuple():
                return [self._json(item, (*path, index)) for index, item in enumerate(value)]
            case SecretStr() | SecretBytes() | Secret() | bytes():
                self.secret_paths.append(path)
                return _revealed(value, path)
            case _:
                return _scalar(value, path)


def _scalar(value: Any, path: KeyPath) -> Any:
    match value:
        case Enum():
            return _scalar(value.value, path)
        case None | str() | int() | float():
            return value
        case PurePath() | UUID() | AnyUrl() | date():
            return str(value)
    remedy = "Give text, a number, a boolean, a list, a mapping or a model; for a secret, a `SecretStr`."
    raise _refusal(path, f"Config cannot hold a value of type `{type(value).__name__}`.", remedy)


def _key(key: object, path: KeyPath) -> str:
    if not isinstance(key, str | int):
        raise _refusal(path, f"Config cannot hold a key of type `{type(key).__name__}`.", "Give it as text.")
    return str(_scalar(key, path))


def _revealed(secret: SecretStr | SecretBytes | Secret[Any] | bytes, path: KeyPath) -> str:
    if len(path) == 1:
        remedy = "Give the section as one of those, with a `SecretStr` for each secret in it."
        raise _refusal(path, "This section is neither a mapping nor a model.", remedy)
    value = secret if isinstance(secret, bytes) else secret.get_secret_value()
    try:
        return value if isinstance(value, str) else str(value, "utf-8")
    except (TypeError, UnicodeDecodeError):
        raise _refusal(path, "This secret is not UTF-8 text.", "Give it as text, such as PEM.") from None


def _refusal(path: KeyPath, message: str, remedy: str) -> ClearanceError:
    return ClearanceError(error("config.invalid", dotted(path), message, remedy))
