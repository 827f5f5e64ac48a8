"""`clearance check FILE`: PEM files, and manifests before they are applied."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from clearance.certificates.bundle import Part
from clearance.certificates.chain import Standard
from clearance.certificates.contents import read_trust
from clearance.certificates.decide import Survey, judge_hosts, survey
from clearance.certificates.files import bundles_of
from clearance.certificates.hosts import is_host
from clearance.certificates.model import HOST_REMEDY, CertificatesConfig
from clearance.certificates.observe import Observer
from clearance.certificates.references import (
    CERTIFICATE,
    GATEWAY,
    INGRESS,
    INGRESS_CONTROLLER,
    OPERATOR_NAMESPACE,
    REFERENCE_GRANT,
    text_at,
    uses_of,
)
from clearance.certificates.table import expiry_table
from clearance.certificates.trust import Trust
from clearance.cluster.kinds import SECRET, Kind, Ref
from clearance.cluster.plan import Plan
from clearance.cluster.section import Given
from clearance.cluster.site import Site
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Location, error, skipped
from clearance.core.probe import Probe, Table, Verdict
from clearance.core.types import Json
from clearance.core.yamlfile import Document, read_bytes

_EDGE = (INGRESS, GATEWAY, INGRESS_CONTROLLER)
_KINDS = (*_EDGE, SECRET, REFERENCE_GRANT, CERTIFICATE)


def plan_given(given: Given, site: Site) -> Plan | None:
    """No engine ever runs this, so it decides at once and leaves only the table to its probe."""
    found = [(_ref(kind, document), document) for kind in _KINDS for document in given.of_kind(kind)]
    documents = dict(found)
    uses = [use for ref, doc in documents.items() if ref.kind in _EDGE for use in uses_of(ref, doc.value)]
    secrets = [
        ref
        for ref, doc in documents.items()
        if ref.kind == SECRET and doc.value.get("type") == "kubernetes.io/tls"
    ]
    if not (uses or secrets or given.pem_files):
        return None
    _require_hosts(given.hosts)
    trust = Trust.of(read_trust(given.trust, site.project_dir))
    standard = Standard(trust, site.now, CertificatesConfig().warn_days)

    observer = Observer(
        site.reader, deploying=False, given={ref: doc.value for ref, doc in documents.items()}
    )
    observer.snapshot.uses += uses
    result = survey(observer.follow(secrets), standard)
    for secret in secrets if given.hosts else ():
        result.findings += judge_hosts(result.reports[str(secret)], given.hosts)
    by_subject = {str(ref): document for ref, document in documents.items()}
    result.findings = [_locate(finding, by_subject.get(finding.subject)) for finding in result.findings]
    result.findings += [_superseded(ref, doc) for ref, doc in found if documents[ref].value != doc.value]
    _add_files(result, given, standard)
    return Plan(findings=result.findings, probe=Probe(show, asdict(expiry_table(result, site.now))))


def show(table: Json, _memory: Json) -> Verdict:
    return Verdict(table=Table(**table))


def _ref(kind: Kind, document: Document) -> Ref:
    fallback = OPERATOR_NAMESPACE if kind == INGRESS_CONTROLLER else "default"
    namespace = text_at(document.value, "metadata", "namespace") or fallback
    return kind.ref(namespace, text_at(document.value, "metadata", "name") or f"line-{document.line}")


def _locate(finding: Finding, document: Document | None) -> Finding:
    return replace(finding, location=document.locate(*finding.path)) if document else finding


def _superseded(ref: Ref, document: Document) -> Finding:
    message = "A later manifest has the same name and would replace this one, which was not checked."
    return _locate(skipped("certificate.superseded", str(ref), message, "Check the two apart."), document)


def _add_files(result: Survey, given: Given, standard: Standard) -> None:
    for bundle in bundles_of([Part(str(path), read_bytes(path)) for path in given.pem_files]):
        findings = result.add_given(bundle, given.hosts, standard)
        result.findings += [replace(finding, location=Location(bundle.subject, 1)) for finding in findings]


def _require_hosts(hosts: Sequence[str]) -> None:
    for host in hosts:
        if not is_host(host):
            raise ClearanceError(
                error("config.invalid", "--host", f"`{host}` is not a host name.", HOST_REMEDY)
            )
