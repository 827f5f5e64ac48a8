"""Reads the service's manifest and the cluster, into plain values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clearance.core.config import UNKNOWN_STRUCTURE
from clearance.core.errors import ClearanceError
from clearance.core.findings import error, skipped
from clearance.core.names import is_namespace, is_object_name
from clearance.core.types import Json, dig
from clearance.core.unknown import is_unknown
from clearance.core.yamlfile import Document, load_documents, read_bytes
from clearance.kube.kinds import DEPLOYMENT, SECRET, Kind, Ref
from clearance.kube.reader import Reader
from clearance.planning.domain import Files
from clearance.planning.run import Run
from clearance.spinnaker.model.config import DEFAULT_NAMESPACE, KEY, SPINNAKER_ACCOUNT, SPINNAKER_SERVICE
from clearance.spinnaker.read.accounts import too_deep
from clearance.spinnaker.read.install import (
    KUSTOMIZE_DEPLOYMENT,
    OPERATOR_DEPLOYMENTS,
    OWN_SECRET,
    Clouddriver,
)
from clearance.spinnaker.read.service import ROOT, Service


@dataclass(frozen=True)
class Install:
    clouddrivers: Sequence[Clouddriver]
    objects: Mapping[Ref, Json] = field(repr=False)
    """What they mount, and any Secret that we may have written to."""
    has_secrets: bool
    """False if `clearance check` may not read them."""


@dataclass
class Observer:
    """Reads one namespace. A read gives None if it was not made, and the run says why."""

    run: Run
    namespace: str

    def all(self, kind: Kind) -> list[Json] | None:
        return (
            self.run.read(lambda reader: reader.list(kind, self.namespace) or []) if self.namespace else None
        )

    def find(self, refs: Iterable[Ref]) -> dict[Ref, Json] | None:
        return self.run.read(lambda reader: reader.find(refs)) if self.namespace else None

    def accounts(self) -> list[Json]:
        """A kind that is not served must not pass for one without objects."""

        def listed(reader: Reader) -> list[Json]:
            if (found := reader.list(SPINNAKER_ACCOUNT, self.namespace)) is None:
                message = f"`discover` is on, but the cluster does not serve {SPINNAKER_ACCOUNT.name}s."
                remedy = "Install their CRD, or declare the accounts and turn `discover` off."
                raise ClearanceError(error("spinnaker.discovery", KEY, message, remedy).at("discover"))
            return found

        return self.run.read(listed) or []

    def live_services(self) -> list[Service] | None:
        if self.run.reader is None and self.run.deploying:
            message = "The kubeconfig is not known yet, so the namespace's SpinnakerService was not read."
            self.run.unread.append(skipped("cluster.not-read", KEY, message))
        listed = self.all(SPINNAKER_SERVICE)
        return None if listed is None else [self._live_service(item) for item in listed]

    def _live_service(self, manifest: Json) -> Service:
        service = Service(manifest, self.namespace, trusted=False)
        if problem := too_deep(manifest, "service.invalid"):
            # Its accounts could not be read, so there is no telling what a write would hide.
            raise ClearanceError(*service.origin.stamp([problem]))
        return service

    def clouddrivers(self) -> list[Clouddriver] | None:
        names = (KUSTOMIZE_DEPLOYMENT, *OPERATOR_DEPLOYMENTS)
        found = self.find(DEPLOYMENT.ref(self.namespace, name) for name in names)
        return None if found is None else [Clouddriver(found[ref]) for ref in sorted(found)]

    def install(self, clouddrivers: Sequence[Clouddriver], *, has_service: bool) -> Install:
        mounted = [source.ref for clouddriver in clouddrivers for source in clouddriver.sources]
        own = SECRET.ref(self.namespace, OWN_SECRET)
        secrets = self.find(ref for ref in (own, *mounted) if ref.kind == SECRET)
        targets = [clouddriver.target for clouddriver in clouddrivers if clouddriver.by_operator]
        if secrets is not None and (None in targets or (has_service and not targets)):
            # No Deployment leads to the Secret that has our file, which must be kept all the same.
            secrets |= {SECRET.ref_of(secret): secret for secret in self.all(SECRET) or ()}
        config_maps = self.find(ref for ref in mounted if ref.kind != SECRET)
        return Install(clouddrivers, (secrets or {}) | (config_maps or {}), secrets is not None)


def read_service(value: str | Json, namespace: str | None, project_dir: Path) -> Service:
    """The stack's `service`. It decides which object exists, so no fault in it can be waived."""
    if isinstance(value, dict):
        document, located = Document(value, "", 0), None
    elif is_unknown(value):
        raise _refusal(*UNKNOWN_STRUCTURE)
    else:
        try:
            content = read_bytes(project_dir / Path(value).expanduser())
        except ClearanceError as failure:
            remedy = "Correct the path, which starts at the project folder."
            raise _refusal(failure.findings[0].message, remedy) from None
        documents = load_documents(content, value)
        if len(documents) != 1:
            raise _refusal(f"The file holds {len(documents)} documents.", "Keep the SpinnakerService alone.")
        document = located = documents[0]
    manifest = document.value
    is_manifest = all(isinstance(dig(manifest, key), str) for key in ("apiVersion", "kind"))
    if not is_manifest or not Files([document]).of_kind(SPINNAKER_SERVICE):
        remedy = f"It needs `apiVersion: {SPINNAKER_SERVICE.api_version}` and `kind: SpinnakerService`."
        raise _refusal("This is not a SpinnakerService.", remedy)
    _check_outline(manifest)
    own = dig(manifest, "metadata", "namespace")
    if own and namespace and own != namespace:
        raise _refusal(f"The manifest is for the namespace {own}, not {namespace}.", "Make the two agree.")
    return Service(manifest, namespace or own or DEFAULT_NAMESPACE, trusted=True, document=located)


def _check_outline(manifest: Json) -> None:
    name, namespace = (dig(manifest, "metadata", key) for key in ("name", "namespace"))
    if is_unknown([name, namespace]):
        raise _refusal(*UNKNOWN_STRUCTURE)
    is_placed = not namespace or (isinstance(namespace, str) and is_namespace(namespace))
    if not (isinstance(name, str) and is_object_name(name) and is_placed):
        remedy = "Use lower-case letters, digits and dashes."
        raise _refusal("`metadata.name` is missing, or it or the namespace is not valid.", remedy)
    for key in ("labels", "annotations"):
        pairs = manifest["metadata"].get(key) or {}
        if not isinstance(pairs, dict) or not all(isinstance(text, str) for text in pairs.values()):
            raise _refusal(f"`metadata.{key}` is not a mapping of text.", "Put each value in quotes.")
    if not isinstance(dig(manifest, *ROOT), dict):
        raise _refusal("`spec.spinnakerConfig` is missing, or is not a mapping.", "Add it, with `config`.")


def _refusal(message: str, remedy: str) -> ClearanceError:
    return ClearanceError(error("service.invalid", f"{KEY}.service", message, remedy).at("service"))


def read_project_files(paths: Iterable[str], project_dir: Path) -> dict[str, bytes]:
    """Those that can be read."""
    files = {}
    for path in paths:
        try:
            files[path] = read_bytes(project_dir / Path(path).expanduser())
        except (ClearanceError, ValueError, RuntimeError):
            continue
    return files
