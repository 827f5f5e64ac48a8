"""Puts into words what a run does to each credential that it has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set

from clearance.core.catalogue import catalogue
from clearance.core.credential import Credential
from clearance.core.findings import BROKEN, Severity
from clearance.core.planlines import Mark, PlanLine
from clearance.core.redaction import Secrets
from clearance.planning.claims import ClaimedWrites
from clearance.planning.ledger import Record, latest_in
from clearance.planning.ownership import Owner, marked_by
from clearance.planning.plan import CloudResource, DesiredObject, FieldPatch, Mode


def describe(
    credentials: Iterable[Credential],
    claimed: ClaimedWrites,
    owner: Owner,
    secrets: Secrets,
    *,
    held: Set[str] = frozenset(),
    proved: Set[str] = frozenset(),
    remote: Sequence[CloudResource] = (),
    before: Sequence[Record] = (),
) -> list[PlanLine]:
    """Redacted."""
    writes: dict[str, list[DesiredObject | FieldPatch]] = defaultdict(list)
    for write in (write for write in claimed.writes if write.mode is Mode.WRITE):
        for subject in write.credentials:
            writes[subject].append(write)
    touched = [*(o for o in claimed.objects if o.ref in claimed.differing), *claimed.patches]
    latest = latest_in(before)
    granted, former = _labels(remote), _labels(e for record in latest.values() for e in record.remote)
    # The run may no longer know the secret that would mask these.
    hidden = {entry.label for record in before for entry in record.remote if entry.is_secret}
    concerned = {*held, *granted, *former, *(subject for write in touched for subject in write.credentials)}
    lines = []
    for credential in credentials:
        subject, written = credential.subject, writes[credential.subject]
        if not credential.is_managed or (
            credential.is_live and not credential.changes and subject not in concerned
        ):
            continue
        if subject in held:
            mark, phrases = Mark.HELD, [_why_held(credential)]
        else:
            mark = Mark.CHANGED if credential.is_live else Mark.ADDED
            phrases = list(_changes(credential, written, claimed, owner)) if written else []
            if (subject in granted or subject in former) and (subject in latest or not credential.is_live):
                phrases += [f"grants {label}" for label in sorted(granted[subject] - former[subject])]
                phrases += [
                    f"revokes {label}" for label in sorted(former[subject] - granted[subject] - hidden)
                ]
                phrases += ["revokes [secret]"] * bool(hidden & former[subject] - granted[subject])
            if not phrases and (credential.is_live or not written):
                continue
            phrases += ["proved"] * (subject in proved)
        if any(finding.check == BROKEN for finding in credential.findings):
            phrases.insert(0, "the deployed one is broken")
        text = secrets.mask("; ".join(phrases))
        lines.append(PlanLine(mark, secrets.mask(credential.label or subject), text))
    return lines


def _labels(remote: Iterable[CloudResource]) -> defaultdict[str, set[str]]:
    labels = defaultdict(set)
    for entry in (entry for entry in remote if entry.label):
        for subject in entry.credentials:
            labels[subject].add(entry.label)
    return labels


def _changes(
    credential: Credential, written: list[DesiredObject | FieldPatch], claimed: ClaimedWrites, owner: Owner
) -> Iterator[str]:
    own = [(write, claimed.live.get(write.ref)) for write in written if not write.shared]
    marks = {
        marked_by(live, getattr(write, "purpose", ""))
        for write, live in own
        if live and (isinstance(write, DesiredObject) or (credential.is_live and not write.retain))
    }
    is_adopted = bool(marks - {owner.name})
    if is_adopted:
        yield "adopted"
    yield from credential.changes
    if credential.is_live and not (credential.changes or is_adopted):
        for write, live in own:
            if claimed.is_outdated(write):
                what = "" if write.key == credential.subject else f"{write.ref} is "
                yield what + ("updated" if live else "created")


def _why_held(credential: Credential) -> str:
    faults = sorted(
        (
            f
            for f in credential.findings
            if f.severity in (Severity.ERROR, Severity.WARNING) and f.check != BROKEN
        ),
        key=lambda f: (
            f.severity is not Severity.ERROR,
            not f.check.endswith(".rejected"),
            not f.breaks,
            f.check,
        ),
    )
    change = f" ({', '.join(credential.changes)})" * bool(credential.changes)
    sentences = [f"held, not {'updated' if credential.is_live else 'created'}{change}."]
    for fault in faults[:1]:
        meaning = known.meaning if (known := catalogue().get(fault.check)) else "It fails a check."
        sentences.append(f"{meaning.removesuffix('.')} [{fault.check}].")
    if credential.is_live and not any(finding.check == BROKEN for finding in credential.findings):
        works = credential.deployed and credential.deployed.works
        sentences.append(f"The deployed one {'still works' if works else 'is unchanged'}.")
    return " ".join(sentences)
