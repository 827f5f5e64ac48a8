"""Sets, reads back and removes our fields in someone else's object."""

from typing import Any

from clearance.core import clock
from clearance.core.types import Json, dig
from clearance.kube import read_set
from clearance.kube.api import Api, ApiError
from clearance.kube.kinds import Ref

_CONFLICT_ATTEMPTS = 5


def write(api: Api, ref: Ref, fields: Json) -> bool:
    """False if the target does not exist."""
    if conditions := dig(fields, "status", "conditions"):
        return _write_conditions(api, ref, conditions)
    if written := api.merge_patch(ref.path, str(ref), fields):
        read_set.note_write(ref, written["metadata"])
    return written is not None


def current(live: Json, fields: Json) -> Json:
    """The live values of `fields`, in the same shape."""
    if conditions := dig(fields, "status", "conditions"):
        present = {entry.get("type"): entry for entry in reversed(dig(live, "status", "conditions") or [])}
        return {"status": {"conditions": [_project(present.get(c["type"]), c) for c in conditions]}}
    projected: Json = _project(live, fields)
    return projected


def removal(old: Json, new: Json) -> Json:
    """The merge patch that sets `new`, and removes the leaves that only `old` has."""
    patch = dict(new)
    for key, value in old.items():
        if isinstance(value, dict) and isinstance(new.get(key, {}), dict):
            patch[key] = removal(value, new.get(key, {}))
        elif key not in new:
            patch[key] = None
    return patch


def merge_conditions(present: list[Json], ours: list[Json], now: str) -> list[Json]:
    """Other entries keep their place, and `lastTransitionTime` moves only with the status."""
    merged = list(present)
    for condition in ours:
        index = next(
            (i for i, entry in enumerate(merged) if entry.get("type") == condition["type"]), len(merged)
        )
        old = merged[index] if index < len(merged) else {}
        since = old.get("lastTransitionTime") if old.get("status") == condition["status"] else None
        merged[index : index + 1] = [condition | {"lastTransitionTime": since or now}]
    return merged


def _project(live: Any, shape: Any) -> Any:
    if not isinstance(shape, dict):
        return live
    return {key: _project(dig(live, key), value) for key, value in shape.items()}


def _write_conditions(api: Api, ref: Ref, ours: list[Json], attempts: int = _CONFLICT_ATTEMPTS) -> bool:
    if (live := api.get(ref.path, str(ref))) is None:
        return False
    present = dig(live, "status", "conditions") or []
    # A merge patch replaces a list whole, so it must fail if someone wrote since our read.
    patch = {
        "metadata": {"resourceVersion": live["metadata"]["resourceVersion"]},
        "status": {"conditions": merge_conditions(present, ours, clock.timestamp(clock.now()))},
    }
    try:
        return api.merge_patch(f"{ref.path}/status", str(ref), patch) is not None
    except ApiError as failure:
        if failure.status != 409 or attempts == 1:
            raise
    return _write_conditions(api, ref, ours, attempts - 1)
