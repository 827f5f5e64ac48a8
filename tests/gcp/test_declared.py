"""Declared workloads: the file, the members, the wiring and the commands. No cluster is needed."""

import json
import shlex
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clearance.core.errors import ClearanceError
from clearance.core.findings import Severity
from clearance.core.unknown import UNKNOWN
from clearance.gcp.decide import federation
from clearance.gcp.model import names
from clearance.gcp.model.config import Workload
from clearance.gcp.model.pool import Pool
from clearance.kube.kinds import SERVICE_ACCOUNT
from clearance.planning.plan import Mode
from tests.gcp.support import (
    CART,
    FLEET,
    GENERIC,
    GKE,
    POOLS,
    PROVIDER,
    READER,
    TILL,
    plan,
    planned_file,
    workload,
)
from tests.support.sites import checks

DIRECT = workload(serviceAccount=None, roles=[READER])


def test_the_fleet_file(nowhere):
    planned = plan(nowhere, workloads=[workload()])
    assert planned_file(planned) == (
        f'{{"type":"external_account","audience":"identitynamespace:acme-fleet.svc.id.goog:{PROVIDER}",'
        '"service_account_impersonation_url":"https://iamcredentials.googleapis.com/v1/projects/-/'
        f'serviceAccounts/{CART}:generateAccessToken",'
        '"subject_token_type":"urn:ietf:params:oauth:token-type:jwt",'
        '"token_url":"https://sts.googleapis.com/v1/token",'
        '"credential_source":{"file":"/var/run/secrets/tokens/gcp-ksa/token"}}'
    )
    assert checks(planned.findings, Severity.OK) == ["gcp.address", "gcp.pool"]


def test_the_file_escapes_what_go_does(nowhere):
    planned = plan(nowhere, pool=FLEET | {"identityProvider": "a?b&c"}, workloads=[workload()])
    assert ':a?b\\u0026c"' in planned_file(planned)


@pytest.mark.parametrize(
    ("pool", "impersonating", "direct"),
    [
        (FLEET, "serviceAccount:acme-fleet.svc.id.goog[shop/cart]", None),
        (
            GKE,
            "serviceAccount:acme-prod.svc.id.goog[shop/cart]",
            f"principal:{POOLS}/acme-prod.svc.id.goog/subject/ns/shop/sa/cart",
        ),
        (GENERIC, f"principal:{POOLS}/clusters/subject/system:serviceaccount:shop:cart", None),
    ],
)
def test_members(nowhere, pool, impersonating, direct):
    def grants(declared):
        identity = plan(nowhere, pool=pool, workloads=[declared]).identities["shop/cart"]
        return {(grant.target, grant.role, grant.member) for grant in identity.grants}

    assert grants(workload(roles=[READER])) == {
        (CART, "roles/iam.workloadIdentityUser", impersonating),
        ("acme-photos", READER["role"], f"serviceAccount:{CART}"),
    }
    assert grants(DIRECT) == {("acme-photos", READER["role"], direct or impersonating)}


@pytest.mark.parametrize(
    ("section", "audience", "seconds"),
    [
        ({}, "acme-fleet.svc.id.goog", 172800),
        ({"pool": GENERIC}, f"https:{POOLS}/clusters/providers/oslo", 3600),
        ({"pool": GENERIC | {"audience": "gcp"}, "tokenSeconds": 600}, "gcp", 600),
    ],
)
def test_the_projected_token(nowhere, section, audience, seconds):
    source = plan(nowhere, **section).outputs["pod"]["volume"]["projected"]["sources"][0]
    assert source["serviceAccountToken"] == {
        "audience": audience,
        "expirationSeconds": seconds,
        "path": "token",
    }


def test_gke_has_an_annotation_and_no_file(nowhere):
    shared = workload(name="worker", kubernetesServiceAccount="cart")
    planned = plan(nowhere, pool=GKE, workloads=[workload(createKubernetesServiceAccount=True), shared])
    (account,) = planned.objects
    assert account.ref == SERVICE_ACCOUNT.ref("shop", "cart")
    assert account.body == {"metadata": {"annotations": {"iam.gke.io/gcp-service-account": CART}}}
    assert (planned.patches, "pod" in planned.outputs) == ([], False)


def test_a_new_account_changes_the_checksum_and_moves_the_grant(nowhere):
    before, after = (plan(nowhere, workloads=[workload(serviceAccount=a)]) for a in (CART, TILL))
    assert before.objects[0].ref == after.objects[0].ref
    assert before.outputs["checksums"]["shop/cart"] != after.outputs["checksums"]["shop/cart"]
    assert [grant.target for grant in after.identities["shop/cart"].grants] == [TILL]


@pytest.mark.parametrize(
    ("section", "check"),
    [
        ({"workloads": [workload(serviceAccount="someone@example.com")]}, "gcp.address"),
        ({"workloads": [workload(serviceAccount="a@notgserviceaccount.com")]}, "gcp.address"),
        ({"workloads": [workload(serviceAccount=None)]}, "gcp.no-access"),
        ({"workloads": [workload(accessTokenSeconds=3601)]}, "gcp.token-lifetime"),
        ({"pool": GKE, "workloads": [workload(accessTokenSeconds=600)]}, "gcp.token-lifetime"),
        ({"pool": FLEET | {"workloadIdentityPool": "acme-fleet"}}, "gcp.pool"),
    ],
)
def test_warnings(nowhere, section, check):
    findings = plan(nowhere, **section).findings
    assert (checks(findings, Severity.WARNING), checks(findings)) == ([check], [])


def test_an_impossible_grant_cannot_be_waived_into_revoking_the_old_one(nowhere):
    with pytest.raises(ClearanceError, match=r"gcp\.grant-impossible") as failure:
        plan(nowhere, manageIam=True, workloads=[workload(serviceAccount="someone@example.com")])
    assert failure.value.findings[0].path == ("workloads", 0)


def test_the_subject_limit_is_exact(nowhere):
    fits, too_long = (plan(nowhere, pool=GENERIC, workloads=[workload(name="a" * n)]) for n in (100, 101))
    assert (checks(fits.findings), checks(too_long.findings)) == ([], ["gcp.subject-length"])
    assert too_long.objects[0].mode is Mode.HOLD


def test_the_policy_limit_is_exact(nowhere):
    workloads = [workload(name=f"app-{n}") for n in range(1501)]
    assert checks(plan(nowhere, workloads=workloads[1:]).findings) == []
    assert checks(plan(nowhere, workloads=workloads).findings) == ["gcp.policy-size"]


def test_what_is_unknown_is_skipped_and_still_declared(nowhere):
    pool = FLEET | {"workloadIdentityPool": UNKNOWN}
    planned = plan(nowhere, pool=pool, manageIam=True, workloads=[workload(serviceAccount=UNKNOWN)])
    assert {finding.severity for finding in planned.findings} == {Severity.SKIPPED}
    assert (planned.objects[0].mode, planned.outputs["checksums"]) == (Mode.WRITE, {"shop/cart": UNKNOWN})
    assert len(planned.identities["shop/cart"].grants) == 1


def test_commands_are_quoted_listed_once_and_in_a_runnable_order(nowhere):
    roles = [READER, {"role": "roles/pubsub.publisher", "topic": "projects/acme-prod/topics/orders"}]
    workloads = [workload(createServiceAccount=True, roles=roles), workload(name="web", roles=roles)]
    commands = plan(nowhere, workloads=workloads).outputs["gcloud"]
    user = "--role=roles/iam.workloadIdentityUser --condition=None"
    assert commands == [
        "gcloud iam service-accounts create cart-app --project=acme-prod",
        *(
            f"gcloud iam service-accounts add-iam-policy-binding {CART} "
            f"'--member=serviceAccount:acme-fleet.svc.id.goog[shop/{name}]' {user}"
            for name in ("cart", "web")
        ),
        "gcloud storage buckets add-iam-policy-binding gs://acme-photos "
        f"--member=serviceAccount:{CART} --role=roles/storage.objectViewer --condition=None",
        "gcloud pubsub topics add-iam-policy-binding projects/acme-prod/topics/orders "
        f"--member=serviceAccount:{CART} --role=roles/pubsub.publisher",
    ]
    assert plan(nowhere, workloads=workloads[::-1]).outputs["gcloud"] == commands
    assert "gcloud" not in plan(nowhere, workloads=workloads, manageIam=True).outputs


def test_a_pool_name_stays_one_shell_word(nowhere):
    name = "a';$(true)`b"
    planned = plan(nowhere, pool=FLEET | {"workloadIdentityPool": name}, workloads=[workload()])
    assert f"--member=serviceAccount:{name}[shop/cart]" in shlex.split(planned.outputs["gcloud"][0])


@given(st.text("aZ09-._+@/:?#% \n", min_size=1, max_size=8).filter(names.is_safe_address))
def test_a_safe_address_is_one_step_of_the_url_and_reads_back(address):
    file = federation.credential_file(Pool(**FLEET), Workload(**workload(serviceAccount=address)))
    url = urlsplit(json.loads(file)["service_account_impersonation_url"])
    assert url.path.split("/")[5:] == [f"{address}:generateAccessToken"]
    assert federation.address_in(file) == address


@pytest.mark.parametrize(
    "file", ["", "[]", "[" * 100_000, '{"service_account_impersonation_url": 1}'], ids=len
)
def test_any_other_file_names_no_account(file):
    assert federation.address_in(file) is None
