"""The resource provider's gRPC methods."""

import functools
import hashlib
import threading
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import grpc
from google.protobuf import empty_pb2, json_format, struct_pb2
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc, plugin_pb2
from pulumi.runtime.proto import provider_pb2 as proto

from clearance.core.errors import ClearanceError
from clearance.core.types import Json
from clearance.kube.api import unless_abandoned
from clearance.kube.kubeconfig import KubeconfigError
from clearance.sandbox.plugin import rules
from clearance.sandbox.plugin.objects import Objects, PluginError
from clearance.sandbox.plugin.values import has_unknown, mark_secrets, plain

_ANNOUNCEMENT = "Using the Clearance sandbox's offline plugin, not the official Kubernetes provider."
_AUTONAMED = "pulumi.com/autonamed"


class Provider:
    def __init__(self, engine_address: str) -> None:
        self._engine_address = engine_address
        self._config: Json = {}
        self._connected: Objects | None = None
        self._lock = threading.Lock()

    def handlers(self) -> Any:
        """Whatever is not listed here answers "unimplemented"."""
        methods: dict[str, tuple[Any, Callable[[Any], Any]]] = {
            "GetPluginInfo": (
                empty_pb2.Empty,
                lambda _: plugin_pb2.PluginInfo(version=version("pulumi-kubernetes")),
            ),
            "Cancel": (empty_pb2.Empty, lambda request: request),
            "CheckConfig": (proto.CheckRequest, lambda request: proto.CheckResponse(inputs=request.news)),
            "DiffConfig": (proto.DiffRequest, self._diff_config),
            "Configure": (proto.ConfigureRequest, self._configure),
            "Check": (proto.CheckRequest, self._check),
            "Diff": (proto.DiffRequest, self._diff),
            "Create": (proto.CreateRequest, self._create),
            "Update": (proto.UpdateRequest, self._update),
            "Read": (proto.ReadRequest, self._read),
            "Delete": (proto.DeleteRequest, self._delete),
        }
        return grpc.method_handlers_generic_handler(
            "pulumirpc.ResourceProvider",
            {
                name: grpc.unary_unary_rpc_method_handler(
                    functools.partial(_serve, method),
                    request.FromString,
                    lambda reply: reply.SerializeToString(),
                )
                for name, (request, method) in methods.items()
            },
        )

    @property
    def _objects(self) -> Objects:
        with self._lock:
            self._connected = self._connected or Objects(self._config)
            return self._connected

    def _configure(self, request: proto.ConfigureRequest) -> proto.ConfigureResponse:
        self._config = plain(_dict(request.args))
        # A current engine hides what a plugin prints.
        with grpc.insecure_channel(self._engine_address, [("grpc.enable_http_proxy", 0)]) as channel:
            notice = engine_pb2.LogRequest(severity=engine_pb2.INFO, message=_ANNOUNCEMENT)
            engine_pb2_grpc.EngineStub(channel).Log(notice, timeout=30)
        return proto.ConfigureResponse(acceptSecrets=True, supportsPreview=True)

    def _diff_config(self, request: proto.DiffRequest) -> proto.DiffResponse:
        old, new = plain(_dict(request.olds)), plain(_dict(request.news))
        changed = sorted(
            key for key in old.keys() | new.keys() if old.get(key) != new.get(key) and key != "__internal"
        )
        if not changed:
            return proto.DiffResponse(changes=proto.DiffResponse.DIFF_NONE)
        return proto.DiffResponse(
            changes=proto.DiffResponse.DIFF_SOME, diffs=changed, replaces=rules.provider_replaces(old, new)
        )

    def _check(self, request: proto.CheckRequest) -> proto.CheckResponse:
        if request.urn.split("::")[2].endswith(("Patch", "List")) or "helm.sh" in request.urn.split("::")[2]:
            raise PluginError(
                "the offline plugin has no Patch, List or Helm resources. Use `--plugin official`."
            )
        marked = _dict(request.news)
        inputs = rules.normalize(plain(marked))
        if "generateName" in inputs["metadata"]:
            raise PluginError("`.metadata.generateName` cannot be used with server-side apply.")
        if "name" not in inputs["metadata"]:
            old = plain(_dict(request.olds)).get("metadata", {})
            fresh = f"{request.urn.rpartition('::')[2]}-{hashlib.sha256(request.randomSeed).hexdigest()[:8]}"
            inputs["metadata"]["name"] = old["name"] if _AUTONAMED in old.get("annotations", {}) else fresh
            inputs["metadata"].setdefault("annotations", {})[_AUTONAMED] = "true"
        return proto.CheckResponse(inputs=_struct(mark_secrets(inputs, marked)))

    def _diff(self, request: proto.DiffRequest) -> proto.DiffResponse:
        live, new = plain(_dict(request.olds)), plain(_dict(request.news))
        detailed, replaces = {}, []
        for path, change in rules.changes(rules.prune(live, live["__inputs"]), new):
            if path[0] in request.ignoreChanges:
                continue
            name, is_replaced = rules.property_path(path), rules.replaces(path, new, self._config)
            detailed[name] = proto.PropertyDiff(kind=f"{change}_REPLACE" if is_replaced else change)  # type: ignore[arg-type]
            replaces += [name] * is_replaced
        keeps_its_name = (
            not rules.hint(new, "autonamed")
            and not has_unknown(new["metadata"]["name"])
            and all(
                new["metadata"].get(key, live["metadata"].get(key)) == live["metadata"].get(key)
                for key in ("name", "namespace")
            )
        )
        return proto.DiffResponse(
            changes=proto.DiffResponse.DIFF_SOME if detailed else proto.DiffResponse.DIFF_NONE,
            replaces=replaces,
            deleteBeforeReplace=bool(replaces) and keeps_its_name,
            detailedDiff=detailed,
            hasDetailedDiff=True,
        )

    def _create(self, request: proto.CreateRequest) -> proto.CreateResponse:
        id_, state = self._objects.write(_dict(request.properties), None, preview=request.preview)
        return proto.CreateResponse(id=id_, properties=_struct(state))

    def _update(self, request: proto.UpdateRequest) -> proto.UpdateResponse:
        _, state = self._objects.write(_dict(request.news), _dict(request.olds), preview=request.preview)
        return proto.UpdateResponse(properties=_struct(state))

    def _read(self, request: proto.ReadRequest) -> proto.ReadResponse:
        _, api_version, kind = request.urn.split("::")[2].rpartition("$")[2].split(":")
        type_meta = {"apiVersion": api_version.removeprefix("core/"), "kind": kind}
        with unless_abandoned():
            state, inputs = _dict(request.properties), _dict(request.inputs)
            if found := self._objects.read(request.id, type_meta, state, inputs):
                return proto.ReadResponse(
                    id=request.id, properties=_struct(found[0]), inputs=_struct(found[1])
                )
        return proto.ReadResponse()

    def _delete(self, request: proto.DeleteRequest) -> Any:
        with unless_abandoned():
            self._objects.delete(_dict(request.properties))
        return empty_pb2.Empty()


def _serve(method: Callable[[Any], Any], request: Any, context: Any) -> Any:
    try:
        return method(request)
    except (PluginError, ClearanceError, KubeconfigError) as failure:
        return context.abort(grpc.StatusCode.UNKNOWN, str(failure))


def _dict(struct: Any) -> Json:
    value: Json = json_format.MessageToDict(struct)
    return value


def _struct(value: Json) -> Any:
    struct = struct_pb2.Struct()
    struct.update(value)
    return struct
