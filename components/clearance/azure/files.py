"""`clearance check FILE` for AzureClusterIdentity and AzureCluster manifests. The cluster is not read."""

import base64
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from clearance.azure.model.access import check_access
from clearance.azure.model.kinds import CLUSTER, IDENTITY, SECRET_KEY
from clearance.azure.read.capz import ClusterSpec, IdentitySpec, read_spec
from clearance.azure.read.sign_in import CERTIFICATE, PASSWORD, SignIn, check_credential, check_id
from clearance.core.config import suggest
from clearance.core.findings import Finding, error, ok, skipped, warning
from clearance.core.types import Json, dig
from clearance.core.yamlfile import Document
from clearance.kube.kinds import NAMESPACE, SECRET, Kind, Ref
from clearance.planning.domain import Files
from clearance.planning.plan import Plan
from clearance.planning.run import Run

_WITH_SECRET = (PASSWORD, "ManualServicePrincipal", CERTIFICATE)
_TYPES = [*_WITH_SECRET, "UserAssignedIdentityCredential", "UserAssignedMSI", "WorkloadIdentity"]


def check_files(files: Files, run: Run) -> Plan | None:
    ours = [
        (_ref(kind, document), document) for kind in (IDENTITY, CLUSTER) for document in files.of_kind(kind)
    ]
    others = {_ref(kind, d): d.value for kind in (IDENTITY, SECRET, NAMESPACE) for d in files.of_kind(kind)}
    findings = []
    for ref, document in ours:
        if ref.kind == IDENTITY:
            found = _check_identity(ref, document.value, others, run.now)
        else:
            found = _check_cluster(ref, document.value, others)
        findings += [replace(finding, location=document.locate(*finding.path), path=()) for finding in found]
    return Plan(findings=findings) if ours else None


def _ref(kind: Kind, document: Document) -> Ref:
    namespace, name = (dig(document.value, "metadata", key) for key in ("namespace", "name"))
    return kind.ref("" if kind == NAMESPACE else str(namespace or "default"), str(name or ""))


def _check_identity(ref: Ref, manifest: Json, others: dict[Ref, Json], now: datetime) -> Iterator[Finding]:
    if isinstance(spec := read_spec(IdentitySpec, ref, manifest), Finding):
        yield spec
        return
    subject, secret = str(ref), None
    if spec.type not in _TYPES:
        message = "CAPZ does not know this type."
        yield error("azure.malformed", subject, message, suggest(spec.type, _TYPES)).at("spec", "type")
    needs_secret = spec.type in _WITH_SECRET and not (spec.type == CERTIFICATE and spec.cert_path)
    if needs_secret and isinstance(secret := _secret(subject, spec, others), Finding):
        yield secret.at("spec", "clientSecret")
    credential = SignIn(
        spec.type, spec.client_id, spec.tenant_id, secret if isinstance(secret, str) else None
    )
    yield from (finding.at("spec") for finding in check_credential(credential, subject, now))
    yield _check_reach(subject, spec).at("spec", "allowedNamespaces")


def _secret(subject: str, spec: IdentitySpec, others: dict[Ref, Json]) -> str | Finding:
    ref = SECRET.ref(spec.client_secret.namespace, spec.client_secret.name)
    if not (ref.name and ref.namespace):
        message = "`clientSecret` does not name both a Secret and its namespace, and CAPZ has no default."
        return error("azure.secret-missing", subject, message, "Set `clientSecret.name` and `.namespace`.")
    if ref not in others:
        return skipped("azure.credential", subject, f"{ref} is not among the files.", "Pass its file too.")
    if isinstance(text := dig(others[ref], "stringData", SECRET_KEY), str):
        return text
    try:
        # As strictly as the API server, which skips line breaks and nothing else.
        encoded = re.sub(r"[\r\n]", "", dig(others[ref], "data", SECRET_KEY))
        return base64.b64decode(encoded, validate=True).decode()
    except (TypeError, ValueError):
        message = f"{ref} has no text under {SECRET_KEY}, the one key that CAPZ reads."
        remedy = "Put the password or PEM text there: in base64 under `data`, or plain under `stringData`."
        return error("azure.key-missing", subject, message, remedy)


def _check_reach(subject: str, spec: IdentitySpec) -> Finding:
    check, remedy = "azure.allowed-namespaces", "Name its clusters' namespaces in `allowedNamespaces.list`."
    access = spec.allowed_namespaces
    if access.is_everybody:
        return warning(check, subject, "A cluster in any namespace may use this identity.", remedy)
    if not (access.list or (access.selector and not access.selector.is_empty)):
        return warning(check, subject, "No cluster may use this identity, not even in its namespace.", remedy)
    return ok(check, subject, "It admits chosen namespaces only.")


def _check_cluster(ref: Ref, manifest: Json, others: dict[Ref, Json]) -> Iterator[Finding]:
    if isinstance(spec := read_spec(ClusterSpec, ref, manifest), Finding):
        yield spec
        return
    subject = str(ref)
    if not spec.subscription_id:
        message = "`subscriptionID` is empty, and CAPZ will not let it be set later."
        yield warning("azure.subscription-empty", subject, message, "Set it now.").at("spec")
    elif invalid := check_id(spec.subscription_id, "subscription id", subject):
        yield invalid.at("spec", "subscriptionID")
    yield _check_reference(ref, spec, others).at("spec", "identityRef")


def _check_reference(ref: Ref, spec: ClusterSpec, others: dict[Ref, Json]) -> Finding:
    identity = spec.identity(ref)
    if identity is None or spec.identity_ref.kind != IDENTITY.name:
        message = f"CAPZ refuses a cluster whose `identityRef` does not name an {IDENTITY.name}."
        return error("azure.identity-missing", str(ref), message, "Set `identityRef.kind` and `.name`.")
    found = read_spec(IdentitySpec, identity, others[identity]) if identity in others else None
    if not isinstance(found, IdentitySpec):
        message = f"There is no well-formed {identity} among the files."
        return skipped("azure.identity-missing", str(ref), message, "Pass its file too.")
    namespace = others.get(NAMESPACE.ref("", ref.namespace))
    labels = dig(namespace, "metadata", "labels")
    known = None if namespace is None else {"kubernetes.io/metadata.name": ref.namespace}
    if known and isinstance(labels, dict):
        known |= labels
    return check_access(ref, identity, found.allowed_namespaces, known)
