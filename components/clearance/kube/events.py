"""Kubernetes Events on other people's objects. They bypass `Reader`, so that none starts a run of `watch`."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from clearance.core import clock
from clearance.core.types import Json, dig
from clearance.core.unknown import digest
from clearance.kube.api import FIELD_MANAGER, Api, ApiError, Cause
from clearance.kube.kinds import Kind, Ref
from clearance.kube.metadata import annotations
from clearance.kube.reader import list_all

EVENT = Kind("v1", "Event", "events")

_REPORTER = "clearance/reporter"
# Timestamps have whole seconds, so they cannot tell which of two Events is the later one.
_SEQUENCE = "clearance/sequence"
_MANY_NAMESPACES = 20


@dataclass(frozen=True)
class Event:
    type: Literal["Normal", "Warning"]
    reason: str
    message: str

    def is_like(self, live: Json | None) -> bool:
        return (dig(live, "reason"), dig(live, "message")) == (self.reason, self.message)


class EventLog:
    """The Events of one stack. A failed request raises `ApiError`."""

    def __init__(self, api: Api, stack: str, namespaces: Collection[str]) -> None:
        self._api, self._reporter = api, digest(stack)[:16]
        self._lists_all = len(namespaces) > _MANY_NAMESPACES
        self._listed: set[str] = set()
        self._latest: dict[tuple[str, str], Json] = {}

    def latest(self, about: Ref, uid: str) -> Json | None:
        """None too once the API server has let it expire."""
        if self._lists_all:
            self._lists_all = False
            try:
                self._list("")
            except ApiError as failure:
                if failure.cause is not Cause.FORBIDDEN:
                    raise
        if self._listed.isdisjoint({"", about.namespace}):
            self._list(about.namespace)
        return self._latest.get((about.namespace, uid))

    def add(self, about: Ref, uid: str, event: Event, now: datetime) -> None:
        sequence, time = _sequence(self.latest(about, uid)) + 1, clock.timestamp(now)
        manifest = {
            "metadata": {
                "name": f"{about.name[:200].rstrip('.-')}.{digest(self._reporter + uid)[:10]}-{sequence}",
                "labels": {_REPORTER: self._reporter},
                "annotations": {_SEQUENCE: str(sequence)},
            },
            "involvedObject": {
                "apiVersion": about.kind.api_version,
                "kind": about.kind.name,
                "namespace": about.namespace,
                "name": about.name,
                "uid": uid,
            },
            "type": event.type,
            "reason": event.reason,
            "message": event.message,
            "source": {"component": FIELD_MANAGER},
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        }
        self._api.send("POST", EVENT.path(about.namespace), str(about), manifest)

    def _list(self, namespace: str) -> None:
        listing = list_all(self._api, EVENT, namespace, {"labelSelector": f"{_REPORTER}={self._reporter}"})
        for item in sorted(listing.items if listing else (), key=_sequence):
            self._latest[item["metadata"]["namespace"], dig(item, "involvedObject", "uid")] = item
        self._listed.add(namespace)


def _sequence(event: Json | None) -> int:
    """A tenant can write Events too."""
    text = annotations(event).get(_SEQUENCE, "")
    return int(text) if text.isdecimal() and len(text) < 10 else 0
