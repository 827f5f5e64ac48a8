"""Runs a program against Pulumi's mocks, which is how the two clouds' resources are tested."""

import asyncio
import contextvars
from dataclasses import dataclass

import pulumi
from pulumi.runtime import mocks, rpc, stack

from clearance.cluster import sdk


@dataclass
class Registered:
    type: str
    name: str
    inputs: dict
    depends_on: list
    """The names of the resources that it waits for."""
    retain_on_delete: bool


class _Mocks(pulumi.runtime.Mocks):
    def __init__(self, outputs):
        self._outputs = outputs

    def new_resource(self, args):
        return f"{args.name}-id", args.inputs | self._outputs(args)

    def call(self, args):
        raise AssertionError(f"unexpected invoke of {args.token}")


class _Monitor(mocks.MockMonitor):
    def __init__(self, mocked, registered):
        super().__init__(mocked)
        self._registered = registered

    def RegisterResource(self, request):  # noqa: N802
        inputs = rpc.deserialize_properties(request.object, keep_unknowns=True)
        names = [urn.split("::", 3)[3] for urn in request.dependencies]
        self._registered.append(Registered(request.type, request.name, inputs, names, request.retainOnDelete))
        return super().RegisterResource(request)


def run_mocked(program, *, outputs=lambda args: {}, preview=False, registered=None):
    """Every resource that `program` registers. `outputs` adds to a resource's inputs what its cloud would."""
    registered = [] if registered is None else registered

    async def run():
        mocked = _Mocks(outputs)
        sdk.forget_earlier_outputs()
        pulumi.runtime.set_mocks(mocked, "clearance", "test", preview, monitor=_Monitor(mocked, registered))
        await stack.run_pulumi_func(program)

    contextvars.Context().run(asyncio.run, run())
    return registered
