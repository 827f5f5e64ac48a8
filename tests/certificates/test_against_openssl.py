"""Generated chains, judged by Clearance and by `openssl verify`. Every difference has its reason."""

import shutil
import textwrap
from dataclasses import dataclass

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding
from cryptography.x509.oid import ExtendedKeyUsageOID

from tests.certificates.factory import (
    CLIENT_AUTH,
    HOST,
    LEAF,
    MIDDLE,
    ROOT,
    Issued,
    authority,
    examine,
    issue,
    notable,
    openssl,
    rsa_key,
    signed_with_sha1,
    usage,
)

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl program")

BARE = {"ski": None, "aki": None}
ANY_PURPOSE = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE])
ODD_EXTENSION = x509.UnrecognizedExtension(x509.ObjectIdentifier("1.3.6.1.4.1.32473.1"), b"\x05\x00")
RSA_ROOT = authority("RSA Root", key=rsa_key())


@dataclass
class Case:
    chain: str
    key: str
    trust: str


def served(leaf, *others, trust=ROOT):
    return Case("".join(issued.pem for issued in (leaf, *others)), leaf.key_pem, trust.pem)


def under(root, **leaf):
    return served(issue(root, **leaf), trust=root)


def through(middle, trust=ROOT, **leaf):
    return served(issue(middle, **leaf), middle, trust=trust)


def text(chain):
    return Case(chain, LEAF.key_pem, ROOT.pem)


def self_signed(**options):
    leaf = issue(None, **options)
    return served(leaf, trust=leaf)


def openshift():
    signing = usage("key_encipherment", "digital_signature", "key_cert_sign")
    root = authority("ingress-operator@1700000000", key=rsa_key(), key_usage=signing, path_length=0, aki=None)
    leaf = issue(
        root, ["*.example.com"], key=rsa_key(), key_usage=usage("key_encipherment", "digital_signature")
    )
    return served(leaf, root, trust=root)


def plain_openssl_root(*command):
    key = RSA_ROOT.key_pem
    request = openssl("req", "-new", "-key", "key", "-subj", "/CN=Plain", key=key).stdout
    made = openssl(*command, "-in", "csr", "-key", "key", "-days", "400", key=key, csr=request).stdout
    return Issued(x509.load_pem_x509_certificate(made.encode()), RSA_ROOT.key)


def version_1_root():
    root = plain_openssl_root("x509", "-req")
    if root.certificate.version is not x509.Version.v1:
        pytest.skip("this openssl makes no version 1 certificates")
    return under(root, aki=None)


def swapped():
    lower = authority("Lower", MIDDLE)
    return served(issue(lower), MIDDLE, lower)


def rolled_over():
    old = authority("Rolled", ROOT, path_length=1)
    new = authority("Rolled", old, path_length=1)
    lower = authority("Lower", new)
    return served(issue(lower), lower, new, old)


def too_deep():
    upper = authority("Upper", ROOT, path_length=0)
    lower = authority("Lower", upper)
    return served(issue(lower), lower, upper)


def constrained(domain, **leaf):
    limits = x509.NameConstraints([x509.DNSName(domain)], None)
    return through(authority("Constrained", ROOT, limits=limits), **leaf)


def cross_signed():
    old = authority("Old Root", days=(-3000, -10))
    return served(LEAF, MIDDLE, authority("Test Root", old, key=ROOT.key, days=(-900, -10)))


def renewed_intermediate():
    return served(LEAF, authority("Test Intermediate", ROOT, key=MIDDLE.key, days=(-900, -10)), MIDDLE)


PSS = padding.PSS(padding.MGF1(hashes.SHA256()), 32)
ACCEPTED = {
    "openshift's generated chain": openshift,
    "rsa 2048": lambda: under(RSA_ROOT, key=rsa_key()),
    "rsa-pss signature": lambda: under(RSA_ROOT, padding=PSS),
    "p-256": lambda: under(RSA_ROOT),
    "p-384": lambda: under(RSA_ROOT, key=ec.generate_private_key(ec.SECP384R1())),
    "leaf without eku": lambda: through(MIDDLE, purposes=None),
    "root without key ids": lambda: under(authority("R", **BARE)),
    "nothing has key ids": lambda: under(authority("R", **BARE), **BARE),
    "crlf": lambda: text((LEAF.pem + MIDDLE.pem).replace("\n", "\r\n")),
    "text between blocks": lambda: text(f"subject=leaf\n{LEAF.pem}\n# issuer\n{MIDDLE.pem}"),
    "no final newline": lambda: text(LEAF.pem + MIDDLE.pem.strip()),
    "swapped intermediates": swapped,
    "duplicates": lambda: served(LEAF, LEAF, MIDDLE, MIDDLE, ROOT),
    "ca without key usage": lambda: under(authority("R", key_usage=None)),
    "plain openssl req -x509": lambda: under(plain_openssl_root("req", "-x509")),
    "non-critical basic constraints": lambda: under(authority("R", critical=())),
    "critical eku": lambda: through(MIDDLE, critical=("purposes",)),
    "self-signed ca:true": lambda: self_signed(constraints=x509.BasicConstraints(True, None), key_usage=None),
    "self-signed without aki": lambda: self_signed(aki=None),
    "sha-1 on the root itself": lambda: under(signed_with_sha1(RSA_ROOT, RSA_ROOT)),
    "name constraint kept": lambda: constrained("example.com"),
    "name constraint kept by a wildcard": lambda: constrained("example.com", hosts=["*.example.com"]),
    "an underscore in another name": lambda: through(MIDDLE, hosts=["a_b.example.com", HOST]),
}
ACCEPTED_WITH_A_REMARK = {
    "p-521": (
        lambda: under(RSA_ROOT, key=ec.generate_private_key(ec.SECP521R1())),
        "warning certificate.uncommon-key",
    ),
    "ed25519 leaf": (
        lambda: under(RSA_ROOT, key=ed25519.Ed25519PrivateKey.generate()),
        "warning certificate.uncommon-key",
    ),
    "ed25519 ca": (
        lambda: under(authority("R", key=ed25519.Ed25519PrivateKey.generate())),
        "skipped certificate.trust-unknown",
    ),
    "a ca's new key under its old one": (rolled_over, "skipped certificate.trust-unknown"),
    "version 1 root": (version_1_root, "skipped certificate.trust-unknown"),
    "expired cross-certificate": (cross_signed, "warning certificate.surplus-expired"),
    "expired copy of the intermediate": (renewed_intermediate, "warning certificate.surplus-expired"),
}
REJECTED = {
    "leaf last": (lambda: text(MIDDLE.pem + LEAF.pem), "leaf-not-first"),
    "expired": (lambda: through(MIDDLE, days=(-100, -1)), "expired"),
    "expired intermediate": (lambda: through(authority("M", ROOT, days=(-900, -1))), "expired"),
    "expired root": (lambda: under(authority("R", days=(-900, -1))), "expired"),
    "expired before the leaf began": (lambda: through(authority("M", ROOT, days=(-900, -500))), "expired"),
    "not yet valid": (lambda: through(MIDDLE, days=(2, 300)), "not-yet-valid"),
    "missing intermediate": (lambda: served(LEAF), "chain-incomplete"),
    "wrong root": (lambda: served(LEAF, MIDDLE, trust=RSA_ROOT), "chain-incomplete"),
    "a namesake of the issuer": (
        lambda: served(LEAF, authority("Test Intermediate", ROOT)),
        "chain-incomplete",
    ),
    "wrong host": (lambda: through(MIDDLE, hosts=["other.example.com"]), "host"),
    "wildcard over a top-level domain": (lambda: through(MIDDLE, hosts=["*.com"]), "host"),
    "clientAuth only": (lambda: through(MIDDLE, purposes=CLIENT_AUTH), "purpose"),
    "clientAuth ca": (lambda: through(authority("M", ROOT, purposes=CLIENT_AUTH)), "purpose"),
    "key usage without a handshake": (lambda: through(MIDDLE, key_usage=usage("crl_sign")), "purpose"),
    "issuer is no ca": (lambda: through(issue(ROOT, name="M", key_usage=None)), "chain-invalid"),
    "no keyCertSign": (lambda: through(authority("M", ROOT, key_usage=usage("crl_sign"))), "chain-invalid"),
    "path length": (too_deep, "chain-invalid"),
    "name constraint broken": (lambda: constrained("example.org"), "chain-invalid"),
    "unknown critical extension": (
        lambda: through(MIDDLE, odd=ODD_EXTENSION, critical=("odd",)),
        "chain-invalid",
    ),
    "end and begin on one line": (lambda: text(LEAF.pem.strip() + MIDDLE.pem), "pem"),
    "indented": (lambda: text(textwrap.indent(LEAF.pem + MIDDLE.pem, "  ")), "pem"),
}
STRICTER = {
    "browsers and Go ignore the common name": (lambda: through(MIDDLE, hosts=(), name=HOST), "no-san"),
    "clients reject sha-1": (
        lambda: served(signed_with_sha1(issue(RSA_ROOT), RSA_ROOT), trust=RSA_ROOT),
        "weak-signature",
    ),
    "Go skips the block after a bom": (lambda: text("\ufeff" + LEAF.pem + MIDDLE.pem), "pem"),
    "servers refuse rsa 1024": (lambda: through(MIDDLE, key=rsa_key(1024)), "weak-key"),
    "clients refuse a ca with rsa 1024": (lambda: under(authority("R", key=rsa_key(1024))), "weak-key"),
}
MILDER = {
    "Go and browsers take an intermediate as an anchor": (lambda: served(LEAF, trust=MIDDLE), []),
    "Go takes anyExtendedKeyUsage": (lambda: through(MIDDLE, purposes=ANY_PURPOSE), []),
    "clients may have been given a private root": (
        lambda: served(LEAF, MIDDLE, ROOT, trust=RSA_ROOT),
        ["warning certificate.private-root"],
    ),
}


def both(case):
    """Our findings, and whether openssl accepts it."""
    command = ["verify", "-trusted", "trust", "-untrusted", "chain", "-purpose", "sslserver"]
    done = openssl(*command, "-verify_hostname", HOST, "chain", chain=case.chain, trust=case.trust)
    return notable(examine(case.chain, case.key, trust=case.trust)), done.returncode == 0


@pytest.mark.parametrize("name", ACCEPTED)
def test_both_accept(name):
    assert both(ACCEPTED[name]()) == ([], True)


@pytest.mark.parametrize("name", ACCEPTED_WITH_A_REMARK)
def test_both_accept_and_we_remark(name):
    make, remark = ACCEPTED_WITH_A_REMARK[name]
    assert both(make()) == ([remark], True)


@pytest.mark.parametrize("name", REJECTED)
def test_both_reject_and_we_give_the_one_cause(name):
    make, check = REJECTED[name]
    assert both(make()) == ([f"error certificate.{check}"], False)


@pytest.mark.parametrize("reason", STRICTER)
def test_only_we_reject(reason):
    make, check = STRICTER[reason]
    assert both(make()) == ([f"error certificate.{check}"], True)


@pytest.mark.parametrize("reason", MILDER)
def test_only_openssl_rejects(reason):
    make, remarks = MILDER[reason]
    assert both(make()) == (remarks, False)
