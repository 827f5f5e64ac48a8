"""Whether the hosts that are served or routed have a certificate."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from clearance.certificates.read.observe import Observed
from clearance.certificates.read.use import Demand, Use
from clearance.core.findings import Finding, error, fault, ok, skipped
from clearance.core.report import some
from clearance.x509.bundle import Report
from clearance.x509.hosts import canonical, covers, covers_part

_REISSUE = "Have it reissued with every host among its names, or correct the host."


def judge_hosts(report: Report, hosts: Sequence[str]) -> list[Finding]:
    """For hosts that the user gave."""
    if not report.leaf or not report.leaf.names:
        return []
    if not hosts:
        message = "No host was given, so its names were not checked."
        return [skipped("certificate.host", report.subject, message, "Set `hosts`, or pass `--host`.")]
    wanted, names = [canonical(host) for host in hosts], report.leaf.names
    if uncovered := [host for host in wanted if not covers(names, host)]:
        return [
            error("certificate.host", report.subject, _gap("The certificate", names, uncovered), _REISSUE)
        ]
    return [ok("certificate.host", report.subject, f"The certificate covers {some(wanted)}.")]


class Coverage:
    def __init__(self, observed: Observed, reports: Mapping[str, Report]) -> None:
        self._observed, self._reports = observed, reports
        self._listing: dict[tuple[str, str], list[Use]] = defaultdict(list)
        for use in observed.uses:
            for host in use.hosts if use.pool and use.is_served and not use.only_routes else ():
                self._listing[use.pool, host].append(use)

    def judge(self, use: Use) -> Iterator[tuple[Finding, list[str]]]:
        """At most one finding, with the subjects of the certificates that it rests on."""
        names: dict[str, Sequence[str]] = {}
        unseen = []
        for holder in self._holders(use) if use.hosts else ():
            seen = self._names_of(holder)
            names |= seen
            if not seen or len(seen) < len(holder.certificates):
                unseen.append(holder)
        known = [name for found in names.values() for name in found]
        open_hosts = [host for host in use.hosts if not covers(known, host)]
        # A certificate that could not be read is reported as such. It may well cover what it is meant for.
        uncovered = [host for host in open_hosts if not any(_is_meant_for(other, host) for other in unseen)]
        subject, certificate = str(use.owner), f"The certificate in {some(names)}"
        if uncovered:
            message = (
                _gap(certificate, known, uncovered)
                if names
                else f"{use.place} has {some(uncovered, 10)}, for which no certificate is set."
            )
            is_part = use.demand is Demand.PART and all(covers_part(known, host) for host in uncovered)
            is_certain = not (use.demand is Demand.IMPLIED or is_part or unseen)
            yield (
                fault("certificate.host", subject, message, use.remedy or _REISSUE, is_error=is_certain),
                list(names),
            )
        elif use.hosts and use.is_served and not open_hosts:
            yield ok("certificate.host", subject, f"{certificate} covers {some(use.hosts)}."), list(names)

    def _holders(self, use: Use) -> list[Use]:
        if use.certificates:
            return [use]
        peers = [peer for host in use.hosts for peer in self._listing.get((use.pool, host), ())]
        peers = [peer for peer in peers if use.routers & peer.routers or not (use.routers and peer.routers)]
        return [*(other for other in use.closure() if not other.only_routes), *filter(_has_own, peers)]

    def _names_of(self, use: Use) -> dict[str, Sequence[str]]:
        refused = {str(secret) for secret in use.secrets if self._observed.may_use(use, secret) is False}
        reports = (self._reports.get(subject) for subject in use.certificates if subject not in refused)
        return {r.subject: r.leaf.names for r in reports if r and r.leaf and r.leaf.names}


def _has_own(use: Use) -> bool:
    return bool(use.certificates)


def _is_meant_for(use: Use, host: str) -> bool:
    return not use.hosts or any(host == name or covers_part([host], name) for name in use.hosts)


def _gap(certificate: str, names: Sequence[str], uncovered: Sequence[str]) -> str:
    message = f"{certificate} does not cover {some(uncovered, 10)}. Its names are {some(names, 5)}."
    if any(covers_part([f".{host}"], name) for host in uncovered for name in names):
        message += " A wildcard stands for exactly one label."
    return message
