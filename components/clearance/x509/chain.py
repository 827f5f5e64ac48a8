"""What a client checks on the path from a leaf to a root."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from cryptography import x509

from clearance.core import clock
from clearance.core.findings import Finding, Severity, error, fault, has_error, skipped, warning
from clearance.x509 import keys, lifetime
from clearance.x509.certificate import Certificate
from clearance.x509.trust import Chain, End, Trust, refusal

_REISSUE = "Have it reissued"
_STAGING = '"(STAGING)'
_NEW_ISSUER = "Get the current one from the CA, or a new leaf under a current chain."
_TRUST_IT = "add it to `trust` in clearance:certificates, or pass `--trust` to `check` or `inventory`"


class Role(StrEnum):
    """What a certificate is for, which decides what it is held to."""

    EDGE = "edge"
    """Browsers must accept it."""
    BACKEND = "backend"
    """Its clients are given its CA, which we do not see. So are a client certificate's servers."""
    CLIENT = "client"
    CA = "CA"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Standard:
    """What every certificate of a run is held to."""

    trust: Trust | None
    """None while a value in `trust` is unknown."""
    now: datetime
    warn_days: int | None
    """None lets each certificate's lifetime decide."""

    def is_late(self, certificate: Certificate) -> bool:
        return certificate.not_after - self.now <= lifetime.notice(certificate, self.warn_days)


@dataclass(frozen=True)
class Served:
    """What a client is sent."""

    subject: str
    leaf: Certificate
    others: Sequence[Certificate]
    withheld: Sequence[Certificate]
    """From the Secret's `ca.crt`, which servers do not send."""
    renewal: str
    """How to get a new leaf."""
    role: Role = Role.EDGE


def role_by_looks(leaf: Certificate) -> Role:
    """UNKNOWN for one that could serve the edge."""
    # `openssl req -x509` marks even a server's certificate as a CA.
    if leaf.is_ca and not any("." in name and not _is_internal(name) for name in leaf.names):
        return Role.CA
    if leaf.is_for_clients and not leaf.is_for_servers:
        return Role.CLIENT
    return Role.BACKEND if any(map(_is_internal, leaf.names)) else Role.UNKNOWN


def _is_internal(name: str) -> bool:
    """No public CA issues for such a name."""
    return name.endswith((".svc", ".local", ".internal"))


def judge(served: Served, standard: Standard) -> tuple[Chain, list[Finding]]:
    """The path on which a client fares best, and what is wrong with it."""
    trust = standard.trust or Trust()
    # A root need not be sent, so one in `ca.crt` completes the path. An intermediate there does not.
    roots = [certificate for certificate in served.withheld if certificate.subject == certificate.issuer]
    chains = trust.chains(served.leaf, [*served.others, *roots])
    judged = [(chain, _Judge(served, chain, standard).findings()) for chain in chains]
    return min(judged, key=_badness)


def _badness(judged: tuple[Chain, list[Finding]]) -> tuple[int, int, float]:
    chain, findings = judged
    errors = sum(finding.severity is Severity.ERROR for finding in findings)
    return errors, len(findings), -chain.expires.timestamp()


class _Judge:
    def __init__(self, served: Served, chain: Chain, standard: Standard) -> None:
        self._served, self._chain, self._standard = served, chain, standard
        self._subject, self._path = served.subject, chain.certificates

    def findings(self) -> list[Finding]:
        if self._served.role is not Role.EDGE:
            return [*self._dates(), *self._fitness()]
        faults = [*self._algorithms(), *self._purposes(), *self._issuers()]
        # The verifier stops at its first objection, and would only repeat one of ours in its own words.
        if not has_error(faults):
            faults += self._verified()
        return [*self._dates(), *self._lifetime(), *faults, *self._ending(), *self._surplus()]

    def _fitness(self) -> Iterator[Finding]:
        """Away from the edge, only what every TLS library refuses is a fault."""
        leaf, role = self._served.leaf, self._served.role
        if role is Role.CA and not (leaf.is_ca and leaf.may_sign_certificates) and not _is_version_1(leaf):
            message = f"{self._title(leaf)} is used to sign others, but is not a CA that may."
            yield error("certificate.purpose", self._subject, message, f"{_REISSUE} as a CA.")
        elif role is Role.CLIENT and not leaf.is_for_clients:
            message = f"{self._title(leaf)} is not for TLS clients, by its extended key usage."
            yield error("certificate.purpose", self._subject, message, f"{_REISSUE} with `clientAuth`.")
        if role is not Role.CA:
            yield from (f for f in self._algorithms() if f.severity is Severity.ERROR)

    def _title(self, certificate: Certificate) -> str:
        role = "certificate" if certificate == self._served.leaf else "CA certificate"
        return f"The {role} {certificate.title}"

    def _dates(self) -> Iterator[Finding]:
        now = self._standard.now
        for certificate in self._path:
            title, last_day = self._title(certificate), certificate.not_after.date()
            remedy = self._served.renewal if certificate == self._served.leaf else _NEW_ISSUER
            if certificate.not_after < now:
                yield error("certificate.expired", self._subject, f"{title} expired on {last_day}.", remedy)
            elif now < certificate.not_before:
                message = f"{title} is not valid before {clock.timestamp(certificate.not_before)}."
                remedy = "Keep the old one until then, or correct the issuer's clock."
                yield error("certificate.not-yet-valid", self._subject, message, remedy)
            elif self._standard.is_late(certificate):
                yield warning(
                    "certificate.expiring",
                    self._subject,
                    f"{title} expires on {last_day}.",
                    remedy,
                    breaks=False,
                )

    def _lifetime(self) -> Iterator[Finding]:
        leaf, trust = self._served.leaf, self._standard.trust or Trust()
        is_public, days = trust.is_public(self._chain.top), lifetime.days_of(leaf)
        limit = lifetime.limit(leaf, is_public=is_public)
        if limit is None or days <= limit:
            return
        rule = (
            f"Browsers refuse a public one of {leaf.not_before.date()} with more than {limit}"
            if is_public
            else f"Apple's systems refuse more than {limit}, under a private root too"
        )
        message = f"{self._title(leaf)} has a lifetime of {days} days. {rule}."
        remedy = f"{_REISSUE} for at most {limit} days."
        yield fault("certificate.lifetime", self._subject, message, remedy, is_error=is_public)

    def _algorithms(self) -> Iterator[Finding]:
        for certificate in self._path:
            title, key = self._title(certificate), certificate.public_key
            remedy = f"{_REISSUE} with an RSA key of at least 2048 bits, or with P-256 or P-384."
            if not keys.is_accepted(key):
                message = f"{title} has a key that servers or clients refuse: {keys.describe(key)}."
                yield error("certificate.weak-key", self._subject, message, remedy)
            elif keys.is_uncommon(key) and certificate == self._served.leaf:
                message = f"{title} has a key that not every browser supports: {keys.describe(key)}."
                yield warning("certificate.uncommon-key", self._subject, message, remedy, breaks=False)
            # Nobody relies on a root's own signature.
            is_root = certificate == self._chain.top and self._chain.end is not End.NOWHERE
            if certificate.broken_hash and (not is_root or certificate == self._served.leaf):
                message = f"{title} is signed with {certificate.broken_hash}, which clients reject."
                yield error("certificate.weak-signature", self._subject, message, f"{_REISSUE} with SHA-256.")

    def _purposes(self) -> Iterator[Finding]:
        leaf = self._served.leaf
        if not leaf.names:
            message = (
                f"{self._title(leaf)} has no subject alternative name. "
                "Current clients ignore the common name, and reject it."
            )
            remedy = f"{_REISSUE} with each host as a DNS name in `subjectAltName`."
            yield error("certificate.no-san", self._subject, message, remedy)
        if not leaf.may_shake_hands:
            message = f"{self._title(leaf)} has a key usage that allows no TLS handshake."
            remedy = f"{_REISSUE} with the key usage `digitalSignature`."
            yield error("certificate.purpose", self._subject, message, remedy)
        for certificate in self._path:
            if not certificate.is_for_servers:
                message = f"{self._title(certificate)} is not for TLS servers, by its extended key usage."
                yield error("certificate.purpose", self._subject, message, f"{_REISSUE} with `serverAuth`.")

    def _issuers(self) -> Iterator[Finding]:
        below = 0
        for issuer in self._path[1:]:
            # Version 1 has no extensions, so clients take such a root for a CA.
            if not issuer.is_ca and not (_is_version_1(issuer) and issuer == self._chain.top):
                yield self._invalid(f"{issuer.title} has signed a certificate, but is not a CA")
            elif not issuer.may_sign_certificates:
                yield self._invalid(f"the key usage of {issuer.title} lacks `keyCertSign`")
            elif issuer.path_length is not None and below > issuer.path_length:
                yield self._invalid(f"{issuer.title} allows {issuer.path_length} CAs below it, not {below}")
            below += issuer.subject != issuer.issuer

    def _invalid(self, reason: str) -> Finding:
        message, remedy = f"Clients reject the chain: {reason}.", f"{_REISSUE} by a CA that may issue it."
        return error("certificate.chain-invalid", self._subject, message, remedy)

    def _verified(self) -> Iterator[Finding]:
        if self._chain.end is End.NOWHERE or not (reason := refusal(self._chain)):
            return
        if limit := self._beyond_the_verifier(reason):
            message = f"Trust was not determined in full, since the verifier cannot judge {limit}."
            yield skipped("certificate.trust-unknown", self._subject, message, "Run `openssl verify` on it.")
        elif max(certificate.not_before for certificate in self._path) <= self._chain.expires:
            # Otherwise the path was valid at no moment, which the dates report.
            yield self._invalid(reason)

    def _beyond_the_verifier(self, reason: str) -> str | None:
        """What clients accept although the verifier does not."""
        if "UtcTime" in reason:
            return "dates in an unusual encoding, which even some public roots have"
        if _is_version_1(self._chain.top):
            return "an X.509 version 1 root"
        if any(keys.describe(issuer.public_key) == "Ed25519" for issuer in self._path[1:]):
            return "a CA with an Ed25519 key"
        if any(issuer.subject == issuer.issuer for issuer in self._path[1:-1]):
            return "the link between a CA's old and new key"
        if all("_" in name for name in self._served.leaf.names):
            return "names with an underscore"
        return None

    def _ending(self) -> Iterator[Finding]:
        top = self._chain.top
        if self._chain.end is End.TRUSTED:
            return
        if self._standard.trust is None:
            message = "Trust was not determined, since a value in `trust` is not known yet."
            yield skipped("certificate.trust-unknown", self._subject, message)
        elif self._served.leaf.issuer_title.startswith(_STAGING):
            message = "It is from Let's Encrypt's staging CA, which no client trusts."
            remedy = (
                "Use the production issuer, whose server is https://acme-v02.api.letsencrypt.org/directory."
            )
            yield error("certificate.staging", self._subject, message, remedy)
        elif self._chain.end is End.NOWHERE:
            yield self._incomplete()
        else:
            what = (
                f"{self._title(top)} is self-signed"
                if len(self._path) == 1
                else f"The chain is complete, but its root {top.title} is private"
            )
            remedy = f"If your clients trust it, {_TRUST_IT}. If not, use a public CA."
            message = f"{what}, so only clients that were given it will connect."
            yield warning("certificate.private-root", self._subject, message, remedy, breaks=False)

    def _incomplete(self) -> Finding:
        top = self._chain.top
        message = (
            f"{self._title(top)} was issued by {top.issuer_title}, which is neither in the chain nor trusted."
        )
        remedy = (
            f"Append the issuer's certificate to the chain. If it is your own root, {_TRUST_IT}. "
            "If it is a public root, browsers have dropped it: get a new certificate."
        )
        if any(other.subject == top.issuer and other not in self._path for other in self._served.others):
            message += " The chain has a certificate of that name, but not the one that signed it."
        elif any(other.subject == top.issuer for other in self._served.withheld):
            remedy = "Append `ca.crt` to `tls.crt`; servers do not send `ca.crt`."
        return error("certificate.chain-incomplete", self._subject, message, remedy)

    def _surplus(self) -> Iterator[Finding]:
        for other in self._served.others:
            if other not in self._path and other.not_after < self._standard.now:
                message = (
                    f"The chain also holds {other.title}, which expired on {other.not_after.date()}. "
                    "Current clients do not need it, but old ones may fail on it."
                )
                yield warning(
                    "certificate.surplus-expired", self._subject, message, "Remove it.", breaks=False
                )


def _is_version_1(certificate: Certificate) -> bool:
    return certificate.parsed.version is x509.Version.v1
