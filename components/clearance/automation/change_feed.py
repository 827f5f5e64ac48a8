"""Watches what a run read and wrote, and tells when the cluster no longer is as the run left it."""

import threading
import time
from collections.abc import Callable

from clearance.core.types import Json
from clearance.kube.api import Api, ApiError, Cause
from clearance.kube.kinds import Ref
from clearance.kube.kubeconfig import Access, KubeconfigError
from clearance.kube.read_set import ReadScope, ReadSet, version
from clearance.kube.reader import list_all

_SHORTEST_WATCH_SECONDS, _LONGEST_WATCH_SECONDS = 3, 60
_UNSERVED_KIND_SECONDS = 60
_LONGEST_RETRY_SECONDS = 15
# A role may be granted later, and a token file renewed.
_LONGEST_REFUSED_RETRY_SECONDS = 300
_REFUSALS = (Cause.FORBIDDEN, Cause.REJECTED, Cause.UNTRUSTED)


class ChangeFeed:
    """A thread for each scope. After any break it lists again, so no change is missed."""

    def __init__(
        self,
        access: Access,
        read_set: ReadSet,
        on_change: Callable[[str], object],
        on_blind: Callable[[str], object],
    ) -> None:
        self._access, self._read_set = access, read_set
        self._on_change, self._on_blind = on_change, on_blind
        self._closed, self._opened = threading.Event(), time.monotonic()
        self._api: Api | None = None
        self._lock = threading.Lock()
        self._reported: set[tuple[Ref, str]] = set()
        self.refused: dict[ReadScope, str] = {}
        """What cannot be watched for now, and why."""
        for scope in read_set.found:
            threading.Thread(target=self._follow, args=(scope,), daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _follow(self, scope: ReadScope) -> None:
        pause, was_refused = 0.0, False
        while not self._closed.wait(pause):
            start, is_refused = time.monotonic(), False
            try:
                if not self._list_and_watch(scope):
                    self._closed.wait(_UNSERVED_KIND_SECONDS)
            except (ApiError, KubeconfigError) as failure:
                is_refused = isinstance(failure, KubeconfigError) or failure.cause in _REFUSALS
                # Once is no news: an API server that is starting refuses everyone.
                if is_refused and was_refused:
                    self._tell_refusal(scope, failure.message)
            longest = _LONGEST_REFUSED_RETRY_SECONDS if is_refused else _LONGEST_RETRY_SECONDS
            lasted = time.monotonic() - start > _LONGEST_RETRY_SECONDS
            pause, was_refused = 0 if lasted else min(pause * 2 or 0.5, longest), is_refused

    def _tell_refusal(self, scope: ReadScope, cause: str) -> None:
        with self._lock:
            is_news = cause not in self.refused.values()
            self.refused[scope] = cause
        if is_news and not self._closed.is_set():
            self._on_blind(cause)

    def _list_and_watch(self, scope: ReadScope) -> bool:
        """False if the kind is not served."""
        with self._lock:
            api = self._api = self._api or Api(self._access)
        selectors = _selectors(scope)
        listing = list_all(api, scope.kind, scope.namespace, selectors, keep=scope.covers)
        present = {ref: item["metadata"] for ref, item in listing.objects.items()} if listing else {}
        for ref in self._read_set.expected(scope) | present.keys():
            self._see(ref, present.get(ref))
        since = listing.resource_version if listing else None
        while since and not self._closed.is_set():
            since = self._watch(api, scope, selectors, since)
            with self._lock:
                self.refused.pop(scope, None)
        return listing is not None

    def _watch(self, api: Api, scope: ReadScope, selectors: dict[str, str], since: str) -> str | None:
        """The version to go on from, or None if the watch has expired or was cut short."""
        query = selectors | {"watch": "true", "resourceVersion": since, "allowWatchBookmarks": "true"}
        start = time.monotonic()
        # A closed feed's threads stay until the server ends their watches. If those are no longer than the
        # feed is old, runs in quick succession pile none up.
        seconds = min(max(int(start - self._opened), _SHORTEST_WATCH_SECONDS), _LONGEST_WATCH_SECONDS)
        for event in api.events(scope.kind.path(scope.namespace), scope.kind.name, query, seconds):
            if event["type"] == "ERROR" or self._closed.is_set():
                return None
            metadata = event["object"]["metadata"]
            since = metadata["resourceVersion"]
            if event["type"] != "BOOKMARK" and scope.covers(ref := scope.kind.ref_of(event["object"])):
                self._see(ref, None if event["type"] == "DELETED" else metadata)
        return since if time.monotonic() - start > seconds / 2 else None

    def _see(self, ref: Ref, metadata: Json | None) -> None:
        if metadata and self._read_set.knows(ref, metadata):
            return
        state = (ref, version(metadata) if metadata else "")
        if state not in self._reported and not self._closed.is_set():
            self._reported.add(state)
            self._on_change(f"{ref} {'changed' if metadata else 'was deleted'}")


def _selectors(scope: ReadScope) -> dict[str, str]:
    """By name where there is one, since that is what a role with `resourceNames` allows."""
    if scope.keys and len(scope.keys) == 1:
        return {"fieldSelector": f"metadata.name={next(iter(scope.keys)).rpartition('/')[2]}"}
    return {"labelSelector": scope.labels} if scope.labels else {}
