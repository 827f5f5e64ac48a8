"""Certificates and keys that other servers load, but for which OpenShift's router drops the whole Route."""

from collections.abc import Collection, Iterator

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from clearance.core.findings import Finding, error
from clearance.kube.kinds import Ref
from clearance.x509 import keys, pem
from clearance.x509.bundle import Part
from clearance.x509.certificate import Certificate, certificates_in

INVALID = "route.invalid"

_IN_KEY = {"EC PARAMETERS", *(f"{kind}PRIVATE KEY" for kind in ("", "RSA ", "EC ", "ECDSA "))}
_IN_CERTIFICATE = {"CERTIFICATE", *_IN_KEY}
_IN_AUTHORITY = {*_IN_CERTIFICATE, *(f"{kind}PUBLIC KEY" for kind in ("", "RSA ", "DSA ", "ECDSA "))}


def judge_pair(route: Ref, certificate: Part, key: Part, authority: Part | None) -> Iterator[Finding]:
    yield from _judge_blocks(route, certificate, _IN_CERTIFICATE)
    yield from _judge_blocks(route, key, _IN_KEY)
    if (leaf := next(iter(certificates_in(certificate.content)), None)) is None:
        return
    if not isinstance(leaf.public_key, rsa.RSAPublicKey | ec.EllipticCurvePublicKey):
        message = f"The router drops a Route with a key of the type {keys.describe(leaf.public_key)}."
        yield error(INVALID, str(route), message, "Have it reissued with an RSA or ECDSA key.")
    # It verifies the leaf against this field alone, and ignores the intermediates beside the leaf.
    issuers = certificates_in(authority.content) if authority else ()
    if authority and not _is_weak(leaf) and not any(_vouches(issuer, leaf) for issuer in issuers):
        message = f"The router drops it, since {authority.name} lacks the leaf's issuer, {leaf.issuer_title}."
        yield error(INVALID, str(route), message, "Put the intermediates there, or remove that field.")


def judge_extra(route: Ref, part: Part, *, needs_certificate: bool = False) -> Iterator[Finding]:
    """A field that the router reads even if it has no use for it."""
    yield from _judge_blocks(route, part, _IN_AUTHORITY)
    if needs_certificate and not certificates_in(part.content):
        message = f"The router drops a Route that has no readable certificate in {part.name}."
        yield error(INVALID, str(route), message, "Put the CA there in PEM, or remove that field.")


def _judge_blocks(route: Ref, part: Part, allowed: Collection[str]) -> Iterator[Finding]:
    if label := next((b.label for b in pem.read(part.content).blocks if b.label not in allowed), None):
        message = f"The router drops a Route that has a block of the type {label} in {part.name}."
        yield error(INVALID, str(route), message, "Remove that block.")
    if weak := next(filter(_is_weak, certificates_in(part.content)), None):
        message = f"The router drops it, since {weak.title} in {part.name} is signed with {weak.broken_hash}."
        yield error(INVALID, str(route), message, "Remove that certificate, or have it reissued.")


def _is_weak(certificate: Certificate) -> bool:
    return bool(certificate.broken_hash) and certificate.issuer != certificate.subject


def _vouches(authority: Certificate, leaf: Certificate) -> bool:
    try:
        leaf.parsed.verify_directly_issued_by(authority.parsed)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return authority == leaf
    return True
