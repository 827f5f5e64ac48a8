"""Writes to a sandbox as its administrator, for the demo and the tests."""

import time
from collections.abc import Callable

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.types import Json
from clearance.kube.api import Api
from clearance.kube.kinds import SERVICE_ACCOUNT, Kind, Ref
from clearance.sandbox.control_plane import kubeconfig_text
from clearance.sandbox.discovery import Discovery

_APPLY = {"fieldManager": "sandbox", "force": "true"}


class Admin:
    def __init__(self, api: Api, cluster: Json) -> None:
        self.api = api
        self.cluster = cluster
        """The kubeconfig's entry for the server."""
        self._discovery = Discovery(api)

    def kind(self, api_version: str, name: str) -> Kind:
        """Waits for a kind whose CRD is new."""
        wait_for(lambda: self._discovery.find(api_version, name), f"the kind {name}")
        served = self._discovery.find(api_version, name)
        assert served
        return served.kind

    def apply(self, *manifests: Json) -> None:
        """A `status` goes through its subresource too, where the kind has one."""
        for manifest in manifests:
            ref = self.kind(manifest["apiVersion"], manifest["kind"]).ref_of(manifest)
            if self.api.apply(ref.path, str(ref), manifest, _APPLY) is None:
                raise ClearanceError(
                    error("sandbox.apply", str(ref), "Its namespace does not exist.", "Create it.")
                )
            if "status" in manifest:
                self.api.merge_patch(f"{ref.path}/status", str(ref), {"status": manifest["status"]})

    def get(self, ref: Ref) -> Json | None:
        return self.api.get(ref.path, str(ref))

    def patch(self, ref: Ref, patch: Json) -> None:
        """A merge patch under another name than Clearance's, as if a person had made it."""
        query, merge = {"fieldManager": "someone"}, "application/merge-patch+json"
        self.api.send("PATCH", ref.path, str(ref), patch, query=query, content_type=merge)

    def delete(self, ref: Ref) -> None:
        self.api.send("DELETE", ref.path, str(ref))

    def token(self, namespace: str, account: str, *, seconds: int = 90 * 86400, audience: str = "") -> str:
        ref = SERVICE_ACCOUNT.ref(namespace, account)
        spec = {"expirationSeconds": seconds, "audiences": [audience] if audience else []}
        answer = self.api.send("POST", f"{ref.path}/token", str(ref), {"spec": spec})
        if answer is None:
            raise ClearanceError(error("sandbox.token", str(ref), "It does not exist.", "Create it."))
        return str(answer["status"]["token"])

    def kubeconfig(self, token: str) -> str:
        return kubeconfig_text(self.cluster, {"token": token})


def wait_for(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            message = f"Waited {seconds:g} seconds for {what}."
            raise ClearanceError(
                error("sandbox.timeout", "sandbox", message, "See the logs in the sandbox's folder.")
            )
        time.sleep(0.05)
