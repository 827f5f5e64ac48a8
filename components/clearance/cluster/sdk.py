"""All that the components take from the Pulumi SDK beyond its documented interface. Each has a test."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import grpc
import pulumi
from pulumi.runtime import config, mocks, settings
from pulumi.runtime.proto import resource_pb2

from clearance.core import process

# The exit status by which a program tells Pulumi's Python host to add no error of its own.
_ALREADY_REPORTED = 32
_NO_FUNCTION = "pulumi-python:dynamic/clearance:start"


def start_providers() -> None:
    """Has the engine start the dynamic providers' process, while the program is still being imported.

    The engine starts it for the first request that names it. This one is refused, and changes nothing.
    """
    monitor: Any = settings.get_monitor()

    def ask() -> None:
        with suppress(grpc.RpcError):
            monitor.Invoke(resource_pb2.ResourceInvokeRequest(tok=_NO_FUNCTION))

    # Not a daemon: a program that fails at once must not end while that process is half started.
    threading.Thread(target=ask).start()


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
