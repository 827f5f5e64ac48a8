"""google-auth loads the generated file, and exchanges a real ServiceAccount token at the loopback Google."""

import json

import pytest
from google.auth import exceptions

from tests.cloud.google_pod import Pod
from tests.gcp.support import CART, FLEET, GENERIC, READER, plan, workload


@pytest.fixture
def deploy(admin, site, google, namespace, tmp_path):
    def run(pool, **keys):
        declared = workload(namespace, createKubernetesServiceAccount=True, roles=[READER], **keys)
        planned = plan(site(), pool=pool, workloads=[declared])
        planned.land()
        for grant in planned.identities[f"{namespace}/cart"].grants:
            google.grant(f"{grant.kind}s/{grant.target}", grant.role, grant.member)
        return Pod(admin, namespace, "cart", planned.outputs["pod"], tmp_path), declared

    return run


@pytest.mark.parametrize("pool", [FLEET, GENERIC])
def test_impersonation(deploy, google, cloud, pool):
    token = deploy(pool, accessTokenSeconds=900)[0].sign_in()
    assert google.issued[token] == (f"serviceAccount:{CART}",)
    assert json.loads(cloud.requests[1].body)["lifetime"] == "900s"


@pytest.mark.parametrize("pool", [FLEET, GENERIC])
def test_direct_access_is_one_call_as_the_member_that_has_the_role(deploy, cloud, pool):
    pod, _ = deploy(pool, serviceAccount=None)
    token = pod.sign_in()
    assert (len(cloud.requests), pod.may_read(token, "acme-photos")) == (1, True)


@pytest.mark.parametrize("pool", [FLEET, GENERIC])
def test_the_proof_makes_the_calls_that_the_library_makes(deploy, site, cloud, pool):
    def calls():
        exchange, impersonation = cloud.requests[:2]
        cloud.requests.clear()
        # With impersonation the library asks for a narrower scope, which decides nothing here.
        form = exchange.form | {"subject_token": "", "scope": ""}
        return form, [(r.method, r.headers["Host"], r.path) for r in (exchange, impersonation)]

    pod, declared = deploy(pool)
    pod.sign_in()
    librarys = calls()
    plan(site(), pool=pool, workloads=[declared], verify=True)
    assert calls() == librarys


def test_the_service_really_verifies(deploy, google):
    pod, _ = deploy(FLEET)
    for entry in google.policy.written():
        google.policy.discard(entry)
    with pytest.raises(exceptions.GoogleAuthError, match="PERMISSION_DENIED"):
        pod.sign_in()
