"""All that the components take from the Pulumi SDK beyond its documented interface. Each has a test."""

import asyncio
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import pulumi
from pulumi.runtime import config, mocks, settings, stack

from clearance.core import process

# The exit status by which a program tells Pulumi's Python host to add no error of its own.
_ALREADY_REPORTED = 32
_POLL_SECONDS = 0.02
# Of the event loop. Each `apply` between an output and the resource that it declares takes a few.
_TURNS = 500
# A task of the program may be one that never ends.
_LONGEST_ANSWER_SECONDS = 120


def is_mocked() -> bool:
    return isinstance(settings.get_monitor(), mocks.MockMonitor)


def config_values() -> dict[str, Any]:
    """All of the stack's config. `Config` gives only the keys that one knows to ask for."""
    return config.get_config_env() | config.CONFIG.get()


def is_unknown(value: object) -> bool:
    return isinstance(value, pulumi.output.Unknown)


def is_protected(resource: pulumi.Resource) -> bool:
    """By its own options, or by a parent's."""
    return bool(resource._protect)


def descendants(resource: pulumi.Resource) -> set[pulumi.Resource]:
    return {found for child in resource._childResources for found in (child, *descendants(child))}


def program_state(key: str) -> dict[str, Any]:
    """A place on the stack's root, since one process may run several programs."""
    state: dict[str, Any] = vars(pulumi.runtime.get_root_resource()).setdefault(f"_clearance_{key}", {})
    return state


def is_in_blocking_invoke() -> bool:
    """Such an invoke runs the event loop, and so our tasks, while the rest of the program has yet to run."""
    return any(frame.f_code.co_name == "_sync_await" for frame, _ in traceback.walk_stack(None))


async def program_has_run() -> None:
    """Waits for the last line of the program's own code."""
    while is_in_blocking_invoke():
        await asyncio.sleep(_POLL_SECONDS)


async def program_is_registered() -> None:
    """Waits for every resource of the program, also for those that it declares as it learns outputs."""
    root, done = pulumi.runtime.get_root_resource(), set[pulumi.Resource]()
    # The entry point that was given to `pulumi.run` may be waiting for something.
    while not getattr(root, "_outputs_registered", True):
        await asyncio.sleep(_POLL_SECONDS)
    while root and (waiting := descendants(root) - done):
        await asyncio.gather(*(resource.urn.future() for resource in waiting))
        done |= waiting
        for _ in range(_TURNS):
            await asyncio.sleep(0)
        await program_has_run()


def program_has_failed() -> bool:
    """The SDK keeps the program's exception to itself until every task has ended, and ours are among them."""
    with settings.SETTINGS.lock:
        outputs = list(settings.SETTINGS.outputs)
    raised = [output.exception() for output in outputs if output.done() and not output.cancelled()]
    for frame in (frame for task in asyncio.all_tasks() for frame in _frames(task)):
        if frame.f_code is stack.run_pulumi_func.__code__:
            raised += [value for value in frame.f_locals.values() if isinstance(value, BaseException)]
    return any(e is not None and not (isinstance(e, SystemExit) and not e.code) for e in raised)


async def program_is_answered() -> None:
    """Waits for invokes and the program's own coroutines, since an `apply` on one may yet declare something.

    A task that waits for an Output is passed over, as that may be one of ours.
    """
    deadline = time.monotonic() + _LONGEST_ANSWER_SECONDS
    while any(map(_awaits_an_answer, asyncio.all_tasks())) and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
    await program_is_registered()


def _awaits_an_answer(task: asyncio.Task[Any]) -> bool:
    modules = [frame.f_globals.get("__name__", "") for frame in _frames(task)]
    packages = [module.partition(".")[0] for module in modules]
    if not modules or "clearance" in packages or stack.__name__ in modules:
        return False
    return "pulumi.runtime.invoke" in modules or packages[-1] != "pulumi"


def _frames(task: asyncio.Task[Any]) -> Iterator[FrameType]:
    """From the outermost coroutine to the one that waits."""
    step: Any = task.get_coro()
    while frame := getattr(step, "cr_frame", None):
        yield frame
        step = step.cr_await


def hide_tracebacks() -> None:
    """A dynamic provider formats whatever its methods raise with the `traceback` module."""
    sys.tracebacklimit = 0


@contextmanager
def ending_quietly() -> Iterator[None]:
    """Around a wait for steps. If one fails, a current engine sends SIGINT, which would print a traceback."""
    if not process.IS_PROGRAM or threading.current_thread() is not threading.main_thread():
        yield
        return
    pending, token = program_state("waits"), object()
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _exit_quietly)
    pending[str(id(token))] = token
    # Not undone after a failure, which is when the signal comes.
    yield
    del pending[str(id(token))]
    if not pending and signal.getsignal(signal.SIGINT) is _exit_quietly:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _exit_quietly(*_: object) -> None:
    os._exit(_ALREADY_REPORTED)
