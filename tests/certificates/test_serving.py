"""Which certificate a client gets, where a controller drops an object or prefers another."""

from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from clearance.kube.memory import MemoryApi
from clearance.kube.reader import Reader
from tests.certificates.edge import (
    EXPIRED,
    OTHER,
    checked,
    deployment,
    faults,
    gateway_with,
    http_route,
    inline,
    istio_gateway,
    listener,
    listener_set,
    route,
    router,
    secret_for,
)
from tests.certificates.factory import (
    HOST,
    LEAF,
    MIDDLE,
    ROOT,
    authority,
    entry,
    grant,
    ingress,
    issue,
    only,
    signed_with_sha1,
    tls_secret,
)
from tests.support.sites import site_for

WEB = tls_secret("shop", "web")
PODS = deployment("shop", "gateway", {"istio": "edge", "tier": "public"})
DROPPED = "error route.invalid Route/web"
EDWARDS = issue(MIDDLE, key=ed25519.Ed25519PrivateKey.generate())
DH = "-----BEGIN DH PARAMETERS-----\nAAAA\n-----END DH PARAMETERS-----\n"
PUBLIC_KEY = EDWARDS.key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
OPEN = {"allowedListeners": {"namespaces": {"from": "All"}}}


def named(manifest, name, **metadata):
    return manifest | {"metadata": manifest["metadata"] | {"name": name} | metadata}


@pytest.fixture
def cluster(tmp_path):
    return lambda *found: replace(site_for(None, tmp_path, deploying=False), reader=Reader(MemoryApi(found)))


@pytest.mark.parametrize(
    ("change", "is_dropped"),
    [
        ({"certificate": LEAF.pem + MIDDLE.pem, "caCertificate": ROOT.pem}, True),
        ({"certificate": LEAF.pem + MIDDLE.pem, "caCertificate": authority("Test Intermediate").pem}, True),
        ({"caCertificate": MIDDLE.pem + ROOT.pem}, False),
        (inline(EDWARDS), True),
        ({"certificate": LEAF.pem + DH}, True),
        ({"caCertificate": MIDDLE.pem + DH}, True),
        ({"key": LEAF.key_pem + LEAF.pem}, True),
        ({"key": DH.replace("DH", "EC") + LEAF.key_pem}, False),
        ({"key": LEAF.key_pem + EDWARDS.key_pem}, True),
        ({"key": LEAF.key_pem + MIDDLE.key_pem}, False),
        ({"key": LEAF.key_pem + DH.replace("DH PARAMETERS", "PRIVATE KEY")}, True),
        ({"caCertificate": MIDDLE.pem + DH.replace("DH PARAMETERS", "PUBLIC KEY")}, True),
        ({"caCertificate": MIDDLE.pem + PUBLIC_KEY}, False),
        # Go skips a block that is not base64.
        (
            {"caCertificate": MIDDLE.pem + DH.replace("DH PARAMETERS", "PUBLIC KEY").replace("AAAA", "?")},
            False,
        ),
        ({"insecureEdgeTerminationPolicy": "Allow"}, False),
        ({"insecureEdgeTerminationPolicy": "redirect"}, True),
    ],
)
def test_what_the_router_drops(change, is_dropped):
    assert (DROPPED in faults(checked(route("shop", "web", **inline(LEAF) | change)))) is is_dropped


@pytest.mark.parametrize("field", [{"caCertificate": "junk"}, {"caCertificate": LEAF.key_pem}, {"key": DH}])
def test_the_router_reads_these_fields_without_a_certificate_too(field):
    assert faults(checked(route("shop", "web", "web.apps.example.com", **field), *router())) == [DROPPED]


@pytest.mark.parametrize("field", ["certificate", "caCertificate", "destinationCACertificate"])
def test_the_router_takes_sha1_only_on_a_root_even_where_no_client_needs_it(field):
    root, tls = authority("Old Root"), inline(LEAF) | {"termination": "reencrypt"}
    for old, is_dropped in ((root, False), (authority("Old Intermediate", root), True)):
        surplus = {field: tls.get(field, "") + signed_with_sha1(old, root).pem}
        assert (DROPPED in faults(checked(route("shop", "web", **tls | surplus)))) is is_dropped


def test_a_leaf_that_is_signed_with_sha1_drops_its_route_for_one_reason():
    tls = inline(LEAF) | {"certificate": signed_with_sha1(LEAF, MIDDLE).pem + MIDDLE.pem}
    assert faults(checked(route("shop", "web", **tls))).count(DROPPED) == 1


def test_the_router_holds_an_external_certificate_to_the_same_rules():
    external = {"externalCertificate": {"name": "web"}}
    assert faults(checked(route("shop", "web", **external, caCertificate=ROOT.pem), WEB)) == [DROPPED]
    assert DROPPED in faults(checked(route("shop", "web", **external), tls_secret("shop", "web", EDWARDS)))


def test_passthrough_allows_no_plain_http():
    web = route("shop", "web", termination="passthrough", insecureEdgeTerminationPolicy="Allow")
    assert faults(checked(web)) == [DROPPED]


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        (["False"], ["error certificate.host Route/api", "warning route.invalid Route/web"]),
        (["False", "True"], []),
    ],
)
def test_a_route_that_no_router_admits_covers_no_other(statuses, expected):
    conditions = [{"type": "Admitted", "status": s, "reason": "HostAlreadyClaimed"} for s in statuses]
    late = route("blog", "web", **inline(LEAF))
    late["status"] = {"ingress": [{"routerName": "default", "conditions": [c]} for c in conditions]}
    assert faults(checked(route("shop", "api"), late, *router())) == expected


@pytest.mark.parametrize(
    ("name", "expected"), [("default", []), ("inner", ["error certificate.host Route/api"])]
)
def test_a_route_covers_another_only_on_the_same_router(name, expected):
    def on(router_name, manifest):
        return manifest | {"status": {"ingress": [{"routerName": router_name}]}}

    routes = on("default", route("shop", "api")), on(name, route("shop", "web", **inline(LEAF)))
    assert faults(checked(*routes, *router())) == expected


def test_sni_chooses_among_all_the_listeners_on_a_port():
    edge = gateway_with("shop", listener("any", "deep"), listener("wild", "wild", "*.example.com"))
    secrets = secret_for("shop", "deep", "a.b.example.com"), secret_for("shop", "wild", "*.example.com")
    findings = checked(edge, http_route("shop", "a.b.example.com", sectionName="any"), *secrets)
    assert faults(findings) == [
        "warning certificate.host HTTPRoute/app",
        "warning gateway.not-attached HTTPRoute/app",
    ]
    assert "`wild`" in only(findings, "gateway.not-attached").message


def test_a_route_may_join_its_listeners_one_by_one():
    edge = gateway_with("shop", listener("web", "web", HOST), listener("blog", "blog", OTHER))
    app = http_route("shop", HOST, OTHER, sectionName="web")
    app["spec"]["parentRefs"].append({"name": "edge", "sectionName": "blog"})
    assert faults(checked(edge, app, WEB, secret_for("shop", "blog", OTHER))) == []


def test_a_passthrough_listener_takes_its_host_from_the_others():
    raw = listener("raw", "", HOST, protocol="TLS", tls={"mode": "Passthrough"})
    findings = checked(gateway_with("shop", listener("any", "web"), raw), http_route("shop", HOST), WEB)
    assert faults(findings) == ["warning gateway.not-attached HTTPRoute/app"]


@pytest.mark.parametrize(
    ("kind", "expected"), [("HTTPRoute", []), ("GRPCRoute", ["skipped certificate.none HTTPRoute/app"])]
)
def test_a_listener_admits_only_its_kinds(kind, expected):
    edge = gateway_with("shop", listener("https", "web", allowedRoutes={"kinds": [{"kind": kind}]}))
    assert faults(checked(edge, http_route("shop", HOST), WEB)) == expected


@pytest.mark.parametrize(
    ("port", "expected"), [(443, ["warning gateway.not-attached ListenerSet/more"]), (8443, [])]
)
def test_a_gateways_own_listener_comes_before_a_listener_sets(port, expected):
    edge = gateway_with("shop", listener("https", "web", HOST), **OPEN)
    more = listener_set("shop", listener("https", "new", HOST, port=port))
    assert faults(checked(edge, more, WEB, tls_secret("shop", "new"))) == expected


@pytest.mark.parametrize(("rules", "is_served"), [(OPEN, True), ({}, False)])
def test_a_listener_set_covers_a_route_only_if_its_gateway_admits_it(rules, is_served):
    more = listener_set("shop", listener("https", "web", HOST))
    app = http_route("shop", HOST, kind="ListenerSet", name="more")
    findings = checked(gateway_with("shop", **rules), more, app, WEB)
    assert {f.subject: f.severity for f in findings if f.check == "certificate.host"} == (
        {"ListenerSet/shop/more": "ok", "HTTPRoute/shop/app": "ok"}
        if is_served
        else {"HTTPRoute/shop/app": "warning"}
    )


def test_a_port_serves_either_plain_text_or_tls():
    def lost(*manifests):
        return faults(f for f in checked(*manifests, WEB) if f.check != "certificate.none")

    secure, plain = listener("https", "web", HOST), {"name": "plain", "port": 443, "protocol": "HTTP"}
    assert lost(gateway_with("shop", secure, plain)) == ["warning gateway.not-attached Gateway/edge"]
    assert lost(gateway_with("shop", secure, plain | {"protocol": "UDP"})) == []
    assert lost(gateway_with("shop", secure, **OPEN), listener_set("shop", plain)) == []
    assert lost(gateway_with("shop", plain, **OPEN), listener_set("shop", secure)) == [
        "warning gateway.not-attached ListenerSet/more"
    ]


def test_the_older_listener_set_wins_also_when_it_is_checked_as_a_file(cluster):
    more = listener_set("shop", listener("https", "web", HOST))
    old = named(more, "old", creationTimestamp="2020-01-01T00:00:00Z")
    new = named(more, "new", creationTimestamp="2021-01-01T00:00:00Z")
    live = gateway_with("shop", **OPEN), old, new, WEB
    assert faults(checked(named(more, "old"), run=cluster(*live))) == []
    assert faults(checked(more, run=cluster(*live))) == ["warning gateway.not-attached ListenerSet/more"]


@pytest.mark.parametrize(
    ("change", "is_dropped"),
    [({}, True), ({"bind": "10.0.0.1"}, False), ({"hosts": ["*.example.com"]}, False)],
)
def test_istio_serves_one_server_for_a_host_on_the_same_pods(change, is_dropped):
    late = istio_gateway("shop", "late", selector={"tier": "public"}, credentialName="wild")
    late["spec"]["servers"][0] |= change
    findings = checked(
        istio_gateway("shop", "edge"), late, PODS, WEB, secret_for("shop", "wild", "*.example.com")
    )
    assert faults(findings) == ["warning gateway.not-attached Gateway/late"] * is_dropped


@pytest.mark.parametrize(
    ("first", "is_dropped"),
    [
        ({"tls": {"mode": "PASSTHROUGH"}}, True),
        ({"tls": {"mode": "ISTIO_MUTUAL"}}, True),
        ({"tls": {"mode": "PASSTHROUGH"}, "hosts": [OTHER]}, False),
        ({"tls": None, "port": {"number": 443, "protocol": "http"}, "hosts": [OTHER]}, True),
        ({"tls": {"httpsRedirect": True}, "port": {"number": 80, "protocol": "HTTP"}}, False),
    ],
)
def test_an_istio_server_without_a_secret_takes_its_host_or_port_too(first, is_dropped):
    edge = istio_gateway("shop", "edge")
    edge["spec"]["servers"][0] |= first
    findings = checked(edge, istio_gateway("shop", "late"), PODS, WEB)
    assert faults(findings) == [
        "skipped certificate.none Gateway/edge",
        *["warning gateway.not-attached Gateway/late"] * is_dropped,
    ]


@pytest.mark.parametrize(
    ("first", "second", "is_dropped"),
    [
        (["*", HOST], ["*/*"], True),
        (["*"], [HOST, "*"], True),
        (["*"], [HOST], False),
        (["*/*", HOST], [HOST], False),
    ],
)
def test_any_host_is_a_host_that_only_one_istio_server_gets(first, second, is_dropped):
    edge, late = istio_gateway("shop", "edge"), istio_gateway("shop", "late")
    edge["spec"]["servers"][0]["hosts"], late["spec"]["servers"][0]["hosts"] = first, second
    assert (
        "warning gateway.not-attached Gateway/late" in faults(checked(edge, late, PODS, WEB))
    ) is is_dropped


def test_an_istio_gateway_without_a_selector_is_on_every_gateway():
    edge = istio_gateway("blog", "edge")
    del edge["spec"]["selector"]
    others = (
        deployment("mesh", "inner", {"istio": "inner"}),
        deployment("system", "istiod", {"istio": "pilot"}),
    )
    findings = checked(edge, PODS, *others, WEB, tls_secret("mesh", "web", EXPIRED))
    assert faults(findings) == ["error certificate.expired Secret/web"]
    assert "Gateway/blog/edge" in only(findings, "certificate.expired").message


@pytest.mark.parametrize(
    ("namespace", "name", "expected"),
    [
        ("shop", "kubernetes-gateway://shop/web", []),
        ("shop", "kubernetes-gateway://vault/web", []),
        ("shop", "kubernetes-gateway://bank/web", ["error gateway.ref-not-permitted Gateway/edge"]),
        ("blog", "kubernetes-gateway://shop/web", ["error gateway.ref-not-permitted Gateway/edge"]),
        ("shop", "web-cacert", ["error gateway.invalid-certificate-ref Gateway/edge"]),
    ],
)
def test_names_that_istio_reads_in_its_own_way(cluster, namespace, name, expected):
    secrets = [tls_secret(home, "web") for home in ("shop", "vault", "bank")]
    run = cluster(*secrets, tls_secret("shop", "web-cacert"), grant("vault", "shop"))
    assert faults(checked(istio_gateway(namespace, "edge", credentialName=name), PODS, run=run)) == expected


def test_cert_manager_passes_over_an_exempt_listener(cluster):
    edge = gateway_with(
        "shop", listener("own", "own", HOST), listener("any", "web"), listener("b", "b", OTHER)
    )
    notes = {"cert-manager.io/issuer": "acme", "cert-manager.io/ignore-tls-listeners": "own, any"}
    assert faults(checked(named(edge, "edge", annotations=notes), run=cluster(WEB))) == [
        "error certificate.secret-missing Gateway/edge",
        "warning certificate.pending Gateway/edge",
    ]


@pytest.mark.parametrize(
    ("value", "check"), [("True", "pending"), ("1", "pending"), ("yes", "secret-missing")]
)
def test_tls_acme_is_a_boolean_as_go_reads_it(cluster, value, check):
    web = ingress("shop", "web", entry("web"), annotations={"kubernetes.io/tls-acme": value})
    assert only(checked(web, run=cluster()), f"certificate.{check}")
