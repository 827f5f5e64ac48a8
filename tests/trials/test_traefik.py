"""Our verdict on generated Ingresses, against a handshake with a real controller that serves them."""

import os
import socket
import ssl
import subprocess
from contextlib import contextmanager
from itertools import product

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import PrivateFormat
from cryptography.x509.name import _ASN1Type

from clearance.core.findings import Severity
from clearance.sandbox import world
from clearance.sandbox.admin import wait_for
from clearance.sandbox.tools import ensure_tools
from tests.certificates.factory import (
    CLIENT_AUTH,
    LEAF,
    MIDDLE,
    ROOT,
    Issued,
    authority,
    entry,
    ingress,
    issue,
    rsa_key,
    verdict_of,
)
from tests.support.processes import listening_port

pytestmark = pytest.mark.trial

PRIVATE = authority("Private Root")
OLD_MIDDLE = authority("Old Intermediate", ROOT, days=(-900, -1))
RSA, SMALL_RSA = rsa_key(), rsa_key(1024)


def pair(leaf, chain=MIDDLE.pem, *, before="", key=None, kind="kubernetes.io/tls"):
    return {"tls.crt": before + leaf.pem + chain, "tls.key": key or leaf.key_pem}, kind


def leaf_for(host, *, chain=MIDDLE.pem, issuer=MIDDLE, **options):
    return pair(issue(issuer, [host], **options), chain)


def with_crlf(host):
    values, kind = leaf_for(host)
    return {key: text.replace("\n", "\r\n") for key, text in values.items()}, kind


def with_pkcs1(host):
    leaf = issue(MIDDLE, [host], key=RSA)
    return pair(leaf, key=leaf.key_as(PrivateFormat.TraditionalOpenSSL))


def with_a_passphrase(host):
    leaf = issue(MIDDLE, [host])
    return pair(leaf, key=leaf.key_as(PrivateFormat.PKCS8, b"passphrase"))


def with_the_issuer_respelt(host):
    """The same text as the issuer's subject, in another of ASN.1's string types."""
    made = issue(MIDDLE, [host])
    (name,), leaf = MIDDLE.certificate.subject, made.certificate
    issuer = x509.Name([x509.NameAttribute(name.oid, name.value, _ASN1Type.PrintableString)])
    period = leaf.not_valid_before_utc.replace(tzinfo=None), leaf.not_valid_after_utc.replace(tzinfo=None)
    builder = x509.CertificateBuilder(
        issuer, leaf.subject, leaf.public_key(), 1, *period, list(leaf.extensions)
    )
    return pair(Issued(builder.sign(MIDDLE.key, hashes.SHA256()), made.key))


SECRETS = {
    "good": leaf_for,
    "wildcard": lambda host: leaf_for(f"*.{host.partition('.')[2]}"),
    "root-too": lambda host: leaf_for(host, chain=MIDDLE.pem + ROOT.pem),
    "six-days": lambda host: leaf_for(host, days=(-1, 5)),
    "crlf": with_crlf,
    "pkcs1": with_pkcs1,
    "wildcard-too-high": lambda host: leaf_for(f"*.{host.split('.', 2)[2]}"),
    "wrong-host": lambda host: leaf_for(f"not-{host}"),
    "expired": lambda host: leaf_for(host, days=(-100, -1)),
    "not-yet-valid": lambda host: leaf_for(host, days=(1, 100)),
    "expired-issuer": lambda host: leaf_for(host, issuer=OLD_MIDDLE, chain=OLD_MIDDLE.pem),
    "no-intermediate": lambda host: leaf_for(host, chain=""),
    "for-clients": lambda host: leaf_for(host, purposes=CLIENT_AUTH),
    "no-san": lambda host: leaf_for(host, name=host, names=None),
    "rsa-1024": lambda host: leaf_for(host, key=SMALL_RSA),
    "reversed": lambda host: pair(issue(MIDDLE, [host]), "", before=MIDDLE.pem),
    "bom": lambda host: pair(issue(MIDDLE, [host]), before="\ufeff"),
    "indented": lambda host: pair(issue(MIDDLE, [host]), before="  "),
    "wrong-key": lambda host: pair(issue(MIDDLE, [host]), key=LEAF.key_pem),
    "passphrase": with_a_passphrase,
    "missing": lambda host: None,
    "opaque": lambda host: pair(issue(MIDDLE, [host]), kind="Opaque"),
    "late": lambda host: leaf_for(host, days=(-300, 3)),
    "overlong": lambda host: leaf_for(host, days=(-1, 1000)),
    "private-root": lambda host: leaf_for(host, issuer=PRIVATE, chain=PRIVATE.pem),
    "respelt-issuer": with_the_issuer_respelt,
}
ENTRIES = {
    "listed": entry,
    "hostless": lambda name, host: {"secretName": name},
    "unlisted": lambda name, host: entry(name, f"other.{host.partition('.')[2]}"),
}
# Where the handshake and the verdict part on purpose, as docs/certificates.md lists them.
DIFFERENCES = {
    "opaque": (True, Severity.WARNING),
    "late": (True, Severity.WARNING),
    "overlong": (True, Severity.WARNING),
    "private-root": (False, Severity.WARNING),
    "respelt-issuer": (True, Severity.ERROR),
}


@contextmanager
def traefik(kubeconfig, namespace, log):
    command = [
        ensure_tools({"traefik": "3.*"}) / "traefik",
        f"--providers.kubernetesingress.namespaces={namespace}",
        "--entrypoints.websecure.address=127.0.0.1:0",
        "--global.checkNewVersion=false",
        "--global.sendAnonymousUsage=false",
    ]
    environment = {"KUBECONFIG": str(kubeconfig), "PATH": os.defpath}
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            yield listening_port(process)
        finally:
            process.kill()


def connects(port, host):
    """As a strict client that trusts our root alone."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=ROOT.pem)
    context.set_ciphers("DEFAULT:@SECLEVEL=2")
    context.hostname_checks_common_name = False
    try:
        with (
            socket.create_connection(("127.0.0.1", port), 30) as plain,
            context.wrap_socket(plain, server_hostname=host),
        ):
            return True
    except (ssl.SSLError, ConnectionError):
        return False


def expected(secret, form, is_accepted):
    if secret in DIFFERENCES:
        return DIFFERENCES[secret]
    # A host that is merely routed may be meant for plain HTTP.
    if form != "listed" and secret in ("wrong-host", "wildcard-too-high"):
        return False, Severity.WARNING
    return is_accepted, Severity.OK if is_accepted else Severity.ERROR


def test_the_verdict_agrees_with_the_handshake(sandbox, admin, namespace, site, tmp_path):
    cases = {f"{secret}-{form}": (secret, form) for secret, form in product(SECRETS, ENTRIES)}
    hosts = {name: f"www.app.{name}.example.com" for name in cases}
    for name, (secret, form) in cases.items():
        admin.apply(ingress(namespace, name, ENTRIES[form](name, hosts[name]), rules=[hosts[name]]))
        if made := SECRETS[secret](hosts[name]):
            admin.apply(world.secret(namespace, name, made[0], type=made[1]))

    borrowed = "other.app.wildcard-listed.example.com"
    admin.apply(ingress(namespace, "borrower", entry("good-listed", borrowed), rules=[borrowed]))

    with traefik(sandbox.kubeconfig, namespace, tmp_path / "traefik.log") as port:
        # It loads all that exists in one step.
        wait_for(lambda: connects(port, hosts["good-listed"]), "Traefik to serve", seconds=300)
        accepted = {name: connects(port, host) for name, host in hosts.items()}
        assert connects(port, borrowed)
        probes = [
            {"host": hosts[n], "address": f"127.0.0.1:{port}"}
            for n in ("good-listed", "good-hostless", "wrong-key-listed")
        ]
        findings = verdict_of(site(), namespaces=[namespace], probes=probes).findings

    def verdict(name):
        # The host that an `unlisted` entry lists is not the one that was asked for.
        ours = [
            f for f in findings if f.subject.endswith(f"/{name}") and "does not cover other." not in f.message
        ]
        return max((finding.severity for finding in ours), key=list(Severity).index)

    assert {name: (accepted[name], verdict(name)) for name in cases} == {
        name: expected(*case, accepted[name]) for name, case in cases.items()
    }
    assert [f.severity for f in findings if f.subject.endswith("/borrower")] == [Severity.ERROR]
    served = {f.subject.split(".")[2]: f.severity for f in findings if f.check == "certificate.served"}
    assert served == {"good-listed": "ok", "good-hostless": "ok", "wrong-key-listed": "error"}
