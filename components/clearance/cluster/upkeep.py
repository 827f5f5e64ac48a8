"""What the dynamic providers do in the cluster, from their stored properties, also when no program runs."""

import json
import sys
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.report import printable, some
from clearance.core.types import Json
from clearance.kube.api import Api, unless_abandoned
from clearance.kube.connection import Connection, read_uid
from clearance.kube.identity import KEY, wrong_cluster
from clearance.kube.reader import Reader
from clearance.planning.domain import load_domain
from clearance.planning.ledger import Record, decode_records, encode_records, latest_in, uncovered
from clearance.planning.marks import Ending, Holdings
from clearance.planning.ownership import Owner
from clearance.planning.removal import KEPT, still_remembered
from clearance.planning.run import Run, Stage

_MOST_NAMED = 10
_HEADINGS = {
    Ending.DELETED: "Deleted",
    Ending.RELEASED: "Released, since it was taken over or is in use",
}


class _WrongClusterError(ClearanceError):
    pass


def reconnect(props: Json) -> Api:
    """The cluster in `props`, provided that the kubeconfig still leads there."""
    api, found = _open(props["connection"])
    if found and props.get("clusterUid") not in (None, "", found):
        message = wrong_cluster(props["clusterUid"], found)
        remedy = "Switch back to the stack's own kubeconfig or context."
        raise _WrongClusterError(error("cluster.identity", KEY, message, remedy))
    return api


def refuse_another_cluster(props: Json) -> None:
    try:
        reconnect(props)
    except _WrongClusterError:
        raise
    except ClearanceError:
        # Nothing can be deleted from a cluster that cannot be reached, and the objects will say so.
        return


def refuse_a_move(olds: Json, news: Json) -> None:
    """The `Cluster` guards the stack's own cluster. This guards a ledger's `target`, or its absence."""
    old, new = olds.get("clusterUid"), news["clusterUid"]
    if not (old and new and isinstance(new, str)) or new in (old, news.get("moveTo")):
        return
    with suppress(ClearanceError):
        if not _holdings(olds).still_held(decode_records(olds["records"])):
            return
    remedy = f'Restore `target`. To leave that cluster behind as it is, set `moveTo: "{new}"` in `target`.'
    key = load_domain(news["domain"]).key
    raise ClearanceError(error("cluster.identity", key, wrong_cluster(old, new), remedy))


def carried_over(before: str, ledger: Json) -> str | None:
    """The ledger's records together with the earlier ones that it must not forget, if there are any."""
    current = decode_records(ledger["records"])
    rest = uncovered(decode_records(before), current)
    # What cannot be looked for now is forgotten by a later run.
    with suppress(ClearanceError):
        if rest and isinstance(ledger["connection"], str):
            reader, prune = Reader(reconnect(ledger)), ledger["prune"]
            run = Run(owner=_owner(ledger), project_dir=Path(), stage=Stage.UP, reader=reader, prune=prune)
            rest = still_remembered(rest, current, ledger["hasList"], load_domain(ledger["domain"]), run)
    return encode_records([*current, *rest]) if rest else None


def destroy(ledger: Json) -> None:
    records = decode_records(ledger["records"])
    if _are_retained(records):
        return
    with unless_abandoned():
        ended = _holdings(ledger).destroy(records)
        # The engine shows what a provider prints, and has no other way for it to speak.
        for name in sorted(ended, key=lambda name: (ended[name], name)):
            sys.stdout.write(printable(f"{_HEADINGS[ended[name]]}: {name}") + "\n")
        sys.stdout.flush()


def refuse_to_drop(lock: Json) -> None:
    """While the component still delivers something."""
    records, left = decode_records(lock["records"]), []
    with unless_abandoned():
        left = [] if _are_retained(records) else _holdings(lock).still_held(records)
    left += [record for record in latest_in(records).values() if record.is_only_grants]
    if names := sorted({record.label or record.subject for record in left}):
        message = (
            "This run would drop or replace the component, which still delivers "
            f"{some(names, _MOST_NAMED)}. Nothing of it was removed."
        )
        needs_prune = any(r.source or any(p.is_precious for p in r.places) for r in left)
        remedy = (
            "Declare it again. To remove it on purpose, run one `up` with this line in its place"
            f"{', and with `prune=True` on its Cluster' * needs_prune}:\n{lock['emptied']}"
        )
        raise ClearanceError(error(KEPT, lock["component"], message, remedy))


def knows_the_doomed(old: Json, new: Json) -> bool:
    """Whether the old sweep has a record of all that the new one is to remove."""
    return _claims(new["doomed"]) <= _claims(old["records"])


def sweep(props: Json, *, at_once: bool) -> None:
    if spared := decode_records(props["spared"]):
        _holdings(props).restore(spared)
    if (doomed := decode_records(props["doomed"])) and at_once:
        _holdings(props).remove(doomed, only_retired=False)
    elif doomed:
        _holdings(props).retire(doomed)


def remove_retired(props: Json) -> None:
    records = decode_records(props.get("records"))
    with unless_abandoned():
        if not _are_retained(records):
            _holdings(props).remove(records, only_retired=True)


def _are_retained(records: list[Record]) -> bool:
    return all(place.retain for record in records for place in record.places)


def _claims(text: str) -> set[str]:
    return {
        key
        for record in decode_records(text)
        for key in record.claims(replace(p, ref=p.belongs_to or p.ref) for p in record.places)
    }


def _holdings(props: Json) -> Holdings:
    return Holdings(reconnect(props), _owner(props), load_domain(props["domain"]).rules)


def _owner(props: Json) -> Owner:
    stored = json.loads(props["owner"])
    return Owner(stored["name"], holder=stored.get("holder", ""))


@cache
def _open(connection: str) -> tuple[Api, str | None]:
    api = Connection.from_json(json.loads(connection)).open()
    return api, read_uid(api)
