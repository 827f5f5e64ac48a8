"""google-auth loads the generated file, and exchanges a real ServiceAccount token at a loopback service."""

import json
from urllib.parse import urlsplit

import google.auth.transport.requests
import jwt
import pytest
import requests
from google.auth import exceptions, identity_pool

from clearance.gcp.decide.issuer import trust_of
from clearance.gcp.model.pool import IdentityPoolConfig
from clearance.sandbox.world import manifest
from tests.gcp.support import CART, FLEET, GENERIC, POOLS, PROVIDER, READER, config_map, plan, workload
from tests.support.servers import Reply, serve

SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class Google:
    """The token service and the credentials service, written from Google's rules and not from our code."""

    def __init__(self, trust, grants):
        self._issuer, self._keys = trust.issuer, jwt.PyJWKSet.from_json(trust.jwks)
        self._policy = {(grant.target, grant.role, grant.member) for grant in grants}

    def __call__(self, request):
        return (
            self._exchange(request.form)
            if request.path == "/sts.googleapis.com/v1/token"
            else self._impersonate(request)
        )

    def _exchange(self, form):
        provider, token = f"{POOLS}/clusters/providers/oslo", form["subject_token"]
        audiences = {
            f"identitynamespace:acme-fleet.svc.id.goog:{PROVIDER}": ["acme-fleet.svc.id.goog"],
            provider: [provider, f"https:{provider}"],
        }[form["audience"]]
        assert form["subject_token_type"] == "urn:ietf:params:oauth:token-type:jwt"
        try:
            key = self._keys[jwt.get_unverified_header(token)["kid"]]
            subject = jwt.decode(token, key, ["RS256"], audience=audiences, issuer=self._issuer)["sub"]
        except jwt.InvalidTokenError as failure:
            return Reply(400, {"error": "invalid_grant", "error_description": type(failure).__name__})
        if form["audience"] == provider:
            member = f"principal:{POOLS}/clusters/subject/{subject}"
        else:
            member = f"serviceAccount:acme-fleet.svc.id.goog[{'/'.join(subject.split(':')[2:])}]"
        return Reply(body={"access_token": member, "token_type": "Bearer", "expires_in": 3600})

    def _impersonate(self, request):
        accounts = "/iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/"
        address = request.path.removeprefix(accounts).removesuffix(":generateAccessToken")
        member = request.headers["Authorization"].removeprefix("Bearer ")
        if (address, "roles/iam.workloadIdentityUser", member) not in self._policy:
            return Reply(403, {"error": {"status": "PERMISSION_DENIED"}})
        return Reply(body={"accessToken": f"token of {address}", "expireTime": "2099-01-01T00:00:00Z"})


@pytest.fixture
def exchange(admin, site, namespace, tmp_path):
    def run(pool, *, runs_as="cart", audience=None, tamper=lambda token: token, **keys):
        planned = plan(
            site(), pool=pool, workloads=[workload(namespace, createKubernetesServiceAccount=True, **keys)]
        )
        planned.land()
        admin.apply(manifest("v1", "ServiceAccount", namespace, "stranger"))

        # The kubelet's part, with the pod's root in a folder of ours.
        projected, file = planned.wiring.volume(config_map(namespace).name)["projected"]["sources"]
        wanted, (item,) = projected["serviceAccountToken"], file["configMap"]["items"]
        mount = tmp_path / planned.wiring.mount()["mountPath"].lstrip("/")
        mount.mkdir(parents=True)
        token = admin.token(
            namespace, runs_as, seconds=wanted["expirationSeconds"], audience=audience or wanted["audience"]
        )
        (mount / wanted["path"]).write_text(tamper(token))
        (mount / item["path"]).write_text(admin.get(config_map(namespace))["data"][item["key"]])
        info = json.loads((tmp_path / planned.wiring.env()[0]["value"].lstrip("/")).read_text())
        info["credential_source"]["file"] = str(tmp_path) + info["credential_source"]["file"]

        trust = trust_of(
            IdentityPoolConfig(project="acme-prod", pool_id="clusters", provider_id="oslo"), site()
        )
        with (
            serve(Google(trust, planned.identities[f"{namespace}/cart"].grants)) as server,
            requests.Session() as session,
        ):
            session.trust_env = False
            transport = google.auth.transport.requests.Request(session)

            def to_loopback(url, **options):
                return transport(f"{server.url}/{urlsplit(url).netloc}{urlsplit(url).path}", **options)

            credentials = identity_pool.Credentials.from_info(info, scopes=SCOPES)
            credentials.refresh(to_loopback)
        return credentials.token, server.requests

    return run


@pytest.mark.parametrize("pool", [FLEET, GENERIC])
def test_impersonation(exchange, pool):
    token, (_, impersonation) = exchange(pool, accessTokenSeconds=900)
    assert (token, json.loads(impersonation.body)["lifetime"]) == (f"token of {CART}", "900s")


@pytest.mark.parametrize("pool", [FLEET, GENERIC])
def test_direct_access_is_one_call_as_the_member_that_has_the_role(exchange, nowhere, namespace, pool):
    keys = {"serviceAccount": None, "roles": [READER]}
    token, calls = exchange(pool, **keys)
    (grant,) = (
        plan(nowhere, pool=pool, workloads=[workload(namespace, **keys)])
        .identities[f"{namespace}/cart"]
        .grants
    )
    assert (token, len(calls)) == (grant.member, 1)


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        ({"audience": "another"}, "InvalidAudienceError"),
        ({"tamper": lambda token: f"{token.rpartition('.')[0]}.{'A' * 342}"}, "InvalidSignatureError"),
        ({"runs_as": "stranger"}, "PERMISSION_DENIED"),
    ],
)
def test_the_service_really_verifies(exchange, fault, says):
    with pytest.raises(exceptions.GoogleAuthError, match=says):
        exchange(FLEET, **fault)
