"""Every place in a namespace that defines an account, and which definition clouddriver goes by."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, skipped
from clearance.core.types import Json, dig
from clearance.kube.kinds import CONFIG_MAP, SECRET, Ref
from clearance.planning.ownership import marked_by
from clearance.spinnaker.model.config import is_account_name
from clearance.spinnaker.model.providers import Provider
from clearance.spinnaker.read import accounts
from clearance.spinnaker.read.accounts import Account, Origin, subject_of
from clearance.spinnaker.read.install import DEFAULT_PROFILE, Clouddriver, Source
from clearance.spinnaker.read.observe import Observer
from clearance.spinnaker.read.resolve import absolute_paths, relative_paths, service_file
from clearance.spinnaker.read.service import Service
from clearance.spinnaker.read.springfile import FILE, PROFILE, Entries, name_of, read_accounts

_CONFIG_FILE = re.compile(r"(?:spinnaker|clouddriver)(?:-(?P<profile>.+))?\.ya?ml")
OUR_RANK = 0
_SERVICE_RANK = -0.5

_Key = tuple[Provider | None, str]
"""An account's provider and name."""


@dataclass(frozen=True)
class Definition:
    account: Account
    source: str
    rank: float | None = None
    """The highest one hides all other accounts of its provider. None if clouddriver does not read it."""
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """The contents of the files that it names, by the key that names each."""
    stack: str | None = None
    is_in_our_file: bool = False
    """The file of that name, whoever wrote it."""

    @property
    def unseen_files(self) -> list[str]:
        """The keys whose file would be left behind if the account moved, such as one on Halyard's disk."""
        entry = self.account.entry
        keys = {*relative_paths(entry), *(absolute_paths(entry) if self.account.is_halyards else ())}
        return sorted(keys - self.files.keys())


@dataclass(frozen=True)
class Found:
    live: Definition
    """The strongest of its definitions."""
    wish: Definition | None
    """Its SpinnakerAccount, unless that is disabled."""
    is_unused: bool


@dataclass(frozen=True)
class Spinnaker:
    observer: Observer
    services: Sequence[Service]
    objects: Mapping[Ref, Json] = field(repr=False)
    """The SpinnakerAccounts."""
    clouddrivers: Sequence[Clouddriver]
    unseen: list[Finding] = field(default_factory=list)
    """Gets a finding for each place that could not be read."""

    def beneath_our_file(self) -> dict[_Key, Definition]:
        """The accounts that clouddriver would have without a file of that name."""
        found = _strongest([*self._in_files(lambda file: file != FILE), *self._inline()])
        return {key: each.live for key, each in found.items() if not each.is_unused}

    def accounts(self) -> list[Found]:
        found = _strongest(map(self._with_mounted_files, [*self._in_files(lambda _: True), *self._inline()]))
        is_refused = any(not service.takes_accounts for service in self.services)
        for ref, manifest in self.objects.items():
            account = accounts.from_manifest(manifest, Origin(subject_of(ref.name), trusted=False))
            wish, is_off = Definition(account, str(ref)), accounts.is_disabled(manifest)
            known = found.get((account.provider, ref.name), Found(wish, None, is_off or is_refused))
            found[account.provider, ref.name] = replace(known, wish=None if is_off else wish)
        return list(found.values())

    def _inline(self) -> Iterator[Definition]:
        for service in self.services:
            if problem := accounts.too_deep(service.manifest, "service.invalid"):
                self._miss(service.subject, problem)
                continue
            for account in _WithEveryProvider(service.manifest, service.namespace, trusted=False).accounts:
                named = {k: service_file(service.files, p) for k, p in relative_paths(account.entry).items()}
                files = {key: content for key, content in named.items() if content is not None}
                is_read = account.provider and service.uses(account.provider) and not account.is_overlaid
                rank = _SERVICE_RANK if is_read else None
                yield Definition(account, service.subject, rank, files, marked_by(service.manifest))

    def _in_files(self, is_wanted: Callable[[str], bool]) -> Iterator[Definition]:
        # The operator's several Deployments mostly mount the same files.
        sources = {source.ref: (source, each) for each in self.clouddrivers for source in each.sources}
        for ref, live in sorted((self.observer.find(sources) or {}).items()):
            source, clouddriver = sources[ref]
            files = source.items or live.get("data") or ()
            for file in (file for file in files if _CONFIG_FILE.fullmatch(file) and is_wanted(file)):
                try:
                    entries = read_accounts(source.read(file, live) or b"", file)
                except ClearanceError as failure:
                    self._miss(f"{ref}/{file}", failure.findings[0])
                    continue
                stack = (marked_by(live, "accounts") or marked_by(live)) if file == FILE else None
                rank = _rank(file, clouddriver)
                for account in _accounts_in(entries):
                    yield Definition(account, f"{ref}/{file}", rank, {}, stack, file == FILE)

    def _with_mounted_files(self, definition: Definition) -> Definition:
        files = dict(definition.files)
        for key, path in absolute_paths(definition.account.entry).items():
            for source, file in (each for one in self.clouddrivers[:1] for each in _mounted_at(path, one)):
                live = (self.observer.find([source.ref]) or {}).get(source.ref)
                if (content := source.read(file, live)) is not None:
                    files[key] = content
        return replace(definition, files=files)

    def _miss(self, subject: str, problem: Finding) -> None:
        """The parser's own words may quote the file."""
        message = "It is malformed, so its accounts were not read."
        self.unseen.append(skipped("cluster.failed", subject, message, problem.remedy))


class _WithEveryProvider(Service):
    """The accounts of a provider that is turned off are credentials all the same."""

    def uses(self, provider: Provider) -> bool:
        return True


def _strongest(definitions: Iterable[Definition]) -> dict[_Key, Found]:
    chosen, top = {}, {}
    for each in sorted(definitions, key=lambda each: (each.rank is not None, each.rank or 0)):
        chosen[each.account.provider, each.account.name], top[each.account.provider] = each, each.rank
    return {
        key: Found(live, None, is_unused=live.rank is None or live.rank != top[key[0]])
        for key, live in chosen.items()
    }


def _accounts_in(entries: Entries) -> Iterator[Account]:
    for provider, listed in entries.items():
        for index, entry in enumerate(listed):
            name = name_of(entry) if is_account_name(name_of(entry)) else f"{provider.prefix}[{index}]"
            yield Account(name, Origin(subject_of(name), trusted=False), provider, entry)


def _rank(file: str, clouddriver: Clouddriver) -> float | None:
    """By its profile's distance from ours, which counts as the last while it is not active."""
    named = _CONFIG_FILE.fullmatch(file)
    profile = named["profile"] if named else None
    active = [None, "composite", *(clouddriver.profiles or [DEFAULT_PROFILE, PROFILE])]
    if profile not in active:
        return None
    # Within a profile, clouddriver's own file beats the one that all of Spinnaker shares.
    return active.index(profile) - [*active, PROFILE].index(PROFILE) - 0.25 * file.startswith("spinnaker")


def _mounted_at(path: str, clouddriver: Clouddriver) -> Iterator[tuple[Source, str]]:
    """Each Secret or ConfigMap that could supply a path in the pod, with the file's name in it."""
    volumes = {volume["name"]: volume for volume in clouddriver.pod.get("volumes", ())}
    for mount in clouddriver.container[1].get("volumeMounts", ()):
        folder, volume = mount["mountPath"].rstrip("/"), volumes.get(mount["name"], {})
        if not f"{path}/".startswith(f"{folder}/"):
            continue
        file = (mount.get("subPath", "") + path.removeprefix(folder)).lstrip("/")
        for part in dig(volume, "projected", "sources") or [volume]:
            for body, kind in ((part.get("secret"), SECRET), (part.get("configMap"), CONFIG_MAP)):
                if body:
                    ref = kind.ref(clouddriver.ref.namespace, body.get("secretName") or body.get("name", ""))
                    yield Source(ref, {i["path"]: i["key"] for i in body.get("items", ())} or None), file
