"""A provider plugin that keeps what it is given, so that cloud resources can be in a real engine's state."""

import os
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf.empty_pb2 import Empty
from pulumi.runtime.proto import plugin_pb2, provider_pb2_grpc
from pulumi.runtime.proto import provider_pb2 as proto

# What Google adds, as far as Clearance reads it.
_NAME = "projects/123456789012/locations/global/workloadIdentityPools/clusters/providers/oslo"


def install(folder, package):
    launcher = folder / f"pulumi-resource-{package}"
    launcher.write_text(f"#!/bin/sh\nexec {shlex.join([sys.executable, '-P', __file__])}\n")
    launcher.chmod(0o700)


def _named(properties):
    properties["name"] = _NAME
    return properties


_ANSWERS = {
    "Cancel": lambda _: Empty(),
    "Check": lambda request: proto.CheckResponse(inputs=request.news),
    "CheckConfig": lambda request: proto.CheckResponse(inputs=request.news),
    "Configure": lambda _: proto.ConfigureResponse(acceptSecrets=True),
    "Create": lambda request: proto.CreateResponse(id="id", properties=_named(request.properties)),
    "Delete": lambda _: Empty(),
    "Diff": lambda _: proto.DiffResponse(),
    "DiffConfig": lambda _: proto.DiffResponse(),
    "GetPluginInfo": lambda _: plugin_pb2.PluginInfo(),
    "Read": lambda r: proto.ReadResponse(id=r.id, properties=r.properties, inputs=r.inputs),
    "Update": lambda request: proto.UpdateResponse(properties=_named(request.news)),
}


def _serve():
    provider, engine = provider_pb2_grpc.ResourceProviderServicer(), os.getppid()
    for method, answer in _ANSWERS.items():
        setattr(provider, method, lambda request, _, answer=answer: answer(request))
    server = grpc.server(ThreadPoolExecutor(4))
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(provider, server)
    print(server.add_insecure_port("127.0.0.1:0"), flush=True)
    server.start()
    while os.getppid() == engine:
        time.sleep(0.5)
    os._exit(0)


if __name__ == "__main__":
    _serve()
