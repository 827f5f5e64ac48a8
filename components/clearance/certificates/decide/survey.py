"""From what was observed to findings: each Secret once, then each use of it."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from clearance.certificates.decide.wording import some
from clearance.certificates.model.hosts import canonical, covers, covers_part
from clearance.certificates.read.observe import Snapshot
from clearance.certificates.read.references import (
    GATEWAY,
    INGRESS_CONTROLLER,
    Demand,
    Use,
    generated_secret,
    text_at,
)
from clearance.certificates.x509.bundle import PENDING_REMEDY, Bundle, Part, Report, examine
from clearance.certificates.x509.chain import Standard
from clearance.core.findings import Finding, Severity, error, ok, skipped, warning
from clearance.core.types import Json, dig
from clearance.kube.kinds import Ref

_CHAIN, _KEY, _AUTHORITY = "tls.crt", "tls.key", "ca.crt"


@dataclass
class Survey:
    findings: list[Finding] = field(default_factory=list)
    reports: dict[str, Report] = field(default_factory=dict)
    """By subject, as is `users`."""
    users: dict[str, list[Ref]] = field(default_factory=dict)
    coverage: list[tuple[str, Finding]] = field(default_factory=list)
    """How each Secret fared with the hosts of each of its uses."""

    def add_given(self, bundle: Bundle, hosts: Sequence[str], standard: Standard) -> list[Finding]:
        """Examine a certificate that nothing in the cluster refers to. The caller files the findings."""
        report = self.reports[bundle.subject] = examine(bundle, standard)
        return [*report.findings, *judge_hosts(report, hosts)]


def judge_hosts(report: Report, hosts: Sequence[str]) -> list[Finding]:
    """For hosts that the user gave."""
    if not report.leaf or not report.leaf.names:
        return []
    if not hosts:
        message = "No host was given, so its names were not checked."
        return [skipped("certificate.host", report.subject, message, "Set `hosts`, or pass `--host`.")]
    wanted = [canonical(host) for host in hosts]
    return list(_coverage(report.subject, "The certificate", report.leaf.names, wanted, Demand.WHOLE))


def survey(snapshot: Snapshot, standard: Standard) -> Survey:
    users: dict[Ref, list[Ref]] = defaultdict(list)
    for use in snapshot.uses:
        for secret in use.secrets:
            if snapshot.may_use(use.owner, secret) is not False:
                users[secret].append(use.owner)

    result = Survey(list(snapshot.findings))
    for ref, manifest in snapshot.secrets.items():
        if manifest is not None:
            owners = result.users[str(ref)] = sorted(set(users[ref]))
            report = _examine_secret(ref, manifest, owners, ref in snapshot.awaited, standard)
            result.reports[str(ref)] = report
            result.findings += [_with_users(finding, owners) for finding in report.findings]
    for use in snapshot.uses:
        for finding in _judge_use(use, snapshot, result.reports):
            result.findings.append(finding.at(*use.path))
            if finding.check == "certificate.host":
                result.coverage += [(str(secret), finding) for secret in use.secrets]
    return result


def _with_users(finding: Finding, users: list[Ref]) -> Finding:
    if finding.severity is not Severity.ERROR or not users:
        return finding
    return replace(finding, message=f"{finding.message} It is used by {some(users)}.")


def _examine_secret(ref: Ref, secret: Json, users: list[Ref], is_awaited: bool, standard: Standard) -> Report:
    subject = str(ref)
    if "sops" in secret:
        finding = skipped(
            "certificate.unknown", subject, "It is encrypted with SOPS.", "Check a decrypted copy."
        )
        return Report(subject, [finding], loads=True)
    try:
        values = {key: _value(secret, key) for key in (_CHAIN, _KEY, _AUTHORITY)}
    except ValueError:
        remedy = "Encode it, or move it to `stringData`."
        return Report(
            subject, [error("certificate.pem", subject, "A value in its `data` is not base64.", remedy)]
        )
    if is_awaited and not values[_CHAIN]:
        message = "cert-manager has yet to put a certificate in it."
        return Report(subject, [warning("certificate.pending", subject, message, PENDING_REMEDY)], loads=True)
    if lacking := [f"`{key}`" for key in (_CHAIN, _KEY) if not values[key]]:
        message = f"It has no value for {' or '.join(lacking)}."
        remedy = "Make it with `kubectl create secret tls`, which sets both keys."
        return Report(subject, [error("certificate.secret-keys", subject, message, remedy)])

    routers = [user for user in users if user.kind == INGRESS_CONTROLLER]
    bundle = Bundle(
        subject=subject,
        chain=[Part(f"`{_CHAIN}`", values[_CHAIN])],
        key=Part(f"`{_KEY}`", values[_KEY]),
        authority=values[_AUTHORITY],
        for_router=bool(routers),
    )
    if ref in map(generated_secret, routers):
        renewal = (
            "OpenShift never renews it. Set `spec.defaultCertificate`, or delete the Secret for a new one."
        )
        bundle = replace(bundle, renewal=renewal)
    elif is_awaited or dig(secret, "metadata", "annotations", "cert-manager.io/certificate-name"):
        bundle = replace(bundle, renewal="cert-manager should renew it: see `cmctl status certificate`.")
    return examine(bundle, standard)


def _value(secret: Json, key: str) -> bytes:
    """A manifest may have `stringData`, and line breaks in its base64."""
    if plain := text_at(secret, "stringData", key):
        return plain.encode()
    return base64.b64decode(text_at(secret, "data", key).replace("\r", "").replace("\n", ""), validate=True)


def _judge_use(use: Use, snapshot: Snapshot, reports: dict[str, Report]) -> Iterator[Finding]:
    yield from use.findings
    leaves = []
    for secret in use.secrets:
        report = reports.get(str(secret))
        yield from _judge_reference(use, secret, snapshot, report)
        if report and report.leaf and snapshot.may_use(use.owner, secret) is not False:
            leaves.append(report.leaf)
    # A certificate that could not be read, or has no names, is reported as such and might be the one meant.
    if use.hosts and leaves and len(leaves) == len(use.secrets) and all(leaf.names for leaf in leaves):
        names = [name for leaf in leaves for name in leaf.names]
        yield from _coverage(
            str(use.owner), f"The certificate in {some(use.secrets)}", names, use.hosts, use.demand
        )


def _judge_reference(use: Use, secret: Ref, snapshot: Snapshot, report: Report | None) -> Iterator[Finding]:
    subject, refers = str(use.owner), f"{use.place} refers to {secret}"
    is_gateway, may_use = use.owner.kind.name == GATEWAY.name, snapshot.may_use(use.owner, secret)
    if may_use is False:
        message = f"{refers}, but no ReferenceGrant in `{secret.namespace}` allows it (RefNotPermitted)."
        remedy = (
            f"Create a ReferenceGrant in `{secret.namespace}`, from Gateways in `{use.owner.namespace}` "
            "to this Secret."
        )
        yield error("gateway.ref-not-permitted", subject, message, remedy)
    elif may_use is None:
        message = f"{refers}. That needs a ReferenceGrant, and those in `{secret.namespace}` were not read."
        yield skipped("gateway.ref-not-permitted", subject, message)
    elif secret in snapshot.secrets and report is None:
        if secret in snapshot.awaited:
            message = f"{refers}, which cert-manager has yet to issue."
            yield warning("certificate.pending", subject, message, PENDING_REMEDY)
        else:
            message = f"{refers}, which does not exist{' (InvalidCertificateRef)' * is_gateway}."
            yield error("certificate.secret-missing", subject, message, "Create it, or correct the name.")
    elif is_gateway and report and not report.loads:
        message = f"{refers}, which cannot be loaded (InvalidCertificateRef)."
        yield error(
            "gateway.invalid-certificate-ref", subject, message, "Mend what is reported for the Secret."
        )


def _coverage(
    subject: str, certificate: str, names: Sequence[str], hosts: Sequence[str], demand: Demand
) -> Iterator[Finding]:
    uncovered = [host for host in hosts if not covers(names, host)]
    if not uncovered:
        yield ok("certificate.host", subject, f"{certificate} covers {some(hosts)}.")
        return
    message = f"{certificate} does not cover {some(uncovered, 10)}. Its names are {some(names, 5)}."
    if any(covers_part([f".{host}"], name) for host in uncovered for name in names):
        message += " A wildcard stands for exactly one label."
    is_doubtful = demand is Demand.IMPLIED or (demand is Demand.PART and covers_part(names, uncovered[0]))
    remedy = "Have it reissued with every host among its names, or correct the host."
    yield (warning if is_doubtful else error)("certificate.host", subject, message, remedy)
