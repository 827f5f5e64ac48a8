"""Spinnaker's secret references, such as `encrypted:s3!r:eu-west-1!b:bucket!f:file`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from clearance.core.config import suggest
from clearance.core.types import KeyPath
from clearance.core.unknown import is_unknown
from clearance.spinnaker.model.spring import is_literal, leaves_in

K8S = "k8s"
NOOP = "noop"
VAULT = "vault"
# The required and the optional parameters.
_ENGINES = {
    K8S: (("n", "k"), ("ns",)),
    "s3": (("r", "b", "f"), ("k",)),
    "gcs": (("b", "f"), ("k", "r")),
    "secrets-manager": (("r", "s"), ("k",)),
    "google-secrets-manager": (("p", "s"), ("k", "v")),
    VAULT: (("e", "p", "k"), ("b",)),
    NOOP: (("v",), ()),
}
_REFERENCE = re.compile(r"encrypted(File)?:([^!]*)!(.*)", re.DOTALL)
_PARAMETER = re.compile(r"![a-zA-Z0-9]+:.", re.DOTALL)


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
    oddities: Sequence[str] = ()
    """What clouddriver tolerates, though it was hardly meant."""

    @property
    def is_remote(self) -> bool:
        """Whether fetching it takes this machine's own credentials."""
        return self.engine not in (K8S, NOOP)


def parse_reference(text: str) -> Reference | None:
    """None for text that Spinnaker takes literally."""
    if is_unknown(text) or not (match := _REFERENCE.fullmatch(text)):
        return None
    is_file, engine, rest = bool(match[1]), match[2], match[3]
    if engine == NOOP and not rest.startswith("v:"):
        # The operator's form, which we embed.
        return Reference(NOOP, {"v": rest}, is_file)
    if engine != K8S and not _PARAMETER.search(f"!{rest}"):
        return None
    if engine not in _ENGINES:
        raise InvalidReferenceError("names an unknown secret engine", suggest(engine, list(_ENGINES)))
    parameters, oddities = _parameters(engine, rest)
    # Clouddriver never sees a `k8s` reference, and the operator tolerates less.
    if engine == K8S and oddities:
        raise InvalidReferenceError(oddities[0], usage(engine))
    if is_file and "k" in parameters and engine.endswith("secrets-manager"):
        raise InvalidReferenceError("takes a key out of a file", "Remove `k`, or use `encrypted:`.")
    return Reference(engine, parameters, is_file, oddities)


def usage(engine: str) -> str:
    required, optional = _ENGINES[engine]
    options = f" Optional: {', '.join(optional)}." if optional else ""
    return f"Write {engine}{''.join(f'!{name}:...' for name in required)}, with no `!` in a value.{options}"


def _parameters(engine: str, text: str) -> tuple[dict[str, str], list[str]]:
    """As kork splits them: at every `!`."""
    required, optional = _ENGINES[engine]
    if not text.isprintable():
        raise InvalidReferenceError("has a line break or a control character in it", usage(engine))
    parameters: dict[str, str] = {}
    oddities = ["ends in `!`, which is dropped"] * text.endswith("!")
    for part in text.rstrip("!").split("!"):
        name, colon, value = part.partition(":")
        name = "p" if (engine, name) == (VAULT, "n") else name
        if not colon:
            raise InvalidReferenceError("has a part that is not `name:value`", usage(engine))
        if name not in (*required, *optional):
            oddities.append(f"has a parameter that `{engine}` does not know")
            continue
        if name in parameters:
            oddities.append(f"repeats the parameter `{name}`")
        parameters[name] = value
    if missing := [name for name in (*required, *parameters) if not parameters.get(name)]:
        raise InvalidReferenceError(f"has no value for the parameter `{missing[0]}`", usage(engine))
    return parameters, oddities


def secret_reference(name: str, key: str) -> str:
    return f"encrypted:{K8S}!n:{name}!k:{key}"


def names_file(key: str | int) -> bool:
    """Under such a key Spinnaker turns any reference into the path of a file."""
    return str(key).lower().endswith(("file", "path", "truststore"))


def is_relative_path(text: str) -> bool:
    return bool(text) and is_literal(text) and not text.startswith(("/", "configserver:"))


def texts_in(value: Any) -> Iterator[tuple[KeyPath, str]]:
    return ((path, leaf) for path, leaf in leaves_in(value) if isinstance(leaf, str))
