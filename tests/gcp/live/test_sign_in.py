"""One attempt of a proof, with real tokens against the loopback Google."""

import json

import pytest

from clearance.core.config import parse
from clearance.core.errors import ClearanceError
from clearance.core.http import Response
from clearance.gcp.model import Workload
from clearance.gcp.model.endpoints import Endpoints
from clearance.gcp.model.pool import Pool
from clearance.gcp.prove.google import GoogleApis
from clearance.gcp.prove.permissions import sample_permissions
from clearance.gcp.prove.refusals import of_exchange
from clearance.gcp.prove.sign_in import SignIn
from clearance.sandbox.world import manifest
from tests.cloud.google import IMPERSONATOR, failure
from tests.gcp.live.scene import ROLES
from tests.gcp.support import CART, FLEET, GENERIC, GKE, POOLS, READER, TILL, workload
from tests.support.servers import Reply, closed_port

DISABLED = failure(403, "PERMISSION_DENIED", "The API has not been used in project 1.", "SERVICE_DISABLED")


@pytest.fixture
def attempt(admin, namespace, google):
    admin.apply(manifest("v1", "ServiceAccount", namespace, "cart"))
    google.grant(
        f"accounts/{CART}",
        IMPERSONATOR,
        f"principal:{POOLS}/clusters/subject/system:serviceaccount:{namespace}:cart",
    )
    for pool in (FLEET, GKE):
        google.grant(
            f"accounts/{CART}",
            IMPERSONATOR,
            f"serviceAccount:{pool['workloadIdentityPool']}[{namespace}/cart]",
        )

    def run(pool=GENERIC, endpoints=None, **keys):
        sign_in = SignIn.of("it", Pool(**pool), Workload(**workload(namespace, **keys)))
        return sign_in.attempt(admin.api, GoogleApis(Endpoints(**endpoints or {}).by_service()))

    return run


def verdicts(attempt):
    return [(finding.severity, finding.check) for finding in attempt.findings]


def only(attempt):
    (finding,) = attempt.findings
    return finding


@pytest.mark.parametrize("pool", [FLEET, GKE, GENERIC], ids=["fleet", "gke", "generic"])
@pytest.mark.parametrize("address", [CART, None], ids=["impersonating", "direct"])
def test_each_role_is_refused_until_it_is_granted(attempt, google, namespace, pool, address):
    direct = {
        "fleet": f"serviceAccount:acme-fleet.svc.id.goog[{namespace}/cart]",
        "gke": f"principal:{POOLS}/acme-prod.svc.id.goog/subject/ns/{namespace}/sa/cart",
        "generic": f"principal:{POOLS}/clusters/subject/system:serviceaccount:{namespace}:cart",
    }
    member = f"serviceAccount:{CART}" if address else direct[pool.get("type", "fleet")]
    refused = attempt(pool, serviceAccount=address, roles=list(ROLES.values()))
    assert (verdicts(refused), refused.may_be_delay) == ([("error", "gcp.permission")] * 5, True)
    assert all(member in finding.remedy for finding in refused.findings)
    for resource, role in ROLES.items():
        google.grant(resource, role["role"], member)
    assert verdicts(attempt(pool, serviceAccount=address, roles=list(ROLES.values()))) == [
        ("ok", "gcp.proof")
    ]


@pytest.mark.parametrize(
    ("spoil", "says", "may_be_delay"),
    [
        (lambda trust: {"audiences": ["other"]}, "audience", True),
        (lambda trust: {"issuer": "https://other.test"}, "another issuer", True),
        (lambda trust: {"keys": []}, "uploaded keys lack", True),
        (
            lambda trust: {"keys": [k | {"n": k["n"][:9] + "AAAA" + k["n"][13:]} for k in trust.keys]},
            "another key",
            True,
        ),
        (lambda trust: {"admits": lambda claims: False}, "attribute condition", True),
    ],
)
def test_each_fault_of_the_provider_is_named(attempt, google, spoil, says, may_be_delay):
    trust = google.trusts[f"{POOLS}/clusters/providers/oslo"]
    vars(trust).update(spoil(trust))
    refused = attempt()
    assert (only(refused).check, refused.may_be_delay) == ("gcp.exchange", may_be_delay)
    assert says in only(refused).message


@pytest.mark.parametrize(
    ("description", "says"),
    [
        ("Audience mismatch.", "the token's audience"),
        ("Wrong issuer https://connect.example.com/audience", "another issuer"),
        ("The audience [stale connect] is wrong.", "the token's audience"),
        ("Cannot connect to the issuer.", "cannot reach"),
        ("The token has expired.", "new token expired"),
        ("Something new.", "finds fault"),
    ],
)
def test_a_cause_does_not_hang_on_googles_exact_words(description, says):
    body = json.dumps({"error": "invalid_grant", "error_description": description}).encode()
    assert says in of_exchange(Response(400, {}, body)).finding.message


def test_a_provider_that_does_not_exist(attempt):
    assert "does not exist" in only(attempt(GENERIC | {"identityProvider": "bergen"})).message


def test_an_account_that_is_missing_or_not_granted(attempt, google, namespace):
    assert only(attempt(serviceAccount=TILL)).message.endswith(": there is no such account.")
    google.accounts.add(TILL)
    refused = attempt(FLEET, serviceAccount=TILL)
    assert (verdicts(refused), refused.may_be_delay) == ([("error", "gcp.impersonation")], True)
    assert f"acme-fleet.svc.id.goog[{namespace}/cart] {IMPERSONATOR}" in only(refused).remedy


def test_a_token_lives_no_longer_than_it_takes_to_prove_the_lifetime(attempt, google, cloud):
    assert "Lower `accessTokenSeconds`" in only(attempt(accessTokenSeconds=43200)).remedy
    google.long_lived_accounts.add(CART)
    assert [only(attempt(accessTokenSeconds=s)).severity for s in (43200, 3600)] == ["ok", "ok"]
    asked = [json.loads(r.body)["lifetime"] for r in cloud.requests if "generateAccessToken" in r.path]
    assert asked == ["3601s", "3601s", "600s"]


def test_direct_access_to_a_bucket_with_acls(attempt, google):
    google.buckets_with_acls.add("acme-photos")
    refused = attempt(serviceAccount=None, roles=[READER])
    assert ("uniform bucket-level access" in only(refused).message, refused.may_be_delay) == (True, False)


@pytest.mark.parametrize(
    ("path", "reply", "verdict", "says"),
    [
        ("generateAccessToken", DISABLED, ("error", "gcp.impersonation"), "enable iamcredentials"),
        ("/secrets/", DISABLED, ("error", "gcp.permission"), "enable secretmanager"),
        ("acme-prod:test", DISABLED, ("skipped", "gcp.permission"), "enable cloudresourcemanager"),
        ("/topics/", failure(400, "INVALID_ARGUMENT", "Not valid."), ("skipped", "gcp.permission"), "400"),
        (
            "/topics/",
            failure(401, "UNAUTHENTICATED", "No."),
            ("error", "gcp.permission"),
            "refuses its token",
        ),
        ("/b/", failure(404, "NOT_FOUND", "No such bucket."), ("error", "gcp.permission"), "does not exist"),
        (
            "/b/",
            failure(403, "PERMISSION_DENIED", "vpcServiceControlsUniqueIdentifier: x"),
            ("error", "gcp.unreachable"),
            "perimeter",
        ),
        ("/token", Reply(503, headers={"Retry-After": 60}), ("error", "gcp.unreachable"), "overloaded"),
        ("/topics/", Reply(429, headers={"Retry-After": 60}), ("error", "gcp.unreachable"), "overloaded"),
        ("/token", Reply(body=b"<html>Log in</html>"), ("error", "gcp.unreachable"), "not one of Google's"),
        ("/token", Reply(body={}), ("error", "gcp.unreachable"), "no token"),
        ("/token", failure(404, "NOT_FOUND", "No route."), ("error", "gcp.unreachable"), "answers 404"),
        ("/b/", Reply(302, {}), ("error", "gcp.unreachable"), "not one of Google's"),
    ],
)
def test_a_reply_of_one_service(attempt, google, cloud, path, reply, verdict, says):
    for resource, role in ROLES.items():
        google.grant(resource, role["role"], f"serviceAccount:{CART}")
    cloud.interfere = lambda request: reply if path in request.path else None
    findings = attempt(roles=list(ROLES.values())).findings
    (flaw,) = (finding for finding in findings if finding.severity != "ok")
    assert (flaw.severity, flaw.check) == verdict
    assert says in flaw.message + flaw.remedy
    assert not any("each role" in finding.message for finding in findings)


def test_a_role_with_unknown_permissions_is_skipped(attempt):
    custom = attempt(roles=[{"role": "projects/acme-prod/roles/viewer", "project": "acme-prod"}])
    assert verdicts(custom) == [("ok", "gcp.proof"), ("skipped", "gcp.permission")]
    assert sample_permissions("roles/pubsub.publisher", "subscription") == []


def test_a_refusal_never_repeats_what_google_says(attempt, cloud):
    cloud.interfere = lambda request: Reply(
        400, {"error": "new_code", "error_description": request.form["subject_token"]}
    )
    assert only(attempt()).message.endswith(": sts answers 400.")


def test_endpoints_take_the_place_of_googles_hosts(attempt, cloud):
    assert only(attempt(endpoints={"sts": f"{cloud.plain_url}/"})).severity == "ok"
    hosts = [request.headers["Host"] for request in cloud.requests]
    assert hosts == [cloud.plain_url.removeprefix("http://"), "iamcredentials.googleapis.com"]
    with closed_port() as port:
        assert verdicts(attempt(endpoints={"sts": f"https://127.0.0.1:{port}"})) == [
            ("error", "gcp.unreachable")
        ]


@pytest.mark.parametrize(
    "endpoints",
    [
        {"sts": "http://sts.example.com"},
        {"sts": "http://127.0.0.1.example.com"},
        {"sts": "https://a:b@example.com"},
        {"sst": "https://example.com"},
    ],
)
def test_an_endpoint_that_would_expose_tokens_is_refused(endpoints):
    with pytest.raises(ClearanceError, match=r"endpoints\.s"):
        parse(Endpoints, endpoints, "endpoints")


def test_a_condition_on_the_pod_is_met_with_a_pods_token(attempt, google, admin, namespace):
    google.trusts[f"{POOLS}/clusters/providers/oslo"].admits = lambda claims: "pod" in claims["kubernetes.io"]
    assert verdicts(attempt()) == [("error", "gcp.exchange")]
    spec = {"serviceAccountName": "cart", "containers": [{"name": "cart", "image": "cart"}]}
    admin.apply(manifest("v1", "Pod", namespace, "cart-1", spec=spec))
    assert verdicts(attempt()) == [("ok", "gcp.proof")]


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("invalid_request", "The size of mapped attribute google.subject exceeds the 127 bytes limit."),
        ("unauthorized_client", "Could not obtain a value for google.subject from the given credential."),
    ],
)
def test_a_fault_of_the_mapping_names_the_mapping(code, text):
    refusal = of_exchange(Response(400, {}, json.dumps({"error": code, "error_description": text}).encode()))
    assert ("attribute mapping" in refusal.finding.message, refusal.may_be_delay) == (True, False)


@pytest.mark.parametrize(
    ("has", "wants", "lacks"),
    [
        ("legacyBucketWriter", "objectUser", "objects.get"),
        ("legacyObjectReader", "objectViewer", "objects.list"),
    ],
)
def test_a_legacy_role_does_not_pass_for_a_wider_one(attempt, google, has, wants, lacks):
    google.grant("buckets/acme-photos", f"roles/storage.{has}", f"serviceAccount:{CART}")
    refused = only(attempt(roles=[{"role": f"roles/storage.{wants}", "bucket": "acme-photos"}]))
    assert f"It lacks storage.{lacks} on" in refused.message


@pytest.mark.parametrize(
    ("role", "weaker_has"),
    [
        ("storage.admin", "storage.buckets.setIamPolicy"),
        ("storage.legacyBucketWriter", "storage.objects.create"),
        ("storage.legacyBucketReader", "storage.buckets.get"),
        ("aiplatform.user", "aiplatform.endpoints.predict"),
        ("bigquery.user", "bigquery.datasets.create"),
        ("cloudkms.cryptoKeyEncrypterDecrypter", "cloudkms.cryptoKeyVersions.useToDecrypt"),
        ("secretmanager.admin", "secretmanager.secrets.setIamPolicy"),
        ("viewer", "resourcemanager.projects.get"),
    ],
)
def test_a_roles_samples_go_beyond_what_a_weaker_role_has(role, weaker_has):
    assert set(sample_permissions(f"roles/{role}", "project")) > {weaker_has}
