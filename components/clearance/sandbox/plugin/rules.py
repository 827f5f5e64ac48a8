"""When the official plugin sees a change, and when it replaces."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal

from clearance.core.errors import ClearanceError
from clearance.core.types import Json, KeyPath, dig
from clearance.core.unknown import b64
from clearance.kube.connection import Connection
from clearance.kube.kubeconfig import KubeconfigError
from clearance.sandbox.plugin.values import has_unknown

Change = Literal["ADD", "DELETE", "UPDATE"]

_CONNECTION_KEYS = ("kubeconfig", "context", "cluster")
_IMMUTABLE: dict[str, list[KeyPath]] = {
    "ClusterRoleBinding": [("roleRef",)],
    "DaemonSet": [("spec", "selector")],
    "Deployment": [("spec", "selector")],
    "Job": [("spec", "selector"), ("spec", "template")],
    "ResourceQuota": [("spec", "scopes")],
    "RoleBinding": [("roleRef",)],
    "Secret": [("type",)],
    "Service": [("spec", "clusterIP")],
    "StatefulSet": [("spec", "selector")],
}


def is_on(config: Json, flag: str) -> bool:
    return config.get(flag) in (True, "true")


def normalize(inputs: Json) -> Json:
    metadata = {k: v for k, v in inputs.get("metadata", {}).items() if k not in ("uid", "resourceVersion")}
    inputs = inputs | {"metadata": metadata}
    if inputs.get("kind") == "Secret" and "stringData" in inputs and not has_unknown(inputs):
        folded = {key: b64(value) for key, value in inputs.pop("stringData").items()}
        inputs["data"] = inputs.get("data", {}) | folded
    return inputs


def prune(live: Any, shape: Any) -> Any:
    """The part of `live` that `shape` has too. This is why drift outside the inputs is never seen."""
    if isinstance(live, dict) and isinstance(shape, dict):
        return {key: prune(value, shape[key]) for key, value in live.items() if key in shape}
    if isinstance(live, list) and isinstance(shape, list):
        return list(map(prune, live, shape))
    return live


def changes(old: Any, new: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Change]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            if key in old and key in new:
                yield from changes(old[key], new[key], (*path, key))
            else:
                yield (*path, key), "ADD" if key in new else "DELETE"
    elif isinstance(old, list) and isinstance(new, list):
        yield from changes(dict(enumerate(old)), dict(enumerate(new)), path)
    elif old != new or has_unknown(new):
        yield path, "UPDATE"


def replaces(path: KeyPath, inputs: Json, config: Json) -> bool:
    kind = inputs["kind"]
    fixed: list[KeyPath] = [("metadata", "name"), ("metadata", "namespace"), *_IMMUTABLE.get(kind, [])]
    if kind in ("ConfigMap", "Secret") and (
        inputs.get("immutable") or not is_on(config, f"enable{kind}Mutable")
    ):
        fixed += [("data",), ("binaryData",), ("stringData",)]
    return any(path[: len(prefix)] == prefix[: len(path)] for prefix in fixed)


def property_path(path: KeyPath) -> str:
    def spell(step: str | int) -> str:
        return (
            f".{step}"
            if isinstance(step, str) and re.fullmatch(r"[A-Za-z_]\w*", step)
            else f"[{json.dumps(step)}]"
        )

    return "".join(map(spell, path)).removeprefix(".")


def provider_replaces(old: Json, new: Json) -> list[str]:
    """The settings whose change replaces every resource."""
    if old.get("clusterIdentifier") and new.get("clusterIdentifier"):
        return [] if old["clusterIdentifier"] == new["clusterIdentifier"] else ["clusterIdentifier"]
    if unknown := [key for key in _CONNECTION_KEYS if has_unknown(new.get(key))]:
        return unknown
    before, after = _cluster_entry(old), _cluster_entry(new)
    return (
        [key for key in _CONNECTION_KEYS if old.get(key) != new.get(key)]
        if before and after and before != after
        else []
    )


def hint(inputs: Json, name: str) -> str:
    return str(dig(inputs, "metadata", "annotations", f"pulumi.com/{name}") or "")


def _cluster_entry(config: Json) -> Json | None:
    try:
        return Connection(config["kubeconfig"], config.get("context")).access().cluster
    except (KeyError, KubeconfigError, ClearanceError):
        return None
