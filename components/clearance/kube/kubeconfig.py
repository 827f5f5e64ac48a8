"""Picks one server and one user out of a kubeconfig, by kubectl's rules.

The official client merges files differently: there the last `current-context` wins, so it could read one
cluster while the Kubernetes provider writes to another.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clearance.core.config import suggest
from clearance.core.http import is_plain_url
from clearance.core.types import Json, dig
from clearance.core.yamlfile import load_mapping, read_bytes

FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
"""The keys of a cluster or a user whose value is a path on this machine."""
_CREDENTIAL_KEYS = (
    "auth-provider",
    "client-certificate",
    "client-certificate-data",
    "exec",
    "token",
    "tokenFile",
    "username",
)


class KubeconfigError(Exception):
    def __init__(self, message: str, remedy: str, *, key: str = "kubeconfig") -> None:
        super().__init__(message)
        self.message, self.remedy = message, remedy
        self.key = key
        """The setting to correct: `kubeconfig` or `context`."""


@dataclass(frozen=True)
class Access:
    """The bodies of one `clusters` entry and one `users` entry."""

    cluster: Json = field(repr=False)
    user: Json = field(repr=False)

    @property
    def has_tls(self) -> bool:
        """Without it, no credential is sent."""
        return str(self.cluster["server"]).startswith("https://")

    @property
    def sends_credential(self) -> bool:
        return self.has_tls and any(self.user.get(key) for key in _CREDENTIAL_KEYS)


def is_contents(kubeconfig: str) -> bool:
    return "\n" in kubeconfig or kubeconfig.lstrip().startswith("{")


def ambient_files() -> list[Path]:
    names = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    return [path for name in names if name and (path := Path(name).expanduser()).is_file()]


def read_files(paths: Sequence[Path]) -> Json:
    """One kubeconfig from several, in which the first file to define something wins."""
    merged: Json = {"clusters": [], "contexts": [], "users": []}
    for path in paths:
        config = load_mapping(read_bytes(path), str(path), last_wins=True).value
        merged["current-context"] = merged.get("current-context") or config.get("current-context")
        for section in ("cluster", "context", "user"):
            known = _entries(merged, section)
            merged[f"{section}s"] += [
                {"name": name, section: _anchored(body, path.absolute().parent)}
                for name, body in _entries(config, section).items()
                if name not in known
            ]
    return merged


def select(config: Json, context: str | None = None) -> Access:
    contexts = _entries(config, "context")
    name = context or str(config.get("current-context") or "")
    if not contexts:
        raise KubeconfigError("The kubeconfig has no contexts.", "Give a complete kubeconfig.")
    if name not in contexts:
        message = (
            f"The kubeconfig has no context `{name}`." if name else "The kubeconfig has no current context."
        )
        raise KubeconfigError(message, f"Set `context`. {suggest(name, list(contexts))}", key="context")
    cluster = _entries(config, "cluster").get(str(contexts[name].get("cluster")), {})
    if not str(cluster.get("server")).startswith(("https://", "http://")):
        message = f"Context `{name}` leads to no cluster with an http or https `server`."
        raise KubeconfigError(message, "Add the cluster that it names to the kubeconfig.")
    if not is_plain_url(cluster["server"]):
        # Not quoted: what looks like its host may be part of a password.
        message = f"The `server` of context `{name}` is not a valid URL."
        raise KubeconfigError(message, "Give https://HOST:PORT, and put the credential under `users`.")
    users, user = _entries(config, "user"), str(contexts[name].get("user") or "")
    if user and user not in users:
        raise KubeconfigError(
            f"Context `{name}` names a user that is not defined.", f"Add the user `{user}`."
        )
    return Access(cluster, users.get(user, {}))


def _entries(config: Json, section: str) -> dict[str, Json]:
    entries = config.get(f"{section}s") or []
    if not isinstance(entries, list) or not all(
        isinstance(entry, dict) and isinstance(entry.get(section) or {}, dict) for entry in entries
    ):
        message = f"The kubeconfig's `{section}s` is not a list of entries with `name` and `{section}`."
        raise KubeconfigError(message, "Compare it with the output of `kubectl config view`.")
    named: dict[str, Json] = {}
    for entry in entries:
        if (name := str(entry.get("name"))) in named:
            message = f"The kubeconfig has two `{section}s` named `{name}`, which kubectl refuses."
            raise KubeconfigError(message, "Remove or rename one.")
        named[name] = entry.get(section) or {}
    return named


def _anchored(body: Json, folder: Path) -> Json:
    """Paths in a kubeconfig start at its own folder. So does a command, if it has a slash."""
    body = body | {key: str(folder / str(body[key])) for key in FILE_KEYS if body.get(key)}
    if isinstance(command := dig(body, "exec", "command"), str) and os.sep in command:
        body["exec"] = body["exec"] | {"command": str(folder / command)}
    return body
