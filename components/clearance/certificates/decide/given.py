"""Findings on given manifests: each at its line, and one at least for whatever may hold a certificate."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from clearance.certificates.decide.survey import Survey
from clearance.certificates.read.cert_manager import CERTIFICATE
from clearance.certificates.read.given import Given, is_unfollowed, misspelt
from clearance.certificates.read.observe import Observed
from clearance.certificates.read.use import Use
from clearance.core.findings import Finding, ok, skipped
from clearance.core.report import some
from clearance.core.types import KeyPath, follow
from clearance.kube.kinds import Ref


def account_for(given: Given, observed: Observed, survey: Survey) -> list[Finding]:
    """The survey's findings with their locations, and one more for each object that has none."""
    uses: dict[Ref, list[Use]] = defaultdict(list)
    for use in observed.uses:
        uses[use.owner].append(use)
    # Istio's kind and Gateway API's have the same name, so one subject may mean two objects.
    named: dict[str, list[Ref]] = defaultdict(list)
    for ref in given.documents:
        named[str(ref)].append(ref)
    referrers = _referrers(given, observed)

    findings, answered = [], set()
    for finding in survey.findings:
        if refs := named.get(finding.subject):
            ref = max(refs, key=lambda ref: follow(given.documents[ref].value, finding.path) is not None)
            answered.add(ref)
            findings.append(_located(finding, given, ref, finding.path))
        elif referrer := referrers.get(finding.subject):
            findings.append(_located(finding, given, referrer.owner, referrer.path))
        else:
            findings.append(finding)
    for ref in dict.fromkeys([*given.holders, *(owner for owner in uses if owner in given.documents)]):
        if ref not in answered:
            findings.append(_located(_unanswered(ref, uses.get(ref, ()), observed, survey), given, ref, ()))
    return findings


def _referrers(given: Given, observed: Observed) -> dict[str, Use]:
    """For each object from the cluster, a place in the files that leads to it."""
    return {
        subject: use
        for use in reversed(observed.uses)
        if use.owner in given.documents
        for other in use.closure()
        for subject in (str(other.owner), *other.certificates)
    }


def _located(finding: Finding, given: Given, ref: Ref, path: KeyPath) -> Finding:
    return replace(finding, location=given.documents[ref].locate(*path))


def _unanswered(ref: Ref, uses: Sequence[Use], observed: Observed, survey: Survey) -> Finding:
    subject = str(ref)
    if meant := misspelt(ref.kind):
        message = "The API server knows no kind that is spelt this way, so it was not checked."
        return skipped("certificate.unknown", subject, message, f"Write `kind: {meant.name}`.")
    if is_unfollowed(ref.kind):
        message = "Clearance does not follow the certificates of this kind."
        return skipped("certificate.unknown", subject, message, "Check its Secret as a file, with `--host`.")
    if ref.kind == CERTIFICATE:
        message = "It only asks cert-manager for a certificate, which is checked in the Secret once issued."
        return skipped("certificate.unknown", subject, message)
    if not uses:
        return skipped(
            "certificate.none", subject, "It terminates no TLS, so there is no certificate to check."
        )
    holders = [other for use in uses for other in use.closure()]
    secrets = [secret for use in holders for secret in use.secrets]
    if unread := [secret for secret in secrets if secret not in observed.secrets]:
        return skipped("cluster.not-read", subject, f"It relies on {some(unread)}, which was not read.")
    reports = [survey.reports.get(str(secret)) for secret in secrets]
    if reports and all(r and r.leaf and r.loads for r in reports) and not any(use.hosts for use in uses):
        return ok("certificate.host", subject, f"It names no host that {some(secrets)} must cover.")
    return skipped("certificate.host", subject, "There is no usable certificate to compare its hosts with.")
