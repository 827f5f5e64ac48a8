"""What the dynamic providers share: reaching the cluster from state, also when no program runs."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import ClassVar

from pulumi import dynamic

from clearance.cluster import engine, sdk
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.types import Json
from clearance.kube import identity
from clearance.kube.api import Api
from clearance.kube.connection import KEY, Connection


class WrongClusterError(ClearanceError):
    pass


class EchoProvider(dynamic.ResourceProvider):
    """Keeps its inputs as its outputs, since those are all that `read` and `delete` are given."""

    serialize_as_secret_always = False
    compared: ClassVar[tuple[str, ...]] = ("connection", "clusterUid")

    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        return dynamic.DiffResult(changes=any(_olds.get(key) != _news.get(key) for key in self.compared))

    def create(self, props: Json) -> dynamic.CreateResult:
        return dynamic.CreateResult("guard", dict(props))

    def update(self, _id: str, _olds: Json, _news: Json) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(dict(_news))


def reconnect(props: Json) -> Api:
    """The cluster in `props`, provided that the kubeconfig still leads there."""
    api, found = _open(props["connection"])
    if found and props.get("clusterUid") not in (None, "", found):
        message = identity.wrong_cluster(props["clusterUid"], found)
        remedy = "Switch back to the stack's own kubeconfig or context."
        raise WrongClusterError(error("cluster.identity", KEY, message, remedy))
    return api


# The engine starts one process for all dynamic providers of a run, and deletes after all checks.
_declared: dict[str, set[str]] = {}


def note_declared(props: Json, keys: Iterable[str]) -> None:
    """From `check`. A resource whose URN has changed is made anew, and then the old one is deleted."""
    _declared.setdefault(_cluster_of(props), set()).update(keys)


def still_declared(props: Json) -> set[str] | None:
    """For `delete`: what this very run delivers to the same cluster. None if it has no use for that one."""
    return _declared.get(_cluster_of(props))


def _cluster_of(props: Json) -> str:
    return str(props.get("clusterUid") or props["connection"])


@contextmanager
def without_traceback() -> Iterator[None]:
    """Decorates a provider's method. Pulumi formats whatever that raises with the `traceback` module."""
    try:
        yield
    except ClearanceError as failure:
        sdk.hide_tracebacks()
        raise failure from None


@without_traceback()
def refuse_a_skipped_cluster(props: Json) -> None:
    """For the `delete` of what goes first. The engine then spares all that this depends on."""
    if still_declared(props) is not None:
        return
    command = engine.command_line()
    if ("up" in command or "update" in command) and engine.may_skip_resources(command):
        message = "The `Cluster` is missing, but may be in the `apply` of a resource that this run skipped."
        raise ClearanceError(error("cluster.kept", KEY, message, engine.RUN_WHOLE))


@cache
def _open(connection: str) -> tuple[Api, str | None]:
    api = Connection.from_json(json.loads(connection)).open()
    return api, identity.read_uid(api)
