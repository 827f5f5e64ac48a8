"""Creates, updates, reads and deletes objects, with the state that the official plugin keeps."""

import secrets
from ipaddress import ip_address
from urllib.parse import urlsplit

from clearance.core.types import Json
from clearance.kube.api import Api, ApiError, Cause
from clearance.kube.connection import Connection
from clearance.kube.kinds import Ref
from clearance.sandbox.admin import wait_for
from clearance.sandbox.discovery import Discovery
from clearance.sandbox.plugin import rules
from clearance.sandbox.plugin.values import has_unknown, mark_secrets, plain


class PluginError(Exception):
    pass


class Objects:
    """Arguments and results carry their secret markers."""

    def __init__(self, config: Json) -> None:
        self._config = config
        self._api = _loopback_api(Connection(config.get("kubeconfig") or None, config.get("context") or None))
        self._discovery = Discovery(self._api)

    def write(self, marked: Json, old_state: Json | None, *, preview: bool) -> tuple[str, Json]:
        """The id and the state. `old_state` is None for a creation."""
        inputs = plain(marked)
        if preview and has_unknown(inputs):
            return "", marked
        manager = rules.hint(inputs, "patchFieldManager") or (old_state or {}).get("__fieldManager")
        manager = manager or f"pulumi-kubernetes-{secrets.token_hex(4)}"
        try:
            ref = self._ref(inputs)
            if ref and old_state is not None and self._api.get(ref.path, str(ref)) is None:
                raise PluginError(f'update failed: {ref.kind.plural} "{ref.name}" not found')
            live = ref and self._send(ref, inputs, manager, is_new=old_state is None, preview=preview)
        except ApiError as failure:
            exists = failure.status == 409 and "already exists" in failure.message
            if preview and (exists or failure.cause in (Cause.FORBIDDEN, Cause.UNREACHABLE)):
                return "", marked
            raise
        if ref and live:
            return "" if preview else ref.key, _state(inputs, live, marked, manager)
        if preview:
            return "", marked
        raise PluginError(f"the kind {inputs['kind']}, or the object's namespace, does not exist")

    def read(self, id_: str, type_meta: Json, state: Json, marked: Json) -> tuple[Json, Json] | None:
        """The state and the inputs, or None if the object is gone."""
        namespace, _, name = id_.rpartition("/")
        identity = type_meta | {"metadata": {"name": name} | ({"namespace": namespace} if namespace else {})}
        ref = self._ref(identity)
        if ref is None or (live := self._api.get(ref.path, str(ref))) is None:
            return None
        inputs = rules.prune(live, identity | plain(marked))
        manager = state.get("__fieldManager", "pulumi-kubernetes")
        return _state(inputs, live, marked, manager), mark_secrets(inputs, marked)

    def delete(self, state: Json) -> None:
        live = plain(state)
        if (ref := self._ref(live)) is None:
            return
        policy = rules.hint(live.get("__inputs", {}), "deletionPropagationPolicy").lower()
        options = {
            "propagationPolicy": policy.title() if policy in ("orphan", "background") else "Foreground"
        }
        self._api.send("DELETE", ref.path, str(ref), options)
        wait_for(lambda: self._api.get(ref.path, str(ref)) is None, f"{ref} to disappear", seconds=600)

    def _ref(self, manifest: Json) -> Ref | None:
        if (served := self._discovery.find(manifest["apiVersion"], manifest["kind"])) is None:
            return None
        namespace = manifest["metadata"].get("namespace") or self._config.get("namespace") or "default"
        return served.kind.ref(namespace if served.namespaced else "", manifest["metadata"]["name"])

    def _send(self, ref: Ref, inputs: Json, manager: str, *, is_new: bool, preview: bool) -> Json | None:
        query = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if preview else {})
        if is_new and not rules.is_on(self._config, "upsertExistingObjects"):
            query["fieldManager"] = "pulumi-kubernetes"
            return self._api.send("POST", ref.kind.path(ref.namespace), str(ref), inputs, query=query)
        is_forced = rules.hint(inputs, "patchForce") == "true" or rules.is_on(
            self._config, "enablePatchForce"
        )
        if not is_new and not preview:
            self._absorb_managers(ref, manager)
        return self._api.apply(
            ref.path, str(ref), inputs, query | {"fieldManager": manager, "force": str(is_forced).lower()}
        )

    def _absorb_managers(self, ref: Ref, manager: str) -> None:
        """An update takes over the fields of kubectl and of our own POST, and so can prune them."""
        entries = ((self._api.get(ref.path, str(ref)) or {}).get("metadata") or {}).get("managedFields", [])
        absorbed = [entry for entry in entries if _is_absorbed(entry)]
        if not absorbed:
            return
        ours = [entry for entry in entries if (entry["manager"], entry["operation"]) == (manager, "Apply")]
        fields: Json = {}
        for entry in ours + absorbed:
            fields = _union(fields, entry["fieldsV1"])
        merged = absorbed[0] | {"manager": manager, "operation": "Apply", "fieldsV1": fields}
        others = [entry for entry in entries if entry not in ours + absorbed]
        self._api.merge_patch(ref.path, str(ref), {"metadata": {"managedFields": [merged, *others]}})


def _is_absorbed(entry: Json) -> bool:
    prefixes = (
        ("kubectl", "pulumi-kubernetes", "before-first-apply")
        if entry["operation"] == "Update"
        else ("kubectl",)
    )
    return "subresource" not in entry and entry["manager"].startswith(prefixes)


def _union(left: Json, right: Json) -> Json:
    return {key: _union(left.get(key, {}), right.get(key, {})) for key in left.keys() | right.keys()}


def _state(inputs: Json, live: Json, marked: Json, manager: str) -> Json:
    return mark_secrets(live, marked) | {
        "__inputs": mark_secrets(inputs, marked),
        "__initialApiVersion": inputs["apiVersion"],
        "__fieldManager": manager,
    }


def _loopback_api(connection: Connection) -> Api:
    access = connection.access()
    host = urlsplit(access.cluster["server"]).hostname or ""
    try:
        is_loopback = host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        is_loopback = False
    if not is_loopback or access.cluster.get("proxy-url"):
        raise PluginError(
            f"the sandbox's offline plugin serves loopback only, without a proxy, and refuses {host}. "
            "Run this outside the sandbox, or start the sandbox with `--plugin official`."
        )
    return Api(access)
