"""`clearance check FILE`: PEM files, and manifests before they are applied."""

from collections.abc import Sequence
from dataclasses import replace

from clearance.certificates.decide.credentials import credentials_of
from clearance.certificates.decide.survey import Survey, judge_hosts, survey
from clearance.certificates.model.config import HOST_REMEDY, CertificatesConfig
from clearance.certificates.model.hosts import is_host
from clearance.certificates.read.contents import read_trust
from clearance.certificates.read.observe import Observer
from clearance.certificates.read.references import (
    CERTIFICATE,
    GATEWAY,
    INGRESS,
    INGRESS_CONTROLLER,
    OPERATOR_NAMESPACE,
    REFERENCE_GRANT,
    text_at,
    uses_of,
)
from clearance.certificates.x509.bundle import Part
from clearance.certificates.x509.chain import Standard
from clearance.certificates.x509.files import bundles_of
from clearance.certificates.x509.trust import Trust
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Location, error, skipped
from clearance.core.yamlfile import Document, read_bytes
from clearance.kube.kinds import SECRET, Kind, Ref
from clearance.planning.domain import Files
from clearance.planning.plan import Plan
from clearance.planning.run import Run

_EDGE = (INGRESS, GATEWAY, INGRESS_CONTROLLER)
_KINDS = (*_EDGE, SECRET, REFERENCE_GRANT, CERTIFICATE)


def check_files(files: Files, run: Run) -> Plan | None:
    found = [(_ref(kind, document), document) for kind in _KINDS for document in files.of_kind(kind)]
    documents = dict(found)
    uses = [use for ref, doc in documents.items() if ref.kind in _EDGE for use in uses_of(ref, doc.value)]
    secrets = [
        ref
        for ref, doc in documents.items()
        if ref.kind == SECRET and doc.value.get("type") == "kubernetes.io/tls"
    ]
    if not (uses or secrets or files.pem_files):
        return None
    _require_hosts(files.hosts)
    trust = Trust.of(read_trust(files.trust, run.project_dir))
    standard = Standard(trust, run.now, CertificatesConfig().warn_days)

    observer = Observer(run.reader, deploying=False, given={ref: doc.value for ref, doc in documents.items()})
    observer.snapshot.uses += uses
    result = survey(observer.follow(secrets), standard)
    for secret in secrets if files.hosts else ():
        result.findings += judge_hosts(result.reports[str(secret)], files.hosts)
    by_subject = {str(ref): document for ref, document in documents.items()}
    result.findings = [_locate(finding, by_subject.get(finding.subject)) for finding in result.findings]
    result.findings += [_superseded(ref, doc) for ref, doc in found if documents[ref].value != doc.value]
    _add_files(result, files, standard)
    return Plan(findings=result.findings, credentials=credentials_of(result))


def _ref(kind: Kind, document: Document) -> Ref:
    fallback = OPERATOR_NAMESPACE if kind == INGRESS_CONTROLLER else "default"
    namespace = text_at(document.value, "metadata", "namespace") or fallback
    return kind.ref(namespace, text_at(document.value, "metadata", "name") or f"line-{document.line}")


def _locate(finding: Finding, document: Document | None) -> Finding:
    return replace(finding, location=document.locate(*finding.path)) if document else finding


def _superseded(ref: Ref, document: Document) -> Finding:
    message = "A later manifest has the same name and would replace this one, which was not checked."
    return _locate(skipped("certificate.superseded", str(ref), message, "Check the two apart."), document)


def _add_files(result: Survey, files: Files, standard: Standard) -> None:
    for bundle in bundles_of([Part(str(path), read_bytes(path)) for path in files.pem_files]):
        findings = result.add_given(bundle, files.hosts, standard)
        result.findings += [replace(finding, location=Location(bundle.subject, 1)) for finding in findings]


def _require_hosts(hosts: Sequence[str]) -> None:
    for host in hosts:
        if not is_host(host):
            raise ClearanceError(
                error("config.invalid", "--host", f"`{host}` is not a host name.", HOST_REMEDY)
            )
