"""Makes, stamps and revokes token Secrets."""

import secrets
import time
from collections.abc import Iterable, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from clearance.core import clock
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.refs import Ref
from clearance.core.types import Json
from clearance.deployers.read import tokens
from clearance.deployers.read.tokens import LiveDeployer, Token, deployers_in
from clearance.kube import read_set, review
from clearance.kube.api import FIELD_MANAGER, Api, ApiError, Cause
from clearance.kube.kinds import DEPLOYMENT, SECRET
from clearance.kube.kubeconfig import Access
from clearance.kube.metadata import annotations
from clearance.kube.reader import Reader
from clearance.planning.issued import subject_of_deployer
from clearance.planning.ownership import CREATED, Owner, OwnerMark

_AT_ONCE = 16
_FILLING_SECONDS = 60
# An API server remembers for ten seconds that it has accepted a token.
_REFUSAL_SECONDS = 60


def issue(api: Api, accounts: Sequence[Ref], anew: Sequence[Ref], owner: Owner) -> dict[Ref, Token]:
    """The current token of each ServiceAccount, which for those in `anew` is a new one."""
    namespace = accounts[0].namespace
    live = deployers_in(namespace, Reader(api))
    if vanished := [ref for ref in accounts if ref not in live]:
        message = "It was deleted during the run, or the run has left it out."
        raise ClearanceError(error("cluster.vanished", str(vanished[0]), message, "Run `up` again."))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(lambda ref: _make(api, live[ref], owner), anew))
    deadline, pause = time.monotonic() + _FILLING_SECONDS + len(anew), 0.05
    while True:
        now = deployers_in(namespace, Reader(api))
        found = {ref: t for ref in accounts if ref in now and (t := now[ref].current) and t.value}
        if len(found) == len(accounts):
            return found
        if time.monotonic() > deadline:
            subject = subject_of_deployer(min(set(accounts) - found.keys()).name)
            message = "Kubernetes has not filled in its token Secret. Any earlier token still works."
            remedy = "Check that kube-controller-manager runs its token controller, and run `up` again."
            raise ClearanceError(error("deployer.no-token", subject, message, remedy))
        time.sleep(pause := min(pause * 2, 2))


def _make(api: Api, deployer: LiveDeployer, owner: Owner) -> None:
    account, last = deployer.ref, deployer.current
    notes = {
        tokens.ACCOUNT_NAME: account.name,
        tokens.ACCOUNT_UID: deployer.account["metadata"]["uid"],
        tokens.SERIAL: str(last.serial + 1 if last else 1),
        tokens.ISSUED: clock.timestamp(clock.now()),
    }
    metadata = {
        # A token is tied to its Secret's name, so a name that came back would revive a revoked token.
        "name": f"{account.name}-token-{secrets.token_hex(6)}",
        "namespace": account.namespace,
        "labels": {tokens.LABEL: account.name},
        "annotations": notes | _mark(owner).as_annotations(),
    }
    manifest = {"apiVersion": "v1", "kind": SECRET.name, "type": tokens.TOKEN_TYPE, "metadata": metadata}
    subject, query = subject_of_deployer(account.name), {"fieldManager": FIELD_MANAGER}
    api.send("POST", SECRET.path(account.namespace), subject, manifest, query=query)


def stamp(
    api: Api, deployers: Iterable[LiveDeployer], served: Mapping[str, Set[str]], owner: Owner, now: datetime
) -> None:
    """Notes that each current token is delivered, and to whom. It also takes back a failed run's marks."""
    changes: list[tuple[Ref, dict[str, str]]] = []
    for deployer in deployers:
        accounts = served.get(subject_of_deployer(deployer.ref.name), frozenset())
        for token in deployer.tokens:
            notes = {} if OwnerMark.on(token.manifest) == _mark(owner) else _mark(owner).as_annotations()
            if token is deployer.current and not token.delivered:
                notes[tokens.DELIVERED] = clock.timestamp(now)
            if token is deployer.current and token.serves != accounts:
                notes[tokens.SERVES] = " ".join(sorted(accounts))
            changes += [(token.ref, notes)] * bool(notes)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(lambda change: _annotate(api, *change), changes))


def ask_for_rotation(api: Api, account: Ref) -> None:
    """The request is in the cluster, so that the next run carries it out if this one is killed."""
    if (live := deployers_in(account.namespace, Reader(api)).get(account)) and live.current:
        _annotate(api, live.current.ref, {tokens.ROTATE: clock.timestamp(clock.now())})


def revoke(api: Api, account: Ref) -> list[Ref]:
    """Deletes every token Secret of the account, whoever made it, and waits until each is refused."""
    listed = Reader(api).list(SECRET, account.namespace, fields=f"type={tokens.TOKEN_TYPE}") or ()
    ended = [Token(each) for each in listed if annotations(each).get(tokens.ACCOUNT_NAME) == account.name]
    for token in ended:
        api.send("DELETE", token.ref.path, str(token.ref))
    deadline = time.monotonic() + _REFUSAL_SECONDS
    for token in (each for each in ended if each.value):
        while _is_accepted(Api(Access(api.access.cluster, {"token": token.value}))):
            if time.monotonic() > deadline:
                message = f"It was deleted {_REFUSAL_SECONDS} seconds ago, but its token is still accepted."
                remedy = f"Delete {account}, which ends all its tokens, and run `pulumi up`."
                raise ClearanceError(error("deployer.old-token", str(token.ref), message, remedy))
            time.sleep(1)
    return [token.ref for token in ended]


def _is_accepted(api: Api) -> bool:
    try:
        review.allows(api, "get", DEPLOYMENT, "default")
    except ApiError as failure:
        if failure.cause is not Cause.REJECTED:
            raise
        return False
    return True


def _mark(owner: Owner) -> OwnerMark:
    return OwnerMark(owner.name, owner.holder, CREATED)


def _annotate(api: Api, ref: Ref, notes: Json) -> None:
    if written := api.merge_patch(ref.path, str(ref), {"metadata": {"annotations": notes}}):
        read_set.note_write(ref, written["metadata"])
