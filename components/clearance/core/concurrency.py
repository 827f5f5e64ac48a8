"""Runs blocking checks side by side, and gives up on those that stall."""

import contextvars
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Task(Generic[Result]):
    run: Callable[[], Result]
    seconds: float
    if_stalled: Callable[[], Result]
    """Gives the result when `run` has not returned in time."""


def run_tasks(tasks: Sequence[Task[Result]], width: int = 64) -> Iterator[tuple[int, Result]]:
    """Yield each task's index and result as it ends. Stop iterating to start no more.

    A thread pool will not do: a call that is stuck in an SDK would hold a worker, and the process, for ever.
    """
    waiting = deque(enumerate(tasks))
    deadlines: dict[int, float] = {}
    ended: SimpleQueue[tuple[int, Result | Exception]] = SimpleQueue()

    def work(index: int) -> None:
        try:
            ended.put((index, tasks[index].run()))
        except Exception as failure:
            ended.put((index, failure))

    while waiting or deadlines:
        while waiting and len(deadlines) < width:
            index, task = waiting.popleft()
            deadlines[index] = time.monotonic() + task.seconds
            threading.Thread(target=contextvars.copy_context().run, args=(work, index), daemon=True).start()
        soonest = min(deadlines, key=deadlines.__getitem__)
        try:
            index, result = ended.get(timeout=max(deadlines[soonest] - time.monotonic(), 0))
        except Empty:
            index, result = soonest, tasks[soonest].if_stalled()
        if deadlines.pop(index, None) is None:
            continue
        if isinstance(result, Exception):
            raise result
        yield index, result
