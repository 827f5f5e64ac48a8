"""Writes, after they have met the objects that are in the cluster."""

from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from clearance.core.findings import Finding, error
from clearance.core.types import Json, dig
from clearance.kube import patching
from clearance.kube.kinds import Ref
from clearance.kube.metadata import annotations, labels
from clearance.kube.reader import Reader
from clearance.planning.ownership import ADOPTED, Owner, OwnerMark, contains
from clearance.planning.plan import DesiredObject, FieldPatch, Mode, Write, Writes
from clearance.planning.run import Run

CONTENT = ("data", "binaryData", "spec", "type", "roleRef", "subjects")

SomeWrite = TypeVar("SomeWrite", DesiredObject, FieldPatch)


@dataclass(frozen=True)
class ClaimedWrites:
    """Each write has the mode that it really gets. Someone else's object is released."""

    objects: list[DesiredObject] = field(default_factory=list)
    patches: list[FieldPatch] = field(default_factory=list)
    live: dict[Ref, Json] = field(default_factory=dict, repr=False)
    findings: list[Finding] = field(default_factory=list)
    homeless: set[str] = field(default_factory=set)
    """The credentials that cannot be written, since their namespace is not there."""
    differing: set[Ref] = field(default_factory=set)
    """The objects that the cluster does not have as we would apply them, with our marks."""

    @property
    def writes(self) -> list[DesiredObject | FieldPatch]:
        return [*self.objects, *self.patches]

    def is_outdated(self, write: DesiredObject | FieldPatch) -> bool:
        """Whether the cluster lacks some of its content. Our marks do not count."""
        content = write.body if isinstance(write, DesiredObject) else write.fields
        return not contains(self.live.get(write.ref), content | {"metadata": _metadata(content)})


def claim(writes: Writes, run: Run, held: Set[str] = frozenset()) -> ClaimedWrites:
    objects = [_unless_held(desired, held) for desired in writes.objects]
    patches = [_unless_held(patch, held) for patch in writes.patches]
    claimed = ClaimedWrites(live=find_live([*(o.ref for o in objects), *(p.ref for p in patches)], run))
    new = [desired for desired in objects if desired.mode is Mode.WRITE and desired.ref not in claimed.live]
    homeless = _homeless([d for d in new if d.ref.namespace not in writes.namespaces], run, claimed.findings)
    claimed.homeless.update(subject for d in new if d.ref in homeless for subject in d.credentials)
    for desired in (desired for desired in objects if desired.ref not in homeless):
        live = claimed.live.get(desired.ref)
        kept, refusal = claim_object(desired, live, run.owner)
        if refusal:
            claimed.findings.append(_against(desired, refusal))
        if kept:
            claimed.objects.append(kept)
            if kept.mode is not Mode.RELEASE and not contains(live, marked_manifest(kept, live, run.owner)):
                claimed.differing.add(kept.ref)
    for patch in (patch for patch in patches if homeless.isdisjoint(patch.after)):
        live = claimed.live.get(patch.ref)
        if patch.mode is not Mode.WRITE:
            # Without our mark there is nothing of ours to hold, unless it is of the kind that leaves none.
            if live and (patch.retain or patch.edit or OwnerMark.on(live, patch.purpose)):
                claimed.patches.append(patch)
        elif not patch.edit and (refusal := run.owner.patch_refusal(patch, live)):
            claimed.findings.append(_against(patch, refusal))
        else:
            claimed.patches.append(patch)
    return claimed


def claim_object(
    desired: DesiredObject, live: Json | None, owner: Owner
) -> tuple[DesiredObject | None, Finding | None]:
    if desired.mode is Mode.WRITE:
        if (refusal := owner.refusal(desired, live)) is None:
            return desired, None
        return claim_object(replace(desired, mode=Mode.HOLD), live, owner)[0], refusal
    if live is None:
        return None, None
    return desired if owner.owns(live) else replace(desired, mode=Mode.RELEASE), None


def find_live(refs: list[Ref], run: Run) -> dict[Ref, Json]:
    """Kind by kind, so that one that may not be read hides no other."""
    by_kind, live = defaultdict(list), dict[Ref, Json]()
    for ref in refs:
        by_kind[ref.kind].append(ref)
    for kind in sorted(by_kind):
        live |= run.read(partial(Reader.find, refs=by_kind[kind])) or {}
    return live


def marked_manifest(desired: DesiredObject, live: Json | None, owner: Owner) -> Json:
    """What to apply. For a held object, that is the live one, so that nothing but our marks can change."""
    ref, keys = desired.ref, desired.secret_keys if desired.mode is Mode.WRITE else None
    mark = owner.mark_over(OwnerMark.on(live), exists=live is not None, secret_keys=keys)
    body = _as_it_is(live) if live and desired.mode is Mode.HOLD else desired.body
    metadata = _metadata(body) | {"name": ref.name, "annotations": annotations(body) | mark.as_annotations()}
    if ref.namespace:
        metadata["namespace"] = ref.namespace
    return body | {"apiVersion": ref.kind.api_version, "kind": ref.kind.name, "metadata": metadata}


def marked_fields(patch: FieldPatch, live: Json | None, owner: Owner) -> Json:
    """What to merge. Fields that are left behind get no mark."""
    if patch.retain or patch.edit:
        return patch.fields
    mark = owner.mark_over(
        OwnerMark.on(live, patch.purpose),
        exists=patching.has_any(live, patch.fields),
        secret_keys=patch.secret_keys,
    )
    marks = annotations(patch.fields) | mark.as_annotations(patch.purpose)
    return patch.fields | {"metadata": patch.fields.get("metadata", {}) | {"annotations": marks}}


def taken_over(claimed: ClaimedWrites, owner: Owner) -> set[str]:
    """The credentials that were in the cluster before the stack wrote them."""

    def is_adopted(write: DesiredObject | FieldPatch) -> bool:
        live = claimed.live.get(write.ref)
        if isinstance(write, DesiredObject):
            return live is not None and owner.mark_over(OwnerMark.on(live), exists=True).origin == ADOPTED
        mark = OwnerMark.on(marked_fields(write, live, owner), write.purpose)
        return mark is not None and mark.origin == ADOPTED

    return {subject for write in claimed.writes if is_adopted(write) for subject in write.credentials}


def _metadata(content: Json) -> Json:
    return {key: value for key, value in content.get("metadata", {}).items() if value}


def _unless_held(write: SomeWrite, held: Set[str]) -> SomeWrite:
    is_held = write.credentials and not write.shared and all(subject in held for subject in write.credentials)
    return replace(write, mode=Mode.HOLD) if is_held and write.mode is Mode.WRITE else write


def _against(write: Write, finding: Finding) -> Finding:
    return finding.about(write.credentials[0]) if write.credentials and not write.shared else finding


def _homeless(new: list[DesiredObject], run: Run, findings: list[Finding]) -> set[Ref]:
    """The new objects without a namespace to go to. Writing one would fail the update of all others."""
    faults = {}
    for ref, live in run.namespaces(desired.ref.namespace for desired in new).items():
        if dig(live, "metadata", "deletionTimestamp"):
            faults[ref.name] = ("cluster.namespace-terminating", "is being deleted")
        # A test's cluster in memory is offline, and need not have its namespaces.
        elif live is None and ref not in run.pending and not run.offline:
            faults[ref.name] = ("cluster.namespace-missing", "does not exist")
    homeless = [desired for desired in new if desired.ref.namespace in faults]
    for desired in homeless:
        check, state = faults[desired.ref.namespace]
        message = f"It cannot be created, because the namespace {desired.ref.namespace} {state}."
        finding = error(check, desired.key, message, "Create the namespace, or remove the entry.")
        findings.append(_against(desired, finding.isolate()))
    return {desired.ref for desired in homeless}


def _as_it_is(live: Json) -> Json:
    # These hold a copy of the content, would steer the provider, and are an older release's mark.
    dropped = ("kubectl.kubernetes.io/", "pulumi.com/", "clearance/resource")
    kept = {key: value for key, value in annotations(live).items() if not key.startswith(dropped)}
    metadata = {
        "labels": labels(live),
        "annotations": kept,
        "ownerReferences": live["metadata"].get("ownerReferences"),
    }
    return {key: live[key] for key in CONTENT if key in live} | {"metadata": metadata}
