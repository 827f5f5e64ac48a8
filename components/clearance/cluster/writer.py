"""Registers a settled plan's objects and patches with the engine."""

import re
import time
from collections.abc import Sequence
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

import pulumi

from clearance.cluster.inputs import Inputs
from clearance.cluster.patch_resource import Patch, encode
from clearance.cluster.session import Session
from clearance.core import journal
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.types import Json
from clearance.core.unknown import UNKNOWN
from clearance.kube import read_set
from clearance.kube.api import FIELD_MANAGER
from clearance.kube.kinds import SECRET, Kind, Ref
from clearance.kube.metadata import annotations, labels
from clearance.planning.ownership import OWNER, Action, Claim, contains, patch_mark
from clearance.planning.plan import FieldPatch
from clearance.planning.run import Settlement

RESOURCE = "clearance/resource"
"""The object's URN after the project. When the program moves it, the old one becomes an alias."""
REVISION = "clearance/revision"
"""Changes when the cluster differs from the plan, so that a plain `up` repairs drift."""

_PROVIDER_HINTS = {
    "pulumi.com/deletionPropagationPolicy": "background",
    "pulumi.com/patchFieldManager": FIELD_MANAGER,
    "pulumi.com/patchForce": "true",
}
_LONGEST_URN = 2000
_CONTENT = ("data", "binaryData", "spec", "type")


class KubernetesObject(pulumi.CustomResource):
    """A `pulumi_kubernetes` resource by its token. The SDK's own classes take seconds to import."""

    metadata: pulumi.Output[Json]


class Writer:
    def __init__(self, session: Session, inputs: Inputs, parent: pulumi.Resource, parent_urn: str) -> None:
        self._session, self._inputs, self._parent = session, inputs, parent
        stack, project, self._parent_types, _ = parent_urn.split("::", 3)
        self._urn_prefix = f"{stack}::{project}::"
        self._written: dict[Ref, pulumi.Resource] = {}

    def write(self, settlement: Settlement, after: Sequence[pulumi.Resource]) -> list[pulumi.Resource]:
        self._reserve([str(claim.desired.ref) for claim in settlement.claims])
        self._reserve([f"{patch.ref}/{patch.purpose}" for patch in settlement.patches])
        claims = {claim.desired.ref: claim for claim in settlement.claims}
        resources = []
        for ref in TopologicalSorter({ref: c.desired.after for ref, c in claims.items()}).static_order():
            if claim := claims.get(ref):
                self._written[ref] = self._object(claim, [*after, *self._earlier(claim.desired.after)])
                resources.append(self._written[ref])
        for patch in settlement.patches:
            self._written[patch.ref] = self._patch(patch, [*after, *self._earlier(patch.after)])
            resources.append(self._written[patch.ref])
        return resources

    def _reserve(self, subjects: list[str]) -> None:
        for subject in subjects:
            if subject in self._session.declared:
                message = "This is declared twice in the program, and each declaration would undo the other."
                raise ClearanceError(error("cluster.duplicate", subject, message, "Keep one of the two."))
            self._session.declared.add(subject)

    def _earlier(self, refs: Sequence[Ref]) -> list[pulumi.Resource]:
        return [self._written[ref] for ref in refs if ref in self._written]

    def _object(self, claim: Claim, after: list[pulumi.Resource]) -> pulumi.Resource:
        ref, live = claim.desired.ref, claim.live
        token, name = _token(ref.kind), self._session.child_name(ref.key)
        resource = f"{self._parent_types}${token}::{name}"
        opts = pulumi.ResourceOptions(parent=self._parent, provider=self._session.provider, depends_on=after)
        hidden = "data" if ref.kind == SECRET else "spec" if claim.desired.confidential else None
        if hidden:
            # `kubectl apply` leaves a copy of the content in an annotation.
            opts.additional_secret_outputs = [hidden, "metadata"]
        if claim.action is Action.OBSERVE:
            opts.id = ref.key
            return KubernetesObject(token, name, {}, opts)

        opts.retain_on_delete = claim.desired.retain or self._session.config.retain
        former = former_resource(ref, live)
        if former and former != resource and self._session.owner.owns(live):
            opts.aliases = [self._urn_prefix + former]
        if live is None and self._session.api:
            # The provider fails to update an object that has vanished. Deleting it first costs nothing.
            opts.replace_on_changes, opts.delete_before_replace = ["*"], True
        manifest = self._manifest(claim, resource)
        if claim.action is Action.FREEZE:
            opts.ignore_changes = ["metadata", *_CONTENT]
        props = self._inputs.restore(manifest)
        if hidden in props:
            props[hidden] = pulumi.Output.secret(props[hidden])
        written = KubernetesObject(token, name, props, opts)
        if journal.is_kept() and not pulumi.runtime.is_dry_run():
            written.metadata.apply(partial(read_set.note_write, ref))
        return written

    def _manifest(self, claim: Claim, resource: str) -> Json:
        ref, live = claim.desired.ref, claim.live
        body = _as_it_is(live) if live and claim.action is Action.FREEZE else claim.desired.body
        metadata = {key: value for key, value in body.get("metadata", {}).items() if value}
        ours = annotations(body) | _PROVIDER_HINTS | {OWNER: self._session.owner.name, RESOURCE: resource}
        metadata |= {"name": ref.name, "annotations": ours}
        if ref.namespace:
            metadata["namespace"] = ref.namespace
        manifest = body | {"apiVersion": ref.kind.api_version, "kind": ref.kind.name, "metadata": metadata}
        ours[REVISION] = self._revision(manifest, live)
        return manifest

    def _revision(self, manifest: Json, live: Json | None) -> str:
        if self._session.api is None:
            return UNKNOWN
        if live is None:
            return f"{time.time_ns():x}"
        version: str = live["metadata"]["resourceVersion"]
        return annotations(live).get(REVISION, version) if contains(live, manifest) else version

    def _patch(self, patch: FieldPatch, after: list[pulumi.Resource]) -> pulumi.Resource:
        name = self._session.child_name(f"{patch.ref}/{patch.purpose}")
        retain = patch.retain or self._session.config.retain
        fields, mark = patch.fields, ""
        if not patch.retain:
            key = patch_mark(patch.purpose)
            holder = f"{self._session.owner.name} {self._parent_types}::{name}"
            metadata = fields.get("metadata", {}) | {"annotations": annotations(fields) | {key: holder}}
            fields, mark = fields | {"metadata": metadata}, f"{key}={holder}"
        encoded: Any = self._inputs.restore(encode(fields))
        props = self._session.stored() | {
            "target": encode(patch.ref.to_json()),
            "fields": pulumi.Output.secret(encoded) if patch.ref.kind == SECRET else encoded,
            "mark": mark,
        }
        return Patch(
            name,
            props,
            pulumi.ResourceOptions(parent=self._parent, depends_on=after, retain_on_delete=retain),
        )


def former_resource(ref: Ref, live: Json | None) -> str | None:
    """A tenant can edit the annotation, and an alias of another object would get that one deleted."""
    former = annotations(live).get(RESOURCE, "")
    pattern = rf"(?:[^:\s]+:)+[^:\s]+\${re.escape(_token(ref.kind))}::[^:]+/{re.escape(ref.key)}"
    return former if len(former) < _LONGEST_URN and re.fullmatch(pattern, former) else None


def _token(kind: Kind) -> str:
    group_version = kind.api_version if "/" in kind.api_version else f"core/{kind.api_version}"
    return f"kubernetes:{group_version}:{kind.name}"


def _as_it_is(live: Json) -> Json:
    """What to apply if a held object is not in the state, so that nothing changes."""
    # One holds a copy of the content, and the others would steer the provider.
    dropped = ("kubectl.kubernetes.io/", "pulumi.com/")
    kept = {key: value for key, value in annotations(live).items() if not key.startswith(dropped)}
    metadata = {
        "labels": labels(live),
        "annotations": kept,
        "ownerReferences": live["metadata"].get("ownerReferences"),
    }
    return {key: live[key] for key in _CONTENT if key in live} | {"metadata": metadata}
