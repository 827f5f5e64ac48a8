"""Registers claimed objects and patches with the engine."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

import pulumi

from clearance.cluster.inputs import Inputs
from clearance.cluster.patch_resource import Patch, encode
from clearance.cluster.session import Session
from clearance.core import journal, wire
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.types import Json
from clearance.core.unknown import UNKNOWN
from clearance.kube import read_set
from clearance.kube.api import FIELD_MANAGER
from clearance.kube.kinds import SECRET, Kind, Ref
from clearance.kube.metadata import annotations
from clearance.planning.claims import CONTENT, ClaimedWrites, marked_fields, marked_manifest
from clearance.planning.ownership import HOLDER, OWNER, REVISION, OwnerMark, contains
from clearance.planning.plan import DesiredObject, FieldPatch, Mode

_PROVIDER_HINTS = {
    "pulumi.com/deletionPropagationPolicy": "background",
    "pulumi.com/patchFieldManager": FIELD_MANAGER,
    "pulumi.com/patchForce": "true",
}


class KubernetesObject(pulumi.CustomResource):
    """A `pulumi_kubernetes` resource by its token. The SDK's own classes take seconds to import."""

    metadata: pulumi.Output[Json]


class Writer:
    def __init__(
        self, session: Session, inputs: Inputs, parent: pulumi.Resource, *, is_upgrade: bool
    ) -> None:
        self._is_upgrade = is_upgrade
        self._session, self._inputs, self._parent = session, inputs, parent

    def reserve(self, writes: Sequence[DesiredObject | FieldPatch]) -> None:
        """Components may share an object that they edit, but no entry in it."""
        for write in writes:
            is_edit = isinstance(write, FieldPatch) and write.edit
            for key in (
                [f"{subject} in {write.ref}" for subject in write.credentials] if is_edit else [write.key]
            ):
                if key in self._session.declared:
                    message = (
                        "This is declared twice in the program, and each declaration would undo the other."
                    )
                    raise ClearanceError(error("cluster.duplicate", key, message, "Keep one of the two."))
                self._session.declared.add(key)

    def write(
        self, claimed: ClaimedWrites, gates: Sequence[pulumi.Resource], remote: Mapping[str, pulumi.Resource]
    ) -> list[pulumi.CustomResource]:
        """Each write waits for all `gates`, and for what it names in `after`."""
        self.reserve(claimed.writes)
        objects: dict[Ref | str, DesiredObject] = {desired.ref: desired for desired in claimed.objects}
        order = TopologicalSorter({ref: desired.after for ref, desired in objects.items()}).static_order()
        earlier: dict[Ref | str, pulumi.Resource] = {**remote}  # type: ignore[dict-item]
        resources = []
        for write in replace(claimed, objects=[objects[ref] for ref in order if ref in objects]).writes:
            after, live = (
                [*gates, *(earlier[x] for x in write.after if x in earlier)],
                claimed.live.get(write.ref),
            )
            opts = pulumi.ResourceOptions(parent=self._parent, depends_on=after, retain_on_delete=True)
            if isinstance(write, DesiredObject):
                resources.append(self._object(write, live, opts))
            else:
                resources.append(self._patch(write, live, opts))
            earlier[write.ref] = resources[-1]
        return resources

    def _object(
        self, desired: DesiredObject, live: Json | None, opts: pulumi.ResourceOptions
    ) -> pulumi.CustomResource:
        ref, session = desired.ref, self._session
        token, name = _token(ref.kind), session.child_name(ref.key)
        opts.provider = session.provider()
        hidden = "data" if ref.kind == SECRET else "spec" if desired.confidential else None
        if hidden:
            # `kubectl apply` leaves a copy of the content in an annotation.
            opts.additional_secret_outputs = [hidden, "metadata"]
        if desired.mode is Mode.RELEASE:
            opts.id, opts.retain_on_delete = ref.key, None
            return KubernetesObject(token, name, {}, opts)

        manifest = marked_manifest(desired, live, session.owner)
        if desired.mode is Mode.HOLD and OwnerMark.on(live) == OwnerMark.on(manifest):
            opts.ignore_changes = ["metadata", *CONTENT]
        if live is None and session.api:
            # The provider fails to update an object that has vanished. If the old resource were dropped
            # first, a write that fails would leave others depending on a resource that is not in the state.
            opts.replace_on_changes, opts.delete_before_replace = ["*"], False
        manifest["metadata"]["annotations"] |= _PROVIDER_HINTS
        manifest["metadata"]["annotations"][REVISION] = self._revision(manifest, live)
        props = self._restored(manifest)
        if hidden in props:
            props[hidden] = pulumi.Output.secret(props[hidden])
        written = KubernetesObject(token, name, props, opts)
        if journal.is_kept() and not pulumi.runtime.is_dry_run():
            written.metadata.apply(partial(read_set.note_write, ref))
        return written

    def _restored(self, manifest: Json) -> Json:
        """What names the object is in its URN anyway, even if a secret is spelt like a part of it."""
        props: Json = self._inputs.restore(manifest)
        names = {key: value for key, value in manifest["metadata"].items() if key in ("name", "namespace")}
        props["metadata"] |= names
        props["metadata"]["annotations"] |= {
            key: value
            for key, value in annotations(manifest).items()
            if key in (OWNER, HOLDER, *_PROVIDER_HINTS) or (key == REVISION and value != UNKNOWN)
        }
        return props | {key: manifest[key] for key in ("apiVersion", "kind")}

    def _revision(self, manifest: Json, live: Json | None) -> str:
        if self._session.api is None:
            return UNKNOWN
        if live is None:
            return f"{time.time_ns():x}"
        version: str = live["metadata"]["resourceVersion"]
        return annotations(live).get(REVISION, version) if contains(live, manifest) else version

    def _patch(
        self, patch: FieldPatch, live: Json | None, opts: pulumi.ResourceOptions
    ) -> pulumi.CustomResource:
        name = self._session.child_name(patch.key)
        props = self._session.stored() | {"target": encode(patch.ref.to_json())}
        fields = marked_fields(patch, live, self._session.owner)
        if patch.mode is not Mode.WRITE:
            fields, props = {}, props | {"held": True}
        if patch.edit:
            props["edit"] = wire.pack(patch.edit)
            opts.aliases = [pulumi.Alias(name=name)] if self._is_upgrade else None
            name = f"{name}/{self._parent.pulumi_resource_name}"
        encoded: Any = self._inputs.restore(encode(fields))
        props["fields"] = pulumi.Output.secret(encoded) if patch.ref.kind == SECRET else encoded
        return Patch(name, props, opts)


def _token(kind: Kind) -> str:
    group_version = kind.api_version if "/" in kind.api_version else f"core/{kind.api_version}"
    return f"kubernetes:{group_version}:{kind.name}"
