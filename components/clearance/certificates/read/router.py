"""Certificates and keys that other servers load, but for which OpenShift's router drops the whole Route."""

from collections.abc import Collection, Iterator

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_der_public_key

from clearance.core.findings import Finding, error
from clearance.kube.kinds import Ref
from clearance.x509 import keys, pem
from clearance.x509.bundle import Part
from clearance.x509.certificate import Certificate, certificates_in

INVALID = "route.invalid"

_KEY_TYPES = (rsa.RSAPublicKey, ec.EllipticCurvePublicKey)
_IN_KEY = {"EC PARAMETERS", *(f"{kind}PRIVATE KEY" for kind in ("", "RSA ", "EC ", "ECDSA "))}
_IN_CERTIFICATE = {"CERTIFICATE", *_IN_KEY}
_IN_AUTHORITY = {*_IN_CERTIFICATE, *(f"{kind}PUBLIC KEY" for kind in ("", "RSA ", "DSA ", "ECDSA "))}


def judge_pair(route: Ref, certificate: Part, key: Part, authority: Part | None) -> Iterator[Finding]:
    leaf = next(iter(certificates_in(certificate.content)), None)
    if leaf and not isinstance(leaf.public_key, _KEY_TYPES):
        message = f"The router drops a Route with a key of the type {keys.describe(leaf.public_key)}."
        yield error(INVALID, str(route), message, "Have it reissued with an RSA or ECDSA key.")
        return
    yield from _judge_blocks(route, certificate, _IN_CERTIFICATE)
    yield from _judge_blocks(route, key, _IN_KEY)
    # It verifies the leaf against this field alone, and ignores the intermediates beside the leaf.
    issuers = certificates_in(authority.content) if authority else ()
    if leaf and authority and not _is_weak(leaf) and not any(_vouches(issuer, leaf) for issuer in issuers):
        message = f"The router drops it, since {authority.name} lacks the leaf's issuer, {leaf.issuer_title}."
        yield error(INVALID, str(route), message, "Put the intermediates there, or remove that field.")


def judge_extra(route: Ref, part: Part, *, needs_certificate: bool = False) -> Iterator[Finding]:
    """A field that the router reads even if it has no use for it."""
    yield from _judge_blocks(route, part, _IN_AUTHORITY)
    if needs_certificate and not certificates_in(part.content):
        message = f"The router drops a Route that has no readable certificate in {part.name}."
        yield error(INVALID, str(route), message, "Put the CA there in PEM, or remove that field.")


def _judge_blocks(route: Ref, part: Part, allowed: Collection[str]) -> Iterator[Finding]:
    blocks = pem.read(part.content).blocks
    if label := next((block.label for block in blocks if block.label not in allowed), None):
        message = f"The router drops a Route that has a block of the type {label} in {part.name}."
        yield error(INVALID, str(route), message, "Remove that block.")
    elif refused := next(filter(_is_refused_key, blocks), None):
        message = f"The router drops it, since it cannot load a {refused.label} block in {part.name}."
        yield error(INVALID, str(route), message, "Keep only the certificate's own key, unencrypted.")
    if weak := next(filter(_is_weak, certificates_in(part.content)), None):
        message = f"The router drops it, since {weak.title} in {part.name} is signed with {weak.broken_hash}."
        yield error(INVALID, str(route), message, "Remove that certificate, or have it reissued.")


def _is_refused_key(block: pem.Block) -> bool:
    """The router loads every key, also one that it has no use for."""
    try:
        der = block.der()
    except ValueError:
        # Go passes over a block that is not base64.
        return block.is_encrypted
    if block.is_key:
        return not isinstance(keys.public_half(block), _KEY_TYPES)
    return block.label.endswith("PUBLIC KEY") and not _is_public_key_info(der)


def _is_public_key_info(der: bytes) -> bool:
    """The library reads PKCS #1 too, which the router does not."""
    try:
        return load_der_public_key(der).public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo) == der
    except (ValueError, UnsupportedAlgorithm):
        return False


def _is_weak(certificate: Certificate) -> bool:
    return bool(certificate.broken_hash) and certificate.issuer != certificate.subject


def _vouches(authority: Certificate, leaf: Certificate) -> bool:
    try:
        leaf.parsed.verify_directly_issued_by(authority.parsed)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return authority == leaf
    return True
