"""Which cluster this is: the UID of `kube-system`, which lasts as long as the cluster does."""

from clearance.core.errors import ClearanceError
from clearance.core.findings import error, ok, skipped
from clearance.core.probe import Verdict
from clearance.core.types import Json

KEY = "clearance:cluster"
FIRST_MEMORY = {"format": 2}
"""What a new stack starts with. One from the first release never has it."""
_CHECK = "cluster.identity"


def compare(request: Json, memory: Json) -> Verdict:
    """The probe that holds a stack to the cluster of its first `up`."""
    uid, remembered = request["uid"], memory.get("uid")
    # With the UID in the result, the check changes with it, and its outputs never have an outdated one.
    result: Json = {"uid": uid or remembered} | ({} if memory.get("format") else {"predatesLedgers": True})
    if uid is None:
        message = "Clearance cannot check that this is the cluster which the stack has written to."
        return Verdict(
            [skipped(_CHECK, KEY, message, "Grant `get` on the namespace kube-system.")], result, memory
        )
    if remembered not in (None, uid) and request["moveTo"] != uid:
        remedy = f'Switch to the right kubeconfig or context. To move the stack here, set `moveTo: "{uid}"`.'
        raise ClearanceError(error(_CHECK, KEY, wrong_cluster(remembered, uid), remedy))
    return Verdict([ok(_CHECK, KEY, "This is the stack's own cluster.")], result, memory | {"uid": uid})


def wrong_cluster(remembered: str, found: str) -> str:
    return f"This is not the stack's cluster: its kube-system has the UID {found}, not {remembered}."
