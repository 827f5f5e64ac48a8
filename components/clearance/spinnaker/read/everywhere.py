"""Every place in a namespace that defines an account, and which definition clouddriver goes by."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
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
from clearance.spinnaker.read.resolve import FILE_SETTINGS, relative_paths, service_file
from clearance.spinnaker.read.service import Service
from clearance.spinnaker.read.springfile import FILE, PROFILE, Entries, name_of, read_accounts

_CONFIG_FILE = re.compile(r"(?:spinnaker|clouddriver)(?:-(?P<profile>.+))?\.ya?ml")
OUR_RANK = 0
_SERVICE_RANK = -0.5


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

    def accounts(self) -> list[Found]:
        written = [*self._in_files(), *self._inline()]
        strongest: dict[Provider | None, float] = {}
        by_name = defaultdict(list)
        for definition in written:
            provider = definition.account.provider
            by_name[provider, definition.account.name].append(definition)
            if definition.rank is not None:
                strongest[provider] = max(definition.rank, strongest.get(provider, definition.rank))
        found: dict[tuple[Provider | None, str], Found] = {}
        for key, namesakes in by_name.items():
            live = max(namesakes, key=lambda each: (each.rank is not None, each.rank or 0))
            found[key] = Found(live, None, is_unused=live.rank is None or live.rank < strongest[key[0]])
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
                rank = _SERVICE_RANK if account.provider and service.uses(account.provider) else None
                files |= self._mounted_files(account)
                yield Definition(account, service.subject, rank, files, marked_by(service.manifest))

    def _in_files(self) -> Iterator[Definition]:
        # The operator's several Deployments mostly mount the same files.
        sources = {source.ref: (source, each) for each in self.clouddrivers for source in each.sources}
        for ref, live in sorted((self.observer.find(sources) or {}).items()):
            source, clouddriver = sources[ref]
            for file in filter(_CONFIG_FILE.fullmatch, source.items or live.get("data") or ()):
                try:
                    entries = read_accounts(source.read(file, live) or b"", file)
                except ClearanceError as failure:
                    self._miss(f"{ref}/{file}", failure.findings[0])
                    continue
                stack = (marked_by(live, "accounts") or marked_by(live)) if file == FILE else None
                for account in _accounts_in(entries):
                    rank, files = _rank(file, clouddriver), self._mounted_files(account)
                    yield Definition(account, f"{ref}/{file}", rank, files, stack, file == FILE)

    def _mounted_files(self, account: Account) -> dict[str, bytes]:
        files = {}
        for key, path in ((k, p) for k in FILE_SETTINGS if isinstance(p := account.entry.get(k), str)):
            for source, file in (each for one in self.clouddrivers[:1] for each in _mounted_at(path, one)):
                live = (self.observer.find([source.ref]) or {}).get(source.ref)
                if (content := source.read(file, live)) is not None:
                    files[key] = content
        return files

    def _miss(self, subject: str, problem: Finding) -> None:
        """The parser's own words may quote the file."""
        message = "It is malformed, so its accounts were not read."
        self.observer.run.unread.append(skipped("cluster.failed", subject, message, problem.remedy))


class _WithEveryProvider(Service):
    """The accounts of a provider that is turned off are credentials all the same."""

    def uses(self, provider: Provider) -> bool:
        return True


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
    return active.index(profile) - [*active, PROFILE].index(PROFILE) if profile in active else None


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
