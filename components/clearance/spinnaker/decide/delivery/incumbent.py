"""The accounts that clouddriver has today: a plan is compared with them, and a hold keeps them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from clearance.core.findings import has_error
from clearance.core.types import Json
from clearance.spinnaker.decide import rules
from clearance.spinnaker.decide.entry import Rendered
from clearance.spinnaker.model.providers import Provider, Values
from clearance.spinnaker.read.everywhere import Definition
from clearance.spinnaker.read.resolve import Sources, resolve
from clearance.spinnaker.read.springfile import name_of


@dataclass(frozen=True)
class Incumbent:
    """In the form that our file would give it."""

    provider: Provider
    entry: Json = field(repr=False)
    attachments: Mapping[str, bytes] = field(repr=False)
    source: str | None
    """Where it is, unless that is our own file."""

    @property
    def name(self) -> str:
        return name_of(self.entry)


def copies_of(definitions: Iterable[Definition], sources: Sources) -> Iterator[Incumbent]:
    """Those that would work in our file as they do where they are."""
    for definition in (each for each in definitions if not each.unseen_files):
        account = definition.account
        assert account.provider
        resolution = resolve(account.entry, sources)
        known = resolution.known | {account.entry[key]: text for key, text in definition.files.items()}
        copy = Rendered(account.entry, known, account.provider)
        faults = [*resolution.findings, *rules.defects(account.provider, Values(account.entry, known))]
        if not (has_error(faults) or copy.binary or copy.rewritten):
            yield Incumbent(account.provider, copy.entry, copy.attachments, definition.source)
