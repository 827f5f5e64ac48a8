"""What a stack remembers: which credentials it delivered, where, and for whom. No secret is part of it."""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from clearance.core import wire
from clearance.core.credential import Credential
from clearance.core.types import Json
from clearance.core.unknown import digest
from clearance.kube import patching
from clearance.kube.kinds import Ref
from clearance.planning.ownership import Owner
from clearance.planning.plan import CloudResource, DesiredObject, FieldPatch, Mode
from clearance.planning.run import Run


@dataclass(frozen=True)
class Target:
    """An object, some of its fields, or one entry in it."""

    ref: Ref
    purpose: str = ""
    """That of a patch. Empty for an object that we own whole."""
    shared: bool = False
    """It is the entry of its record's credential."""
    retain: bool = False
    is_precious: bool = False
    undo: str = "{}"
    """The merge patch that removes our fields, in JSON."""
    belongs_to: Ref | None = field(default=None, repr=False)
    """Set for an object that no ledger lists, and that `RemovalRules.belongings` finds from this one."""

    @property
    def key(self) -> str:
        return f"{self.ref}/{self.purpose}" if self.purpose and not self.shared else str(self.ref)


@dataclass(frozen=True, kw_only=True)
class Record:
    """The state holds these, so a field may be added, with a default, but never renamed.

    A subject's first record is its latest. Further ones hold what it has moved on from.
    """

    subject: str
    owner: str
    """The stack's name at the time."""
    holder: str = ""
    """The component's mark at the time."""
    places: tuple[Target, ...]
    source: Ref | None = None
    label: str = ""
    """Its name in the plan. Empty for a place that belongs to no one credential."""
    remote: tuple[CloudResource, ...] = ()
    is_settled: bool = field(default=False, compare=False)
    """It was in the cluster as planned, so no earlier grant can still be in use."""

    @property
    def is_only_grants(self) -> bool:
        """Someone else writes its object, or it needs none. So the cluster has no mark of it."""
        return all(place.retain for place in self.places) and any(not entry.retain for entry in self.remote)

    def claims(self, places: Iterable[Target] | None = None) -> set[str]:
        """The keys of its places, which no two components may both write."""
        chosen = self.places if places is None else places
        return {f"{place.key} {self.subject}" if place.shared else place.key for place in chosen}


def record_of(place: Target, owner: Owner) -> Record:
    return Record(subject=place.key, owner=owner.name, holder=owner.holder, places=(place,))


def records_of(
    writes: Iterable[DesiredObject | FieldPatch],
    remote: Iterable[CloudResource],
    credentials: Mapping[str, Credential],
    held: Set[str],
    run: Run,
) -> list[Record]:
    """What belongs to no one credential is recorded under its own name."""
    places: dict[str, list[Target]] = defaultdict(list)
    for write in writes:
        place = Target(
            write.ref,
            write.purpose if isinstance(write, FieldPatch) else "",
            write.shared,
            run.retain or write.retain or write.mode is Mode.RELEASE,
            isinstance(write, DesiredObject) and write.is_precious,
            json.dumps(patching.removal(write.fields, {}))
            if isinstance(write, FieldPatch) and not write.edit
            else "{}",
        )
        for subject in write.credentials:
            places[subject].append(place)
        if write.shared or not write.credentials:
            places[write.key].append(replace(place, retain=place.retain or write.shared))
    entries: dict[str, list[CloudResource]] = defaultdict(list)
    for entry in remote:
        is_secret = run.secrets.found_in(repr(entry.spec))
        for subject in entry.credentials:
            entries[subject].append(replace(entry, credentials=(subject,), is_secret=is_secret))
    records = []
    for subject in sorted(places.keys() | {c.subject for c in credentials.values() if c.is_managed}):
        known = credentials.get(subject)
        records.append(
            Record(
                subject=subject,
                owner=run.owner.name,
                holder=run.owner.holder,
                places=tuple(places[subject]),
                source=known.source if known else None,
                label=(known.label or subject) if known else "",
                remote=tuple(entries[subject]),
                is_settled=known is not None and known.is_live and not known.changes and subject not in held,
            )
        )
    return records


def uncovered(old: Iterable[Record], new: Sequence[Record]) -> list[Record]:
    """The parts of `old` that `new` does not speak for."""
    if old is new:
        return []
    current = {record.subject: record for record in new}
    taken = {key for record in new for key in record.claims()}
    files = [place for record in new if not record.label for place in record.places if place.shared]
    rest, seen = [], set()
    for record in old:
        is_latest, successor = record.subject not in seen, current.get(record.subject)
        seen.add(record.subject)
        if record == successor:
            continue
        free = [p for p in record.places if taken.isdisjoint(record.claims([p]))]
        places = [p for p in free if not p.retain or (p.shared and record.label)]
        if successor:
            specs = {entry.key: entry.spec for entry in successor.remote}
            former = tuple(
                e for e in record.remote if not successor.is_settled and specs.get(e.key) != e.spec
            )
            rest += [replace(record, places=tuple(places), remote=())] * bool(places)
            rest += [replace(record, places=(), source=None, remote=former)] * bool(former)
        elif places:
            # An entry that is kept follows its file to a new object.
            moved = [replace(p, ref=file.ref) for p in places if p.shared for file in files]
            rest.append(replace(record, places=tuple({p.key: p for p in (*places, *moved)}.values())))
        elif is_latest and record.is_only_grants:
            rest.append(replace(record, places=(), remote=tuple(e for e in record.remote if not e.retain)))
    return rest


def unclaimed(records: Iterable[Record], elsewhere: Set[str]) -> list[Record]:
    """Without what has moved to another component, by the keys of that one's places and grants."""
    rest = []
    for record in records:
        places = tuple(p for p in record.places if elsewhere.isdisjoint(record.claims([p])))
        if places or (not record.places and any(entry.key not in elsewhere for entry in record.remote)):
            rest.append(replace(record, places=places))
    return rest


def latest_in(records: Sequence[Record]) -> dict[str, Record]:
    """By subject. A ledger lists the latest first."""
    return {record.subject: record for record in reversed(records)}


def has_news(old: Sequence[Record], new: Sequence[Record]) -> bool:
    """Forgetting is no change of a ledger, or the run after a removal would have one.

    So its outputs may list more than there is. A place is checked against its mark, but a grant has none. It
    must not be left in the outputs while the program could declare it again from them.
    """
    unsettled = {subject for subject, record in latest_in(new).items() if not record.is_settled}
    risky = [r for r in old if r.subject in unsettled]
    risky += [r for r in latest_in(old).values() if r.is_only_grants]
    return not (places_in(new) <= places_in(old) and grants_in(risky) <= grants_in(new))


def places_in(records: Iterable[Record]) -> set[str]:
    """All that decides whether one of the places may be removed."""
    return {f"{r.subject} {r.owner} {r.holder} {r.source} {place}" for r in records for place in r.places}


def grants_in(records: Iterable[Record]) -> set[str]:
    return {
        f"{r.subject} {entry.key} {entry.fingerprint} {entry.retain}" for r in records for entry in r.remote
    }


def grants_digest(records: Iterable[Record]) -> str:
    return digest(repr(sorted(grants_in(records))))


def refs_in(records: Iterable[Record]) -> list[Ref]:
    return list({place.ref for record in records for place in record.places})


def encode_records(records: Iterable[Record]) -> str:
    return encode_with_digest(records)[0]


def encode_with_digest(records: Iterable[Record]) -> tuple[str, str]:
    """Compressed, since the engine writes the whole state at every step. Equal records have equal digests."""
    content = wire.to_bytes(list[Record], list(records))
    compared = content.replace(b'"is_settled":true', b'"is_settled":false')
    return base64.b64encode(zlib.compress(content)).decode(), digest(compared.decode())


def decode_records(text: str | None) -> list[Record]:
    stored = json.loads(zlib.decompress(base64.b64decode(text))) if text else []
    return wire.from_json(list[Record], [r for r in map(_migrated, stored) if r])


def _migrated(record: Json) -> Json | None:
    """Releases before 0.2 named no holder, listed a shared object as their own, and said less of a place."""
    if record.get("holder"):
        return record
    for place in record["places"]:
        place["is_precious"] = place["ref"]["kind"]["name"] == "SpinnakerService"
        if place["purpose"] == "gcp-identity":
            place["undo"] = '{"metadata": {"annotations": {"iam.gke.io/gcp-service-account": null}}}'
    return record if record["label"] else None
