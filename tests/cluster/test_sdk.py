"""What we take from the SDK beyond its documented interface. A new SDK that changes it fails here."""

import signal
import threading
import traceback
from types import SimpleNamespace

import grpc
import pulumi

from clearance.cluster import sdk
from clearance.core import process
from tests.support.mocks import run_mocked


def component(name, **options):
    return pulumi.ComponentResource("test:index:Thing", name, None, pulumi.ResourceOptions(**options))


def test_protection_children_and_state_are_those_of_the_program():
    def program():
        guarded, plain = component("guarded", protect=True), component("plain")
        child = component("child", parent=guarded)
        grandchild = component("grandchild", parent=child)
        assert [sdk.is_protected(resource) for resource in (grandchild, plain)] == [True, False]
        assert sdk.descendants(guarded) == {child, grandchild}
        assert (sdk.is_mocked(), sdk.program_state("test")) == (True, {})
        sdk.program_state("test")["seen"] = True
        assert sdk.program_state("test") == {"seen": True}

    run_mocked(program)
    run_mocked(program)


def test_an_unknown_and_the_whole_config_can_be_seen(monkeypatch):
    monkeypatch.setenv("PULUMI_CONFIG", '{"other:key": "value"}')
    assert (sdk.is_unknown(pulumi.UNKNOWN), sdk.is_unknown("")) == (True, False)
    assert sdk.config_values()["other:key"] == "value"


def test_the_users_interrupt_is_taken_only_while_a_step_is_awaited(monkeypatch):
    monkeypatch.setattr(process, "IS_PROGRAM", True)
    before, handlers = signal.getsignal(signal.SIGINT), []

    def program():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with sdk.ending_quietly():
            with sdk.ending_quietly():
                pass
            handlers.append(signal.getsignal(signal.SIGINT))
        handlers.append(signal.getsignal(signal.SIGINT))

    run_mocked(program)
    signal.signal(signal.SIGINT, before)
    assert [handler is signal.default_int_handler for handler in handlers] == [False, True]


def test_a_providers_failure_can_be_formatted_without_its_traceback(monkeypatch):
    monkeypatch.setattr("sys.tracebacklimit", 1000, raising=False)
    sdk.hide_tracebacks()
    try:
        int("x")
    except ValueError:
        text = traceback.format_exc()
    assert text.startswith("ValueError")


def test_the_providers_are_asked_for_by_a_call_that_may_be_refused(monkeypatch):
    asked = []

    def refuse(request):
        asked.append((request.tok.partition(":")[0], threading.current_thread().daemon))
        raise grpc.RpcError

    monkeypatch.setattr("pulumi.runtime.settings.get_monitor", lambda: SimpleNamespace(Invoke=refuse))
    before = set(threading.enumerate())
    sdk.start_providers()
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert asked == [("pulumi-python", False)]
