"""Keeps one stack reconciled: after a change in the cluster, and at an interval in any case."""

import time
from collections.abc import Callable
from queue import Empty, SimpleQueue

from clearance.automation.change_feed import ChangeFeed
from clearance.automation.result import Result
from clearance.automation.stack import Stack

_FIRST_BACKOFF_SECONDS = 5
_LONGEST_BACKOFF_SECONDS = 600
# A cluster that never falls quiet must still be reconciled.
_LONGEST_DEBOUNCE_FACTOR = 15


class Watcher:
    def __init__(
        self,
        stack: Stack,
        *,
        interval: float = 3600,
        debounce: float = 2,
        on_notice: Callable[[str], object] = lambda notice: None,
        on_result: Callable[[Result], object] = lambda result: None,
    ) -> None:
        self._stack, self._interval, self._debounce = stack, interval, debounce
        self._on_notice, self._on_result = on_notice, on_result
        # `put` is safe in a signal handler. None only wakes the loop.
        self._changes: SimpleQueue[str | None] = SimpleQueue()
        self._is_stopping = False

    def run(self) -> None:
        """Until `stop`."""
        reason, failures = "start", 0
        while not self._is_stopping:
            self._on_notice(f"Reconciling: {reason}.")
            # A refresh uses the credential in the state. If that was revoked, only a plain `up` replaces it.
            result = self._stack.up(refresh=failures % 2 == 0)
            self._on_result(result)
            if self._is_stopping:
                break
            failures = 0 if result.succeeded else failures + 1
            reason = self._wait(result, next_pause(failures, self._interval))

    def stop(self) -> None:
        """From any thread or a signal handler. A run under way saves its state first."""
        self._is_stopping = True
        self._stack.interrupt()
        self._changes.put(None)

    def _wait(self, result: Result, pause: float) -> str:
        """Why the next run is due."""
        self._changes = SimpleQueue()
        feed = self._feed(result)
        state = "Watching" if result.succeeded else "Backing off"
        self._on_notice(f"{state}. The next run is in {pause:g} s at the latest.")
        # A change may be the cure for a failure, but must not make failing runs follow each other at once.
        quiet = self._debounce if result.succeeded else max(self._debounce, _FIRST_BACKOFF_SECONDS)
        try:
            first = self._next_change(pause)
            latest = time.monotonic() + quiet * _LONGEST_DEBOUNCE_FACTOR
            others = 0
            while first and time.monotonic() < latest and self._next_change(quiet):
                others += 1
        finally:
            if feed:
                feed.close()
        if first:
            return first + (f", and {others} more" if others else "")
        return "the interval has passed" if result.succeeded else "the last run failed"

    def _next_change(self, seconds: float) -> str | None:
        try:
            return None if self._is_stopping else self._changes.get(timeout=seconds)
        except Empty:
            return None

    def _feed(self, result: Result) -> ChangeFeed | None:
        # A child's name is the cluster's, a slash, and the object's key.
        deleted = {f"{c.kind}/{c.name.partition('/')[2]}" for c in result.changes if c.operation == "delete"}
        return self._stack.follow(
            result.footprint.without(deleted),
            self._changes.put,
            lambda cause: self._on_notice(f"Left to the interval. {cause}"),
        )


def next_pause(failures: int, interval: float) -> float:
    if not failures:
        return interval
    return float(min(_FIRST_BACKOFF_SECONDS * 2 ** min(failures - 1, 20), _LONGEST_BACKOFF_SECONDS, interval))
