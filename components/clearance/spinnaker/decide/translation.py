"""From an entry of clouddriver's config back to an account of a stack, with no secret in plain text."""

import re
from collections.abc import Mapping
from typing import Any

from clearance.core.config import ConfigModel
from clearance.core.types import Json
from clearance.planning.export import Sealed
from clearance.spinnaker.model.blocks import Aws, CloudFoundry, DockerRegistry, Google
from clearance.spinnaker.model.providers import (
    AWS,
    CLOUD_FOUNDRY,
    DOCKER,
    GOOGLE,
    KUBERNETES,
    PROVIDERS,
    Provider,
)
from clearance.spinnaker.model.providers.kubernetes import auth_key
from clearance.spinnaker.read.references import (
    K8S,
    NOOP,
    InvalidReferenceError,
    Reference,
    is_relative_path,
    parse_reference,
)

_BLOCKS: dict[Provider, type[ConfigModel]] = {
    DOCKER: DockerRegistry,
    AWS: Aws,
    GOOGLE: Google,
    CLOUD_FOUNDRY: CloudFoundry,
}
_SECRET_KEYS = ("kubeconfigContents", "password", "passwordCommand", "externalId")
_PLAIN_KEYS = {key for provider in PROVIDERS for key in provider.shape.shapes} - {*_SECRET_KEYS}
# Without a default, which could be the secret itself.
_BARE_PLACEHOLDER = re.compile(r"\$\{[-\w.]+\}")
_LOGIN_IN_URL = re.compile(r"(?:^|//)[^/@\s]*:[^/@\s]*@")


def translated(name: str, provider: Provider, entry: Json, files: Mapping[str, bytes]) -> Json:
    """`files` has, by key, what relative paths stand for. A path in the pod goes on working as it is."""
    settings = {
        key: _guarded(value, is_plain=key in _PLAIN_KEYS)
        for key, value in provider.essentials(entry).items()
        if key != "name"
    }
    texts = {
        k: content.decode(errors="replace") for k, content in files.items() if is_relative_path(entry[k])
    }
    settings |= {key: Sealed(f"encryptedFile:{NOOP}!{text}") for key, text in texts.items()}
    if provider is KUBERNETES:
        used, auth = auth_key(entry), {key: settings.pop(key, None) for key in provider.auth}
        block = {"kubeconfig": Sealed(texts[used])} if used in texts else _kubernetes(used, auth[used])
    else:
        typed = (info.alias or "" for info in _BLOCKS[provider].model_fields.values())
        block = {key: settings.pop(key) for key in typed if key in settings}
    rest = {"permissions": settings.pop("permissions", None), "settings": settings}
    return {"name": name, "type": provider.type, provider.prefix: block} | {
        k: v for k, v in rest.items() if v
    }


def unsealed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: unsealed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [unsealed(item) for item in value]
    return value.text if isinstance(value, Sealed) else value


def _kubernetes(used: str, value: Any) -> Json:
    if used == "serviceAccount":
        return {"useServiceAccount": True}
    reference = _reference(value) if isinstance(value, str) else None
    if reference and reference.engine == K8S:
        return {"kubeconfigSecret": {"name": reference.parameters["n"], "key": reference.parameters["k"]}}
    return {"kubeconfigFile" if used == "kubeconfigFile" else "kubeconfig": value}


def _guarded(value: Any, *, is_plain: bool) -> Any:
    """A key that clouddriver does not know is a plugin's, and may hold anything."""
    if isinstance(value, dict):
        return {key: _guarded(item, is_plain=is_plain) for key, item in value.items()}
    if isinstance(value, list):
        return [_guarded(item, is_plain=is_plain) for item in value]
    if not isinstance(value, str):
        return value
    if value.startswith(("encrypted:", "encryptedFile:")):
        reference = _reference(value)
        return value if reference and reference.engine != NOOP else Sealed(value)
    is_harmless = _BARE_PLACEHOLDER.fullmatch(value) or (is_plain and not _LOGIN_IN_URL.search(value))
    return value if is_harmless else Sealed(value)


def _reference(text: str) -> Reference | None:
    try:
        return parse_reference(text)
    except InvalidReferenceError:
        return None
