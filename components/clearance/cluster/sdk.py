"""All that the components take from the Pulumi SDK beyond its documented interface. Each has a test."""

import asyncio
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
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
# A coroutine of the program may be one that never ends.
_LONGEST_COROUTINE_SECONDS = 30
# The SDK's coroutines that call the engine. While one waits for its inputs, it is in a deeper frame.
_ENGINE_CALLS = {"do_register", "do_read", "do_get", "do_exists", "do_invoke", "do_call"}


def is_mocked() -> bool:
    return isinstance(settings.get_monitor(), mocks.MockMonitor)


def forget_earlier_outputs() -> None:
    """Mocked programs share one set of pending Outputs, so what a failed one left would fail the next."""
    settings.SETTINGS.outputs = set()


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


async def program_is_declared() -> bool:
    """Waits until nothing is under way that an `apply` could yet turn into a resource.

    A task that waits for an Output is passed over, as that may be one of ours. False if a coroutine of
    the program has outlasted our patience.
    """
    root, deadline = pulumi.runtime.get_root_resource(), time.monotonic() + _LONGEST_COROUTINE_SECONDS
    ours = asyncio.current_task()

    def is_busy(*, is_patient: bool = False) -> bool:
        # The entry point that was given to `pulumi.run` may be waiting for something.
        if is_in_blocking_invoke() or not getattr(root, "_outputs_registered", True):
            return True
        is_patient = is_patient or time.monotonic() < deadline
        stacks = filter(None, (list(_frames(task)) for task in asyncio.all_tasks() - {ours}))
        return any(_will_end(frames) or (is_patient and _is_the_users(frames)) for frames in stacks)

    while True:
        while is_busy():
            await asyncio.sleep(_POLL_SECONDS)
        for _ in range(_TURNS):
            await asyncio.sleep(0)
        if not is_busy():
            return not is_busy(is_patient=True)


def program_has_failed() -> bool:
    """The SDK keeps the program's exception to itself until every task has ended, and ours are among them."""
    with settings.SETTINGS.lock:
        outputs = list(settings.SETTINGS.outputs)
    raised = [output.exception() for output in outputs if output.done() and not output.cancelled()]
    for frame in (frame for task in asyncio.all_tasks() for frame in _frames(task)):
        if frame.f_code is stack.run_pulumi_func.__code__:
            raised += [value for value in frame.f_locals.values() if isinstance(value, BaseException)]
    return any(e is not None and not (isinstance(e, SystemExit) and not e.code) for e in raised)


def _will_end(frames: Sequence[FrameType]) -> bool:
    """A call of the engine, or our own work for another `Cluster`."""
    packages, waiting = _packages(frames), frames[-1].f_code
    if packages[-1] == "pulumi":
        return waiting.co_name in _ENGINE_CALLS
    return "clearance" in packages and waiting is asyncio.to_thread.__code__


def _is_the_users(frames: Sequence[FrameType]) -> bool:
    packages = _packages(frames)
    is_main = any(frame.f_globals is vars(stack) for frame in frames)
    # gRPC's compiled tasks, which serve transforms and hooks for the whole run, name no module.
    return not (is_main or "clearance" in packages or packages[-1] in ("pulumi", ""))


def _packages(frames: Sequence[FrameType]) -> list[str]:
    return [frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames]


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
