"""The list of a `Cluster`'s components, and the stops for state that a run cannot migrate safely."""

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.probe import Verdict
from clearance.core.types import Json
from clearance.kube.identity import KEY

UPGRADE = "cluster.upgrade"
RUN_UPGRADE = "Run `clearance upgrade` in the project's folder, and then this command again."


def list_slots(request: Json, memory: Json) -> Verdict:
    """Remembers the stack program's sections, so that one that leaves the config can be declared empty."""
    if request["predatesLedgers"] and not memory:
        message = "An earlier release wrote this state, and did not record which credentials must stay."
        raise ClearanceError(error(UPGRADE, KEY, message, RUN_UPGRADE))
    slots = memory.get("slots", {}) | request["slots"]
    return Verdict(result=slots, memory={"slots": slots})


def find_unclaimed(request: Json, memory: Json) -> Verdict:
    """A ledger from before 0.2 has no lock. If no component took it over, the engine would destroy it."""
    message = "This component has a ledger from an earlier release, but the program has not declared it yet."
    remedy = (
        "For one `up`, declare it outside any `apply`, empty if need be. "
        "To delete what it delivered, set `prune=True` on its Cluster."
    )
    unclaimed = () if request["prune"] else sorted(memory.get("slots", {}).keys() - request["slots"])
    return Verdict([error(UPGRADE, slot, message, remedy) for slot in unclaimed])
