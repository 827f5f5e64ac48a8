"""Spinnaker's secret references, such as `encrypted:s3!r:eu-west-1!b:bucket!f:file`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from clearance.core.config import suggest
from clearance.core.types import KeyPath
from clearance.core.unknown import is_unknown

K8S = "k8s"
NOOP = "noop"
# The required and the optional parameters.
_ENGINES = {
    K8S: (("n", "k"), ("ns",)),
    "s3": (("r", "b", "f"), ("k",)),
    "gcs": (("b", "f"), ("k", "r")),
    "secrets-manager": (("r", "s"), ("k",)),
    "google-secrets-manager": (("p", "s"), ("k", "v")),
    "vault": (("e", "p", "k"), ("b",)),
    NOOP: (("v",), ()),
}
_REFERENCE = re.compile(r"encrypted(File)?:([^!]*)!(.*)", re.DOTALL)


class InvalidReferenceError(Exception):
    """Its texts quote no parameter's value, which could be a password that only looks like a reference."""

    def __init__(self, message: str, remedy: str) -> None:
        super().__init__(message)
        self.message, self.remedy = message, remedy


@dataclass(frozen=True)
class Reference:
    engine: str
    parameters: Mapping[str, str] = field(repr=False)
    is_file: bool

    @property
    def is_remote(self) -> bool:
        """Whether fetching it takes this machine's own credentials."""
        return self.engine not in (K8S, NOOP)


def parse_reference(text: str) -> Reference | None:
    """None for text that Spinnaker takes literally."""
    if is_unknown(text) or not (match := _REFERENCE.fullmatch(text)):
        return None
    is_file, engine, rest = bool(match[1]), match[2], match[3]
    if engine not in _ENGINES:
        raise InvalidReferenceError("names an unknown secret engine", suggest(engine, list(_ENGINES)))
    if engine == NOOP:
        return Reference(NOOP, {"v": rest.removeprefix("v:")}, is_file)
    parameters = _parameters(engine, rest)
    if is_file and "k" in parameters and engine.endswith("secrets-manager"):
        raise InvalidReferenceError("takes a key out of a file", "Remove `k`, or use `encrypted:`.")
    return Reference(engine, parameters, is_file)


def _parameters(engine: str, text: str) -> dict[str, str]:
    required, optional = _ENGINES[engine]
    usage = f"Write {engine}{''.join(f'!{name}:...' for name in required)}. Optional: {', '.join(optional)}."
    if not text.isprintable():
        raise InvalidReferenceError("has a line break or a control character in it", usage)
    parameters: dict[str, str] = {}
    for part in text.split("!"):
        name, _, value = part.partition(":")
        name = "p" if (engine, name) == ("vault", "n") else name
        if not value or name not in (*required, *optional):
            raise InvalidReferenceError(f"has a parameter that is empty, or unknown to `{engine}`", usage)
        if name in parameters:
            raise InvalidReferenceError(f"repeats the parameter `{name}`", usage)
        parameters[name] = value
    if missing := [name for name in required if name not in parameters]:
        raise InvalidReferenceError(f"lacks the parameter `{missing[0]}`", usage)
    return parameters


def secret_reference(name: str, key: str) -> str:
    return f"encrypted:{K8S}!n:{name}!k:{key}"


def names_file(key: str | int) -> bool:
    """Under such a key Spinnaker turns any reference into the path of a file."""
    return str(key).lower().endswith(("file", "path", "truststore"))


def has_placeholder(text: str) -> bool:
    """Whether Spring may replace part of `text`. Anything may stand between the braces, `$` and `{` too."""
    return "}" in text.partition("${")[2]


def is_relative_path(text: str) -> bool:
    is_special = text.startswith(("/", "encrypted:", "encryptedFile:", "configserver:"))
    return bool(text) and not is_special and not is_unknown(text) and not has_placeholder(text)


def texts_in(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(item, (*path, step))
