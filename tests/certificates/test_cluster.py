"""Ingresses and Gateways on the real API server."""

import pytest

from clearance.certificates.read.gateway_api import REFERENCE_GRANT
from clearance.certificates.read.sources.gateway import GATEWAY
from clearance.cli import certificate_table
from clearance.core import clock
from clearance.core.findings import Severity
from clearance.core.yamlfile import load_documents
from clearance.kube.kinds import SECRET
from clearance.sandbox import world
from tests.certificates.factory import (
    HOST,
    LEAF,
    MIDDLE,
    day,
    entry,
    gateway,
    grant,
    ingress,
    issue,
    notable,
    only,
    tls_secret,
    verdict_of,
)
from tests.support import access
from tests.support.servers import Reply

EXPIRED = issue(MIDDLE, days=(-100, -2))


@pytest.fixture
def found(site, namespace):
    """The findings in the test's namespace, without those on the ARO objects that this sandbox lacks."""

    def run(on=None, **config):
        verdict = verdict_of(on or site(), **{"namespaces": [namespace]} | config)
        return [finding for finding in verdict.findings if not finding.check.startswith("aro.")]

    return run


def by_name(findings):
    return sorted((f.subject.rpartition("/")[2], f.check) for f in findings if f.severity is not Severity.OK)


def served(namespace, name, *arguments):
    return [tls_secret(namespace, name, *arguments), ingress(namespace, name, entry(name))]


def test_one_broken_secret_hides_no_other(admin, namespace, found):
    admin.apply(
        *served(namespace, "good"),
        *served(namespace, "expired", EXPIRED),
        *served(namespace, "short", LEAF, ""),
        *served(namespace, "stranger", issue(MIDDLE, ["other.example.com"])),
        world.secret(namespace, "junk", {"tls.crt": "\x00", "tls.key": "\x00"}),
        world.secret(namespace, "keyless", {"tls.crt": LEAF.pem}),
        ingress(namespace, "many", entry("junk"), entry("keyless"), entry("absent"), {"hosts": [HOST]}),
    )
    findings = found()
    assert sorted(set(by_name(findings))) == [
        ("expired", "certificate.expired"),
        ("junk", "certificate.pem"),
        ("keyless", "certificate.secret-keys"),
        ("many", "certificate.no-reference"),
        ("many", "certificate.secret-missing"),
        ("short", "certificate.chain-incomplete"),
        ("stranger", "certificate.host"),
    ]
    assert f"Ingress/{namespace}/expired" in only(findings, "certificate.expired").message
    assert not any(finding.blocks for finding in findings)
    assert all(f.blocks for f in found(enforce=True) if f.severity is Severity.ERROR)


def test_the_table_is_by_soonest_expiry(admin, namespace, site):
    admin.apply(
        *served(namespace, "a"),
        *served(namespace, "b", issue(MIDDLE, days=(-82, 8))),
        *served(namespace, "c", EXPIRED),
        *served(namespace, "d", issue(MIDDLE, ["other.example.com"], days=(-9, 99))),
    )
    checked = verdict_of(site(deploying=False), namespaces=[namespace])
    rows = certificate_table.rows(checked.credentials, clock.now())
    assert [(row[0], row[2], row[5]) for row in rows] == [
        (day(-2), "error", "Ingress/c"),
        (day(8), "warning", "Ingress/b"),
        (day(99), "error", "Ingress/d"),
        (day(300), "ok", "Ingress/a"),
    ]


def test_nothing_to_check_is_said(site, found):
    assert notable(found(site(deploying=False))) == ["skipped certificate.none"]


def test_an_entry_without_hosts_is_held_to_the_rules(admin, namespace, found):
    rules = [HOST, "plain.example.com"]
    admin.apply(tls_secret(namespace, "web"), ingress(namespace, "web", {"secretName": "web"}, rules=rules))
    finding = only(found(), "certificate.host")
    assert finding.severity is Severity.WARNING
    assert "does not cover plain.example.com." in finding.message


def test_a_rule_under_another_entrys_wildcard_is_left_to_that_entry(admin, namespace, found):
    wildcard = tls_secret(namespace, "wild", issue(MIDDLE, ["*.example.org"]))
    entries = [{"secretName": "web"}, entry("wild", "*.example.org")]
    made = ingress(namespace, "web", *entries, rules=[HOST, "a.example.org"])
    admin.apply(tls_secret(namespace, "web"), wildcard, made)
    assert notable(found()) == []


@pytest.mark.parametrize("annotation", ["cert-manager.io/cluster-issuer", "kubernetes.io/tls-acme"])
def test_an_annotated_ingress_waits_for_cert_manager(admin, namespace, found, annotation):
    admin.apply(ingress(namespace, "web", entry("web"), annotations={annotation: "true"}))
    assert notable(found()) == ["warning certificate.pending"]


def test_a_certificate_object_waits_for_cert_manager(admin, sandbox, site, namespace, found):
    admin.apply(ingress(namespace, "web", entry("web"), entry("other")))
    certificate = {"metadata": {"namespace": namespace, "name": "any"}, "spec": {"secretName": "web"}}

    def cert_manager(request, forward):
        return Reply(200, {"items": [certificate]}) if request.path.endswith("/certificates") else forward()

    with access.gateway(sandbox, cert_manager) as server:
        findings = found(site(kubeconfig=server.kubeconfig))
    assert notable(findings) == ["error certificate.secret-missing", "warning certificate.pending"]
    assert "/other," in only(findings, "certificate.secret-missing").message


def test_a_grant_counts_only_in_the_secrets_namespace(admin, namespace, new_namespace, found):
    other = new_namespace()
    reference = {"name": "web", "namespace": other}
    admin.apply(tls_secret(other, "web"), gateway(namespace, "edge", reference), grant(namespace, namespace))
    (finding,) = found()
    assert (finding.severity, finding.check) == (Severity.ERROR, "gateway.ref-not-permitted")
    assert "RefNotPermitted" in finding.message
    admin.apply(grant(other, namespace))
    assert notable(found()) == []
    assert only(found(), "certificate.valid").subject == f"Secret/{other}/web"


def test_grants_are_found_in_an_older_version(admin, sandbox, site, namespace, new_namespace, found):
    other = new_namespace()
    admin.apply(tls_secret(other, "web"), gateway(namespace, "edge", {"name": "web", "namespace": other}))

    def older(request, forward):
        if not request.path.endswith("/referencegrants"):
            return forward()
        return Reply(200, {"items": [grant(other, namespace)]}) if "v1beta1" in request.path else Reply(404)

    with access.gateway(sandbox, older) as server:
        assert notable(found(site(kubeconfig=server.kubeconfig))) == []


@pytest.mark.parametrize(
    ("hostname", "expected"),
    [
        (None, []),
        (HOST, []),
        ("b.example.com", []),
        ("*.example.com", ["warning certificate.host"]),
        ("*.example.org", ["error certificate.host"]),
    ],
)
def test_any_of_a_listeners_certificates_may_cover_it(admin, namespace, found, hostname, expected):
    admin.apply(
        tls_secret(namespace, "a"),
        tls_secret(namespace, "b", issue(MIDDLE, ["b.example.com"])),
        gateway(namespace, "edge", {"name": "a"}, {"name": "b"}, hostname=hostname),
    )
    assert notable(found()) == expected


@pytest.mark.parametrize(
    ("file", "reason", "gateways"),
    [
        ("invalid-tls-configuration", "InvalidCertificateRef", 4),
        ("secret-missing-reference-grant", "RefNotPermitted", 1),
        ("secret-invalid-reference-grant", "RefNotPermitted", 1),
        ("secret-reference-grant-specific", None, 0),
        ("secret-reference-grant-all-in-namespace", None, 0),
    ],
)
def test_gateway_api_conformance(upstream, admin, namespace, new_namespace, found, file, reason, gateways):
    web, text = new_namespace(), (upstream / "gateway-api" / f"gateway-{file}.yaml").read_text()
    for name, ours in {"infra": namespace, "web-backend": web, "app-backend": new_namespace()}.items():
        text = text.replace(f"gateway-conformance-{name}", ours)
    manifests = [doc.value for doc in load_documents(text.replace("{GATEWAY_CLASS_NAME}", "any"), file)]
    admin.apply(
        tls_secret(web, "certificate"), tls_secret(namespace, "tls-validity-checks-certificate"), *manifests
    )
    findings = found()
    errors = [f for f in findings if f.severity is Severity.ERROR and f.subject.startswith(GATEWAY.name)]
    assert len({finding.subject for finding in errors}) == gateways
    assert all(reason in finding.message for finding in errors)
    assert any(finding.check == "certificate.valid" for finding in findings) == (reason is None)


def test_a_secret_that_may_not_be_read_blocks_nothing_and_hides_nothing(admin, namespace, site, found):
    admin.apply(*served(namespace, "closed"), *served(namespace, "open", EXPIRED))
    one_secret = access.rule("secrets", "get") | {"resourceNames": ["open"]}
    kubeconfig = access.limited_kubeconfig(
        admin, namespace, access.rule("ingresses gateways", "list"), one_secret
    )
    for deploying, severity in ((True, "error"), (False, "skipped")):
        findings = found(site(kubeconfig=kubeconfig, deploying=deploying))
        ours = [finding for finding in findings if finding.subject.startswith(f"Secret/{namespace}/")]
        assert notable(ours) == ["error certificate.expired", f"{severity} cluster.forbidden"]
        assert notable(f for f in findings if f not in ours) == ["skipped cluster.forbidden"]
        assert not any(finding.blocks for finding in findings)
    assert any(
        f.blocks and f.check == "cluster.forbidden" for f in found(site(kubeconfig=kubeconfig), enforce=True)
    )


def test_grants_that_may_not_be_read_decide_nothing(admin, namespace, new_namespace, site, found):
    other = new_namespace()
    admin.apply(gateway(namespace, "edge", {"name": "web", "namespace": other}))
    kubeconfig = access.limited_kubeconfig(admin, namespace, access.rule("ingresses gateways", "list"))
    findings = found(site(kubeconfig=kubeconfig, deploying=False))
    assert notable(findings) == ["skipped cluster.forbidden", "skipped gateway.ref-not-permitted"]
    assert f"{REFERENCE_GRANT.name}/{other}/*" in {finding.subject for finding in findings}


def test_kinds_that_a_plain_cluster_lacks_are_not_missed(admin, sandbox, namespace, site):
    admin.apply(*served(namespace, "web"))

    def plain(request, forward):
        if "openshift.io" not in request.path and "gateway." not in request.path:
            return forward()
        return Reply(404 if request.path.count("/") == 2 else 403)

    with access.gateway(sandbox, plain) as server:
        verdict = verdict_of(site(kubeconfig=server.kubeconfig), namespaces=[namespace])
    assert notable(verdict.findings) == []
    assert verdict.result["condition"]["reason"] == "NotApplicable"


def test_a_secret_that_the_server_cannot_return_hides_no_other(admin, sandbox, namespace, site, found):
    admin.apply(*served(namespace, "a"), *served(namespace, "b", EXPIRED))
    broken = (SECRET.path(namespace), SECRET.ref(namespace, "a").path)
    with access.gateway(sandbox, lambda r, forward: Reply(507) if r.path in broken else forward()) as server:
        findings = found(site(kubeconfig=server.kubeconfig))
    assert by_name(findings) == [("a", "cluster.failed"), ("b", "certificate.expired")]


def test_requests_do_not_grow_with_objects_even_in_an_outage(admin, sandbox, namespace, site, found):
    admin.apply(*(manifest for index in range(20) for manifest in served(namespace, f"web-{index}")))
    with access.gateway(sandbox) as server:
        assert notable(found(site(kubeconfig=server.kubeconfig))) == []
    assert [request.path for request in server.requests if "secrets" in request.path] == [
        SECRET.path(namespace)
    ]

    with access.gateway(
        sandbox, lambda r, forward: Reply(507) if "secrets" in r.path else forward()
    ) as server:
        findings = found(site(kubeconfig=server.kubeconfig))
    assert [finding.check for finding in findings if not finding.blocks] == ["cluster.failed"] * 20
    assert sum("secrets" in request.path for request in server.requests) < 6
