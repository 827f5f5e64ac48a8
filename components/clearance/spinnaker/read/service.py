"""A SpinnakerService: its manifest, its validation settings, and the accounts inside it."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from clearance.core.config import parse
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Location, error
from clearance.core.types import Json, KeyPath, dig, follow
from clearance.core.yamlfile import Document
from clearance.kube.metadata import annotations, labels
from clearance.spinnaker.model.config import SPINNAKER_SERVICE, is_account_name
from clearance.spinnaker.model.policy import ServiceValidation
from clearance.spinnaker.model.providers import PROVIDERS, Provider
from clearance.spinnaker.read.accounts import Account, Origin, object_name, subject_of
from clearance.spinnaker.read.springfile import find_property

ROOT = ("spec", "spinnakerConfig")
CONFIG = (*ROOT, "config")
_PROFILE = (*ROOT, "profiles", "clouddriver")
_VALIDATION = ("spec", "validation")
# Settings of ours that the operator's CRD has no place for.
_NOT_IN_CRD = ("timeoutSeconds", "offline", "allowCommands")


@dataclass(frozen=True)
class Service:
    manifest: Json = field(repr=False)
    namespace: str
    trusted: bool
    document: Document | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        return object_name(self.manifest)

    @property
    def origin(self) -> Origin:
        subject = str(SPINNAKER_SERVICE.ref(self.namespace, self.name))
        return Origin(subject, self.trusted, path=("service",), location=self.locate())

    def locate(self, *path: str | int) -> Location | None:
        return self.document.locate(*path) if self.document else None

    def error(self, check: str, path: KeyPath, message: str, remedy: str) -> Finding:
        return replace(error(check, self.origin.subject, message, remedy), location=self.locate(*path))

    def get(self, *path: str | int) -> Any:
        return follow(self.manifest, path)

    @property
    def files(self) -> Json:
        files = self.get(*ROOT, "files")
        return files if isinstance(files, dict) else {}

    @property
    def service_account(self) -> str | None:
        name = self.get(*ROOT, "service-settings", "clouddriver", "kubernetes", "serviceAccountName")
        return name if isinstance(name, str) else None

    @property
    def takes_accounts(self) -> bool:
        return all(self.get("spec", "accounts", key) is True for key in ("enabled", "dynamic"))

    def definitions(self, name: str) -> list[tuple[KeyPath, Any]]:
        """Each place that sets one of clouddriver's provider properties. The last one wins."""
        places = [(CONFIG, f"providers.{name}"), (_PROFILE, f"providers.{name}"), (_PROFILE, name)]
        return [
            ((*root, *path), value)
            for root, key in places
            for path, value in find_property(self.get(*root), key)
            if value is not None
        ]

    def setting(self, name: str) -> Any:
        return next((value for _, value in reversed(self.definitions(name))), None)

    def uses(self, provider: Provider) -> bool:
        """In `config` a provider is off by default. A profile's accounts are meant to be used."""
        if (enabled := self.setting(f"{provider.prefix}.enabled")) is not None:
            return str(enabled).lower() != "false"
        return any(path[: len(_PROFILE)] == _PROFILE for path, _ in self.account_lists(provider))

    def account_lists(self, provider: Provider) -> list[tuple[KeyPath, Any]]:
        return self.definitions(f"{provider.prefix}.accounts")

    @cached_property
    def accounts(self) -> list[Account]:
        """Those of the providers in use. A profile's account stands in for its namesake in `config`."""
        accounts: list[Account] = []
        for provider in filter(self.uses, PROVIDERS):
            found: list[Account] = []
            for path, listed in self.account_lists(provider):
                newer = list(self._accounts_at(provider, path, listed))
                names = {account.name for account in newer}
                found = [account for account in found if account.name not in names] + newer
            accounts += found
        return accounts

    def _accounts_at(self, provider: Provider, path: KeyPath, listed: Any) -> Iterator[Account]:
        for index, item in enumerate(listed if isinstance(listed, list) else ()):
            entry = provider.respell(item) if isinstance(item, dict) else {}
            name, findings = entry.get("name"), []
            if not isinstance(name, str) or not is_account_name(name):
                name = f"{provider.prefix}[{index}]"
                message = "The account has no `name`, or one that is not plain text."
                findings.append(error("account.name", "", message, "Give it a name, in quotes."))
            origin = replace(self.origin, subject=subject_of(name), location=self.locate(*path, index))
            yield Account(name, origin, provider, entry, findings=findings)

    @cached_property
    def without_accounts(self) -> Json:
        """The manifest with nothing in its account lists, whose references are checked with each account."""
        rest = copy.deepcopy(self.manifest)
        for provider in PROVIDERS:
            for path, _ in self.account_lists(provider):
                follow(rest, path[:-1])[path[-1]] = None
        return {"spec": {"spinnakerConfig": follow(rest, ROOT)}}

    def validation(self, *, with_commands: bool) -> tuple[ServiceValidation, list[Finding]]:
        """What is valid in `spec.validation` holds, whatever else is wrong in it."""
        data = copy.deepcopy(self.get(*_VALIDATION) or {})
        findings: list[Finding] = []
        for level in _levels(data):
            # To the operator, zero means the default.
            if level.get("frequencySeconds") in (0, "0", ""):
                del level["frequencySeconds"]
            if not with_commands:
                level.pop("allowCommands", None)
                level.pop("allow_commands", None)
        while True:
            try:
                return parse(ServiceValidation, data, "spec.validation"), findings
            except ClearanceError as failure:
                for problem in failure.findings:
                    message, path = f"{problem.subject}: {problem.message}", (*_VALIDATION, *problem.path)
                    findings.append(self.error("service.validation", path, message, problem.remedy))
                    data = _without(data, problem.path)

    def body(self) -> Json:
        """What is applied: none of the server's own fields, should the file come from `kubectl get`."""
        spec = copy.deepcopy(self.get("spec"))
        top, *entries = _levels(dig(spec, "validation")) or [{}]
        for key in ("enabled", *_NOT_IN_CRD):
            top.pop(key, None)
        for entry in entries:
            entry.setdefault("enabled", True)
            for key in ("failFast", *_NOT_IN_CRD):
                entry.pop(key, None)
        kept = {
            key: value
            for key, value in annotations(self.manifest).items()
            if not key.startswith(("kubectl.kubernetes.io/", "clearance/"))
        }
        return {"metadata": {"labels": labels(self.manifest), "annotations": kept}, "spec": spec}


def _levels(validation: Any) -> list[Json]:
    """The global settings, and then each provider's."""
    providers = dig(validation, "providers")
    levels = [validation, *(providers.values() if isinstance(providers, dict) else ())]
    return [level for level in levels if isinstance(level, dict)]


def _without(data: Any, path: KeyPath) -> Any:
    """`data` without the innermost key on `path`."""
    if not path or not isinstance(data, dict):
        return {}
    rest = {key: value for key, value in data.items() if key != path[0]}
    inner = data.get(path[0])
    return rest | {path[0]: _without(inner, path[1:])} if path[1:] and isinstance(inner, dict) else rest
