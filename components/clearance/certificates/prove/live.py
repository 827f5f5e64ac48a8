"""Asks a server which certificate it serves, which no Secret can tell."""

import socket
import ssl
from collections.abc import Sequence
from functools import partial

from clearance.certificates.decide.survey import Survey
from clearance.certificates.model.config import Endpoint, split_address
from clearance.certificates.read.observe import Observed
from clearance.certificates.read.serving import Sni
from clearance.certificates.read.use import Use
from clearance.core.concurrency import Task, run_tasks
from clearance.core.findings import Finding, error, ok, skipped
from clearance.core.report import some
from clearance.core.service import Refused
from clearance.core.unknown import is_unknown
from clearance.kube.kinds import SECRET, Ref
from clearance.x509.certificate import Certificate, from_der
from clearance.x509.hosts import canonical

SECONDS = 10.0
_NO_ANSWER = "it did not answer in time"


def subject_of(endpoint: Endpoint) -> str:
    return f"endpoint/{canonical(endpoint.host)}"


def named_secrets(endpoints: Sequence[Endpoint]) -> list[Ref]:
    return [SECRET.ref(e.secret.namespace, e.secret.name) for e in endpoints if e.secret]


def compare(endpoints: Sequence[Endpoint], observed: Observed, survey: Survey) -> list[Finding]:
    tasks = [
        Task(
            partial(_compare, endpoint, observed, survey),
            SECONDS,
            partial(_unreachable, endpoint, _NO_ANSWER),
        )
        for endpoint in endpoints
    ]
    return [finding.at("probes", index) for index, finding in run_tasks(tasks)]


def _compare(endpoint: Endpoint, observed: Observed, survey: Survey) -> Finding:
    subject, host = subject_of(endpoint), canonical(endpoint.host)
    if is_unknown([endpoint.host, endpoint.address]):
        return skipped("certificate.served", subject, "Its host or address is not known yet.")
    secrets = [*map(str, named_secrets([endpoint]))] or _certificates_for(host, observed.uses)
    reports = [survey.reports.get(secret) for secret in secrets]
    expected = [report.leaf for report in reports if report and report.leaf]
    if not expected:
        return _nothing_to_compare(subject, secrets, observed)
    try:
        served = _handshake(endpoint.address or host, host)
    except Refused as refusal:
        return refusal.about(subject)
    except OSError as failure:
        return _unreachable(endpoint, _cause(failure))
    where = endpoint.address or host
    if served in expected:
        return ok("certificate.served", subject, f"{where} serves the certificate in {some(secrets)}.")
    what = f"{served.title}, valid until {served.not_after.date()}" if served else "a malformed certificate"
    message = f"{where} serves {what}, which is not the certificate in {some(secrets)}."
    remedy = "See whether the controller has loaded the Secret, and whether a proxy before it ends TLS."
    return error("certificate.served", subject, message, remedy)


def _certificates_for(host: str, uses: Sequence[Use]) -> list[str]:
    """The subjects of those of the most specific uses, as SNI chooses them."""
    chosen = Sni(uses).answering(host)
    holders = [use for use in chosen if use.certificates] or [o for use in chosen for o in use.closure()]
    return sorted({subject for use in holders for subject in use.certificates})


def _nothing_to_compare(subject: str, secrets: Sequence[str], observed: Observed) -> Finding:
    absent = {
        str(ref) for ref, found in observed.secrets.items() if not found and ref not in observed.awaited
    }
    if missing := [secret for secret in secrets if secret in absent]:
        message, remedy = f"{missing[0]} does not exist.", "Create it, or correct the name."
        return error("certificate.secret-missing", subject, message, remedy)
    if secrets:
        return skipped("certificate.served", subject, f"No certificate was read from {some(secrets)}.")
    message = "No Secret was found for this host, so there is nothing to compare with."
    return skipped("certificate.served", subject, message, "Name the Secret in the probe's `secret`.")


def _handshake(address: str, server_name: str) -> Certificate | None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Nothing is sent, and the point is to see the certificate even when it is a bad one.
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    target = split_address(address)
    assert target
    with (
        socket.create_connection((canonical(target[0]), target[1]), SECONDS) as connection,
        context.wrap_socket(connection, server_hostname=server_name) as tls,
    ):
        return from_der(tls.getpeercert(binary_form=True) or b"")


def _cause(failure: OSError) -> str:
    """In words that are the same on every run."""
    for kind, clause in (
        (socket.gaierror, "its name does not resolve"),
        (TimeoutError, _NO_ANSWER),
        ((ssl.SSLError, ConnectionResetError), "the TLS handshake failed"),
    ):
        if isinstance(failure, kind):
            return clause
    return "it does not accept connections"


def _unreachable(endpoint: Endpoint, cause: str) -> Finding:
    message = f"No certificate was received from {endpoint.address or endpoint.host}: {cause}."
    remedy = "Check the address, and the network path from here to it."
    return error("certificate.unreachable", subject_of(endpoint), message, remedy)
