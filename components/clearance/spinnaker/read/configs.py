"""Config that people write themselves, with accounts in it: Halyard's, and clouddriver's own."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any, ClassVar

from clearance.core.findings import Finding, Location, error, skipped
from clearance.core.types import Json, KeyPath, follow
from clearance.core.yamlfile import Document
from clearance.spinnaker.model.config import is_account_name
from clearance.spinnaker.model.providers import PROVIDERS, Provider
from clearance.spinnaker.model.shapes import FLAG
from clearance.spinnaker.model.spring import find_property, has_placeholder
from clearance.spinnaker.read.accounts import Account, Origin, subject_of

RENDER_FIRST = "If this is a template or a patch, render or build it first, and check the result."
_SPRING_FILE = re.compile(r"clouddriver(-.+)?\.ya?ml")


@dataclass(frozen=True)
class Config(ABC):
    manifest: Json = field(repr=False)
    namespace: str
    trusted: bool
    document: Document | None = field(default=None, repr=False)

    halyard_root: ClassVar[KeyPath | None] = None
    """The part that Halyard turns into clouddriver's config."""
    spring_root: ClassVar[KeyPath | None] = None
    """The part that clouddriver reads as it stands, and that wins."""

    @property
    @abstractmethod
    def subject(self) -> str: ...

    @property
    def origin(self) -> Origin:
        return Origin(self.subject, self.trusted, path=("service",), location=self.locate())

    def locate(self, *path: str | int) -> Location | None:
        return self.document.locate(*path) if self.document else None

    def error(self, check: str, path: KeyPath, message: str, remedy: str) -> Finding:
        return replace(error(check, self.subject, message, remedy), location=self.locate(*path))

    def get(self, *path: str | int) -> Any:
        return follow(self.manifest, path)

    @property
    def sections(self) -> list[Any]:
        """Each mapping whose keys are clouddriver's properties."""
        halyard = [] if self.halyard_root is None else [self.halyard_root]
        return [self.get(*root) for root in (*halyard, *self._roots)]

    @property
    def _roots(self) -> list[KeyPath]:
        halyard, spring = self.halyard_root, self.spring_root
        roots: list[KeyPath] = [] if halyard is None else [(*halyard, "providers")]
        return roots if spring is None else [*roots, (*spring, "providers"), spring]

    def definitions(self, name: str) -> list[tuple[KeyPath, Any]]:
        """Each place that sets one of clouddriver's provider properties. The last one wins."""
        return [
            ((*root, *path), value)
            for root in self._roots
            for path, value in find_property(self.get(*root), name)
            if value is not None
        ]

    def setting(self, name: str) -> Any:
        return next((value for _, value in reversed(self.definitions(name))), None)

    def uses(self, provider: Provider) -> bool:
        """To Halyard a provider is off by default. A profile's accounts are meant to be used."""
        if (enabled := self.setting(f"{provider.prefix}.enabled")) is not None:
            return FLAG.tidy(enabled) is not False
        return not all(self._is_halyards(path) for path, _ in self.account_lists(provider))

    def account_lists(self, provider: Provider) -> list[tuple[KeyPath, Any]]:
        return [
            ((*root, *path), listed)
            for root in self._roots
            for path, listed in provider.account_lists(self.get(*root))
        ]

    @cached_property
    def accounts(self) -> list[Account]:
        """Those of the providers in use. A profile's account stands in for its namesake in Halyard's part."""
        accounts: list[Account] = []
        for provider in filter(self.uses, PROVIDERS):
            found: list[Account] = []
            for path, listed in self.account_lists(provider):
                newer = list(self._accounts_at(provider, path, listed))
                names = {account.name for account in newer}
                found = [replace(a, is_overlaid=True) for a in found if a.name not in names] + newer
            accounts += found
        return accounts

    @cached_property
    def without_accounts(self) -> Json:
        """With nothing in its account lists, whose references are checked with each account."""
        rest = copy.deepcopy(self.manifest)
        for provider in PROVIDERS:
            for path, _ in self.account_lists(provider):
                follow(rest, path[:-1])[path[-1]] = None
        return rest

    def _is_halyards(self, path: KeyPath) -> bool:
        return self.halyard_root is not None and path[: len(self.halyard_root)] == self.halyard_root

    def _accounts_at(self, provider: Provider, path: KeyPath, listed: Any) -> Iterator[Account]:
        is_halyards = self._is_halyards(path)
        read = _through_halyard if is_halyards else _through_spring
        for index, item in enumerate(listed if isinstance(listed, list) else ()):
            entry = read(provider, item) if isinstance(item, dict) else {}
            name, findings = entry.get("name"), []
            if not isinstance(name, str) or not is_account_name(name) or is_template(name):
                findings.append(_nameless(name))
                name = f"{provider.prefix}[{index}]"
                entry.pop("name", None)
            origin = replace(self.origin, subject=subject_of(name), location=self.locate(*path, index))
            yield Account(name, origin, provider, entry, findings=findings, is_halyards=is_halyards)


class HalyardConfig(Config):
    """One of the `deploymentConfigurations` in `~/.hal/config`."""

    halyard_root = ()

    @property
    def subject(self) -> str:
        return f"halconfig/{self.get('name') or 'default'}"


class SpringConfig(Config):
    """One document of `clouddriver.yml`, or of a profile."""

    spring_root = ()

    @property
    def subject(self) -> str:
        return f"clouddriver/{PurePath(self.document.file).name if self.document else ''}"


def configs_in(document: Document) -> Sequence[Config]:
    """Empty if the mapping is neither Halyard's nor clouddriver's."""
    if isinstance(deployments := document.value.get("deploymentConfigurations"), list):
        parts = [document.child("deploymentConfigurations", index) for index in range(len(deployments))]
        return [HalyardConfig(part.value, "", True, part) for part in parts if isinstance(part.value, dict)]
    config = SpringConfig(document.value, "", True, document)
    is_named_so = _SPRING_FILE.fullmatch(PurePath(document.file).name.lower())
    return [config] if is_named_so or any(map(config.account_lists, PROVIDERS)) else []


def is_template(text: Any) -> bool:
    return isinstance(text, str) and (has_placeholder(text) or "{{" in text)


def _through_halyard(provider: Provider, item: Json) -> Json:
    """Halyard passes on no empty value, and fills in keys of its own."""
    given = {k: v for k, v in item.items() if v not in ({}, "") and k not in provider.halyard_keys}
    return provider.complete(provider.respell(given))


def _through_spring(provider: Provider, item: Json) -> Json:
    """To Spring, a key without a value is empty text."""
    return provider.respell({key: "" if value is None else value for key, value in item.items()})


def _nameless(name: Any) -> Finding:
    if is_template(name):
        message = "Not checked: the account's `name` is filled in later, and so may clash with another."
        return skipped("account.name", "", message, RENDER_FIRST)
    message = "The account has no `name`, or one that is not plain text."
    return error("account.name", "", message, "Give it a name, in quotes.")
