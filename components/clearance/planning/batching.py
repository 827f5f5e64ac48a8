"""Writes many objects without the engine's help: only those that differ, side by side."""

import json
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, error, warning
from clearance.core.types import Json
from clearance.core.unknown import UNKNOWN, digest, is_unknown
from clearance.kube import read_set
from clearance.kube.api import FIELD_MANAGER, Api, ApiError
from clearance.kube.kinds import NAMESPACE, Ref
from clearance.kube.metadata import annotations
from clearance.planning.claims import ClaimedWrites, marked_manifest
from clearance.planning.domain import Domain
from clearance.planning.ownership import REVISION, Owner
from clearance.planning.plan import DesiredObject, Mode
from clearance.planning.run import Run

_AT_ONCE = 16
_APPLY = {"fieldManager": FIELD_MANAGER, "force": "true", "fieldValidation": "Strict"}
_MOST_FAILURES = 10
_MOST_CHANGES = 100
# Without the cluster, there is no telling how many of them would change.
_MOST_OBJECTS = 300
_as_text = json.JSONEncoder(sort_keys=True).encode

Due = tuple[Ref, Json]


def due(claimed: ClaimedWrites, owner: Owner) -> list[Due]:
    """The manifests to apply."""
    found = []
    for desired in (desired for desired in claimed.objects if desired.mode is not Mode.RELEASE):
        assert not any(isinstance(other, Ref) for other in desired.after), "a batch has no order"
        live = claimed.live.get(desired.ref)
        revision = {REVISION: _revision(desired)} if desired.mode is Mode.WRITE else {}
        if desired.ref in claimed.differing or not revision.items() <= annotations(live).items():
            manifest = marked_manifest(desired, live, owner)
            manifest["metadata"]["annotations"] |= revision
            found.append((desired.ref, manifest))
    return found


def one_by_one(claimed: ClaimedWrites) -> int:
    """How many steps the engine would take. An object that leaves a batch needs a resource of its own."""
    return sum(
        desired.ref in claimed.differing
        or annotations(claimed.live.get(desired.ref)).get(REVISION) == _revision(desired)
        for desired in claimed.objects
        if desired.mode is Mode.WRITE
    )


def too_slow(earlier: int, count: int, domain: Domain[Any], run: Run) -> list[Finding]:
    """A warning if `count` takes the run past the limit. The engine saves the whole state for each object."""
    most, total = _MOST_CHANGES if run.reader else _MOST_OBJECTS, earlier + count
    if not earlier <= most < total:
        return []
    message = f"This run writes at least {total:,} objects one by one, which is slow."
    remedy = "Set `batch: true` in clearance:deployers and clearance:gcp, or split the stack."
    return [warning(f"{domain.name}.batch", domain.key, message, remedy, breaks=False)]


def apply_all(api: Api, manifests: Sequence[Due]) -> Iterator[int]:
    """Yields how many are done. One that the server refuses stops no other, and fails the run at the end."""
    failures: list[Finding] = []
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            for count, failure in enumerate(pool.map(partial(_apply, api), manifests), start=1):
                failures += failure.findings if failure else ()
                if len(failures) >= _MOST_FAILURES:
                    break
                yield count
        finally:
            pool.shutdown(cancel_futures=True)
    if failures:
        raise ClearanceError(*failures)


def create_namespaces(api: Api, names: Iterable[str]) -> None:
    """Without any field or mark, so that they are nobody's."""
    bare = {"apiVersion": NAMESPACE.api_version, "kind": NAMESPACE.name}
    list(apply_all(api, [(NAMESPACE.ref("", n), bare | {"metadata": {"name": n}}) for n in sorted(names)]))


def _revision(desired: DesiredObject) -> str:
    """Without it, a label that is no longer wanted would not count as a difference."""
    text = _as_text(desired.body)
    return UNKNOWN if is_unknown(text) else digest(text)[:16]


def _apply(api: Api, item: Due) -> ClearanceError | None:
    ref, manifest = item
    try:
        written = api.apply(ref.path, str(ref), manifest, _APPLY)
    except ApiError as failure:
        return failure
    if written is None:
        message = "Its namespace does not exist."
        return ClearanceError(error("cluster.namespace-missing", str(ref), message, "Create it first."))
    read_set.note_write(ref, written["metadata"])
    return None
