"""What we take from the SDK beyond its documented interface. A new SDK that changes it fails here."""

import asyncio
import signal
import time
import traceback
from contextlib import suppress

import grpc
import pulumi
import pytest
from pulumi.runtime import mocks, stack
from pulumi.runtime.proto import resource_pb2
from pulumi.runtime.sync_await import _sync_await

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


def test_waiting_outlasts_a_blocking_invoke():
    events = []

    def program():
        ran = pulumi.Output.from_input(asyncio.ensure_future(sdk.program_has_run()))
        ran.apply(lambda _: events.append("ran"))
        _sync_await(asyncio.sleep(0.05))
        events.append("last line")

    run_mocked(program)
    assert events == ["last line", "ran"]


def test_waiting_outlasts_a_chain_of_slow_resources_but_not_one_that_waits_for_us(monkeypatch):
    events, register = [], mocks.MockMonitor.RegisterResource

    def slowly(monitor, request):
        time.sleep(0.1)
        events.append(request.name)
        return register(monitor, request)

    def program():
        pulumi.runtime.get_root_resource().urn.apply(lambda _: declare())

    def declare():
        events.clear()
        monkeypatch.setattr(mocks.MockMonitor, "RegisterResource", slowly)
        component("first").urn.apply(lambda _: component("late"))
        ours = pulumi.Output.from_input(sdk.program_is_declared()).apply(lambda _: events.append("ours"))
        pulumi.CustomResource("test:index:Thing", "after", {"kept": ours})

    run_mocked(program)
    assert events == ["first", "late", "ours", "after"]


@pytest.mark.parametrize(
    ("raised", "has_failed"),
    [(None, False), (SystemExit(0), False), (SystemExit(1), True), (KeyError(), True)],
)
def test_the_programs_exception_is_seen_while_its_tasks_still_run(raised, has_failed):
    seen = []

    async def look():
        seen.append(sdk.program_has_failed())

    def program():
        pulumi.Output.from_input(asyncio.ensure_future(look()))
        if raised:
            raise raised

    with suppress(SystemExit, KeyError):
        run_mocked(program)
    assert seen == [has_failed]


def test_an_exception_in_an_apply_is_seen():
    seen = []

    async def program():
        seen.append(sdk.program_has_failed())
        with suppress(ValueError):
            await pulumi.Output.from_input("x").apply(int).future()
        seen.append(sdk.program_has_failed())

    with pytest.raises(ValueError, match="literal"):
        run_mocked(program)
    assert seen == [False, True]


def test_waiting_outlasts_an_asynchronous_entry_point():
    events = []

    async def wait():
        await sdk.program_is_declared()
        events.append("registered")

    async def entry_point():
        pulumi.Output.from_input(asyncio.ensure_future(wait()))
        await pulumi.runtime.get_root_resource().urn.future()
        for _ in range(4 * sdk._TURNS):
            await asyncio.sleep(0)
        events.append("last line")

    def program():
        pulumi.runtime.settings.set_root_resource(None)
        return stack.run_in_stack(entry_point)

    run_mocked(program)
    assert events == ["last line", "registered"]


def test_waiting_outlasts_a_slow_coroutine_but_not_one_that_waits_for_us():
    events = []

    async def wait():
        return "ours" if await sdk.program_is_declared() else "gave up"

    async def follow(ours):
        events.append(await ours.future())

    def program():
        pulumi.Output.from_input(asyncio.ensure_future(follow(pulumi.Output.from_input(wait()))))
        pulumi.Output.from_input(asyncio.sleep(0.1)).apply(lambda _: events.append("answered"))

    run_mocked(program)
    assert events == ["answered", "ours"]


def test_waiting_gives_up_on_a_coroutine_that_never_ends(monkeypatch):
    monkeypatch.setattr(sdk, "_LONGEST_COROUTINE_SECONDS", 0.05)
    seen = []

    def program():
        endless = asyncio.ensure_future(asyncio.Event().wait())
        ours = pulumi.Output.from_input(sdk.program_is_declared())
        ours.apply(lambda is_whole: seen.append((is_whole, endless.cancel())))

    run_mocked(program)
    assert seen == [(False, True)]


def test_the_server_for_transforms_is_not_waited_for():
    async def classify():
        server = grpc.aio.server()
        server.add_insecure_port("127.0.0.1:0")
        await server.start()
        await asyncio.sleep(0.01)
        others = [list(sdk._frames(task)) for task in asyncio.all_tasks() - {asyncio.current_task()}]
        verdicts = {sdk._is_the_users(frames) or sdk._will_end(frames) for frames in others if frames}
        await server.stop(None)
        return verdicts

    assert asyncio.run(classify()) == {False}


def test_waiting_outlasts_an_invoke(monkeypatch):
    events = []

    def answer(_monitor, _request):
        time.sleep(0.1)
        events.append("answered")
        return resource_pb2.ResourceInvokeResponse()

    def program():
        monkeypatch.setattr(mocks.MockMonitor, "Invoke", answer)
        pulumi.runtime.invoke_output("test:index:getThing", {})
        ours = pulumi.Output.from_input(asyncio.ensure_future(sdk.program_is_declared()))
        ours.apply(lambda _: events.append("ours"))

    run_mocked(program)
    assert events == ["answered", "ours"]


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
